"""The commands whose output leaves the team."""

import os
import shlex
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Literal

import click

from privclaim.cli.checking import cross_check_option, paths_argument
from privclaim.cli.helping import templates_option
from privclaim.cli.output import InputError, emit, text_width, write_atomically
from privclaim.cli.running import finish, refuse_to_overwrite_inputs, run_all, run_result
from privclaim.load.source import MOST_BYTES, MissingFileError, opened
from privclaim.model.result import CrossCheck
from privclaim.pipeline import verify_claim
from privclaim.render.terminal import coloured, plain
from privclaim.render.text import claim_lines
from privclaim.version import VERSION

_MARKDOWN_SUFFIXES = (".md", ".markdown")


@click.command()
@paths_argument
@click.option(
    "--format", "form", type=click.Choice(["html", "markdown"]), help="[default: html, unless the output ends in .md]"
)
@click.option(
    "--output", "-o", help="A file, or a folder. Several claims need one, and get an index page too.", metavar="PATH"
)
@templates_option
@cross_check_option
def report(
    paths: tuple[str, ...],
    form: Literal["html", "markdown"] | None,
    output: str | None,
    templates: Path | None,
    cross_check: CrossCheck,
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
    outcomes = run_all(paths, lambda path: verify_claim(path, cross_check, with_curves=True))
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
    options = ["--format", form, "--cross-check", cross_check, *(["--templates", str(templates)] if templates else [])]
    names, environment = pages.page_names(outcomes, form), Templates(templates)
    files: dict[str, str] = {}
    try:
        for outcome, name in zip(outcomes, names, strict=True):
            command = shlex.join(["privclaim", "report", outcome.result.path, *options, "--output", name])
            page = name if has_index else target.name if target else None
            files |= pages.report_files(outcome, form, page, Provenance(command, versions), environment)
        if target and has_index:
            files[target.name] = pages.index_page(outcomes, names, form, environment)
    except TemplateError as error:
        raise InputError(plain(str(error))) from error

    run = run_result(outcomes)
    if target is None:
        emit(files[""], None)
    else:
        refuse_to_overwrite_inputs([target.with_name(name) for name in files], outcomes)
        for name, text in files.items():
            write_atomically(target.with_name(name), text.encode("utf-8", "replace"))
        click.echo(f"{coloured(run.verdict.upper())}  Wrote {plain(str(target))}", err=True)
    finish(run)


@click.command()
@click.argument("claim", type=click.Path(dir_okay=False))
@click.option(
    "--into", type=click.Path(dir_okay=False, path_type=Path), help="Put the section in this file, between markers."
)
@click.option("--check", is_flag=True, help="With --into: change nothing, and fail if the section is missing or stale.")
@templates_option
@cross_check_option
def card(claim: str, into: Path | None, check: bool, templates: Path | None, cross_check: CrossCheck) -> None:
    """Write the privacy section of a model card.

    A claim that does not pass is never published.
    """
    from privclaim.render.card import BrokenMarkersError, render_card, with_card
    from privclaim.render.templating import TemplateError, Templates

    if check and into is None:
        raise click.UsageError("--check needs --into, to name the file to check.")
    outcomes = run_all([claim], lambda path: verify_claim(path, cross_check))
    if outcomes[0].result.verdict != "pass":
        click.echo(
            "\n".join(
                [*claim_lines(outcomes[0].result, text_width()), "", "No card was written: the claim does not pass."]
            ),
            err=True,
        )
        finish(run_result(outcomes))
    try:
        section = render_card(outcomes[0], Templates(templates))
        if into is None:
            emit(section, None)
            return
        refuse_to_overwrite_inputs([into], outcomes)
        old = _text_of(into)
        new = with_card(old, section)
    except TemplateError as error:
        raise InputError(plain(str(error))) from error
    except BrokenMarkersError as error:
        raise InputError(plain(f"{into}:{error}")) from error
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
        raise InputError(f"cannot use {plain(str(path))}: {reason}. It was left as it is.") from error
