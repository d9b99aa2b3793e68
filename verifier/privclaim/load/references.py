"""Files that another file names. A failure points at the name."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from privclaim.load.document import Document
from privclaim.load.source import MissingFileError, Source, UnreadableError, beside, opened, read_source
from privclaim.model.result import InputFile
from privclaim.model.scalars import Place, quoted


@contextmanager
def _named(referrer: Document, written: str, place: Place) -> Iterator[str]:
    try:
        yield beside(referrer.source.path, written)
    except MissingFileError as error:
        message, remedy = f"cannot read {quoted(written)}: {error}", "The path is relative to this file."
        raise UnreadableError(referrer.finding("missing-file", message, remedy, place)) from error


def read_beside(referrer: Document, written: str, place: Place) -> Source:
    with _named(referrer, written, place) as path:
        return read_source(path)


def digest_beside(referrer: Document, written: str, place: Place) -> InputFile:
    with _named(referrer, written, place) as path, opened(path) as file:
        return InputFile(path=path, sha256=hashlib.file_digest(file, "sha256").hexdigest())
