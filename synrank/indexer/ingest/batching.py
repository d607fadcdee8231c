"""Splits operations into chunks for the analysis workers, and groups the chunks into batches for the engine."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from synrank.indexer.engines.write_resolution import WriteRequest
from synrank.indexer.ingest.operations import Operation
from synrank.indexer.ingest.preparation import PreparedWrite

_CHUNK_CHARACTERS = 400_000
_RECORD_OVERHEAD_CHARACTERS = 200
_WRITE_OVERHEAD_BYTES = 400


class Batch(NamedTuple):
    operations: list[Operation]
    prepared: list[PreparedWrite]


def split_into_chunks(operations: Iterable[Operation]) -> Iterator[list[Operation]]:
    chunk, character_count = list[Operation](), 0
    for operation in operations:
        chunk.append(operation)
        character_count += _estimate_character_count(operation.document)
        if character_count >= _CHUNK_CHARACTERS:
            yield chunk
            chunk, character_count = [], 0
    if chunk:
        yield chunk


def group_into_batches(
    chunks: Iterable[tuple[list[Operation], list[PreparedWrite]]], batch_bytes: int
) -> Iterator[Batch]:
    batch_operations, batch_writes, byte_count = list[Operation](), list[PreparedWrite](), 0
    for operations, prepared in chunks:
        batch_operations += operations
        batch_writes += prepared
        byte_count += _WRITE_OVERHEAD_BYTES * len(prepared) + sum(
            len(write.document.source)
            if isinstance(write, WriteRequest) and write.document
            else _estimate_character_count(operation.document)
            for operation, write in zip(operations, prepared, strict=True)
        )
        if byte_count >= batch_bytes:
            yield Batch(batch_operations, batch_writes)
            batch_operations, batch_writes, byte_count = [], [], 0
    if batch_operations:
        yield Batch(batch_operations, batch_writes)


def _estimate_character_count(value: Any, depth: int = 0) -> int:
    """Estimate the number of characters in the JSON `value`, to a nesting depth of 8."""
    if isinstance(value, str):
        return len(value)
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return (8 if depth else _RECORD_OVERHEAD_CHARACTERS) + (
        sum(_estimate_character_count(item, depth + 1) for item in children) if depth < 8 else 0
    )
