"""Term statistics for scoring: an immutable snapshot, recomputed from live documents and never incremented."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from synrank.indexer.documents.columns import Column
from synrank.indexer.documents.parsed_document import get_epoch_milliseconds
from synrank.indexer.engines.interface import ScanFilter, Store, to_token_batch
from synrank.indexer.engines.write_resolution import WriteRequest
from synrank.indexer.ingest.operations import Outcome
from synrank.indexer.ingest.preparation import PreparedWrite
from synrank.indexer.long_documents import fetch_full_streams
from synrank.lexicon.analysis.token_batch import TokenBatch
from synrank.lexicon.statistics import CollectionStatistics, StatisticsAccumulator

SAMPLE_SIZE = 50_000
"""The statistics of a larger index are computed from a deterministic sample of about this many documents."""
_TOKEN_BATCH_SIZE = 200
_REFRESH_CHANGE_RATIO = 0.1
_MAX_CHEAP_TOKENS = 200_000
_MAX_CHEAP_DOCUMENTS = 2_000


@dataclass(frozen=True)
class StatisticsSnapshot:
    collection_statistics: CollectionStatistics
    document_count: int
    counted_at: int

    @classmethod
    def from_store(cls, store: Store) -> StatisticsSnapshot:
        started_at, document_count = get_epoch_milliseconds(), store.count_documents()
        batches = store.scan_documents([Column.TOKEN_STREAM], create_sample_filter(document_count, SAMPLE_SIZE))
        token_batches = (
            fetch_full_streams(store, [document.id for document in batch], to_token_batch(batch), range(len(batch)))
            for batch in batches
        )
        return cls(CollectionStatistics.from_batches(token_batches), document_count, started_at)

    @classmethod
    def from_bytes(cls, data: bytes) -> StatisticsSnapshot:
        statistics_data, document_count, counted_at = msgspec.msgpack.decode(data)
        return cls(CollectionStatistics.from_bytes(statistics_data), document_count, counted_at)

    def to_bytes(self) -> bytes:
        return msgspec.msgpack.encode((self.collection_statistics.to_bytes(), self.document_count, self.counted_at))

    def count_changes(self, store: Store) -> int:
        """Estimate the number of documents written or deleted since `counted_at`."""
        return store.count_documents(ScanFilter(stored_since=self.counted_at)) + max(
            0, self.document_count - store.count_documents()
        )

    @property
    def is_cheap(self) -> bool:
        return (
            self.document_count <= _MAX_CHEAP_DOCUMENTS
            and self.document_count * self.collection_statistics.mean_length <= _MAX_CHEAP_TOKENS
        )

    def needs_refresh(self, store: Store) -> bool:
        """Return whether to recompute the statistics after a write.

        A small index is always recomputed, so that the batching of its load never affects a ranking.
        """
        return self.is_cheap or self.count_changes(store) >= _REFRESH_CHANGE_RATIO * self.document_count


class InitialLoadAccumulator:
    """Accumulates statistics during a load into an empty index, which avoids a full scan afterwards."""

    def __init__(self) -> None:
        self._accumulator, self._is_complete = StatisticsAccumulator(), True

    def add_batch(self, prepared: Sequence[PreparedWrite], outcomes: Sequence[Outcome]) -> None:
        successful_writes = [write for write, outcome in zip(prepared, outcomes, strict=True) if outcome.ok]
        token_streams = [
            write.document.full_token_stream or write.document.token_stream
            for write in successful_writes
            if isinstance(write, WriteRequest) and write.document
        ]
        only_creations = (
            len(successful_writes) == len(token_streams) == sum(outcome.result == "created" for outcome in outcomes)
        )
        self._is_complete &= only_creations and self._accumulator.document_count + len(token_streams) <= SAMPLE_SIZE
        if not self._is_complete:
            return
        for start in range(0, len(token_streams), _TOKEN_BATCH_SIZE):
            self._accumulator.add_batch(TokenBatch(token_streams[start : start + _TOKEN_BATCH_SIZE]))

    def build_snapshot(self, store: Store) -> StatisticsSnapshot | None:
        """Return the accumulated snapshot, or None unless `store` holds exactly the accumulated documents."""
        started_at, document_count = get_epoch_milliseconds(), self._accumulator.document_count
        is_complete = self._is_complete and store.count_documents() == document_count
        return (
            StatisticsSnapshot(self._accumulator.build_statistics(), document_count, started_at)
            if is_complete
            else None
        )


def create_sample_filter(document_count: int, sample_size: int) -> ScanFilter:
    """Return a filter that selects about `sample_size` of `document_count` documents."""
    return ScanFilter(sample_range=(0.0, min(1.0, sample_size / max(document_count, 1))))
