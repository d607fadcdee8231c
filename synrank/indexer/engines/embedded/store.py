"""The embedded store: one generation's documents, as a tantivy index of terms and a column file of values."""

import os
import shutil
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import tantivy

from synrank.core.errors import EngineError
from synrank.indexer.documents.columns import Column
from synrank.indexer.documents.field_mapping import Source
from synrank.indexer.engines.embedded import column_file, queries
from synrank.indexer.engines.embedded.disk_space import SpaceReserve, delete_uncommitted_files
from synrank.indexer.engines.embedded.schema import SCHEMA, build_tantivy_document
from synrank.indexer.engines.embedded.snapshot import Snapshot
from synrank.indexer.engines.interface import (
    ALL_DOCUMENTS,
    Candidates,
    EngineQuery,
    ScanFilter,
    StaleGenerationError,
    StoredDocument,
)
from synrank.indexer.engines.write_resolution import (
    Version,
    WriteRequest,
    WriteResult,
    find_unchanged_columns,
    resolve_writes,
)

_WRITER_HEAP_BYTES = 256_000_000
_SCAN_BATCH_BYTES = 3_000_000


@contextmanager
def translate_disk_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:  # tantivy reports every failure as a ValueError.
        raise EngineError(
            f"Could not write to {directory}: {error}. Check its free space and permissions. Earlier writes are intact."
        ) from error


def create_store(directory: Path) -> None:
    with translate_disk_errors(directory):
        directory.mkdir(parents=True)
        try:
            column_file.create_column_files(directory)
            tantivy.Index(SCHEMA, str(directory))
        except OSError, ValueError:
            shutil.rmtree(directory)
            raise


