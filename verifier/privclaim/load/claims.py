"""A claim, with every file that it refers to."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import cast

from privclaim.load.document import MAPPING, Document, document_of
from privclaim.load.evidence import LoadedEvidence, OfKind, load_evidence
from privclaim.load.files import Reach, identity
from privclaim.load.opacus import SAVE_AS_JSON, read_history
from privclaim.load.references import read_beside
from privclaim.load.source import UnreadableError, beside, read_named
from privclaim.load.validation import validated
from privclaim.load.yaml_reader import read_yaml
from privclaim.model.claim import Claim
from privclaim.model.dp import DifferentialPrivacy, IncludedClaim, Release
from privclaim.model.evidence import Evidence
from privclaim.model.evidence.common import StatisticalEvidence
from privclaim.model.mechanisms import DpSgd
from privclaim.model.placement import Phase, Placed, place_release
from privclaim.model.result import Finding, InputFile
from privclaim.model.scalars import Place, quoted

MOST_INCLUDED = 10_000
MOST_VALUES_IN_ALL, MOST_TEXT_IN_ALL = 1_000_000, 2**26

ClaimSource = str | Mapping[str, object]


@dataclass(frozen=True)
class LoadedRelease:
    release: Release
    document: Document
    mechanisms: list[Placed]
    key: tuple[str, Place]
    """Its file and its place there: the same however the release is reached."""


@dataclass(frozen=True)
class Inclusion:
    """Where one claim's `dp` section draws in another's."""

    document: Document
    place: Place
    outer: DifferentialPrivacy
    inner: DifferentialPrivacy


@dataclass(frozen=True)
class LoadedClaim:
    claim: Claim
    document: Document
    releases: list[LoadedRelease]
    """In order, each once, with those of included claims in their places."""
    inclusions: list[Inclusion]
    evidence: list[LoadedEvidence[Evidence]]
    inputs: tuple[InputFile, ...]

    def mechanisms(self) -> Iterator[tuple[Placed, Document]]:
        """Every mechanism, nested ones too, with the file that holds it."""
        for release in self.releases:
            yield from ((each, release.document) for outer in release.mechanisms for each in outer.walk())

    def evidence_of(self, kind: type[OfKind]) -> list[LoadedEvidence[OfKind]]:
        return [cast(LoadedEvidence[OfKind], each) for each in self.evidence if isinstance(each.evidence, kind)]

    def at_confidence(self, confidence: Fraction | None) -> "LoadedClaim":
        """With that confidence in place of each evidence file's own."""
        if confidence is None:
            return self
        update = {"confidence": confidence}
        evidence = [
            replace(each, evidence=each.evidence.model_copy(update=update))
            if isinstance(each.evidence, StatisticalEvidence)
            else each
            for each in self.evidence
        ]
        return replace(self, evidence=evidence)


@dataclass
class _Visit:
    """A claim whose releases are being read."""

    document: Document
    dp: DifferentialPrivacy
    file: str
    next_release: int = 0


def read_claim(claim: ClaimSource, reach: Reach) -> Document:
    if isinstance(claim, str):
        return read_yaml(read_named(claim, reach.project_of(claim)))
    return document_of(claim, reach.project_of(MAPPING))


def load_claim(claim: ClaimSource, reach: Reach) -> LoadedClaim:
    """Raises UnreadableError with every problem that could be found."""
    return load_document(read_claim(claim, reach))


def load_document(document: Document, *, with_evidence: bool = True) -> LoadedClaim:
    return _Loader().load(document, with_evidence)


