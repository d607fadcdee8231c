"""Applies one prepared batch to a store."""

import random
import time

from synrank.indexer.documents.field_mapping import Source, get_field_value
from synrank.indexer.documents.mapper import DocumentMapper
from synrank.indexer.engines.interface import Store
from synrank.indexer.engines.write_resolution import ABSENT_DIGEST, WriteRequest, WriteResult
from synrank.indexer.ingest.operations import Operation, Outcome
from synrank.indexer.ingest.preparation import PreparedWrite, create_write_request

_MAX_UPDATE_ATTEMPTS = 30


def write_batch(
    store: Store, mapper: DocumentMapper, operations: list[Operation], prepared: list[PreparedWrite]
) -> list[Outcome]:
    """Write `prepared` to `store`, and return one outcome per operation.

    An update is an optimistic read-merge-write, retried if another writer changed the document in between.
    """
    outcomes: dict[int, Outcome] = {}
    pending_indices = list(range(len(operations)))
    for attempt in range(_MAX_UPDATE_ATTEMPTS):
        writes = _resolve_updates(
            store,
            mapper,
            [operations[index] for index in pending_indices],
            [prepared[index] for index in pending_indices],
        )
        requests = [write for write in writes if isinstance(write, WriteRequest)]
        results = iter(store.write_documents(requests) if requests else ())
        for index, write in zip(pending_indices, writes, strict=True):
            outcomes[index] = (
                _create_outcome(write.id, next(results), operations[index])
                if isinstance(write, WriteRequest)
                else write
            )
            outcomes[index].where = operations[index].location
        conflict_indices = [
            index for index in pending_indices if outcomes[index].result == "conflict" and prepared[index] is None
        ]
        # Later operations on the same document are also retried, to preserve their order.
        first_conflict_by_id = {
            outcomes[index].id: index
            for index in reversed(conflict_indices)
            if operations[index].expected_digest is None
        }
        pending_indices = [
            index for index in pending_indices if index >= first_conflict_by_id.get(outcomes[index].id, len(operations))
        ]
        if not pending_indices:
            break
        time.sleep(random.uniform(0, 0.01 * (attempt + 1)))
    return list(outcomes.values())


def merge_sources(source: Source, changes: Source) -> Source:
    """Return `source` with `changes` applied as in Elasticsearch: objects merge, and other values are replaced."""
    merged = dict(source)
    for key, value in changes.items():
        both_are_objects = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merge_sources(merged[key], value) if both_are_objects else value
    return merged


def _resolve_updates(
    store: Store, mapper: DocumentMapper, operations: list[Operation], prepared: list[PreparedWrite]
) -> list[WriteRequest | Outcome]:
    """Return `prepared` with each None replaced by its merged update, applying earlier writes of the batch first."""
    ids = list({str(operation.id) for operation, write in zip(operations, prepared, strict=True) if write is None})
    current_documents = (
        {document.id: (document.source, document.digest) for document in store.get_documents(ids) if document}
        if ids
        else {}
    )
    writes = []
    for operation, write in zip(operations, prepared, strict=True):
        if write is None:
            write = _prepare_update(mapper, operation, current_documents.get(str(operation.id)))
        if (
            ids
            and isinstance(write, WriteRequest)
            and not (write.expected_digest == ABSENT_DIGEST and write.id in current_documents)
        ):
            current_documents.pop(write.id, None)
            if write.document:
                current_documents[write.id] = (write.document.decode_source(), write.document.digest)
        writes.append(write)
    return writes


def _prepare_update(
    mapper: DocumentMapper, operation: Operation, current_document: tuple[Source, int] | None
) -> WriteRequest | Outcome:
    id = str(operation.id)
    if current_document is None:
        if operation.upsert is None:
            return Outcome(id, "not_found", f"There is no document {id!r} to update.")
        return create_write_request(id, mapper.parse_documents([(id, operation.upsert)])[0], ABSENT_DIGEST)
    source, digest = current_document
    if operation.expected_digest not in (None, digest):
        return _create_outcome(id, WriteResult("conflict"), operation)
    merged = merge_sources(source, operation.document)
    old_id, new_id = (
        get_field_value(version, mapper.field_mapping.resolve_fields(version).id) for version in (source, merged)
    )
    if str(old_id) == id != str(new_id):
        return Outcome(id, "rejected", "An update cannot change the id. Add a new document instead.")
    return create_write_request(id, mapper.parse_documents([(id, merged)])[0], digest)


def _create_outcome(id: str, write_result: WriteResult, operation: Operation) -> Outcome:
    if write_result.result == "conflict":
        reason = "exists already" if operation.action == "create" else "was modified concurrently"
        return Outcome(id, "conflict", f"Document {id!r} {reason}.")
    return Outcome(id, *write_result)
