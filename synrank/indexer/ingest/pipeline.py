"""The ingest pipeline, through which documents are written: one outcome per operation, in input order."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

from synrank.core.parallel import map_in_processes, map_pipelined
from synrank.indexer.artifacts import Artifact
from synrank.indexer.catalog import Catalog, OpenIndex
from synrank.indexer.documents.field_mapping import FieldMapping, add_inferred_fields
from synrank.indexer.documents.field_validation import validate_id_field, validate_named_fields, validate_text_field
from synrank.indexer.ingest.audit import LoadAudit
from synrank.indexer.ingest.batching import Batch, group_into_batches, split_into_chunks
from synrank.indexer.ingest.operations import Operation, Outcome
from synrank.indexer.ingest.preparation import prepare_writes
from synrank.indexer.ingest.writer import write_batch
from synrank.indexer.settings import Settings
from synrank.indexer.statistics import InitialLoadAccumulator

_BULK_LOAD_OPERATION_COUNT = 1_000
"""After this many operations in one call, the statistics are recomputed after any change, however small."""


def ingest_operations(
    catalog: Catalog,
    name: str,
    operations: Iterable[Operation],
    *,
    settings: Settings | None = None,
    id_field: str | None = None,
    workers: int = 1,
    refresh_statistics: bool = False,
    audit: LoadAudit | None = None,
) -> Iterator[tuple[Operation, Outcome]]:
    """Apply `operations` to index `name`, and yield each with its outcome once the write is durable.

    With `settings`, a missing index is created, and also searches the first records' obvious text fields.
    """
    chunks = split_into_chunks(operations)
    first_chunk = next(chunks, [])
    index = catalog.find_index(name, fresh=True) if settings else catalog.open_index(name)
    if settings and not index:
        records = [
            operation.document
            for operation in first_chunk
            if operation.action in ("index", "create") and isinstance(operation.document, dict)
        ]
        settings = add_inferred_fields(settings, records, audit.excluded_fields if audit else ())
    _validate_fields(first_chunk, index, settings or Settings(), id_field)
    index = index or catalog.create_index(name, settings or Settings())

    def commit_batch(batch: Batch) -> list[Outcome]:
        def write_to_index(live_index: OpenIndex) -> list[Outcome]:
            is_stale = live_index.manifest.generation != index.manifest.generation
            prepared = prepare_writes(live_index.mapper, id_field, batch.operations) if is_stale else batch.prepared
            return write_batch(live_index.store, live_index.mapper, batch.operations, prepared)

        return catalog.run_with_index(name, write_to_index)

    operation_count, has_changes = 0, False
    accumulator = None if index.statistics and index.statistics.document_count else InitialLoadAccumulator()
    prepared_chunks = map_in_processes(
        partial(prepare_writes, index.mapper, id_field), chain([first_chunk], chunks), workers
    )
    if audit:
        prepared_chunks = audit.inspect_chunks(index.mapper.field_mapping, prepared_chunks)
    for batch, outcomes in map_pipelined(commit_batch, group_into_batches(prepared_chunks, index.store.batch_bytes)):
        operation_count += len(outcomes)
        has_changes = has_changes or any(outcome.result in ("created", "updated", "deleted") for outcome in outcomes)
        if accumulator:
            accumulator.add_batch(batch.prepared, outcomes)
        yield from zip(batch.operations, outcomes, strict=True)

    def finalize_load(live_index: OpenIndex) -> None:
        live_index.store.refresh_index()
        snapshot, is_same_generation = (
            live_index.statistics,
            live_index.manifest.generation == index.manifest.generation,
        )
        if accumulator and is_same_generation and (statistics := accumulator.build_snapshot(live_index.store)):
            live_index.save_artifact(Artifact.STATISTICS, statistics.to_bytes())
        elif snapshot is None or (
            (refresh_statistics or operation_count >= _BULK_LOAD_OPERATION_COUNT)
            and (has_changes or snapshot.count_changes(live_index.store))
        ):
            live_index.refresh_statistics()
        elif has_changes and snapshot.needs_refresh(live_index.store):
            live_index.refresh_statistics(skip_if_running=not snapshot.is_cheap)

    catalog.run_with_index(name, finalize_load)


def _validate_fields(
    first_chunk: list[Operation], index: OpenIndex | None, settings: Settings, id_field: str | None
) -> None:
    """Validate the field mapping against the records of `first_chunk`.

    Operations with an explicit id are checked only if `index` does not exist yet.
    """
    index_operations = [
        operation for operation in first_chunk if operation.action == "index" and isinstance(operation.document, dict)
    ]
    checked_operations = [operation for operation in index_operations if operation.id is None or not index]
    records, field_mapping = (
        [operation.document for operation in checked_operations],
        index.mapper.field_mapping if index else FieldMapping(settings),
    )
    if not index:
        validate_named_fields(settings, records)
    if not all(operation.id for operation in checked_operations):
        validate_id_field(field_mapping, records[:100], id_field)
    if records:
        validate_text_field(field_mapping, records[:100])
