"""A comparison of synthetic records with real ones, in words."""

from collections.abc import Iterator

from privclaim.model.evidence.results import AnonymeterResult, SyntheticResult, TablesResult
from privclaim.model.figures import roughly, rounded_down, rounded_up
from privclaim.render.evidence.common import Labelled, acceptance, rate

_MOST_NAMES = 8


def recomputed(evidence: SyntheticResult) -> Iterator[Labelled]:
    if evidence.tables:
        yield from _tables(evidence.tables)
    for attack in evidence.anonymeter:
        yield attack.name.replace("_", " ").capitalize(), _attack(attack)
    yield from acceptance(evidence.acceptance)


def _tables(tables: TablesResult) -> Iterator[Labelled]:
    yield "Rows", ", ".join(f"{rows:,} {role}" for role, rows in tables.rows.items())
    columns = [f"{len(tables.numeric):,} numeric"]
    for what, names in ("categorical", tables.categorical), ("ignored", tables.ignored):
        shown = ", ".join([*names[:_MOST_NAMES], *["..."] * (len(names) > _MOST_NAMES)])
        columns += [f"{len(names):,} {what} ({shown})"] * bool(names)
    yield "Columns", ", ".join(columns)
    copies = f"{tables.copies_of_train:,} of training rows"
    if tables.copies_p_value is not None:
        copies += f", {tables.copies_of_holdout:,} of holdout rows (p ≤ {rounded_up(tables.copies_p_value, 2)})"
    yield "Exact copies", copies
    if tables.rows_nearer_train is not None and tables.rows_nearer_by_chance and tables.nearer_p_value:
        count, expected = (
            f"{value:,.1f}".removesuffix(".0") for value in (tables.rows_nearer_train, tables.rows_nearer_by_chance)
        )
        chance = f"where chance gives {expected} (p ≤ {rounded_up(tables.nearer_p_value, 2)})"
        yield "Nearest", f"{count} rows lie nearest to a training row, {chance}"


def _attack(attack: AnonymeterResult) -> str:
    text = f"succeeds on {rate(attack.train)} of training records"
    if attack.holdout and (risk := attack.risk):
        limits = f"{rounded_down(risk.low, 3)} to {rounded_up(risk.high, 3)}"
        text = f"risk {roughly(risk.value, 3)} ({limits}). It {text}, and {rate(attack.holdout)} of the holdout"
    if attack.guessing and attack.train.value <= attack.guessing.value:
        text += ". It does no better than guessing, so it may be too weak to show anything"
    return text
