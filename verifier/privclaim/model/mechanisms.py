"""The mechanisms that a release can hold. A field's docstring is its help in an editor and in the reference."""

from collections.abc import Iterator
from fractions import Fraction
from typing import TYPE_CHECKING, Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from privclaim.model.base import Raw, Section, by_kind, kind
from privclaim.model.scalars import (
    Count,
    Delta,
    Flag,
    NonNegative,
    Number,
    Positive,
    ProblemError,
    Rate,
    Text,
    number,
    one_of,
    spelled,
)

Per = Literal["record", "unit"]
Sampling = Literal["poisson", "truncated-poisson", "fixed-size", "shuffle", "fixed-order"]
Noise = Literal["laplace", "gaussian"]
Distribution = Literal["poisson", "geometric", "logarithmic", "fixed"]


def _ordered(limits: tuple[Fraction, ...]) -> tuple[Fraction, ...]:
    if len(limits) != 2 or limits[0] > limits[1]:
        raise ProblemError("must be two numbers, the lower first", "Write `[low, high]`, such as `[0, 1]`.")
    return limits


class Bounds(Section):
    """How much one unit can contribute."""

    records_per_unit: Count | None = None
    """The most records that one unit can have. Parameters that describe one record are widened by it."""
    partitions_per_unit: Count | None = None
    """The most partitions (cells, keys, groups) to which one unit can contribute."""
    value_range: Annotated[tuple[Number, ...], AfterValidator(_ordered)] | None = None
    """`[low, high]`: the range of one unit's total in one partition."""
    fixed_partition: Flag | None = None
    """Under `replace`: true if the replacement contributes to the same partitions as the unit that it replaces."""


class BaseMechanism(Section):
    name: Text | None = None
    """A label for reports."""
    count: Count = 1
    """How many times this runs on the same data, with fresh randomness."""
    per: Annotated[Per, *one_of(Per)] | None = None
    """What the parameters describe: one `record` (the default, widened to `records_per_unit`) or the whole `unit`."""
    bounds: Bounds | None = None
    """Overrides the enclosing bounds, key by key."""
    parts: Count | None = None
    """Directly inside `parallel`: how many parts are like this one. The default is 1."""


class Gaussian(BaseMechanism):
    """Gaussian noise added to a vector."""

    kind: Annotated[Literal["gaussian"], *kind("gaussian")]
    """The kind of mechanism."""
    sigma: Positive
    """The standard deviation of the noise."""
    sensitivity: Positive | None = None
    """The largest L2 distance between the outputs on two neighbours. Left out, it is derived from the bounds."""


class DiscreteGaussian(BaseMechanism):
    """Integer noise with probabilities proportional to exp(−x²/2σ²)."""

    kind: Annotated[Literal["discrete-gaussian"], *kind("discrete-gaussian")]
    """The kind of mechanism."""
    sigma: Positive
    """The σ of the noise: its scale, not its variance."""
    sensitivity: Count | None = None
    """How far one integer coordinate can differ between neighbours. Left out, it is derived from the bounds."""


class Laplace(BaseMechanism):
    """Laplace noise added to a vector."""

    kind: Annotated[Literal["laplace"], *kind("laplace")]
    """The kind of mechanism."""
    scale: Positive
    """The scale b of the noise, whose density is proportional to exp(−|x|/b)."""
    sensitivity: Positive | None = None
    """The largest L1 distance between the outputs on two neighbours. Left out, it is derived from the bounds."""


class DiscreteLaplace(BaseMechanism):
    """Two-sided geometric noise."""

    kind: Annotated[Literal["discrete-laplace"], *kind("discrete-laplace")]
    """The kind of mechanism."""
    scale: Positive
    """The scale b of the noise, whose probabilities are proportional to exp(−|x|/b)."""
    sensitivity: Count | None = None
    """How far one integer coordinate can differ between neighbours. Left out, it is derived from the bounds."""


class RandomizedResponse(BaseMechanism):
    """Each record reports its category, or a random one. Needs `replace` or `zero-out` adjacency."""

    needs = ((("noise_probability",), ("epsilon",)),)
    conflicts = (("noise_probability", "epsilon"),)

    kind: Annotated[Literal["randomized-response"], *kind("randomized-response")]
    """The kind of mechanism."""
    categories: Annotated[int, *number(at_least=2, whole=True)]
    """How many answers are possible."""
    noise_probability: Rate | None = None
    """The probability of answering uniformly among all the categories, the true one included."""
    epsilon: NonNegative | None = None
    """The true category is e^ε times as likely as each other one."""


