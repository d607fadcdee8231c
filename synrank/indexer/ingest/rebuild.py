"""Online reindexing: copy to a staging generation, block writes briefly, reconcile, and swap."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from synrank.indexer.artifacts import Artifact, get_idf_artifact_name
from synrank.indexer.catalog import Catalog, OpenIndex
from synrank.indexer.documents.columns import Column
from synrank.indexer.documents.field_validation import validate_named_fields
from synrank.indexer.documents.mapper import DocumentMapper
from synrank.indexer.engines.interface import ScanFilter, Store, StoredDocument
from synrank.indexer.ingest.generations import copy_documents
from synrank.indexer.ingest.operations import Operation
from synrank.indexer.ingest.staging import StagedGeneration
from synrank.indexer.settings import Manifest, Settings
from synrank.indexer.statistics import SAMPLE_SIZE, StatisticsSnapshot, create_sample_filter
from synrank.lexicon.statistics import CollectionStatistics

_MIN_CORPUS_IDF_DOCUMENTS = 1_000
"""For a smaller corpus, the background statistics give a better IDF estimate."""
_DIGEST_BATCH_SIZE = 200_000


def rebuild_index(
    catalog: Catalog, name: str, settings: Settings, workers: int, progress: Callable[[int], object]
) -> None:
    """Reindex `name` with `settings`, calling `progress` with the document count of each batch.

    Searches continue throughout, and concurrent writes are preserved. A failure leaves the live index unchanged.
    """
    engine, live_index = catalog.engine, catalog.open_index(name, fresh=True)
    if settings != live_index.manifest.settings:
        validate_named_fields(
            settings,
            (document.source for batch in live_index.store.scan_documents([Column.SOURCE]) for document in batch),
        )
    manifest = Manifest.create_generation(settings, catalog.lexicons.get_fingerprints())
    generation = StagedGeneration(catalog, name, manifest, live_index)
    with generation.create_store() as staging_store:
        idf_statistics = _compute_corpus_statistics(live_index, DocumentMapper(catalog.lexicons, settings))
        if idf_statistics:
            engine.write_artifact(name, get_idf_artifact_name(manifest.generation), idf_statistics.to_bytes())
        copy_to_staging = partial(
            copy_documents,
            staging_store,
            DocumentMapper(catalog.lexicons, settings, idf_statistics.words if idf_statistics else None),
        )
        copy_to_staging(_to_index_operations(live_index.store.scan_documents([Column.SOURCE])), workers, progress)
        staging_store.refresh_index()
        with live_index.store.block_writes(manifest.generation):
            copy_to_staging(_compute_reconcile_operations(live_index.store, staging_store), 1)
            staging_store.refresh_index()
            generation.activate_generation()
    catalog.open_index(name, fresh=True).save_artifact(
        Artifact.STATISTICS, StatisticsSnapshot.from_store(staging_store).to_bytes()
    )
    generation.delete_outdated_generations()


def _compute_corpus_statistics(live_index: OpenIndex, mapper: DocumentMapper) -> CollectionStatistics | None:
    """Return statistics of a sample of `live_index` as analysed by `mapper`, or None for a small corpus."""
    document_count = live_index.store.count_documents()
    if document_count < _MIN_CORPUS_IDF_DOCUMENTS:
        return None
    batches = live_index.store.scan_documents([Column.SOURCE], create_sample_filter(document_count, SAMPLE_SIZE))
    field_text_batches = (
        [
            ["\n".join(texts.values()) for texts in mapper.field_mapping.get_field_texts(document.source)]
            for document in batch
        ]
        for batch in batches
    )
    return CollectionStatistics.from_batches(map(mapper.analyzer.analyze_documents, field_text_batches))


def _to_index_operations(batches: Iterable[Iterable[StoredDocument | None]]) -> Iterator[Operation]:
    return (Operation(document.source, id=document.id) for batch in batches for document in batch if document)


def _compute_reconcile_operations(live_store: Store, staging_store: Store) -> Iterator[Operation]:
    """Yield the operations that make `staging_store` match `live_store`, including its unanalysed documents."""
    slice_count = max(1, math.ceil(live_store.count_documents() / _DIGEST_BATCH_SIZE))
    for slice_index in range(slice_count):
        scan_filter = ScanFilter(sample_range=(slice_index / slice_count, (slice_index + 1) / slice_count))
        live_digests, staging_digests = (
            {document.id: document.digest for batch in store.scan_documents((), scan_filter) for document in batch}
            for store in (live_store, staging_store)
        )
        yield from (Operation(action="delete", id=id) for id in staging_digests.keys() - live_digests.keys())
        changed_ids = [id for id, digest in live_digests.items() if staging_digests.get(id) != digest]
        yield from _to_index_operations(
            live_store.get_documents(changed_ids[start : start + 200]) for start in range(0, len(changed_ids), 200)
        )
    yield from _to_index_operations(live_store.scan_documents([Column.SOURCE], ScanFilter(analysed=False)))
