"""From the paths on a command line to claim files."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from privclaim.load.source import Source
from privclaim.model.result import Finding

SUFFIXES = (".claim.yaml", ".claim.yml", ".claim.json")


def find_claims(paths: Iterable[str]) -> list[str | Finding]:
    """Each file once, or a finding in place of a folder that is empty or cannot be listed."""
    found: dict[str | Finding, str | Finding] = {}
    for path in paths:
        for item in _search(path) if Path(path).is_dir() else [path]:
            found.setdefault(os.path.realpath(item) if isinstance(item, str) else item, item)
    return list(found.values())


def _search(folder: str) -> Iterator[str | Finding]:
    errors: list[OSError] = []
    claims, walked = [], set()
    for parent, folders, names in os.walk(folder, onerror=errors.append, followlinks=True):
        # Links are followed, since a claim behind one would otherwise go unchecked; each folder is entered once.
        if (real := os.path.realpath(parent)) in walked:
            folders.clear()
            continue
        walked.add(real)
        folders[:] = sorted(
            name for name in folders if name != ".git" and not Path(parent, name, "pyvenv.cfg").exists()
        )
        claims += [Path(parent, name) for name in names if name.lower().endswith(SUFFIXES)]
    yield from (claim.as_posix() for claim in sorted(claims))
    for error in errors:
        message = f"cannot list the folder: {error.strerror}"
        yield Source(str(error.filename)).finding("missing-file", message, "Check its permissions.")
    if not claims and not errors:
        message = "no claim was found in this folder"
        yield Source(folder).finding("missing-file", message, "Name a claim `NAME.claim.yaml`, or give its path.")
