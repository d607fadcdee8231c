"""What a copy remembers between runs."""

from collections.abc import Callable, Iterable

import msgspec
import numpy as np
import xxhash

from synrank.core.kernels import I64
from synrank.indexer.artifacts import Artifact
from synrank.indexer.catalog import OpenIndex


class SyncState(msgspec.Struct):
    source: str
    url: str = ""
    since_field: str | None = None
    since: dict[str, object] | None = None
    """The range query on `since_field` for the next incremental run."""
    copied_ids: bytes | None = None
    """The hashes of the ids that a copy brought, and so may delete. None in format 1, where that was every id."""
    copied_versions: bytes = b""
    """The hashes of the source's sequence numbers of the documents that are up to date."""
    mapped_fields: dict[str, float] | None = None
    """The `fields` setting that was last derived from the source's mapping."""
    confidence_fields: set[str] = set()
    """The source's own fields that are named like the confidence of a prediction."""


def read_sync_state(index: OpenIndex) -> SyncState | None:
    data = index.engine.read_artifact(index.name, Artifact.SYNC_STATE)
    return msgspec.json.decode(data, type=SyncState) if data else None


def update_sync_state(index: OpenIndex, state: SyncState, update_copied_ids: Callable[[I64], I64]) -> None:
    """Store `state`, with `update_copied_ids` applied atomically, so that overlapping runs forget no id."""

    def merge_state(stored_json: bytes | None) -> bytes:
        stored_ids = msgspec.json.decode(stored_json, type=SyncState).copied_ids if stored_json else None
        state.copied_ids = encode_hashes(update_copied_ids(decode_hashes(stored_ids or b"")))
        return msgspec.json.encode(state)

    index.engine.update_artifact(index.name, Artifact.SYNC_STATE, merge_state)


def hash_text(text: str, seed: int = 0) -> int:
    """Return a 63-bit hash of `text`."""
    return xxhash.xxh3_64_intdigest(text.encode(), seed) >> 1


def hash_texts(texts: Iterable[str]) -> I64:
    return np.fromiter(map(hash_text, texts), np.int64)


def encode_hashes(hashes: I64) -> bytes:
    return hashes.astype("<i8").tobytes()


def decode_hashes(data: bytes) -> I64:
    return np.frombuffer(data, "<i8").astype(np.int64)
