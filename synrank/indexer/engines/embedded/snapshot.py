"""A point-in-time view of an embedded store: a tantivy searcher and the column rows that it refers to."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from tantivy import DocAddress, Order, Query, Searcher

from synrank.core.kernels import I64
from synrank.indexer.documents.columns import Column
from synrank.indexer.engines.embedded import queries
from synrank.indexer.engines.embedded.column_file import ID_SLOT, VERSION_SLOT, ColumnReader
from synrank.indexer.engines.interface import StoredDocument
from synrank.indexer.engines.write_resolution import Version

_ROW_ID_BATCH_SIZE = 50_000

_decode_version = msgspec.msgpack.Decoder(Version).decode


@dataclass(frozen=True)
class Snapshot:
    searcher: Searcher
    columns: ColumnReader

    def get_rows(self, addresses: list[DocAddress]) -> I64:
        return self.columns.find_rows(self.searcher.fast_field_values("row_id", addresses))  # type: ignore[arg-type]

    def find_rows_by_id(self, ids: Sequence[str]) -> I64:
        """Return the rows of those `ids` that exist, in unspecified order."""
        hits = self.searcher.search(queries.build_terms_query("id", ids), max(len(ids), 1), count=False).hits
        return self.get_rows([address for _, address in hits])

    def scan_row_ids(self, query: Query) -> Iterator[I64]:
        """Yield the ascending row ids of the documents that match `query`, in batches."""
        remaining_query = query
        while hits := self.searcher.search(
            remaining_query, _ROW_ID_BATCH_SIZE, count=False, order_by_field="row_id", order=Order.Asc
        ).hits:
            yield np.array([row_id for row_id, _ in hits], np.int64)
            if len(hits) < _ROW_ID_BATCH_SIZE:
                return
            remaining_query = queries.restrict_to_later_rows(query, hits[-1][0])

    def read_ids(self, rows: I64) -> list[str]:
        return list(map(bytes.decode, self.columns.read_values(rows, ID_SLOT)))

    def read_versions(self, rows: I64) -> list[Version]:
        return list(map(_decode_version, self.columns.read_values(rows, VERSION_SLOT)))

    def read_documents(self, rows: I64, columns: Collection[Column]) -> list[StoredDocument]:
        versions = self.read_versions(rows)
        documents = [StoredDocument(id, *version) for id, version in zip(self.read_ids(rows), versions, strict=True)]
        for column in columns:
            for document, value in zip(documents, self.columns.read_values(rows, column), strict=True):
                if column is Column.SOURCE:
                    document.source = msgspec.json.decode(value)
                else:
                    document.columns[column] = value
        return documents