class DpSgd(BaseMechanism):
    """Steps of gradient descent with clipped per-example gradients and Gaussian noise."""

    needs = (
        (("noise_multiplier",), ("history",)),
        (("sample_rate",), ("batch_size", "dataset_size"), ("history",)),
        (("steps",), ("epochs",), ("history",)),
    )

    kind: Annotated[Literal["dp-sgd"], *kind("dp-sgd")]
    """The kind of mechanism."""
    sampling: Annotated[Sampling, *one_of(Sampling)]
    """How the data loader really forms batches: `poisson`, `truncated-poisson`, `fixed-size` (a fresh sample each
    step), `shuffle` or `fixed-order`. Most loaders shuffle, and that gets no amplification."""
    noise_multiplier: Positive | None = None
    """The standard deviation of the noise on the summed gradient, divided by `clip_norm`."""
    clip_norm: Positive
    """The L2 norm to which each contribution is clipped."""
    sample_rate: Rate | None = None
    """The probability that a record joins a batch. Opacus uses 1/ceil(dataset_size/batch_size)."""
    batch_size: Count | None = None
    """The batch size: the expected one under Poisson sampling."""
    dataset_size: Count | None = None
    """How many records there are."""
    steps: Count | None = None
    """How many noisy updates were made, those before any restart included."""
    epochs: Positive | None = None
    """How many passes were made over the data."""
    microbatching: Flag = False
    """True if gradients are averaged in small groups before clipping, which doubles the sensitivity."""
    max_batch_size: Count | None = None
    """For `truncated-poisson`: the size to which a larger batch is cut down, at random."""
    history: Text | None = None
    """An Opacus accountant state saved as JSON. It gives noise, rate and steps, and must agree with any written."""

    @classmethod
    def problems(cls, raw: Raw) -> Iterator[ProblemError]:
        sampling = spelled(raw.get("sampling"))
        if sampling == "truncated-poisson":
            for key in "max_batch_size", "dataset_size":
                if key not in raw:
                    yield ProblemError(f"`truncated-poisson` needs `{key}`", f"Add `{key}`.", key="sampling")
        elif "max_batch_size" in raw and sampling in get_args(Sampling):
            remedy = "Write `sampling: truncated-poisson` if Poisson batches were cut down. Otherwise remove the key."
            yield ProblemError(f"`max_batch_size` does not apply to `{sampling}`", remedy, key="max_batch_size")


class DpFtrl(BaseMechanism):
    """Training with correlated noise: tree aggregation or a matrix factorization, without amplification."""

    needs = ((("squared_sensitivity",), ("bands", "participations", "min_separation")),)
    conflicts = tuple(("squared_sensitivity", key) for key in ("bands", "participations", "min_separation"))

    kind: Annotated[Literal["dp-ftrl"], *kind("dp-ftrl")]
    """The kind of mechanism."""
    noise_multiplier: Positive
    """The standard deviation of the noise, divided by `clip_norm`."""
    clip_norm: Positive
    """The L2 norm to which each contribution is clipped."""
    squared_sensitivity: Positive | None = None
    """The squared L2 sensitivity of the whole run to zeroing one contributor out, in units of `clip_norm`."""
    bands: Count | None = None
    """How many bands the strategy matrix has. Its columns must have norm at most 1."""
    participations: Count | None = None
    """The most rounds in which one contributor takes part."""
    min_separation: Count | None = None
    """The least distance between two such rounds. Consecutive rounds are 1 apart."""


class Exponential(BaseMechanism):
    """A private selection, such as the exponential mechanism or report-noisy-max."""

    kind: Annotated[Literal["exponential"], *kind("exponential")]
    """The kind of mechanism."""
    epsilon: NonNegative
    """The ε of one selection."""


class PartitionSelection(BaseMechanism):
    """Noisy counts of units, released only for the partitions whose noisy count reaches a threshold."""

    kind: Annotated[Literal["partition-selection"], *kind("partition-selection")]
    """The kind of mechanism."""
    noise: Annotated[Noise, *one_of(Noise)]
    """The continuous noise on each count: `laplace` or `gaussian`."""
    scale: Positive
    """The Laplace scale, or the Gaussian standard deviation."""
    threshold: Number
    """The least noisy count that is released."""


class PureDp(BaseMechanism):
    """A black box that is declared ε-DP."""

    kind: Annotated[Literal["pure-dp"], *kind("pure-dp")]
    """The kind of mechanism."""
    epsilon: NonNegative
    """The declared ε, under the claim's adjacency."""


class ApproxDp(BaseMechanism):
    """A black box that is declared (ε, δ)-DP."""

    kind: Annotated[Literal["approx-dp"], *kind("approx-dp")]
    """The kind of mechanism."""
    epsilon: NonNegative
    """The declared ε, under the claim's adjacency."""
    delta: Delta
    """The declared δ."""


class Zcdp(BaseMechanism):
    """A black box that is declared ρ-zCDP."""

    kind: Annotated[Literal["zcdp"], *kind("zcdp")]
    """The kind of mechanism."""
    rho: NonNegative
    """The declared ρ, under the claim's adjacency."""


