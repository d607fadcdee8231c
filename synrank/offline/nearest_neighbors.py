"""Nearest-neighbour search with any similarity, in bounded memory."""

import numpy as np

from synrank.core.kernels import F32, I64
from synrank.core.sparse_rows import SparseRows
from synrank.reranker.context import ScoringContext
from synrank.reranker.similarity.interface import Similarity


def select_top_columns(scores: F32, k: int) -> tuple[I64, F32]:
    """Return the column indices and values of each row's `k` highest `scores`, in descending order."""
    k = min(k, scores.shape[1])
    flat_scores = np.ascontiguousarray(scores, np.float32).ravel()
    flat_indices, _ = SparseRows(
        np.arange(len(scores) + 1) * scores.shape[1], np.empty(0, np.int64), flat_scores
    ).select_top_k(k)
    return flat_indices.reshape(len(scores), k) % scores.shape[1], flat_scores[flat_indices].reshape(len(scores), k)


def find_nearest_neighbors(rows: SparseRows, k: int, method: Similarity, context: ScoringContext) -> tuple[I64, F32]:
    """Return the indices and scores of each row's `k` nearest rows, excluding the row itself."""

    def select_neighbors(row_indices: I64, scores: F32) -> tuple[I64, F32]:
        scores[np.arange(len(row_indices)), row_indices] = -1
        return select_top_columns(scores, min(k, len(rows) - 1))

    columns, scores = zip(*method.build_block_scorer(rows, context)(rows, select_neighbors), strict=True)
    return np.concatenate(columns), np.concatenate(scores)


def compute_pairwise_matrix(rows: SparseRows, method: Similarity, context: ScoringContext) -> F32:
    """Return the (rows, rows) similarity matrix, symmetrized by averaging both directions."""
    scores = np.concatenate(list(method.build_block_scorer(rows, context)(rows, lambda _, block: block)))
    return (scores + scores.T) / 2
