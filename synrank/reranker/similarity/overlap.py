"""The Dice coefficient of distinct words: 2 * shared / (L1 + L2)."""

import numpy as np

from synrank.core.inverted_index import InvertedIndex
from synrank.core.sparse_rows import SparseRows
from synrank.lexicon.analysis.token_batch import TokenBatch
from synrank.reranker.context import ScoringContext
from synrank.reranker.similarity.interface import Scorer, Similarity


def transform_texts(texts: TokenBatch, context: ScoringContext) -> SparseRows:
    term_counts = texts.term_counts.frequencies
    return term_counts.with_values(np.ones_like(term_counts.values))


def build_scorer(right: SparseRows, context: ScoringContext) -> Scorer:
    inverted_index = InvertedIndex(right)
    return lambda left: (
        2 * inverted_index.compute_dot_products(left) / np.maximum(left.lengths[:, None] + right.lengths, 1)
    ).astype(np.float32)


METHOD = Similarity(
    "overlap", "The share of words that the texts have in common.", transform_texts, build_scorer, blend=0.4
)
