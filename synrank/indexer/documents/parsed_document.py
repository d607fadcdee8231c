"""The stored form of a document."""

import operator
import time

import msgspec
import xxhash

from synrank.indexer.documents.columns import Column
from synrank.indexer.documents.doc_values import DocValues, encode_canonical_json
from synrank.indexer.documents.field_mapping import Source

_get_columns = operator.attrgetter(*Column)
_decode_doc_values = msgspec.json.Decoder(list[DocValues]).decode


class ParsedDocument(msgspec.Struct, gc=False):
    """A document ready to be written to an engine.

    A load holds tens of thousands, so no field adds garbage collection overhead.
    """

    id: str
    digest: int
    fingerprints: tuple[str, ...]
    stored_at: int
    doc_values: bytes
    """A JSON array of `DocValues`, which passes between processes far faster than the objects."""
    # One field for each `Column`:
    source: bytes
    numeric_values: bytes
    token_stream: bytes = b""
    full_token_stream: bytes = b""
    codes: bytes = b""
    # Index terms, separated by spaces:
    words: str = ""
    characters: str = ""
    keywords: str = ""

    @property
    def columns(self) -> tuple[bytes, ...]:
        """The value of each `Column`, in order."""
        return _get_columns(self)

    def decode_doc_values(self) -> list[DocValues]:
        return _decode_doc_values(self.doc_values)

    def decode_source(self) -> Source:
        return msgspec.json.decode(self.source)


def compute_digest(source: Source) -> int:
    """Return a 63-bit hash of `source` that is independent of key order."""
    return xxhash.xxh3_64_intdigest(encode_canonical_json(source)) >> 1


def compute_sample_key(id: str) -> float:
    """Hash `id` to [0, 1). A range of keys selects a uniform sample that is independent of load order."""
    return (xxhash.xxh3_64_intdigest(id.encode()) >> 11) / 2**53


def get_epoch_milliseconds() -> int:
    return time.time_ns() // 1_000_000
