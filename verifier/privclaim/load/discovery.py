"""From the paths on a command line to claim files."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from privclaim.load.files import Project, Reach, identity
from privclaim.load.source import Source
from privclaim.model.result import Finding

SUFFIXES = (".claim.yaml", ".claim.yml", ".claim.json")
NO_CLAIM = "no claim was found in this folder"
LEADS_OUTSIDE = "this link leads outside the project, so it was not searched"
_NARROW_THE_SEARCH = "Name the folder that holds the claims, or allow the link's target with `--allow-path`."


def is_claim_name(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def find_claims(paths: Iterable[str], reach: Reach) -> list[str | Finding]:
    """Each file once, or a finding in place of a folder that is empty or cannot be searched."""
    found: dict[str | Finding, str | Finding] = {}
    for path in paths:
        for item in _search(path, reach.project_of(path)) if os.path.isdir(path) else [path]:  # noqa: PTH112
            found.setdefault(identity(item) or item if isinstance(item, str) else item, item)
    return list(found.values())


def _search(folder: str, project: Project) -> Iterator[str | Finding]:
    problems: list[Finding] = []

    def unlisted(error: OSError) -> None:
        message = f"cannot list the folder: {error.strerror}"
        problems.append(Source(str(error.filename)).finding("missing-file", message, "Check its permissions."))

    claims, walked = [], set()
    for parent, folders, names in os.walk(folder, onerror=unlisted, followlinks=True):
        # Links are followed, since a claim behind one would otherwise go unchecked; each folder is entered once.
        if (real := identity(parent)) in walked or ("pyvenv.cfg" in names and _is_environment(parent)):
            folders.clear()
        elif not project.holds(parent):
            folders.clear()
            problems.append(Source(parent).finding("missing-file", LEADS_OUTSIDE, _NARROW_THE_SEARCH))
        else:
            walked.add(real)
            folders[:] = sorted(name for name in folders if name != ".git")
            claims += [Path(parent, name) for name in names if is_claim_name(name)]
    yield from (claim.as_posix() for claim in sorted(claims))
    yield from problems
    if not claims and not problems:
        yield Source(folder).finding("missing-file", NO_CLAIM, "Name a claim `NAME.claim.yaml`, or give its path.")


def _is_environment(folder: str) -> bool:
    """Whether it is a virtual environment. One stray file must not be enough to hide the claims beside it."""
    has_python = any(os.path.lexists(Path(folder, name)) for name in ("bin/python", "Scripts/python.exe"))
    return has_python and not any(is_claim_name(each.name) for each in Path(folder).iterdir())
