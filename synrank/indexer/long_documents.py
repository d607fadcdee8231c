"""Fetching the whole token streams of long documents, which a retrieval or a scan returns truncated."""

from collections.abc import Container, Sequence

import numpy as np

from synrank.indexer.documents.columns import MAX_SECTION_TOKENS, Column
from synrank.indexer.engines.interface import Store
from synrank.lexicon.analysis.token_batch import TokenBatch


def fetch_full_streams(store: Store, ids: Sequence[str], batch: TokenBatch, rows: Container[int]) -> TokenBatch:
    """Return `batch` with the whole token stream for each of `rows`, or `batch` itself if none is truncated."""
    if len(batch.prefix_tags) < MAX_SECTION_TOKENS:
        return batch
    truncated_sections = np.flatnonzero(np.diff(batch.section_offsets) == MAX_SECTION_TOKENS)
    truncated_rows = [row for row in set((truncated_sections // batch.section_count).tolist()) if row in rows]
    if not truncated_rows:
        return batch
    token_streams = list(batch.token_streams)
    for row, document in zip(truncated_rows, store.get_documents([ids[row] for row in truncated_rows]), strict=True):
        if document and (full_stream := document.columns.get(Column.FULL_TOKEN_STREAM)):
            token_streams[row] = full_stream
    return TokenBatch(token_streams)
