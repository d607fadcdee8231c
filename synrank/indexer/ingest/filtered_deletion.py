"""Deletion of the documents that match a filter, safe against concurrent edits."""

from collections import deque
from collections.abc import Iterable
from functools import partial
from itertools import batched

from synrank.core.errors import ConflictError
from synrank.indexer.catalog import Catalog, OpenIndex
from synrank.indexer.engines.interface import ScanFilter
from synrank.indexer.engines.write_resolution import WriteRequest, WriteResult
from synrank.indexer.ingest.annotate import find_unanalysed_operations
from synrank.indexer.ingest.operations import Operation
from synrank.indexer.ingest.pipeline import ingest_operations

_MAX_ATTEMPTS = 10
_BATCH_SIZE = 2_000


def delete_matching_documents(catalog: Catalog, name: str, scan_filter: ScanFilter) -> int:
    """Delete the documents of index `name` that match `scan_filter`, and return their count.

    A deletion is conditional on the digest that the scan saw, so an edited document is tested again. A filter cannot
    see an unanalysed document, so those are analysed first.
    """
    deleted_count = 0
    catalog.run_with_index(name, lambda index: index.store.refresh_index())
    analysis_operations: Iterable[Operation] = find_unanalysed_operations(catalog.open_index(name))
    for _ in range(_MAX_ATTEMPTS):
        deque(ingest_operations(catalog, name, analysis_operations), maxlen=0)
        conflicting_ids = []
        for requests in batched(
            catalog.run_with_index(name, partial(_scan_deletions, scan_filter)), _BATCH_SIZE, strict=False
        ):
            results = catalog.run_with_index(name, partial(_write_deletions, list(requests)))
            deleted_count += sum(result.result == "deleted" for result in results)
            conflicting_ids += [
                request.id for request, result in zip(requests, results, strict=True) if result.result != "deleted"
            ]
        if not conflicting_ids:
            if deleted_count:
                catalog.run_with_index(name, _refresh_after_deletion)
            return deleted_count
        # An empty update analyses a source that was edited directly on the cluster.
        analysis_operations = [Operation({}, "update", id) for id in conflicting_ids]
    catalog.run_with_index(name, _refresh_after_deletion)
    raise ConflictError(
        f"Deleted {deleted_count:,} documents, but {len(conflicting_ids):,} others, such as {conflicting_ids[0]!r}, "
        "were modified concurrently or cannot be analysed. Retry, or delete them by id."
    )


def _scan_deletions(scan_filter: ScanFilter, index: OpenIndex) -> list[WriteRequest]:
    batches = index.store.scan_documents((), scan_filter)
    return [WriteRequest(document.id, None, document.digest) for batch in batches for document in batch]


def _write_deletions(requests: list[WriteRequest], index: OpenIndex) -> list[WriteResult]:
    return index.store.write_documents(requests)


def _refresh_after_deletion(index: OpenIndex) -> None:
    index.store.refresh_index()
    if index.statistics is None or index.statistics.needs_refresh(index.store):
        index.refresh_statistics()
