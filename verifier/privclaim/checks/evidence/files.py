"""What can be said of evidence without reading a table."""

from collections.abc import Iterator

from privclaim.load.claims import LoadedClaim
from privclaim.load.document import Document
from privclaim.model.evidence.membership import Guesses, MembershipInference
from privclaim.model.evidence.query import QueryLog
from privclaim.model.evidence.reconstruction import Reconstruction
from privclaim.model.result import Finding, InputFile
from privclaim.model.scalars import Place


def check_digests(loaded: LoadedClaim) -> Iterator[Finding]:
    for each in loaded.evidence:
        yield from changed(each.link.sha256, each.document.source.inputs[0], loaded.document, each.place)
        for place, (_, digest) in each.evidence.files().items():
            yield from changed(digest, each.files[place], each.document, place[:-1])


def changed(recorded: str | None, file: InputFile, document: Document, place: Place) -> Iterator[Finding]:
    if recorded is not None and recorded != file.sha256:
        message = f"{file.path} has changed since its digest was recorded: it is now {file.sha256}"
        remedy = "Restore the file, or review it and record the new digest. Converting line ends changes it too."
        yield document.finding("digest-mismatch", message, remedy, (*place, "sha256"))


def evidence_not_checked(loaded: LoadedClaim) -> Iterator[str]:
    claim = loaded.claim
    for audit in loaded.evidence_of(MembershipInference):
        if isinstance(audit.evidence.result, Guesses) and audit.evidence.result.members is None:
            yield f"whether the coins in {audit.path} look fair: it gives no `members`"
    for each in loaded.evidence:
        if each.link.sha256 and not all(digest for _, digest in each.evidence.files().values()):
            yield f"whether the tables of {each.path} have changed: they have no `sha256` of their own"
    if not claim.adversary.sees and any(hasattr(each.evidence, "attack") for each in loaded.evidence):
        yield "whether the attacks saw as much as the adversary: the claim's `adversary` has no `sees`"
    if claim.dp and loaded.evidence_of(Reconstruction) and any(each.figure == "tpr" for each in claim.dp.guarantees):
        yield "a guarantee on one attack rate against reconstruction: it puts no bound on that"
    if logs := loaded.evidence_of(QueryLog):
        yield "differences among three or more answers, or between cohorts whose conditions do not show that they nest"
    if logs and any(placed.mechanism.kind == "parallel" for placed, _ in loaded.mechanisms()):
        yield "that the parallel parts in a log are about different people"
    if len(logs) > 1:
        yield "repeats and differences across logs: only the budget is shared among them"
    if not (claim.dp or claim.protections or logs or any(each.link.accept for each in loaded.evidence)):
        yield "any level of privacy: the claim has neither a `dp` section nor an `accept` rule"
