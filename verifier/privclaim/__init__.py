"""Write a privacy claim as YAML, and have it recomputed and checked.

`verify`, `ClaimResult` and `__version__` are the whole public interface. Every submodule is private.
"""

import os
from collections.abc import Mapping
from typing import get_args

from privclaim.model.result import ClaimResult, CrossCheck
from privclaim.version import VERSION as __version__

__all__ = ["ClaimResult", "__version__", "verify"]


def verify(
    path_or_mapping: str | os.PathLike[str] | Mapping[str, object], cross_check: CrossCheck = "auto"
) -> ClaimResult:
    """Check one claim, given as a file or as a mapping with the same keys.

    A claim that cannot be read does not raise: its verdict is "invalid", and its findings say why. Paths inside a
    mapping are relative to the working folder. `cross_check` is "auto", "always" or "never".
    """
    from privclaim.pipeline import verify_claim

    if cross_check not in get_args(CrossCheck):
        raise ValueError(f"cross_check must be one of {get_args(CrossCheck)}, not {cross_check!r}")
    source = path_or_mapping if isinstance(path_or_mapping, Mapping) else os.fspath(path_or_mapping)
    return verify_claim(source, cross_check).result
