"""The commands that help to choose: between two claims, or how much noise."""

from fractions import Fraction
from typing import Literal

import click

from privclaim.cli.checking import cross_check_option, format_option
from privclaim.cli.output import InputError, emit, status_line, text_width
from privclaim.cli.running import finish, run_result
from privclaim.load.claims import LoadedClaim, load_claim
from privclaim.load.source import UnreadableError
from privclaim.model.result import EXIT_STATUS, CrossCheck
from privclaim.model.scalars import ProblemError, parse_number
from privclaim.pipeline import unreadable
from privclaim.render.decisions import render_calibration, render_comparison
from privclaim.render.json_output import render_json
from privclaim.render.terminal import plain
from privclaim.render.text import render_validation


def _loaded(form: str, *paths: str) -> list[LoadedClaim]:
    """Exits as `validate` would when one cannot be read."""
    claims, failures = [], []
    for path in paths:
        try:
            claims.append(load_claim(path))
        except UnreadableError as error:
            failures.append(unreadable(path, *error.findings))
    if failures:
        run = run_result(failures)
        emit(render_json(run) if form == "json" else render_validation(run, text_width()), None)
        finish(run)
    return claims


def _delta(context: click.Context, parameter: click.Parameter, text: str | None) -> Fraction | None:
    try:
        delta = None if text is None else parse_number(text)
    except ProblemError as problem:
        raise click.BadParameter(f"it {plain(problem.message)}. {problem.remedy}") from problem
    if delta and not 1e-300 <= delta < 1:
        raise click.BadParameter("it must be 0, or from 1e-300 to below 1.")
    return delta


@click.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@click.option("--delta", callback=_delta, help="The δ at which to show ε.  [default: the smallest that is claimed]")
@format_option
def compare(first: str, second: str, delta: Fraction | None, form: str) -> None:
    """Put two claims on one scale, and say which is more private.

    The exit status is 1 when they cannot be ranked, because their units, adjacencies or scopes differ.
    """
    from privclaim.checks.comparison import compare_claims

    one, other = _loaded(form, first, second)
    with status_line("compare"):
        comparison = compare_claims(one, other, delta)
    emit(render_json(comparison) if form == "json" else render_comparison(comparison, text_width()), None)
    click.get_current_context().exit(int(comparison.ranking == "refused"))


@click.command()
@click.argument("claim")
@click.option("--mechanism", help="Its name, its release's id, or ID/POSITION. Needed when there are several.")
@click.option(
    "--solve",
    type=click.Choice(["noise", "steps"]),
    default="noise",
    show_default=True,
    help="Find the least noise, or the most steps (for other kinds than dp-sgd, the highest count).",
)
@format_option
@cross_check_option
def calibrate(
    claim: str, mechanism: str | None, solve: Literal["noise", "steps"], form: str, cross_check: CrossCheck
) -> None:
    """Find the least noise, or most steps, at which the guarantees hold.

    The file is not changed. The exit status is that of the claim with the answer in it.
    """
    from privclaim import calibration

    (loaded,) = _loaded(form, claim)
    try:
        with status_line(claim):
            found = calibration.calibrate(loaded, mechanism, solve, cross_check)
    except calibration.CannotCalibrateError as error:
        raise InputError(plain(str(error))) from error
    emit(render_json(found) if form == "json" else render_calibration(found, text_width()), None)
    click.get_current_context().exit(EXIT_STATUS[found.result.verdict])
