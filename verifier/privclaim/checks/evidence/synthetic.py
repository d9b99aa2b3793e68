"""Synthetic records, compared with the real ones. These tests can show a leak, and never that there is none."""

from collections.abc import Iterator

from privclaim.auditing.independent import IndependentRuns
from privclaim.auditing.intervals import interval
from privclaim.auditing.risk import risk
from privclaim.auditing.similarity import PERMUTATIONS
from privclaim.checks.accounts import Accounts
from privclaim.checks.evidence.acceptance import judge_limits
from privclaim.checks.evidence.flaws import Flaw, weaker_than_adversary
from privclaim.checks.evidence.synthetic_tables import compare_tables
from privclaim.checks.evidence.targets import targets_of
from privclaim.load.claims import LoadedClaim
from privclaim.load.evidence import LoadedEvidence
from privclaim.model.access import Access
from privclaim.model.base import declarations
from privclaim.model.evidence.common import Successes
from privclaim.model.evidence.results import AnonymeterResult, Interval, SyntheticResult
from privclaim.model.evidence.synthetic import AnonymeterAttack, SyntheticData
from privclaim.model.figures import roughly, rounded_down, rounded_up
from privclaim.model.result import Finding


class ExaminedSynthetic:
    def __init__(self, claim: LoadedClaim, loaded: LoadedEvidence[SyntheticData], accounts: Accounts) -> None:
        self._claim, self._loaded, evidence, dp = claim, loaded, loaded.evidence, claim.claim.dp
        self._attacks: dict[str, AnonymeterAttack] = {name: each for name, each in evidence.anonymeter or () if each}
        self._flaws = weaker_than_adversary(claim.claim, evidence.attack or Access.model_construct(sees=("outputs",)))
        self._tables, self._copied = None, None
        if evidence.tables:
            compared = compare_tables(loaded, evidence.tables, dp)
            self._tables, self._copied, self._flaws = compared.result, compared.copied, self._flaws + compared.flaws
        for name in (name for name, attack in self._attacks.items() if not attack.holdout):
            message = f"`{name}` has no `holdout`, so chance cannot be told from a leak"
            remedy = "Give Anonymeter a control set, and add its counts."
            self._flaws.append(Flaw("baseline-missing", ("anonymeter", name), message, remedy))
        tests = 2 * bool(self._copied) + sum(bool(attack.holdout) for attack in self._attacks.values())
        self._error_of_each = evidence.error / max(1, tests)
        if self._copied and self._error_of_each < 1 / (1 + PERMUTATIONS):
            message = f"at this confidence, {PERMUTATIONS:,} permutations could not have shown any dependence"
            self._flaws.append(Flaw("audit-underpowered", "confidence", message, "Use a confidence of 0.999 or less."))
        self._curve = targets_of(dp, accounts, dp.unit, None).recomputed if dp and self._copied else None
        self.tests = float(self._copied is not None)

    def judge(self, divisor: float) -> tuple[SyntheticResult, list[Finding]]:
        loaded, evidence, tables = self._loaded, self._loaded.evidence, self._tables
        attacks = tuple(_recomputed(name, attack, evidence.error) for name, attack in self._attacks.items())
        signs, doubts = list(self._signs_of_dependence()), [flaw.message for flaw in self._flaws]
        flaws = list(self._flaws)
        if self._copies_too_many(evidence.error / divisor):
            assert tables is not None
            message = f"{tables.copies_of_train:,} synthetic rows equal a training row"
            flaws.append(Flaw("records-copied", "tables", f"{message}, and {tables.copies_of_holdout:,} a holdout row"))
        if signs:
            message = f"the synthetic records depend on the training data: {'; '.join(signs)}"
            flaws.append(Flaw("training-dependence", "tables" if tables else "anonymeter", message))
        nearer = tables.rows_nearer_train if tables else None
        figures = {
            "max_exact_copies": tables.copies_of_train if tables else None,
            "max_share_nearer_train": nearer / tables.rows["synthetic"] if tables and nearer is not None else None,
            "max_risk": max((each.risk.high for each in attacks if each.risk), default=None),
        }
        acceptance, findings = judge_limits(self._claim, loaded, figures, doubts)
        result = SyntheticResult(
            path=loaded.path,
            status="inconclusive" if doubts else "descriptive",
            reasons=tuple(doubts) or ("it measures likeness, and a stronger attack might find more",),
            attack=declarations(evidence.attack) if evidence.attack else {},
            confidence=float(evidence.confidence),
            depends_on_train=bool(signs),
            tables=tables,
            anonymeter=attacks,
            acceptance=acceptance,
        )
        return result, [*findings, *(flaw.finding(loaded.document) for flaw in flaws)]

    def _copies_too_many(self, error: float) -> bool:
        """Being copied is an attack's flag. A DP synthesizer may favour training rows as far as its curve allows."""
        if self._copied is None or self._tables is None or (self._tables.copies_p_value or 1) > error:
            return False
        return self._curve is None or IndependentRuns((self._copied,)).rejects(self._curve, error)

    def _signs_of_dependence(self) -> Iterator[str]:
        tables = self._tables if self._copied else None
        compared = {name: (each.train, each.holdout) for name, each in self._attacks.items() if each.holdout}
        error = self._error_of_each
        if tables and (tables.nearer_p_value or 1) <= error:
            nearer = f"{roughly(tables.rows_nearer_train or 0, 7)} of {tables.rows['synthetic']:,}"
            yield f"{nearer} rows lie nearer to it (p ≤ {rounded_up(tables.nearer_p_value or 1, 2)})"
        if tables and (tables.copies_p_value or 1) <= error:
            yield f"{tables.copies_of_train:,} are copies (p ≤ {rounded_up(tables.copies_p_value or 1, 2)})"
        for name, (train, holdout) in compared.items():
            # Only the lower side is at stake, so each of its two limits gets half the error.
            if (least := risk(train, holdout, 2 * error).low) > 0:
                yield f"the risk of {name.replace('_', ' ')} is at least {rounded_down(least, 2)}"


def _recomputed(name: str, attack: AnonymeterAttack, error: float) -> AnonymeterResult:
    def rate(counts: Successes) -> Interval:
        return interval(counts.successes, counts.trials, error)

    return AnonymeterResult(
        name=name,
        train=rate(attack.train),
        holdout=rate(attack.holdout) if attack.holdout else None,
        guessing=rate(attack.guessing) if attack.guessing else None,
        risk=risk(attack.train, attack.holdout, error) if attack.holdout else None,
    )
