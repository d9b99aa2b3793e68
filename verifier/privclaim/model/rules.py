"""Every rule that a finding can cite. This one table feeds `explain` and the rule reference."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True)
class Rule:
    id: str
    level: Literal["invalid", "error", "warning", "note"]
    summary: str
    why: str
    fix: str
    shows_falsehood: bool = False

    @property
    def severity(self) -> Severity:
        return "error" if self.level == "invalid" else self.level

    @property
    def is_fixed(self) -> bool:
        """Whether no policy can lower or waive it."""
        return self.level == "invalid" or self.shows_falsehood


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
        shows_falsehood=True,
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
        shows_falsehood=True,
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
        "audit-refutes",
        "error",
        "A valid audit beats a curve of the claim.",
        "If it beats a guarantee's own curve, that guarantee is false. If it beats only the recomputed curve, the"
        " implementation does not match its description. The finding says which.",
        "Look for the fault in the noise, the clipping or the sampler, and then in the audit.",
        shows_falsehood=True,
    ),
    Rule(
        "digest-mismatch",
        "error",
        "A file has changed since its digest was recorded.",
        "What was reviewed is no longer what is here.",
        "Restore the file, or review it and record the new digest.",
    ),
    Rule(
        "acceptance-not-met",
        "error",
        "An attack does not meet the claim's acceptance rule.",
        "The rule is judged on the upper confidence limit of the true-positive rate, at a false-positive rate no "
        "lower than it names, so that a small or timid experiment cannot meet it.",
        "Run more trials, give the scores, or protect the system better.",
    ),
    Rule(
        "ceiling-exceeded",
        "error",
        "The recomputed bound is above a ceiling of the policy.",
        "A ceiling is judged on the upper bound, whatever the claim says. A claim with no bound meets none.",
        "Add noise or release less, or ask the policy's owner for a waiver.",
    ),
    Rule(
        "budget-exceeded",
        "error",
        "The claims that draw on one data set spend more than its budget.",
        "Their releases compose, each once. The budget is not met when one of them cannot be read, has no bound, or "
        "has another unit or adjacency.",
        "Add noise to the new release, or ask the policy's owner for a larger budget.",
    ),
    Rule(
        "not-allowed",
        "error",
        "The claim makes a choice that the policy does not allow.",
        "A policy can limit the unit, the adjacency, the sampler, the basis, the data set, δ, the tail and regret.",
        "Choose what the finding lists, or ask the policy's owner for a waiver.",
    ),
    Rule(
        "required-missing",
        "error",
        "The claim lacks a field or evidence that the policy requires.",
        "Evidence counts only if it could have found something: not when it is inconclusive, or tests no guarantee.",
        "Add what the finding names.",
    ),
    Rule(
        "privacy-weakened",
        "error",
        "The claim protects less than it did at the revision that it was compared with.",
        "The curve is higher, the unit may be narrower, or a release, a guarantee or evidence is gone.",
        "Undo the change. If it is intended, ask the policy's owner for a waiver.",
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
        "ε is over 10: as claimed or, if none is claimed, as recomputed.",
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
        "control-missing",
        "warning",
        "The evidence has no vulnerable control.",
        "An attack that finds nothing may simply be broken.",
        "Run the same attack on a system without protection, and add it as `control`.",
    ),
    Rule(
        "control-failed",
        "warning",
        "The attack did not detect its vulnerable control.",
        "Its failing against the real system then shows nothing. A rejection still stands.",
        "Use a stronger attack, or more trials.",
    ),
    Rule(
        "negative-control-failed",
        "warning",
        "The attack finds members in a system that never saw them.",
        "The labels leak into the experiment, so it can neither refute nor support the claim.",
        "Look for row order, file names or preprocessing that differ between members and non-members.",
    ),
    Rule(
        "audit-underpowered",
        "warning",
        "Even a perfect attack of this size could not have rejected the claim.",
        "A thousand trials a side can never show an ε above 5.6, whatever the system leaks.",
        "Run at least the number of trials that the finding gives.",
    ),
    Rule(
        "threshold-tuned-on-evaluation",
        "warning",
        "The threshold was chosen on the trials that it is judged on.",
        "The best of many thresholds rejects honest mechanisms far more often than the confidence says.",
        "Give the scores, or choose the threshold on other trials.",
    ),
    Rule(
        "unfair-coins",
        "warning",
        "The canaries of a one-run audit were not split by fair coins.",
        "With nine in ten canaries in, always guessing `in` looks like an ε of 2.",
        "Put each canary in with probability one half, or call the design `fixed-split`.",
    ),
    Rule(
        "evidence-mismatch",
        "warning",
        "The experiment's unit or adjacency is not the claim's.",
        "Evidence tests only the change that it made. Paired canaries also test `add-remove` and `zero-out`, as "
        "two steps.",
        "Run the experiment on the claim's own unit and adjacency.",
    ),
    Rule(
        "scores-inverted",
        "warning",
        "The scores point the opposite way from `member_if`.",
        "An attacker would turn them round, so privclaim does too. Otherwise a strong attack would pass for a "
        "weak one.",
        "Correct `member_if`. For a loss it is `lower`.",
    ),
    Rule(
        "evidence-above-curve",
        "warning",
        "An attack on a fixed split does better than the claim allows.",
        "That may be leakage, or a difference between the two sets. A fixed split cannot tell which.",
        "Audit with canaries that are chosen by fair coins.",
    ),
    Rule(
        "cross-check-skipped",
        "warning",
        "`--cross-check always` was asked for, and dp-accounting cannot give a figure.",
        "The verdict then rests on one engine. The finding says why.",
        "Nothing in the claim needs to change.",
    ),
    Rule(
        "waiver-expired",
        "warning",
        "A waiver that would cover a finding has expired.",
        "A waiver holds to the end of the day that it names, in UTC. After that the finding counts again.",
        "Put the finding right, or renew the waiver.",
    ),
    Rule(
        "not-compared",
        "warning",
        "The earlier version of the claim cannot be read.",
        "Nothing is known of whether the change weakens privacy.",
        "Review the claim as if it were new.",
    ),
    Rule(
        "claim-changed",
        "note",
        "Something differs from the revision that the claim was compared with.",
        "Each changed key is listed, so that a reviewer sees it.",
        "Check that the change is true of the system.",
    ),
)

RULES = {rule.id: rule for rule in _RULES}
