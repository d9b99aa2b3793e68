"""Files that another file names. A failure points at the name."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from privclaim import progress
from privclaim.load.document import Document
from privclaim.load.files import MissingFileError
from privclaim.load.source import Source, UnreadableError, beside, read_source
from privclaim.model.result import InputFile
from privclaim.model.scalars import Place, quoted

_BLOCK = 2**20


@contextmanager
def _named(referrer: Document, written: str, place: Place) -> Iterator[str]:
    try:
        yield beside(referrer.source.path, written)
    except MissingFileError as error:
        message, remedy = (
            f"cannot read {quoted(written)}: {error}",
            error.remedy or "The path is relative to this file.",
        )
        raise UnreadableError(referrer.finding("missing-file", message, remedy, place)) from error


def read_beside(referrer: Document, written: str, place: Place) -> Source:
    with _named(referrer, written, place) as path:
        return read_source(path, referrer.source.files)


def digest_beside(referrer: Document, written: str, place: Place) -> InputFile:
    digest = hashlib.sha256()
    with _named(referrer, written, place) as path, referrer.source.files.opened(path) as file:
        while block := file.read(_BLOCK):
            digest.update(block)
            progress.report(f"hashing {written}: {file.tell() // 2**20:,} MiB")
    return InputFile(path=path, sha256=digest.hexdigest())
