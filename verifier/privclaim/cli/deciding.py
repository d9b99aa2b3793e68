"""The commands that help to choose: between two claims, or how much noise."""

import os
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal, NoReturn

import click

from privclaim.cli import options
from privclaim.cli.formats import Destination
from privclaim.cli.output import InputError, emit, status_line, text_width
from privclaim.cli.running import conclude, refuse_to_overwrite, run_all, settings_of, stop_at
from privclaim.load.claims import LoadedClaim, load_claim
from privclaim.load.discovery import NO_CLAIM
from privclaim.load.files import Reach
from privclaim.load.source import UnreadableError
from privclaim.model.result import EXIT_STATUS, CrossCheck
from privclaim.model.scalars import ProblemError, parse_number
from privclaim.pipeline import Settings, unreadable
from privclaim.render.decisions import render_calibration, render_comparison
from privclaim.render.json_output import render_json
from privclaim.render.terminal import inert, plain
from privclaim.render.text import render_review


def _loaded(paths: tuple[str, ...], allowed: tuple[str, ...], destination: Destination) -> list[LoadedClaim]:
    """Exits as `validate` would when one cannot be read."""
    claims, failures = [], []
    for path in paths:
        try:
            claims.append(load_claim(path, Reach(allowed=allowed)))
        except UnreadableError as error:
            failures.append(unreadable(path, *error.findings))
    refuse_to_overwrite([destination.output], failures, *(each.path for claim in claims for each in claim.inputs))
    if failures:
        conclude(failures, Settings(), destination)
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
@click.argument("paths", nargs=-1, required=True, metavar="A B | PATH... --against REV")
@click.option("--against", metavar="REV", help="Compare each claim with its version at this git revision.")
@click.option(
    "--delta", callback=_delta, help="The δ at which to show ε of A and B.  [default: the smallest that is claimed]"
)
@options.any_format
@options.output
@options.gate
def compare(
    paths: tuple[str, ...], against: str | None, delta: Fraction | None, form: str, output: Path | None, **gate: Any
) -> None:
    """Rank two claims, or say whether a change weakened one.

    With A and B, the exit status is 1 when they cannot be ranked, because their units, adjacencies or scopes differ.

    With --against, each PATH is a claim or a folder, and the exit status is 1 when privacy was weakened. The policy
    and the formats other than text and json apply only here.
    """
    destination = Destination(form, output, render_review)
    if against is not None:
        if delta is not None:
            raise click.UsageError("--delta applies to two claims, not to --against.")
        _review(paths, against, settings_of(paths, destination, **gate), destination)
    if len(paths) != 2:
        raise click.UsageError("Name two claims, or give --against and a git revision.")
    if form not in ("text", "json") or gate["policy"] or gate["strict"]:
        raise click.UsageError("--policy, --strict and the formats other than text and json need --against.")
    from privclaim.checks.comparison import compare_claims

    one, other = _loaded(paths, gate["allowed"], destination)
    with status_line("compare"):
        comparison = compare_claims(one, other, delta)
    emit(
        render_json(comparison) if form == "json" else inert(render_comparison(comparison, text_width(output))), output
    )
    click.get_current_context().exit(int(comparison.ranking == "refused"))


def _review(paths: tuple[str, ...], against: str, settings: Settings, destination: Destination) -> NoReturn:
    from privclaim.history import History
    from privclaim.load.revision import Revision, RevisionError

    try:
        history = History(Revision.named(against, paths), against, settings)
        outcomes = run_all(paths, settings, history.review)
        present = {outcome.result.id for outcome in outcomes}
        removed = {path: history.removed(path, present) for path in paths}
    except RevisionError as error:
        raise InputError(str(error)) from error
    # A path whose claims were all removed is explained by that, and is no mistake in the command.
    kept = [
        each
        for each in outcomes
        if not removed.get(path := each.result.path)
        or (os.path.lexists(path) and each.result.findings[0].message != NO_CLAIM)
    ]
    conclude(
        [*kept, *{each.result.path: each for gone in removed.values() for each in gone}.values()], settings, destination
    )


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
@options.text_or_json
@options.cross_check
@options.allow_path
def calibrate(
    claim: str,
    mechanism: str | None,
    solve: Literal["noise", "steps"],
    form: str,
    cross_check: CrossCheck,
    allowed: tuple[str, ...],
) -> None:
    """Find the least noise, or most steps, that a claim allows.

    The file is not changed. The exit status is that of the claim with the answer in it.
    """
    from privclaim import calibration

    (loaded,) = _loaded((claim,), allowed, Destination(form))
    try:
        with status_line(claim):
            found = calibration.calibrate(loaded, mechanism, solve, cross_check)
    except calibration.CannotCalibrateError as error:
        raise InputError(str(error)) from error
    except UnreadableError as error:
        stop_at(error, Destination(form))
    emit(render_json(found) if form == "json" else inert(render_calibration(found, text_width())), None)
    click.get_current_context().exit(EXIT_STATUS[found.result.verdict])
