"""TF-IDF keyword extraction."""

import numpy as np

from synrank.core.kernels import F32, I64
from synrank.lexicon.analysis.stop_words import StopWords
from synrank.lexicon.analysis.token_batch import TokenBatch
from synrank.lexicon.statistics import TermStatistics

KEYWORD_COUNT = 15


def extract_tfidf_keywords(
    token_batch: TokenBatch, statistics: TermStatistics, stop_words: StopWords, limit: int = KEYWORD_COUNT
) -> tuple[I64, I64, F32]:
    """Return (token positions, per-text offsets, weights) of the top `limit` keywords of each text, best first.

    The weight is count / length * log(N / df). Numeric tokens rank after all other terms.
    """
    term_counts, positions = stop_words.count_content_terms(token_batch)
    weights = (
        term_counts.values
        / term_counts.sum_rows().repeat(term_counts.lengths)
        * np.log(statistics.compute_inverse_frequency(term_counts.keys))
    )
    token_starts = token_batch.token_offsets[positions]
    numeric_mask = (token_batch.code_units[token_starts] <= ord("9")) & (
        token_batch.code_units[token_starts + 1] <= ord("9")
    )
    top_indices, offsets = term_counts.with_values(np.where(numeric_mask, -1 / (1 + weights), weights)).select_top_k(
        limit
    )
    return positions[top_indices], offsets, weights[top_indices]
