"""Text similarity from an x-by-y keyword similarity matrix: (sum of row maxima + sum of column maxima) / (x + y)."""

from collections.abc import Callable

import numpy as np

from synrank.core.kernels import F32, I32, I64, compile_kernel
from synrank.core.ordinal_map import OrdinalMap
from synrank.core.sparse_rows import SparseRows
from synrank.lexicon.analysis.token_batch import TokenBatch
from synrank.reranker.context import ScoringContext
from synrank.reranker.similarity.interface import Scorer, Similarity, TermSimilarity

_BLOCK_CELLS = 2_000_000


def create_keyword_similarity(
    name: str,
    summary: str,
    term_similarity: TermSimilarity,
    blend: float,
    *,
    uses_hownet: bool = False,
    transform_scores: Callable[[F32], F32] = lambda similarities: similarities,
) -> Similarity:
    """Create a `Similarity` that aligns keywords by `transform_scores(term_similarity(...))`."""

    def transform_texts(texts: TokenBatch, context: ScoringContext) -> SparseRows:
        return texts.keywords

    def build_scorer(right: SparseRows, context: ScoringContext) -> Scorer:
        vocabulary, columns = OrdinalMap.factorize_keys(right.keys)
        block_size = max(1, _BLOCK_CELLS // (15 * max(len(vocabulary), 1)))

        def score_rows(left: SparseRows) -> F32:
            scores = np.empty((len(left), len(right)), np.float32)
            for start in range(0, len(left), block_size):
                block = left.take_rows(np.arange(start, min(start + block_size, len(left))))
                left_terms, term_ids = OrdinalMap.factorize_keys(block.keys)
                similarities = transform_scores(term_similarity(left_terms.keys, vocabulary.keys, context)).ravel()
                flat_scores = _score_best_matches(
                    similarities, len(vocabulary), block.offsets, term_ids, right.offsets, columns
                )
                scores[start : start + block_size] = flat_scores.reshape(len(block), len(right))
            return scores

        return score_rows

    return Similarity(name, summary, transform_texts, build_scorer, blend, term_similarity, uses_hownet)


def set_identity_matches(flat_scores: F32, left: I64, right: I64) -> F32:
    """Reshape `flat_scores` to (left, right) and set identical terms to 1, even if not in the lexicon."""
    matrix = flat_scores.reshape(len(left), len(right))
    matrix[left[:, None] == right] = 1
    return matrix


@compile_kernel
def _score_best_matches(
    similarities: F32, column_count: int, left_offsets: I64, term_ids: I32, right_offsets: I64, columns: I32
) -> F32:
    """Return the flattened (left, right) text scores from the flattened term `similarities`."""
    right_count = len(right_offsets) - 1
    scores = np.zeros((len(left_offsets) - 1) * right_count, np.float32)
    for left_row in range(len(left_offsets) - 1):
        row_terms = term_ids[left_offsets[left_row] : left_offsets[left_row + 1]]
        # Column-major and padded to 16 lanes, so each right keyword takes one SIMD operation.
        lanes = max(16, len(row_terms))
        by_column = np.zeros((column_count, lanes), np.float32)
        column_best = np.zeros(column_count, np.float32)
        for lane, term_id in enumerate(row_terms):
            for column in range(column_count):
                by_column[column, lane] = similarities[term_id * column_count + column]
                column_best[column] = max(column_best[column], by_column[column, lane])
        row_best = np.empty(lanes, np.float32)
        for right_row in range(right_count):
            row_best[:] = 0
            total = 0.0
            for column in columns[right_offsets[right_row] : right_offsets[right_row + 1]]:
                total += column_best[column]
                for lane in range(lanes):
                    row_best[lane] = max(row_best[lane], by_column[column, lane])
            for lane in range(lanes):
                total += row_best[lane]
            scores[left_row * right_count + right_row] = total / max(
                len(row_terms) + right_offsets[right_row + 1] - right_offsets[right_row], 1
            )
    return scores
