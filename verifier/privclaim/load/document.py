"""A tree of mappings, lists and texts, which remembers where each came from."""

import datetime
import numbers
import os
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

from privclaim.load.source import Source, UnreadableError
from privclaim.model.result import Finding
from privclaim.model.scalars import Place

MOST_DEPTH = 64
MOST_VALUES = 2_000_000

Position = tuple[int, int]


@dataclass(slots=True)
class Node:
    value: object
    """A dict, a list, the text of a scalar as typed, or None."""
    position: Position | None = None
    children: "dict[str | int, tuple[Position | None, Node]] | None" = None
    """By key or index, each with the position of its key."""
    size: int = 1
    """How many values it holds once aliases are expanded."""
    depth: int = 0


@dataclass(frozen=True)
class Document:
    source: Source
    root: Node
    findings: tuple[Finding, ...] = ()
    """Problems that did not stop the reading."""

    def finding(self, rule: str, message: str, remedy: str, place: Place = (), *, at_key: bool = False) -> Finding:
        """Points at a scalar itself, and at the key of anything larger."""
        node, position = self.root, self.root.position
        for step in place:
            if not node.children or step not in node.children:
                break
            position, node = node.children[step]
        else:
            if isinstance(node.value, str) and not at_key:
                position = node.position
        return self.source.finding(rule, message, remedy, position)


def document_of(mapping: Mapping[str, object]) -> Document:
    """A Python mapping, read as if it had been written to a file in the working folder."""
    source, budget = Source("<mapping>"), MOST_VALUES

    def plain(value: object, depth: int) -> object:
        nonlocal budget
        if (budget := budget - 1) < 0 or depth > MOST_DEPTH:
            message = f"the mapping is more than {MOST_DEPTH} levels deep, or holds over {MOST_VALUES:,} values"
            raise UnreadableError(source.finding("limit", message, "Check that it does not hold itself."))
        if isinstance(value, Mapping):
            return {str(key): plain(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item, depth + 1) for item in value]
        if isinstance(value, int) and value.bit_length() > 4000:
            return "1e9999"  # too long to print, and out of range for every key
        if isinstance(value, numbers.Real | Decimal | datetime.date | os.PathLike):
            return str(value)
        return plain(value.tolist(), depth + 1) if hasattr(value, "tolist") else value

    return Document(source, Node(plain(mapping, 0)))
