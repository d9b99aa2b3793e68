"""Evidence files. Their score tables are only found and digested here, since reading them takes numpy."""

from dataclasses import dataclass
from functools import partial

from privclaim.load.document import Document
from privclaim.load.references import digest_beside, read_beside
from privclaim.load.source import each_or_all_problems
from privclaim.load.validation import validated
from privclaim.load.yaml_reader import read_yaml
from privclaim.model.claim import EvidenceLink
from privclaim.model.evidence import Evidence, Scores
from privclaim.model.result import InputFile
from privclaim.model.scalars import Place


@dataclass(frozen=True)
class LoadedEvidence:
    link: EvidenceLink
    place: Place
    """Of the link, in the claim."""
    evidence: Evidence
    document: Document
    tables: dict[str, InputFile]
    """By the key of the observation that names each."""


def load_evidence(claim: Document, link: EvidenceLink, place: Place) -> LoadedEvidence:
    document = read_yaml(read_beside(claim, link.file, (*place, "file")))
    evidence = validated(document, Evidence)
    named = {key: each.scores for key, each in evidence.observations().items() if isinstance(each, Scores)}
    files = each_or_all_problems(partial(digest_beside, document, path, (key, "scores")) for key, path in named.items())
    return LoadedEvidence(link, place, evidence, document, dict(zip(named, files, strict=True)))
