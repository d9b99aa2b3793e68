"""The policy file."""

import os
from dataclasses import dataclass

from privclaim.load.document import Document
from privclaim.load.files import Reach
from privclaim.load.source import read_named
from privclaim.load.validation import validated
from privclaim.load.yaml_reader import read_yaml
from privclaim.model.policy import Policy

DEFAULT_NAMES = ("privclaim.yaml", "privclaim.yml")


@dataclass(frozen=True)
class LoadedPolicy:
    policy: Policy
    document: Document

    @property
    def path(self) -> str:
        return self.document.source.path


def default_policy() -> str | None:
    """A broken link counts, so that it is reported and not passed over."""
    return next((name for name in DEFAULT_NAMES if os.path.lexists(name)), None)


def load_policy(path: str, reach: Reach) -> LoadedPolicy:
    document = read_yaml(read_named(path, reach.project_of(path)))
    return LoadedPolicy(validated(document, Policy), document)