class Gdp(BaseMechanism):
    """A black box that is declared μ-GDP at every error rate."""

    kind: Annotated[Literal["gdp"], *kind("gdp")]
    """The kind of mechanism."""
    mu: NonNegative
    """The declared μ. A μ that holds only above a tail does not qualify: include its claim as a release instead."""


class Rdp(BaseMechanism):
    """A black box that is declared Rényi-DP at some orders."""

    kind: Annotated[Literal["rdp"], *kind("rdp")]
    """The kind of mechanism."""
    orders: tuple[Annotated[Fraction, *number(above=1)], ...] = Field(min_length=1, max_length=2000)
    """The Rényi orders, each above 1."""
    epsilons: tuple[NonNegative, ...] = Field(min_length=1, max_length=2000)
    """The declared divergence at each order."""

    @classmethod
    def problems(cls, raw: Raw) -> Iterator[ProblemError]:
        orders, epsilons = raw.get("orders"), raw.get("epsilons")
        if isinstance(orders, list) and isinstance(epsilons, list) and len(orders) != len(epsilons):
            message = f"there are {len(orders)} `orders` but {len(epsilons)} `epsilons`"
            yield ProblemError(message, "Give one ε for each order.", key="epsilons")


class PostProcessing(BaseMechanism):
    """A step that reads only earlier outputs and public data. It costs nothing."""

    kind: Annotated[Literal["post-processing"], *kind("post-processing")]
    """The kind of mechanism."""


class NonPrivate(BaseMechanism):
    """A step that reads the data with no protection. No guarantee survives it."""

    kind: Annotated[Literal["non-private"], *kind("non-private")]
    """The kind of mechanism."""


class Subtotal(Section):
    """A budget that the parts of a sequence must stay within."""

    needs = ((("epsilon", "delta"), ("rho",)),)
    conflicts = (("rho", "epsilon"), ("rho", "delta"))

    epsilon: NonNegative | None = None
    """The ε of one run of the sequence, at the scope that its parameters describe."""
    delta: Delta | None = None
    """The δ that goes with `epsilon`."""
    rho: NonNegative | None = None
    """The ρ of one run of the sequence."""


class Trials(Section):
    """How many candidates are trained."""

    distribution: Annotated[Distribution, *one_of(Distribution)]
    """`poisson`, `geometric` or `logarithmic` for a secret random number; `fixed` is plain composition."""
    mean: Annotated[Fraction, *number(at_least=1, at_most=10**18)]
    """The expected number of candidates."""

    @model_validator(mode="after")
    def _fixed_is_whole(self) -> Self:
        if self.distribution == "fixed" and self.mean.denominator != 1:
            raise ProblemError("a `fixed` number of trials must be whole", "Round it up.", key="mean")
        return self


class Container(BaseMechanism):
    mechanisms: tuple["Mechanism", ...] = Field(min_length=1)
    """The mechanisms inside. They inherit `per` and `bounds`."""


class Sequence(Container):
    """Mechanisms that all run on the same data."""

    kind: Annotated[Literal["sequence"], *kind("sequence")]
    """The kind of mechanism."""
    subtotal: Subtotal | None = None
    """A budget for these mechanisms, checked against them."""


class Parallel(Container):
    """Mechanisms that each run on their own part of the data."""

    kind: Annotated[Literal["parallel"], *kind("parallel")]
    """The kind of mechanism."""
    max_parts: Count
    """The most parts that one unit can touch."""
    fixed_partition: Flag = False
    """Under `replace`: true if a replacement stays in the same parts. Otherwise twice as many can change."""


class Subsampled(Container):
    """Mechanisms that all run on one secret Poisson sample. Each repetition (`count`) draws a new sample."""

    kind: Annotated[Literal["subsampled"], *kind("subsampled")]
    """The kind of mechanism."""
    rate: Rate
    """The probability that a record is in the sample; with `per: unit`, that a whole unit is."""


class BestOf(Container):
    """Private tuning: the mechanisms run several times, and only the best result is released."""

    kind: Annotated[Literal["best-of"], *kind("best-of")]
    """The kind of mechanism."""
    trials: Trials
    """How many times they run."""


AdditiveNoise = Gaussian | DiscreteGaussian | Laplace | DiscreteLaplace
BlackBox = PureDp | ApproxDp | Zcdp | Gdp | Rdp | Exponential
AnyMechanism = (
    AdditiveNoise
    | RandomizedResponse
    | DpSgd
    | DpFtrl
    | PartitionSelection
    | BlackBox
    | Sequence
    | Parallel
    | Subsampled
    | BestOf
    | PostProcessing
    | NonPrivate
)
KINDS: dict[str, type[BaseMechanism]] = {
    get_args(get_args(section.__annotations__["kind"])[0])[0]: section for section in get_args(AnyMechanism)
}


if TYPE_CHECKING:
    Mechanism = AnyMechanism
else:
    Mechanism = by_kind(KINDS, "each mechanism")
