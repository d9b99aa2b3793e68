"""Runs one check over many claims, so that no single one stops the rest."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

import click

from privclaim.cli.output import OUR_FAULT, InputError, status_line
from privclaim.load.discovery import SUFFIXES, find_claims
from privclaim.load.source import Source
from privclaim.model.outcome import Outcome
from privclaim.model.result import EXIT_STATUS, Finding, RunResult, worst_verdict
from privclaim.pipeline import unreadable
from privclaim.render.terminal import plain
from privclaim.version import VERSION


def run_all(paths: Sequence[str], check: Callable[[str], Outcome]) -> list[Outcome]:
    outcomes, found = [], find_claims(paths)
    with status_line() as status:
        for number, item in enumerate(found, 1):
            if isinstance(item, Finding):
                outcomes.append(unreadable(item.path, item))
                continue
            status.subject = f"[{number}/{len(found)}] {item}"
            status.update("checking")
            try:
                outcomes.append(check(item))
            except Exception as error:
                message, remedy = f"privclaim failed: {error!r}", "Report this to the maintainers, with the claim."
                outcomes.append(unreadable(item, Source(item).finding("internal-error", message, remedy)))
    return outcomes


def run_result(outcomes: Sequence[Outcome]) -> RunResult:
    claims = tuple(outcome.result for outcome in outcomes)
    return RunResult(version=VERSION, verdict=worst_verdict(claims), claims=claims)


def refuse_to_overwrite_inputs(outputs: Sequence[Path], outcomes: Sequence[Outcome]) -> None:
    results = [outcome.result for outcome in outcomes]
    paths = {result.path for result in results} | {file.path for result in results for file in result.inputs}
    inputs = {os.path.realpath(path) for path in paths}
    for output in filter(Path.exists, outputs):
        if output.name.lower().endswith(SUFFIXES) or os.path.realpath(output) in inputs:
            raise InputError(
                f"{plain(str(output))} is a claim or an input, and was left as it is. Name another output."
            )


def finish(run: RunResult) -> NoReturn:
    faulty = any(finding.rule == "internal-error" for claim in run.claims for finding in claim.findings)
    click.get_current_context().exit(OUR_FAULT if faulty else EXIT_STATUS[run.verdict])
