"""A file's text, and findings that point into it."""

import codecs
import hashlib
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from io import BufferedReader
from pathlib import Path
from typing import TypeVar

from privclaim.model.result import Finding, InputFile
from privclaim.model.rules import RULES

Read = TypeVar("Read")

MOST_BYTES = 16 * 2**20
_LINE_BREAK = re.compile("\r\n|[\r\n]")
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class UnreadableError(Exception):
    """Reading cannot go on."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__(findings[0].message)
        self.findings = findings


def each_or_all_problems(readers: Iterable[Callable[[], Read]]) -> list[Read]:
    """Runs every reader, so that one bad file hides no other."""
    results: list[Read] = []
    findings: list[Finding] = []
    for reader in readers:
        try:
            results.append(reader())
        except UnreadableError as error:
            findings += error.findings
    if findings:
        raise UnreadableError(*dict.fromkeys(findings))
    return results


class MissingFileError(Exception):
    """The file cannot be opened. The caller knows where it was named."""


@dataclass(frozen=True)
class Source:
    path: str
    """As the user would name it."""
    text: str = field(default="", repr=False)
    sha256: str | None = None

    @cached_property
    def _lines(self) -> list[str]:
        return _LINE_BREAK.split(self.text)

    @property
    def inputs(self) -> tuple[InputFile, ...]:
        return (InputFile(path=self.path, sha256=self.sha256),) if self.sha256 else ()

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of a character, both from 1."""
        before = _LINE_BREAK.split(self.text[:offset])
        return len(before), len(before[-1]) + 1

    def finding(self, rule: str, message: str, remedy: str, position: tuple[int, int] | None = None) -> Finding:
        line, column = position or (None, None)
        text = self._lines[line - 1] if line is not None and line <= len(self._lines) else None
        return Finding(
            rule=rule,
            severity="warning" if RULES[rule].level == "warning" else "error",
            message=message,
            remedy=remedy,
            path=self.path,
            line=line,
            column=column,
            source=text[: min(column or 0, 2000) + 160] if text else None,
        )


def beside(referrer: str, written: str) -> str:
    """The path that `written` means in the file `referrer`. Either slash separates folders."""
    joined = Path(referrer).parent / written.replace("\\", "/")
    short = os.path.normpath(joined)
    # After a link, `..` leads somewhere else than it appears to.
    same = "\0" in short or ".." not in joined.parts or os.path.realpath(short) == os.path.realpath(joined)
    return Path(short).as_posix() if same else joined.as_posix()


@contextmanager
def opened(path: str) -> Iterator[BufferedReader]:
    try:
        # Opening a pipe or a device could block for ever.
        if "\0" in path or not stat.S_ISREG(Path(path).stat().st_mode):
            raise MissingFileError("it is not a regular file")
        with Path(path).open("rb") as file:
            yield file
    except (OSError, UnicodeEncodeError) as error:
        raise MissingFileError((getattr(error, "strerror", None) or "the path is not valid").lower()) from error


def read_source(path: str) -> Source:
    with opened(path) as file:
        data = file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        message = f"the file is larger than {MOST_BYTES // 2**20} MiB"
        raise UnreadableError(Source(path).finding("limit", message, "Check that this is the file you meant."))
    return Source(path, _decoded(path, data), hashlib.sha256(data).hexdigest())


def encoding_of(start: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if start.startswith(mark):
            return encoding
    if len(start) >= 2 and (start[0] == 0) != (start[1] == 0):
        return "utf-16-be" if start[0] == 0 else "utf-16-le"
    return "utf-8"


def _decoded(path: str, data: bytes) -> str:
    encoding = encoding_of(data)
    try:
        return data.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        source = Source(path, data.decode(encoding, "replace"))
        message = f"byte 0x{error.object[error.start]:02x} is not valid {encoding.removesuffix('-sig').upper()}"
        position = source.position(source.text.find("\ufffd"))
        raise UnreadableError(source.finding("syntax", message, "Save the file as UTF-8.", position)) from error
