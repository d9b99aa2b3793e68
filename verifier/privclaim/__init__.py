"""Write a privacy claim as YAML, and have it recomputed and checked.

The names in `__all__` are the whole public interface. Every submodule is private.
"""

import os
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from privclaim.load.files import Reach
from privclaim.model.result import ClaimResult, CrossCheck
from privclaim.version import VERSION as __version__

__all__ = ["ClaimResult", "__version__", "mechanisms_from", "to_dp_event", "verify"]

_Path = str | os.PathLike[str]

# Each function imports what it needs, so that importing the package does not wait for scipy.


def verify(
    path_or_mapping: _Path | Mapping[str, object],
    cross_check: CrossCheck = "auto",
    *,
    policy: _Path | None = None,
    strict: bool = False,
    allow_paths: Sequence[_Path] = (),
) -> ClaimResult:
    """Check one claim, given as a file or as a mapping with the same keys.

    A claim or a policy that cannot be read does not raise: the verdict is "invalid", and the findings say why. Paths
    inside a mapping are relative to the working folder. `cross_check` is "auto", "always" or "never". No policy is in
    force unless `policy` names its file. `allow_paths` are folders outside the project that the claim may read.
    """
    from privclaim.load.policy import load_policy
    from privclaim.load.source import UnreadableError
    from privclaim.pipeline import Settings, unreadable, verify_claim

    if cross_check not in get_args(CrossCheck):
        raise ValueError(f"cross_check must be one of {get_args(CrossCheck)}, not {cross_check!r}")
    source, reach = _source(path_or_mapping), _reach(allow_paths)
    try:
        in_force = None if policy is None else load_policy(os.fspath(policy), reach)
    except UnreadableError as error:
        return unreadable(source, *error.findings).result
    return verify_claim(source, Settings(reach, in_force, strict, cross_check)).result


def mechanisms_from(
    source: object, *, sampling: str | None = None, clip_norm: float | None = None, sensitivity: float | None = None
) -> list[dict[str, Any]]:
    """The `mechanisms` of a release, from an Opacus accountant, its `state_dict()`, or a `dp_accounting.DpEvent`.

    The keywords supply what the source does not record. One that is needed and not given becomes "FILL-IN", which no
    claim accepts. Raises ValueError for an event that no mechanism matches.
    """
    from privclaim.importing.sources import mechanisms_of
    from privclaim.load.source import UnreadableError

    try:
        return mechanisms_of(source, {"sampling": sampling, "clip_norm": clip_norm, "sensitivity": sensitivity})
    except UnreadableError as error:
        raise ValueError(str(error)) from None


def to_dp_event(path_or_mapping: _Path | Mapping[str, object], *, allow_paths: Sequence[_Path] = ()) -> Any:
    """All of a claim's releases as one `dp_accounting.DpEvent`, for one unit and one period.

    Give it to an accountant with the default neighbouring relation: the claim's adjacency is in its figures already.
    Raises ValueError when the claim cannot be read, has no bound, or holds a mechanism that has no event.
    """
    from privclaim.accounting import events, library
    from privclaim.checks.accounts import BASE, Accounts
    from privclaim.load.claims import load_claim
    from privclaim.load.source import UnreadableError

    try:
        loaded = load_claim(_source(path_or_mapping), _reach(allow_paths))
    except UnreadableError as error:
        raise ValueError(f"the claim cannot be read: {error}") from None
    if loaded.claim.dp is None:
        raise ValueError("the claim has no `dp` section")
    if (cost := Accounts.of(loaded).at(BASE).cost).unbounded:
        raise ValueError(f"the claim has no bound: {cost.unbounded[0]}")
    with library.dp_accounting() as peer:
        return events.event_of(peer, cost.terms)


def _source(path_or_mapping: _Path | Mapping[str, object]) -> str | Mapping[str, object]:
    return path_or_mapping if isinstance(path_or_mapping, Mapping) else os.fspath(path_or_mapping)


def _reach(allow_paths: Sequence[_Path]) -> Reach:
    if isinstance(allow_paths, str | os.PathLike):
        raise TypeError("allow_paths must be a list of paths")  # taken letter by letter, it would allow "/"
    return Reach(allowed=tuple(os.fspath(each) for each in allow_paths))
