"""The commands that check claims."""

from pathlib import Path
from typing import get_args

import click

from privclaim.cli.output import emit, text_width
from privclaim.cli.running import finish, refuse_to_overwrite_inputs, run_all, run_result
from privclaim.model.result import CrossCheck
from privclaim.pipeline import validate_claim, verify_claim
from privclaim.render.json_output import render_json
from privclaim.render.text import render_validation, render_verification

paths_argument = click.argument("paths", nargs=-1, required=True, metavar="PATH...")
format_option = click.option(
    "--format",
    "form",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="The output format.",
)
output_option = click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="Write to this file, not to standard output.",
)
cross_check_option = click.option(
    "--cross-check",
    type=click.Choice(get_args(CrossCheck)),
    default="auto",
    show_default=True,
    help="Recompute ε with dp-accounting too: when the problem is small enough, even when it is large, or never.",
)


@click.command()
@paths_argument
@format_option
def validate(paths: tuple[str, ...], form: str) -> None:
    """Check format and consistency only, without numerics.

    Each PATH is a claim, or a folder to search for *.claim.yaml, *.claim.yml and *.claim.json.
    """
    run = run_result(run_all(paths, validate_claim))
    emit(render_json(run) if form == "json" else render_validation(run, text_width()), None)
    finish(run)


@click.command()
@paths_argument
@format_option
@output_option
@cross_check_option
def verify(paths: tuple[str, ...], form: str, output: Path | None, cross_check: CrossCheck) -> None:
    """Recompute the privacy of each claim, and check its guarantees.

    Each PATH is a claim, or a folder to search for *.claim.yaml, *.claim.yml and *.claim.json.
    """
    outcomes = run_all(paths, lambda path: verify_claim(path, cross_check))
    refuse_to_overwrite_inputs([output] if output else [], outcomes)
    run = run_result(outcomes)
    emit(render_json(run) if form == "json" else render_verification(run, text_width(output)), output)
    finish(run)
