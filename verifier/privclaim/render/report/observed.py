"""The report's sections on encryption and enclaves, on evidence, and on stress tests."""

from collections.abc import Iterator, Mapping

from privclaim.model.evidence.results import AttestationResult
from privclaim.model.result import ClaimResult, protections_of
from privclaim.render import evidence, phrases
from privclaim.render.report.blocks import (
    DECLARED,
    NOT_CHECKED,
    RECOMPUTED,
    Badge,
    Block,
    Fact,
    Facts,
    Heading,
    Paragraph,
    Section,
    Table,
    grouped,
)

_ATTACK_LABELS = {"access": "It saw", "sees": "It saw", "knowledge": "It knew", "budget": "Its budget"}
_ENCLAVE_LABELS = {"name": "Image", "max_age_days": "Days of age, at most", "min_security_version": "Least version"}


def _as_declared(keys: Mapping[str, str], labels: Mapping[str, str]) -> list[Fact]:
    labelled = ((labels.get(key, key.replace("_", " ").capitalize()), text or "none") for key, text in keys.items())
    return grouped(labelled, DECLARED)


def _compared(labelled: Iterator[tuple[str, str]], origin: Badge = RECOMPUTED) -> list[Fact]:
    return [
        Fact(each.label, each.texts, NOT_CHECKED if each.label == "Not checked" else origin)
        for each in grouped(labelled)
    ]


def protections_section(result: ClaimResult) -> Iterator[Section]:
    blocks: list[Block] = []
    for key, protection in protections_of(result).items():
        declared = dict(sorted(protection.declared.items(), key=lambda item: item[0] != "scheme"))
        blocks += [
            Heading(phrases.PROTECTIONS[key], Badge(protection.status)),
            Paragraph(phrases.PROTECTION_STATUS[protection.status], "lead"),
            Facts([*_as_declared(declared, _ENCLAVE_LABELS), *_compared(phrases.checks(protection.checks))]),
        ]
    if blocks:
        note = Paragraph("These hide the data while it is used. They do not limit what the output reveals.", "note")
        yield Section("protections", "Encryption and enclaves", [note, *blocks])


def evidence_section(result: ClaimResult) -> Section:
    blocks: list[Block] = []
    for number, each in enumerate(result.evidence, 1):
        attack = {key: each.attack[key] for key in (*_ATTACK_LABELS, *each.attack) if key in each.attack}
        attack.pop("name", None)
        facts = [*grouped(evidence.declared(each), DECLARED), *_as_declared(attack, _ATTACK_LABELS)]
        origin = RECOMPUTED
        if isinstance(each, AttestationResult):
            facts, origin = _as_declared(each.declared, {}), DECLARED  # one declaration is compared with another
        blocks += [
            Heading(f"Evidence {number}: {each.path}", Badge(each.status)),
            Paragraph(evidence.meaning(each), "lead"),
            Facts([*facts, *_compared(evidence.recomputed(each), origin)]),
        ]
    nothing = Paragraph("No attack was recorded, so nothing here tests whether the system matches its description.")
    return Section("evidence", "Evidence", blocks or [nothing])


def stress_section(result: ClaimResult) -> Iterator[Section]:
    rows: list[list[str | Badge]] = [
        [each.condition.replace("-", " ").capitalize(), Badge(each.outcome.replace("-", " ")), each.detail or ""]
        for each in result.stress_tests
    ]
    if rows:
        yield Section("stress", "Stress conditions", [Table(["Condition", "Outcome", "What was done"], rows)], DECLARED)
