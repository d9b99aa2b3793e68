"""Runs one check over many claims, so that no single one stops the rest."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from privclaim.cli.formats import Destination
from privclaim.cli.output import InputError, status_line
from privclaim.load.discovery import find_claims, is_claim_name
from privclaim.load.files import Reach, identity
from privclaim.load.policy import DEFAULT_NAMES, default_policy, load_policy
from privclaim.load.source import Source, UnreadableError
from privclaim.model.outcome import Outcome
from privclaim.model.result import ClaimResult, CrossCheck, Finding, RunResult, worst_verdict
from privclaim.pipeline import Settings, unreadable
from privclaim.version import VERSION


def settings_of(
    paths: Sequence[str],
    destination: Destination,
    *,
    policy: str | None,
    strict: bool,
    allowed: tuple[str, ...],
    cross_check: CrossCheck = "never",
) -> Settings:
    """Ends the command when the policy cannot be read: no claim may pass without it."""
    reach, path = Reach(tuple(paths), allowed), default_policy() if policy is None else policy
    try:
        return Settings(reach, None if path is None else load_policy(path, reach), strict, cross_check)
    except UnreadableError as error:
        stop_at(error, destination, paths)


def stop_at(error: UnreadableError, destination: Destination, paths: Sequence[str] = ()) -> NoReturn:
    outcomes = [unreadable(error.findings[0].path, *error.findings)]
    refuse_to_overwrite([destination.output], outcomes, *paths)
    destination.finish(run_result(outcomes, Settings()))


def run_all(paths: Sequence[str], settings: Settings, check: Callable[[str], Outcome]) -> list[Outcome]:
    outcomes, found = [], find_claims(paths, settings.reach)
    with status_line() as status:
        for number, item in enumerate(found, 1):
            if isinstance(item, Finding):
                outcomes.append(unreadable(item.path, item))
                continue
            status.subject = f"[{number}/{len(found)}] {item}"
            status.update("checking")
            try:
                outcomes.append(check(item))
            except MemoryError:
                message, remedy = "there is not enough memory to check this claim", "Allow privclaim 2 GB."
                outcomes.append(unreadable(item, Source(item).finding("limit", message, remedy)))
            except Exception as error:
                message, remedy = f"privclaim failed: {error!r}", "Report this to the maintainers, with the claim."
                outcomes.append(unreadable(item, Source(item).finding("internal-error", message, remedy)))
    return outcomes


def run_result(outcomes: Sequence[Outcome], settings: Settings) -> RunResult:
    claims, policy = tuple(outcome.result for outcome in outcomes), settings.policy.path if settings.policy else None
    return RunResult(
        version=VERSION, verdict=worst_verdict(claims), policy=policy, strict=settings.strict, claims=claims
    )


def conclude(outcomes: Sequence[Outcome], settings: Settings, destination: Destination) -> NoReturn:
    refuse_to_overwrite([destination.output], outcomes)
    destination.finish(run_result(outcomes, settings))


def refuse_to_overwrite(outputs: Sequence[Path | None], outcomes: Sequence[Outcome], *more: str) -> None:
    results = [outcome.result for outcome in outcomes]
    paths = [path for result in results for path in _files_of(result)]
    inputs = set(map(identity, {*paths, *more}))
    for output in (each for each in outputs if each and each.is_file()):
        if is_claim_name(output.name) or output.name in DEFAULT_NAMES or identity(str(output)) in inputs:
            raise InputError(f"{output} is a claim or an input, and was left as it is. Name another output.")


def _files_of(result: ClaimResult) -> Iterator[str]:
    yield result.path
    for files in result.inputs, result.artifacts, result.findings:
        yield from (each.path for each in files)
