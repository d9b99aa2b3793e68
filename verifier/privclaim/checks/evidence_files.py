"""What can be said of evidence without reading a score."""

from collections.abc import Iterator

from privclaim.load.claims import LoadedClaim
from privclaim.load.document import Document
from privclaim.model.evidence import Guesses, Scores
from privclaim.model.result import Finding, InputFile
from privclaim.model.scalars import Place


def check_digests(loaded: LoadedClaim) -> Iterator[Finding]:
    for each in loaded.evidence:
        yield from changed(each.link.sha256, each.document.source.inputs[0], loaded.document, each.place)
        for key, observation in each.evidence.observations().items():
            if isinstance(observation, Scores):
                yield from changed(observation.sha256, each.tables[key], each.document, (key,))


def changed(recorded: str | None, file: InputFile, document: Document, place: Place) -> Iterator[Finding]:
    if recorded is not None and recorded != file.sha256:
        message = f"{file.path} has changed since its digest was recorded: it is now {file.sha256}"
        remedy = "Restore the file, or review it and record the new digest. Converting line ends changes it too."
        yield document.finding("digest-mismatch", message, remedy, (*place, "sha256"))


def evidence_not_checked(loaded: LoadedClaim) -> Iterator[str]:
    for each in loaded.evidence:
        path, observations = each.document.source.path, each.evidence.observations().values()
        if isinstance(each.evidence.result, Guesses) and each.evidence.result.members is None:
            yield f"whether the coins in {path} look fair: it gives no `members`"
        if each.link.sha256 and any(isinstance(scores, Scores) and not scores.sha256 for scores in observations):
            yield f"whether the scores of {path} have changed: they have no `sha256` of their own"
    if loaded.claim.dp is None and not any(each.link.accept for each in loaded.evidence):
        yield "any level of privacy: the claim has neither a `dp` section nor an `accept` rule"
