"""Mistakes that would let a false claim hold, or refute a true one. The tests must notice each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Fault:
    path: str
    tests: list[str]
    """The test files that should notice, without `test_`."""
    name: str
    right: str
    wrong: str


def within(path, tests, *changes):
    return [Fault(path, tests.split(), *change) for change in changes]


FAULTS = [
    *within(
        "accounting/plan/releases.py",
        "scope nesting mechanisms",
        ("a mechanism's count is dropped", "placed.mechanism.count)", "1)"),
        ("a release's count is dropped", "release.count * (", "("),
        ("periods do not compose", "(scope.periods if release.each_period else 1)", "1"),
        ("periods do not widen", "(1 if release.each_period else scope.periods)", "1"),
        ("a black box is not widened", "widened(cost, widening.records(placed))", "cost"),
        ("a black box can refute", '.bounded_above(f"`{mechanism.kind}`")', ""),
    ),
    *within(
        "accounting/plan/training.py",
        "worst_neighbours mechanisms scope",
        ("`replace` does not double a pass", "shift * (1 + replaced), records", "shift, records"),
        ("`replace` does not double a full batch", "(records * (1 + replaced)) ** 2", "records**2"),
        ("`replace` does not double DP-FTRL", "4 * squared, cost", "squared, cost"),
        ("microbatching is free", "2 if sgd.microbatching else 1", "1"),
        ("bands may touch", "ftrl.min_separation >= ftrl.bands", "ftrl.min_separation + 1 >= ftrl.bands"),
        ("DP-FTRL is not widened", "1),)), widening.records(placed))", "1),)), 1)"),
        ("fixed-size batches are not widened", "shift, replaced), records)", "shift, replaced), 1)"),
        ("one full batch is not doubled", "Gaussian(4 * mu_squared)", "Gaussian(mu_squared)"),
        ("a full batch draws at Opacus's rate", "share = drawn_share(sgd, rate)", "share = rate"),
        ("shuffling can refute", 'cost.bounded_above("`shuffle`")', "cost"),
        ("overlapping bands can refute", 'cost.bounded_above("overlapping bands")', "cost"),
    ),
    *within(
        "accounting/plan/noise.py",
        "worst_neighbours scope mechanisms",
        ("records do not widen a sensitivity", "per_unit = sensitivity * size,", "per_unit = sensitivity,"),
        ("a group does not widen derived noise", "(units / mechanism.sigma) ** 2), 1)", "mechanism.sigma**-2), 1)"),
        ("the rest of an L1 distance is dropped", "if remainder:", "if False:"),
        ("`replace` does not double the partitions", "partitions *= 2", "pass"),
        ("a group does not near the threshold", "threshold - widening.units", "threshold - 1"),
        ("a group fills no more partitions", "partitions * widening.units * math", "partitions * math"),
    ),
    *within(
        "accounting/plan/nesting.py",
        "worst_neighbours nesting",
        ("a replacement stays in its parts", "max_parts * (1 + moves)", "max_parts"),
        ("parallel parts are not widened", "return widened(cost, widening.units)", "return cost"),
        ("parallel Laplace parts are not widened", "1),)), widening.units)", "1),)), 1)"),
        ("one record of a unit is drawn", "draws *= max(", "max("),
        ("a sample hides a replacement", 'return placed.adjacency == "add-remove"', "return True"),
        ("a search ignores δ", "if leak_of(inner.terms):", "if False:"),
    ),
    *within(
        "accounting/plan/groups.py",
        "mechanisms nesting",
        ("ρ grows like the group", "rho * size**2", "rho * size"),
        ("μ² grows like the group", "mu_squared * size**2", "mu_squared * size"),
    ),
    *within(
        "accounting/composites.py",
        "nesting mechanisms",
        ("δ grows like the group", "+ (size - 1) * epsilon + math.log(series)", "+ math.log(size)"),
        ("the cheapest parts are taken", "self.parts), reverse=True)", "self.parts))"),
        ("a chain does not stretch ε", "inner.epsilons * self.size *", "inner.epsilons *"),
        ("a search costs one ε less", "(2 + self.shape)", "(1 + self.shape)"),
        ("a search's selection is free", "/ lambdas + selection", "/ lambdas"),
    ),
    *within(
        "accounting/primitives/base.py",
        "mechanisms known_values",
        ("ρ drops a count", "primitive.rho() * count", "primitive.rho()"),
        ("δ drops a count", "basic.delta * count", "basic.delta"),
        ("Rényi bounds drop a count", "float(count) * primitive", "primitive"),
    ),
    *within(
        "accounting/primitives/declared.py",
        "worst_neighbours mechanisms nesting",
        ("a declared δ is left off the lattice", "infinite=self.leak()", "infinite=0.0"),
        ("Rényi bounds reach past their last order", "right=np.inf", "right=None"),
        ("a part with less δ dominates", " and self.delta >= above(basic.delta)", ""),
    ),
    *within(
        "accounting/primitives/sgd.py",
        "worst_neighbours mechanisms nesting",
        ("`replace` is not mirrored", "mirrored=self.replace", "mirrored=False"),
        ("`replace` does not double ρ", "(self.group * (1 + self.replace)) ** 2", "self.group**2"),
        ("a drawn record displaces nothing", "(PoissonGaussian(4 * self", "(PoissonGaussian(self"),
        ("truncation is free", "displaced = PoissonGaussian(4 * self", "displaced = PoissonGaussian(self"),
        ("a part with a lower rate dominates", "and self.rate >= other.rate", ""),
    ),
    *within(
        "accounting/primitives/noise.py",
        "mechanisms",
        ("a null record is symmetric", "symmetric=not self.against_null", "symmetric=True"),
        ("pure ε is read in one direction", "epsilon=max(extreme", "epsilon=min(extreme"),
    ),
    *within(
        "accounting/numerics/cells.py",
        "error_bounds properties",
        ("mass above the cells is dropped", "(beyond + pair.p_infinite)", "pair.p_infinite"),
        ("mass below the cells is dropped", "upper[0] += below", "pass"),
        ("losses are rounded down", "np.minimum(np.maximum(moved, 0), p)", "0 * p"),
        ("a wide cell's false positives shrink", " * np.exp(offsets * width)", ""),
    ),
    *within(
        "accounting/numerics/convolution.py",
        "error_bounds properties",
        ("FFT round-off is ignored", "1.01 * self._noise * weight_norms + ", ""),
        ("mass outside the window is ignored", " + self._outside * largest_weight", ""),
        ("round-off favours the claim", "values + side * error", "values - side * error"),
    ),
    *within(
        "accounting/numerics/lattice.py",
        "error_bounds mechanisms properties",
        ("one direction is enough", "Profile.worst([profile, backward])", "profile"),
        ("outcomes with a jump are dropped", "    if others:", "    if False:"),
        ("a jump can come in one step only", "1 :]], cut[0].count))", "1 :]], 1))"),
    ),
    *within(
        "accounting/numerics/derived_pairs.py",
        "nesting",
        ("sampling removes δ", "rate * pair.p_infinite, pair.effort", "0.0, pair.effort"),
    ),
    *within(
        "accounting/numerics/profile.py",
        "known_values",
        ("μ skips the equal error rate", "np.maximum(gaps.max(axis=1), -2 * ndtri(equal[:, 0]))", "gaps.max(axis=1)"),
        (
            "ε is read at the point before",
            "self.epsilons[right] + math.log1p(share * math.expm1(step))",
            "self.epsilons[right - 1]",
        ),
    ),
    *within(
        "accounting/numerics/renyi.py",
        "worst_neighbours mechanisms",
        ("the Rényi route forgets spent δ", "delta - self.leak * (1 + SLACK)", "delta"),
    ),
    *within(
        "accounting/numerics/attacks.py",
        "mechanisms",
        ("an attack keeps its δ", "log_tprs + np.log(-np.expm1(log_delta - log_tprs))", "log_tprs"),
    ),
    *within(
        "accounting/numerics/gaussian.py",
        "error_bounds",
        (
            "a Gaussian's ε is rounded the wrong way",
            "    target = math.log(delta)",
            "    side = -side\n    target = math.log(delta)",
        ),
    ),
    *within(
        "accounting/numerics/floats.py",
        "error_bounds",
        ("an inexact sum is rounded down", "amount * (1 + SLACK)", "amount * (1 - SLACK)"),
        ("an inexact lower bound is rounded up", "amount * (1 - SLACK)", "amount * (1 + SLACK)"),
    ),
    *within(
        "model/sensitivity.py",
        "scope",
        ("a contribution cannot move", "max(width**2, 2 * size**2)", "width**2"),
        ("a range is not rounded up", "Fraction(math.ceil(size)), Fraction(math.ceil(width))", "size, width"),
        ("a negative bound is ignored", "max(abs(low), abs(high))", "abs(high)"),
    ),
    *within(
        "model/schedule.py",
        "scope mechanisms",
        ("steps are rounded down", "math.ceil(_snapped(sgd.epochs / rate))", "math.floor(_snapped(sgd.epochs / rate))"),
        ("a started epoch is free", "math.ceil(sgd.epochs)", "math.floor(sgd.epochs)"),
    ),
    *within(
        "checks/guarantees.py",
        "worst_neighbours error_bounds known_values findings",
        ("a claim holds on the lower bound", "if bracket.upper <= guarantee", "if bracket.lower <= guarantee"),
        ("the upper bound refutes", "and bracket.lower > guarantee", "and bracket.upper > guarantee"),
        ("a loose pair refutes", "if is_exact and bracket.lower", "if bracket.lower"),
        ("no bound is no cost", "if cost.unbounded:", "if False:"),
        (
            "figures are compared as floats",
            "bracket.upper <= guarantee.claimed",
            "float(bracket.upper) <= float(guarantee.claimed)",
        ),
        ("the upper bound is shown rounded down", "upper=float_up(", "upper=float_down("),
    ),
]
