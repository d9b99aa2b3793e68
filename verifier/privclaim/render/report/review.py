"""The end of the report: what is left to a person, the signature, and how to make the report again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from privclaim.model.claim import Claim
from privclaim.model.evidence.results import SyntheticResult
from privclaim.model.result import ClaimResult, MechanismResult
from privclaim.render import phrases
from privclaim.render.report.blocks import (
    NOT_CHECKED,
    RECOMPUTED,
    Badge,
    Block,
    Checklist,
    Code,
    Fact,
    Facts,
    Heading,
    Paragraph,
    Section,
    Signature,
    Table,
    grouped,
)


@dataclass(frozen=True)
class Provenance:
    command: str
    versions: Mapping[str, str]


def policy_section(result: ClaimResult) -> Section:
    if (policy := result.policy) is None:
        return Section("policy", "Policy", [Paragraph("No policy was in force, so no ceiling or budget was applied.")])
    facts = [Fact("In force", [policy.path]), *grouped(phrases.policy_facts(policy), RECOMPUTED)]
    facts += grouped(("Severity", f"{rule}: {severity}") for rule, severity in policy.severity.items())
    facts += grouped(
        dict.fromkeys(("Waiver", f"{each.rule}. {phrases.waiver(each)}") for each in result.findings if each.waiver)
    )
    return Section("policy", "Policy", [Facts(facts)])


def checklist_section(result: ClaimResult, claim: Claim) -> Section:
    blocks: list[Block] = [
        Heading("What the tool checked"),
        Table(["Check", "Result"], list(_tool_checks(result, claim))),
        Heading("What a person must still judge", NOT_CHECKED),
        Checklist(list(_human_checks(result))),
    ]
    return Section("checklist", "Checklist", blocks)


def _tool_checks(result: ClaimResult, claim: Claim) -> Iterator[list[str | Badge]]:
    found = {finding.rule for finding in result.findings}

    def check(what: str, *rules: str, made: bool = True, bad: str = "failed") -> list[str | Badge]:
        return [what, Badge(bad) if found.intersection(rules) else Badge("passed") if made else NOT_CHECKED]

    yield check("Every file can be read as meant")
    if dp := result.dp:
        contradictions = "inconsistent-parameters", "sampler-adjacency", "incompatible-release", "subtotal-mismatch"
        yield check("The parameters, the sampler and the adjacency fit together", *contradictions)
        yield check(
            "Each guarantee follows from the mechanisms", "guarantee-refuted", "guarantee-unproven", "rounded-down"
        )
        if any("mu" in each.claimed or "max_regret" in each.claimed for each in dp.guarantees):
            yield check("The claimed figures describe the curve closely", "regret-too-high", made=bool(dp.curve))
        agreed = bool(dp.cross_checks) and all(each.status == "agrees" for each in dp.cross_checks)
        yield check("A second engine gives the same ε", "engines-disagree", made=agreed)
        if any(each.claimed.get("delta") for each in dp.guarantees):
            unknown = any("`population`" in each for each in result.not_checked)
            yield check("δ is small for the number of units", "delta-too-large", made=not unknown, bad="warning")
        tested = any(each.status == "consistent" for each in result.evidence if each.attack)
        yield check("No valid audit beats the claim (which proves nothing)", "audit-refutes", made=tested)
    kinds = {each.kind for each in result.evidence}
    if claim.he or claim.mpc:
        yield check(
            "The encryption's parameters, keys and parties fit together",
            *("weak-encryption", "collusion-threshold", "computing-party-holds-key"),
            made="parameters-not-checked" not in found,
        )
    if claim.tee:
        yield check(
            "The attestation, as reported, meets the claim's policy",
            *("measurement-mismatch", "debug-enabled", "security-version-too-low"),
            *("attestation-stale", "attestation-misdated", "signature-not-accepted", "plaintext-exposed"),
            made="attestation" in kinds,
        )
    if claim.protections or (claim.dp and claim.adversary.sees):
        yield check("The protections cover the adversary", "adversary-not-covered", made=bool(claim.adversary.sees))
    if "query" in kinds:
        disclosures = "small-cell", "isolating-difference", "repeated-query", "unaccounted-release"
        yield check("The log shows no small cell, close pair, or answer beyond the budget", *disclosures)
    if compared := [each for each in result.evidence if isinstance(each, SyntheticResult) and each.tables]:
        made = all(each.status != "inconclusive" for each in compared)
        yield check("Training rows are not copied beyond chance or the curve", "records-copied", made=made)
    if any(link.accept and not link.accept.min_cohort_size for link in claim.evidence):
        yield check("The evidence meets the author's acceptance rules", "acceptance-not-met")
    if claim.evidence or result.artifacts:
        pinned = all(link.sha256 for link in claim.evidence)
        files = " and the ".join(["artifacts"] * bool(result.artifacts) + ["evidence files"] * bool(claim.evidence))
        yield check(f"The {files} have their recorded digests", "digest-mismatch", made=pinned)
    unmet = "ceiling-exceeded", "budget-exceeded", "not-allowed", "required-missing"
    yield check("The claim meets the policy", *unmet, made=result.policy is not None)


def _kinds(mechanisms: tuple[MechanismResult, ...]) -> Iterator[str]:
    for mechanism in mechanisms:
        yield mechanism.kind
        yield from _kinds(mechanism.mechanisms)


def _human_checks(result: ClaimResult) -> Iterator[str]:
    yield "The adversary is the one who matters, and the assumptions are true."
    if dp := result.dp:
        yield "The unit is what people expect to have protected, and the pipeline enforces its bounds."
        yield "The code adds the declared noise, from a secure random source."
        if any(kind in ("dp-sgd", "dp-ftrl") for release in dp.releases for kind in _kinds(release.mechanisms)):
            yield "The data loader forms batches as declared, and each contribution is clipped."
        if dp.basis == "declared":
            yield "Each black box has the guarantee that it declares."
        yield "Every release from this data is listed, with tuning and restarted runs."
    if result.he or result.mpc:
        yield "The protocol is implemented soundly, and its parties are as independent as the claim counts them."
    if result.tee:
        yield "The attestation's signature is genuine, and the image is the code that was reviewed."
    kinds = {each.kind for each in result.evidence}
    if kinds & {"membership-inference", "reconstruction"}:
        yield "Each attack was run as described, with the adversary's access, and none was left out."
    if "synthetic-data" in kinds:
        yield "The holdout was split off at random, and the synthesizer never saw it."
    if "query" in kinds:
        yield "The log holds every answer, and each came from the mechanism that it names."
    yield "This much protection is enough for this data."


def signature_section(result: ClaimResult) -> Section:
    digest = f" with SHA-256 {result.inputs[0].sha256}" if result.inputs else ""
    text = f"I have read this report on the claim {result.id}{digest}, whose verdict is “{result.verdict}”."
    return Section(
        "signature", "Review", [Paragraph(text), Signature(["Name", "Role", "Decision", "Date", "Signature"])]
    )


def provenance_section(result: ClaimResult, provenance: Provenance) -> Section:
    facts = [Fact("Versions", [", ".join(f"{name} {version}" for name, version in provenance.versions.items())])]
    inputs = [Table(["Input", "SHA-256"], [[each.path, each.sha256] for each in result.inputs])] * bool(result.inputs)
    return Section("provenance", "Reproducing this report", [Code(provenance.command), *inputs, Facts(facts)])