class EmbeddedStore:
    """A write appends to the column file first. tantivy's commit then makes the new rows live, atomically."""

    batch_bytes = 12_000_000  # The last batch of a load is written while the other cores are idle.

    def __init__(
        self, directory: Path, hold_lock: Callable[[], AbstractContextManager[None]], space_reserve: SpaceReserve
    ) -> None:
        self._space_reserve = space_reserve
        self._directory = directory
        self._metadata_path = str(directory / "meta.json")
        self._hold_lock = hold_lock
        self._reload_lock = threading.Lock()
        self._cached_snapshot: tuple[tuple[int, int], Snapshot] | None = None
        try:
            self._index = tantivy.Index.open(str(directory))
        except ValueError as error:
            error_type = EngineError if directory.exists() else StaleGenerationError
            raise error_type(f"Cannot open {directory}: {error}") from error
        self._index.config_reader("manual")

    def write_documents(self, requests: Sequence[WriteRequest]) -> list[WriteResult]:
        with self._hold_lock():
            snapshot = self._get_snapshot(reload=True)
            rows = snapshot.find_rows_by_id([request.id for request in requests])
            versions = dict(zip(snapshot.read_ids(rows), snapshot.read_versions(rows), strict=True))
            results, writes = resolve_writes(requests, versions)
            if writes:
                old_offsets = dict(zip(versions, rows[:, 1:].tolist(), strict=True))
                commit = partial(self._commit_or_roll_back, snapshot, writes, versions, old_offsets)
                with translate_disk_errors(self._directory):
                    if any(request.document for request in writes.values()):
                        self._space_reserve.allocate_space()
                        commit()
                    else:
                        self._space_reserve.run_with_reserve(commit)
            if writes.keys() & versions.keys():
                with suppress(OSError):  # The writes are committed, and the next write retries the compaction.
                    self._compact_if_due()
            return results

    def refresh_index(self) -> None:
        self._get_snapshot(reload=True)

    def get_documents(self, ids: Sequence[str]) -> list[StoredDocument | None]:
        snapshot = self._get_snapshot()
        documents = snapshot.read_documents(snapshot.find_rows_by_id(ids), list(Column))
        documents_by_id = {document.id: document for document in documents}
        return [documents_by_id.get(id) for id in ids]

    def retrieve_candidates(self, engine_query: EngineQuery) -> Candidates:
        snapshot = self._get_snapshot()
        query = queries.build_search_query(self._index, engine_query)
        hits, total = queries.search_page(snapshot.searcher, query, engine_query)
        rows = snapshot.get_rows([address for _, address in hits])

        def fetch_sources(hit_indices: Sequence[int]) -> list[Source | None]:
            page_rows = rows[np.array(hit_indices, np.int64)]
            return list(map(msgspec.json.decode, snapshot.columns.read_values(page_rows, Column.SOURCE)))

        return Candidates(
            ids=snapshot.read_ids(rows),
            scores=[score for score, _ in hits],
            columns={column: snapshot.columns.read_values(rows, column) for column in engine_query.columns},
            total=len(hits) if total is None else total,
            total_is_exact=total is not None,
            fetch_sources=fetch_sources,
            facets={field: queries.compute_facet(snapshot.searcher, query, field) for field in engine_query.facets},
        )

    def count_documents(self, scan_filter: ScanFilter = ALL_DOCUMENTS) -> int:
        searcher = self._get_snapshot().searcher
        if scan_filter == ALL_DOCUMENTS:
            return searcher.num_docs
        return queries.count_matches(searcher, queries.build_scan_query(self._index, scan_filter))

    def scan_documents(
        self, columns: Collection[Column], scan_filter: ScanFilter = ALL_DOCUMENTS
    ) -> Iterator[list[StoredDocument]]:
        snapshot = self._get_snapshot()
        for row_ids in snapshot.scan_row_ids(queries.build_scan_query(self._index, scan_filter)):
            for rows in snapshot.columns.split_rows(snapshot.columns.find_rows(row_ids), _SCAN_BATCH_BYTES):
                yield snapshot.read_documents(rows, columns)

    def scan_format_1_sources(self) -> Iterator[tuple[str, Source]]:
        """Format 1 has no column file: tantivy's document store holds the sources."""
        searcher, slice_count = self._index.searcher(), self._index.searcher().num_docs // 50_000 + 1
        for slice_index in range(slice_count):
            bounds = (slice_index / slice_count, (slice_index + 1) / slice_count)
            query = tantivy.Query.range_query(
                self._index.schema, "shuffle", tantivy.FieldType.Float, *bounds, include_upper=False
            )
            for _, address in searcher.search(query, queries.count_matches(searcher, query) + 1, count=False).hits:
                document = searcher.doc(address)
                yield document["id"][0], msgspec.json.decode(document["source"][0])

    def block_writes(self, next_generation: str) -> AbstractContextManager[None]:
        return self._hold_lock()

    def describe_write_block(self) -> None:
        """Return None: writers wait for a file lock, which the kernel releases if its holder dies."""

    def _commit_or_roll_back(
        self,
        snapshot: Snapshot,
        writes: dict[str, WriteRequest],
        old_versions: dict[str, Version],
        old_offsets: dict[str, list[int]],
    ) -> None:
        """Commit `writes` on top of `snapshot`. On failure, release the space that the attempt took."""
        commit_version = self._get_commit_version()
        try:
            self._commit_writes(writes, old_versions, old_offsets)
        except OSError, ValueError:
            with suppress(OSError):
                delete_uncommitted_files(self._directory)
                if self._get_commit_version() == commit_version:  # Otherwise the commit preceded the failure.
                    column_file.roll_back_rows(self._directory, snapshot.columns)
            raise

    def _commit_writes(
        self, writes: dict[str, WriteRequest], old_versions: dict[str, Version], old_offsets: dict[str, list[int]]
    ) -> None:
        """Apply `writes`. A column that is still valid keeps its stored value, so only the others are written."""
        documents, rows = [], []
        for id, request in writes.items():
            if document := request.document:
                row: list[bytes | int] = [id.encode(), msgspec.msgpack.encode(request.version), *document.columns]
                if id in old_versions:
                    for column in find_unchanged_columns(old_versions[id], request.version):
                        slot_index = column_file.SLOTS.index(column)
                        row[slot_index] = old_offsets[id][slot_index]
                documents.append(document)
                rows.append(row)
        row_ids = column_file.append_rows(self._directory, rows) if rows else range(0)
        writer = self._index.writer(_WRITER_HEAP_BYTES, 1)
        try:
            for id in writes.keys() & old_versions.keys():
                writer.delete_documents_by_term("id", id)
            for document, row_id in zip(documents, row_ids, strict=True):
                writer.add_document(build_tantivy_document(document, row_id))
            writer.commit()
        finally:
            writer.wait_merging_threads()  # Also releases tantivy's lock, before the file lock.

    def _compact_if_due(self) -> None:
        snapshot = self._get_snapshot(reload=True)
        if column_file.is_compaction_due(snapshot.columns, snapshot.searcher.num_docs):
            row_ids = np.concatenate([np.empty(0, np.int64), *snapshot.scan_row_ids(tantivy.Query.all_query())])
            column_file.compact_rows(self._directory, snapshot.columns, row_ids)
            self._get_snapshot(reload=True)  # Unmaps the deleted data file.

    def _get_snapshot(self, *, reload: bool = False) -> Snapshot:
        """Return a snapshot of the latest commit of any process. `reload` opens a new one unconditionally."""
        try:
            cached = self._cached_snapshot
            if cached and not reload and cached[0] == self._get_commit_version():
                return cached[1]
            with self._reload_lock:
                return self._open_snapshot()
        except (FileNotFoundError, ValueError) as error:
            error_type = EngineError if Path(self._metadata_path).exists() else StaleGenerationError
            raise error_type(f"Cannot read {self._directory}: {error}") from error

    def _open_snapshot(self) -> Snapshot:
        """Open the searcher and then the columns, again if a compaction could have removed the searcher's rows."""
        while True:
            commit_version = self._get_commit_version()
            self._index.reload()
            snapshot = Snapshot(self._index.searcher(), column_file.ColumnReader(self._directory))
            if commit_version == self._get_commit_version():
                self._cached_snapshot = (commit_version, snapshot)
                return snapshot

    def _get_commit_version(self) -> tuple[int, int]:
        file_stat = os.stat(self._metadata_path)  # noqa: PTH116
        return file_stat.st_ino, file_stat.st_mtime_ns
