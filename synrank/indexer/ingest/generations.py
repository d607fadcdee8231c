"""Reading, filling and deleting a whole generation, for rebuilds, migrations and backups."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial

from synrank.core.errors import ConflictError
from synrank.core.parallel import map_in_processes
from synrank.indexer.artifacts import Artifact, get_idf_artifact_name
from synrank.indexer.documents.columns import Column
from synrank.indexer.documents.mapper import DocumentMapper
from synrank.indexer.engines.interface import Engine, ScanFilter, Store, StoredDocument
from synrank.indexer.ingest.batching import group_into_batches, split_into_chunks
from synrank.indexer.ingest.operations import Operation
from synrank.indexer.ingest.preparation import prepare_writes
from synrank.indexer.ingest.writer import write_batch
from synrank.indexer.settings import Manifest


def scan_all_documents(store: Store, columns: Collection[Column]) -> Iterator[list[StoredDocument]]:
    """Yield the unanalysed documents and then the analysed ones, so that a concurrent analysis hides none."""
    yield from store.scan_documents([Column.SOURCE], ScanFilter(analysed=False))
    yield from store.scan_documents(columns)


def copy_documents(
    staging_store: Store,
    mapper: DocumentMapper,
    operations: Iterable[Operation],
    workers: int,
    progress: Callable[[int], object] = lambda _: None,
) -> None:
    """Apply `operations` to `staging_store`, calling `progress` with each batch's size. Raise if any one fails."""
    prepared_chunks = map_in_processes(partial(prepare_writes, mapper, None), split_into_chunks(operations), workers)
    for batch, prepared in group_into_batches(prepared_chunks, staging_store.batch_bytes):
        for outcome in write_batch(staging_store, mapper, batch, prepared):
            if not outcome.ok:
                raise ConflictError(f"Nothing was changed: document {outcome.id!r} would be lost. {outcome.error}")
        progress(len(batch))


def get_live_generation(engine: Engine, name: str) -> str | None:
    data = engine.read_artifact(name, Artifact.MANIFEST)
    return Manifest.from_bytes(data, name).generation if data else None


def delete_generation(engine: Engine, name: str, generation: str) -> None:
    engine.delete_generation(name, generation)
    engine.write_artifact(name, get_idf_artifact_name(generation), None)
