"""The commands whose output leaves the team."""

import os
import shlex
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, NoReturn

import click

from privclaim.cli import options
from privclaim.cli.formats import Destination
from privclaim.cli.output import InputError, emit, text_width, write_atomically
from privclaim.cli.running import refuse_to_overwrite, run_all, run_result, settings_of
from privclaim.load.files import MissingFileError, opened
from privclaim.load.source import MOST_BYTES
from privclaim.model.outcome import Outcome
from privclaim.pipeline import Settings, verify_claim
from privclaim.render.terminal import coloured, inert, plain
from privclaim.render.text import claim_lines
from privclaim.version import VERSION

_MARKDOWN_SUFFIXES = (".md", ".markdown")


@click.command()
@options.paths
@click.option(
    "--format", "form", type=click.Choice(["html", "markdown"]), help="[default: html, unless the output ends in .md]"
)
@click.option(
    "--output", "-o", help="A file, or a folder. Several claims need one, and get an index page too.", metavar="PATH"
)
@options.templates
@options.cross_check
@options.gate
def report(
    paths: tuple[str, ...],
    form: Literal["html", "markdown"] | None,
    output: str | None,
    templates: Path | None,
    **gate: Any,
) -> None:
    """Verify claims, and write a report that a reviewer can sign.

    A claim that fails still gets its report, and the exit status says so.
    """
    from privclaim.render.report import pages
    from privclaim.render.report.review import Provenance
    from privclaim.render.templating import TemplateError, Templates

    form = form or ("markdown" if (output or "").lower().endswith(_MARKDOWN_SUFFIXES) else "html")
    if output is None and form == "html" and sys.stdout.isatty():
        raise InputError("Name a file for the report, as in `--output report.html`.")
    settings = settings_of(paths, Destination(), **gate)
    outcomes = run_all(paths, settings, lambda path: verify_claim(path, settings, with_curves=True))
    target = None if output in (None, "-") else Path(output or "")
    if target is None and len(outcomes) > 1:
        raise InputError(
            f"There are {len(outcomes):,} claims. Name a folder for their reports, as in `--output reports`."
        )
    is_folder = target is not None and (
        target.is_dir() or (output or "").endswith(("/", os.sep)) or not (target.suffix or target.exists())
    )
    if target is not None and is_folder:
        target /= f"index.{pages.SUFFIXES[form]}"
    has_index = is_folder or len(outcomes) > 1

    versions = {"privclaim": VERSION} | {name: version(name) for name in ("dp-accounting", "numpy", "scipy")}
    flags = ["--format", form, *_flags_of(settings), *(["--templates", str(templates)] if templates else [])]
    names, environment = pages.page_names(outcomes, form), Templates(templates)
    files: dict[str, str] = {}
    try:
        for outcome, name in zip(outcomes, names, strict=True):
            command = shlex.join(["privclaim", "report", outcome.result.path, *flags, "--output", name])
            page = name if has_index else target.name if target else None
            files |= pages.report_files(outcome, form, page, Provenance(command, versions), environment)
        if target and has_index:
            files[target.name] = pages.index_page(outcomes, names, form, environment)
    except TemplateError as error:
        raise InputError(str(error)) from error

    run = run_result(outcomes, settings)
    if target is None:
        emit(files[""], None)
    else:
        refuse_to_overwrite([target.with_name(name) for name in files], outcomes)
        for name, text in files.items():
            write_atomically(target.with_name(name), text.encode("utf-8", "replace"))
        click.echo(f"{coloured(run.verdict.upper())}  Wrote {plain(str(target))}", err=True)
    click.get_current_context().exit(run.exit_status)


def _flags_of(settings: Settings) -> list[str]:
    flags = ["--cross-check", settings.cross_check, *["--strict"] * settings.strict]
    flags += ["--policy", settings.policy.path] if settings.policy else []
    return flags + [word for path in settings.reach.allowed for word in ("--allow-path", path)]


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