class _Loader:
    def __init__(self) -> None:
        self._findings: list[Finding] = []
        self._releases: list[LoadedRelease] = []
        self._inclusions: list[Inclusion] = []
        self._inputs: list[InputFile] = []
        self._seen: dict[str, DifferentialPrivacy | None] = {}
        # A stack, not recursion: a daily claim that includes yesterday's makes a long chain.
        self._visits: list[_Visit] = []
        self._open_files: set[str] = set()
        self._values = self._text = 0

    def load(self, document: Document, with_evidence: bool) -> LoadedClaim:
        claim = validated(document, Claim)
        self._note(document)
        if claim.dp:
            self._enter(_Visit(document, claim.dp, identity(document.source.path)))
        while self._visits and not self._is_full():
            visit = self._visits[-1]
            if visit.next_release == len(visit.dp.releases):
                self._open_files.remove(self._visits.pop().file)
                continue
            entry, place = visit.dp.releases[visit.next_release], ("dp", "releases", visit.next_release)
            visit.next_release += 1
            try:
                if isinstance(entry, IncludedClaim):
                    self._include(visit, entry.claim, (*place, "claim"))
                else:
                    self._add(visit, entry, place)
            except UnreadableError as error:
                self._findings += error.findings
        evidence = []
        for index, link in enumerate(claim.evidence if with_evidence else ()):
            if self._is_full():
                break
            try:
                evidence.append(loaded := load_evidence(document, link, ("evidence", index)))
                self._note(loaded.document)
                self._inputs += loaded.files.values()
            except UnreadableError as error:
                self._findings += error.findings
        if self._is_full():
            message = f"with the files that it names, the claim has over {MOST_VALUES_IN_ALL:,} values or 64 MiB"
            self._findings.append(document.finding("limit", message, "Use `count` for what repeats."))
        if self._findings:
            raise UnreadableError(*dict.fromkeys(self._findings))
        return LoadedClaim(
            claim, document, self._releases, self._inclusions, evidence, tuple(dict.fromkeys(self._inputs))
        )

    def _enter(self, visit: _Visit) -> None:
        self._visits.append(visit)
        self._open_files.add(visit.file)

    def _note(self, document: Document) -> None:
        self._inputs += document.source.inputs
        self._values += document.root.size
        self._text += len(document.source.text)

    def _is_full(self) -> bool:
        return self._values > MOST_VALUES_IN_ALL or self._text > MOST_TEXT_IN_ALL

    def _add(self, visit: _Visit, release: Release, place: Place) -> None:
        histories: dict[str, tuple[Phase, ...]] = {}
        mechanisms = place_release(visit.dp, release, place, histories)
        for placed in (each for outer in mechanisms for each in outer.walk()):
            if isinstance(placed.mechanism, DpSgd) and (written := placed.mechanism.history) and not self._is_full():
                try:
                    histories[written] = self._history(visit.document, written, (*placed.place, "history"))
                except UnreadableError as error:
                    self._findings += error.findings
        self._releases.append(LoadedRelease(release, visit.document, mechanisms, (visit.file, place)))

    def _history(self, referrer: Document, written: str, place: Place) -> tuple[Phase, ...]:
        try:
            document = self._read(referrer, written, place)
        except UnreadableError as error:
            if error.findings[0].rule != "syntax":
                raise
            message = f"{quoted(written)} is not JSON, and a checkpoint or a pickle is never opened"
            raise UnreadableError(referrer.finding("bad-data", message, SAVE_AS_JSON, place)) from error
        return read_history(document)

    def _include(self, visit: _Visit, written: str, place: Place) -> None:
        file = identity(beside(visit.document.source.path, written))

        def refuse(rule: str, message: str, remedy: str) -> UnreadableError:
            return UnreadableError(visit.document.finding(rule, message, remedy, place))

        if file in self._open_files:
            raise refuse(
                "schema", f"including {quoted(written)} leads back to this claim", "Include only earlier claims."
            )
        if file not in self._seen:
            if len(self._seen) >= MOST_INCLUDED:
                raise refuse(
                    "limit", f"more than {MOST_INCLUDED:,} claims are included", "Put several releases in one file."
                )
            self._seen[file] = None
            document = self._read(visit.document, written, place)
            if (dp := validated(document, Claim).dp) is None:
                raise refuse("schema", f"{quoted(written)} has no `dp` section, so no releases", "Remove this entry.")
            self._seen[file] = dp
            self._enter(_Visit(document, dp, file))
        if inner := self._seen[file]:
            self._inclusions.append(Inclusion(visit.document, place, visit.dp, inner))

    def _read(self, referrer: Document, written: str, place: Place) -> Document:
        self._note(document := read_yaml(read_beside(referrer, written, place)))
        return document
