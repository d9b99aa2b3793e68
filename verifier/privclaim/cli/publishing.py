"""The commands that publish a claim, and so refuse one that does not pass."""

from pathlib import Path
from typing import Any, NoReturn

import click

from privclaim.cli import options
from privclaim.cli.formats import Destination
from privclaim.cli.output import InputError, emit, text_width, write_atomically
from privclaim.cli.running import refuse_to_overwrite, run_all, run_result, settings_of
from privclaim.load.files import MissingFileError, opened
from privclaim.load.source import MOST_BYTES
from privclaim.model.outcome import Outcome
from privclaim.pipeline import Settings, verify_claim
from privclaim.render.terminal import inert, plain
from privclaim.render.text import claim_lines


def _verified(claim: str, gate: dict[str, Any]) -> tuple[Outcome, Settings]:
    settings = settings_of([claim], Destination(), **gate)
    (outcome,) = run_all([claim], settings, lambda path: verify_claim(path, settings))
    return outcome, settings


def _withhold(outcome: Outcome, settings: Settings, why: str) -> NoReturn:
    click.echo(
        inert("\n".join([*claim_lines(outcome.result, text_width()), "", f"Nothing was written: {why}."])), err=True
    )
    click.get_current_context().exit(run_result([outcome], settings).exit_status or 1)


def _insist_on_a_pass(outcome: Outcome, settings: Settings) -> None:
    """A waiver can let an unproven guarantee through a gate, but not into print."""
    result = outcome.result
    if result.verdict != "pass":
        _withhold(outcome, settings, "the claim does not pass")
    if result.dp and any(each.status != "holds" for each in result.dp.guarantees):
        _withhold(outcome, settings, "a guarantee is unproven")


@click.command()
@click.argument("claim", type=click.Path(dir_okay=False))
@click.option(
    "--into", type=click.Path(dir_okay=False, path_type=Path), help="Put the section in this file, between markers."
)
@click.option("--check", is_flag=True, help="With --into: change nothing, and fail if the section is missing or stale.")
@options.templates
@options.cross_check
@options.gate
def card(claim: str, into: Path | None, check: bool, templates: Path | None, **gate: Any) -> None:
    """Write the privacy section of a model card.

    A claim that does not pass is never published.
    """
    from privclaim.render.card import BrokenMarkersError, render_card, with_card
    from privclaim.render.templating import TemplateError, Templates

    if check and into is None:
        raise click.UsageError("--check needs --into, to name the file to check.")
    outcome, settings = _verified(claim, gate)
    _insist_on_a_pass(outcome, settings)
    try:
        section = render_card(outcome, Templates(templates))
        if into is None:
            emit(section, None)
            return
        refuse_to_overwrite([into], [outcome])
        old = _text_of(into)
        new = with_card(old, section)
    except TemplateError as error:
        raise InputError(str(error)) from error
    except BrokenMarkersError as error:
        raise InputError(f"{into}:{error}") from error
    name = plain(str(into))
    if new == old:
        click.echo(f"The privacy section of {name} is up to date.")
    elif check:
        click.echo(
            f"The privacy section of {name} is missing or stale. Run the same command without --check.", err=True
        )
        click.get_current_context().exit(1)
    else:
        write_atomically(into, new.encode())
        click.echo(f"Wrote the privacy section of {name}.")


def _text_of(path: Path) -> str:
    if not path.exists():
        return ""
    try:
        with opened(str(path)) as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES or b"\0" in data:
            raise MissingFileError("it is too large, or is not UTF-8 text")
        return data.decode()
    except (MissingFileError, UnicodeDecodeError) as error:
        reason = error if isinstance(error, MissingFileError) else "it is not UTF-8 text"
        raise InputError(f"cannot use {path}: {reason}. It was left as it is.") from error


@click.command()
@click.argument("claim", type=click.Path(dir_okay=False))
@click.option(
    "--format", "form", type=click.Choice(["in-toto", "opendp-registry"]), required=True, help="What to write."
)
@options.output
@options.cross_check
@options.gate
def export(claim: str, form: str, output: Path | None, **gate: Any) -> None:
    """Write a statement to sign, or a record for the OpenDP registry.

    An in-toto statement is about the digests in `subject.artifacts`. Neither is written unless the claim passes.
    """
    from privclaim.render.in_toto import render_statement
    from privclaim.render.registry import NoRecordError, render_record

    outcome, settings = _verified(claim, gate)
    _insist_on_a_pass(outcome, settings)
    assert outcome.claim is not None
    if form == "in-toto" and not outcome.result.artifacts:
        raise InputError(f"{claim}: a statement is about files. List them under `subject.artifacts`, with digests.")
    if form == "in-toto" and not all(each.matches for each in outcome.result.artifacts):
        _withhold(outcome, settings, "an artifact does not have its recorded digest")
    try:
        text = (
            render_statement(run_result([outcome], settings))
            if form == "in-toto"
            else render_record(outcome.claim, outcome.result)
        )
    except NoRecordError as error:
        raise InputError(f"{claim}: {error}") from error
    refuse_to_overwrite([output], [outcome])
    emit(text, output)
