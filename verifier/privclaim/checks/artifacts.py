"""The files that a claim is about, against their digests."""

from functools import partial

from privclaim.checks.evidence.files import changed
from privclaim.load.claims import LoadedClaim
from privclaim.load.references import digest_beside
from privclaim.load.source import each_or_all_problems
from privclaim.model.result import ArtifactResult, Finding


def check_artifacts(loaded: LoadedClaim) -> tuple[tuple[ArtifactResult, ...], list[Finding]]:
    """Raises UnreadableError when one is missing."""
    document, subject = loaded.document, loaded.claim.subject
    artifacts = {
        ("subject", "artifacts", index): each for index, each in enumerate(subject.artifacts if subject else ())
    }
    files = each_or_all_problems(
        partial(digest_beside, document, each.file, (*place, "file")) for place, each in artifacts.items()
    )
    results, findings = [], []
    for (place, artifact), file in zip(artifacts.items(), files, strict=True):
        results.append(
            ArtifactResult(
                file=artifact.file, path=file.path, sha256=artifact.sha256, matches=artifact.sha256 == file.sha256
            )
        )
        findings += list(changed(artifact.sha256, file, document, place))
    return tuple(results), findings
