"""Every rule that a finding can cite. This one table feeds `explain` and the rule reference."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Rule:
    id: str
    level: Literal["invalid", "error", "warning"]
    summary: str
    why: str
    fix: str


_RULES = (
    Rule(
        "syntax",
        "invalid",
        "The file is not well-formed YAML or JSON.",
        "A file that can be read in two ways is not read at all. That includes a key written twice, a second "
        "document, a tag that names a program's type, and text that is not UTF-8 or UTF-16.",
        "Correct the line shown. Indent with spaces, and put quotes round text that holds `: ` or ` #`.",
    ),
    Rule(
        "schema",
        "invalid",
        "A key is missing or unknown, or its value is not allowed.",
        "Nothing that changes the privacy figure has a default, and a misspelt key would otherwise be ignored.",
        "Follow the remedy shown. `privclaim schema claim` prints a JSON Schema that gives help in an editor.",
    ),
    Rule(
        "limit",
        "invalid",
        "The input is beyond a stated limit.",
        "Limits on size, nesting, aliases and numbers keep a run short, whatever the file holds.",
        "Use `count` for repeated mechanisms, and check for a mistyped exponent or an alias that holds itself.",
    ),
    Rule(
        "missing-file",
        "invalid",
        "A file cannot be found or read.",
        "A claim is never judged without all that it refers to.",
        "Check the path. Paths inside a file are relative to that file.",
    ),
    Rule(
        "bad-data",
        "invalid",
        "A file that the claim refers to does not hold what it should.",
        "No row or entry is dropped or guessed at, since that could change the result.",
        "Correct the entry shown, or export the file again.",
    ),
    Rule(
        "internal-error",
        "invalid",
        "privclaim failed while checking this claim.",
        "The fault is ours, and the exit status is 3. Nothing is known about the claim; the others are still checked.",
        "Report it to the maintainers of privclaim, with the claim. `privclaim.verify()` raises the exception.",
    ),
    Rule(
        "guarantee-refuted",
        "error",
        "A guarantee is false.",
        "Every mechanism is known exactly, and an attack on the declared parameters does better than the guarantee "
        "allows. The finding gives that attack's rates.",
        "Claim the figure that the finding gives, or add noise.",
    ),
    Rule(
        "guarantee-unproven",
        "error",
        "A guarantee does not follow from what was declared.",
        "It may be true, but the best upper bound is above it. Black boxes, shuffling and other mechanisms that are "
        "bounded from above only can leave a guarantee unproven, and never refute it.",
        "Claim the figure that the finding gives, add noise, or describe a black box by its real mechanism.",
    ),
    Rule(
        "rounded-down",
        "error",
        "A guarantee is short by less than 0.5%.",
        "Privacy figures are upper bounds, so rounding to the nearest digit makes half of them false.",
        "Round up, to the figure that the finding gives.",
    ),
    Rule(
        "regret-too-high",
        "error",
        "The claimed figure describes the privacy curve poorly.",
        "Regret is the most by which the figure overstates what an attacker can do, as a share of the attacker's "
        "error. A μ with little regret tells the whole story; one with much is true but misleading.",
        "Claim a μ nearer the recomputed one, raise `tail` or `max_regret`, or publish the curve's table.",
    ),
    Rule(
        "inconsistent-parameters",
        "error",
        "Two parts of the claim contradict each other.",
        "One of them is wrong and there is no telling which, so no guarantee holds.",
        "Check both against the code or the logs of the run.",
    ),
    Rule(
        "sampler-adjacency",
        "error",
        "A mechanism reveals the size of the data, which `add-remove` must hide.",
        "Batches of a fixed size, and one randomized answer for each record, differ between data sets of different "
        "sizes however much noise is added.",
        "Claim `zero-out` or `replace` adjacency, or train with Poisson sampling.",
    ),
    Rule(
        "subtotal-mismatch",
        "error",
        "The parts of a sequence do not fit within its subtotal.",
        "A published budget table should add up. The guarantees are computed from the parts, never the subtotal.",
        "Correct the subtotal or the parts.",
    ),
    Rule(
        "incompatible-release",
        "error",
        "An included claim has another unit or adjacency.",
        "Guarantees about different neighbours do not compose, so no guarantee holds.",
        "Restate the earlier releases in this claim, under its unit and adjacency.",
    ),
    Rule(
        "engines-disagree",
        "error",
        "privclaim and dp-accounting differ by more than their numerical error.",
        "One of the two is wrong, so the guarantees that rest on the figure are unproven.",
        "Report it to the maintainers of privclaim, with the claim.",
    ),
    Rule(
        "evidence-not-checked",
        "error",
        "The claim lists evidence, which this version cannot test.",
        "Evidence can refute a claim, so a claim does not pass while any is left untested.",
        "Verify the `dp` section in a claim without the `evidence` key.",
    ),
    Rule(
        "delta-too-large",
        "warning",
        "δ is at least one over the population.",
        "Publishing a random share δ of the units in full meets such a guarantee, and exposes at least one on average.",
        "State the guarantee at a δ well below one over the population.",
    ),
    Rule(
        "epsilon-large",
        "warning",
        "A claimed ε is over 10.",
        "By itself it allows an attack that finds nearly every member and flags almost no outsider.",
        "Claim μ or an attack rate as well, if the curve is better than this one point suggests, or add noise.",
    ),
    Rule(
        "approximate-accountant",
        "warning",
        "The author's accountant is an approximation, not a bound.",
        "The central limit theorem for Gaussian DP can understate the privacy loss of sampled training.",
        "Report the recomputed figure, and set `accountant` to `pld`.",
    ),
    Rule(
        "cross-check-skipped",
        "warning",
        "`--cross-check always` was asked for, and dp-accounting cannot give a figure.",
        "The verdict then rests on one engine. The finding says why.",
        "Nothing in the claim needs to change.",
    ),
)

RULES = {rule.id: rule for rule in _RULES}
