"""The backup file: gzip around a signature line and one JSON record per line. See docs/backup.md."""

import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import msgspec

from synrank.core.errors import InvalidInputError
from synrank.core.paths import open_output_file
from synrank.indexer.documents.field_mapping import Source
from synrank.indexer.settings import Settings

BACKUP_VERSION = 1
ARTIFACT_CHUNK_BYTES = 4_000_000

_SIGNATURE_PATTERN = re.compile(rb"synrank-backup ([0-9]{1,9})\n")
_MAX_LINE_BYTES = 128_000_000
"""Above the largest document that a cluster accepts."""


class Header(msgspec.Struct, tag="header"):
    name: str
    settings: Settings


class ArtifactChunk(msgspec.Struct, tag="artifact"):
    name: str
    data: bytes


class DocumentRecord(msgspec.Struct, tag="document"):
    id: str
    source: Source


class _Trailer(msgspec.Struct, tag="end"):
    record_count: int


type Record = ArtifactChunk | DocumentRecord

_decode_line = msgspec.json.Decoder(Header | ArtifactChunk | DocumentRecord | _Trailer).decode


def write_backup_file(path: Path, header: Header, records: Iterable[Record]) -> None:
    """Replace `path` atomically. A new file is readable only by its owner."""
    with open_output_file(path, mode=0o600) as file, gzip.GzipFile("", "wb", 3, file) as stream:
        stream.write(b"synrank-backup %d\n%b\n" % (BACKUP_VERSION, msgspec.json.encode(header)))
        record_count = 0
        for record in records:
            stream.write(msgspec.json.encode(record) + b"\n")
            record_count += 1
        stream.write(msgspec.json.encode(_Trailer(record_count)) + b"\n")


class BackupReader:
    """Reads `file` once. Every defect raises InvalidInputError, at the latest when `read_records` ends."""

    def __init__(self, file: IO[bytes], path: Path) -> None:
        self._stream, self._path = gzip.GzipFile(fileobj=file), path
        try:
            signature = _SIGNATURE_PATTERN.fullmatch(self._stream.readline(100))
        except gzip.BadGzipFile, EOFError, zlib.error:
            signature = None
        if not signature:
            raise InvalidInputError(f"{path} is not a synrank backup. Load a file of documents with 'synrank index'.")
        if int(signature[1]) > BACKUP_VERSION:
            raise InvalidInputError(
                f"{path} has backup version {int(signature[1])}, and this synrank reads up to {BACKUP_VERSION}. "
                "Upgrade synrank."
            )
        if not isinstance(header := self._read_line(), Header):
            raise self._create_corruption_error("it has no header")
        self.header = header

    def read_records(self) -> Iterator[Record]:
        record_count = 0
        while isinstance(record := self._read_line(), ArtifactChunk | DocumentRecord):
            record_count += 1
            yield record
        # Reading past the trailer makes gzip verify its checksum.
        if record != _Trailer(record_count) or self._read_line() is not None:
            raise self._create_corruption_error(f"the trailer does not match its {record_count:,} records")

    def _read_line(self) -> Header | Record | _Trailer | None:
        try:
            line = self._stream.readline(_MAX_LINE_BYTES)
            return _decode_line(line) if line else None
        except (gzip.BadGzipFile, EOFError, zlib.error, ValueError, RecursionError) as error:
            raise self._create_corruption_error(f"{error!s:.100}") from None

    def _create_corruption_error(self, reason: str) -> InvalidInputError:
        return InvalidInputError(f"{self._path} is truncated or corrupt ({reason}). Nothing was restored.")
