"""Evidence files. Their tables are only found and digested here, since reading them takes numpy."""

from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from privclaim.load.document import Document
from privclaim.load.references import digest_beside, read_beside
from privclaim.load.source import UnreadableError, each_or_all_problems
from privclaim.load.validation import validated
from privclaim.load.yaml_reader import read_yaml
from privclaim.model.claim import EvidenceLink
from privclaim.model.evidence import Evidence, EvidenceFile
from privclaim.model.result import InputFile
from privclaim.model.scalars import Place, listed

OfKind = TypeVar("OfKind", bound=Evidence, covariant=True)


@dataclass(frozen=True)
class LoadedEvidence(Generic[OfKind]):
    link: EvidenceLink
    place: Place
    """Of the link, in the claim."""
    evidence: OfKind
    document: Document
    files: dict[Place, InputFile]
    """By the place of the key that names each."""

    @property
    def path(self) -> str:
        return self.document.source.path


def load_evidence(claim: Document, link: EvidenceLink, place: Place) -> LoadedEvidence[Evidence]:
    document = read_yaml(read_beside(claim, link.file, (*place, "file")))
    evidence = validated(document, EvidenceFile).root
    for key in link.accept.limits if link.accept else ():
        if key not in evidence.acceptance_keys:
            keys = evidence.acceptance_keys
            message = f"`{key}` does not apply to `{evidence.kind}` evidence"
            remedy = f"Its rule takes {listed(keys, 'and')}." if keys else "Remove `accept`."
            raise UnreadableError(claim.finding("schema", message, remedy, (*place, "accept", key), at_key=True))
    named = evidence.files()
    files = each_or_all_problems(partial(digest_beside, document, path, key) for key, (path, _) in named.items())
    return LoadedEvidence(link, place, evidence, document, dict(zip(named, files, strict=True)))
