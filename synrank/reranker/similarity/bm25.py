"""Word-level BM25, the baseline method."""

import numpy as np

from synrank.core.inverted_index import InvertedIndex
from synrank.core.kernels import F32
from synrank.core.sparse_rows import SparseRows
from synrank.lexicon.analysis.token_batch import TokenBatch
from synrank.reranker.context import ScoringContext
from synrank.reranker.similarity.interface import Scorer, Similarity

K1, B = 1.2, 0.75


def saturate_tf(counts: F32, relative_lengths: F32, k1: float = K1, b: float = B) -> F32:
    return counts / (counts + np.float32(k1) * (np.float32(1 - b) + np.float32(b) * relative_lengths))


def transform_texts(texts: TokenBatch, context: ScoringContext) -> SparseRows:
    term_counts, _ = context.mapper.stop_words.count_content_terms(texts)
    lengths = texts.lengths.repeat(term_counts.lengths) / context.statistics.mean_length
    return term_counts.with_values(saturate_tf(term_counts.values, lengths))


def build_scorer(right: SparseRows, context: ScoringContext) -> Scorer:
    """Return a scorer that treats each left row as a query and divides by its maximum possible score."""
    inverted_index = InvertedIndex(right)

    def score_rows(left: SparseRows) -> F32:
        idf = context.statistics.words.get_idf(left.keys)
        return inverted_index.compute_dot_products(left.with_values(idf / left.sum_rows(idf).repeat(left.lengths)))

    return score_rows


METHOD = Similarity("bm25", "BM25 on words, with no reranking.", transform_texts, build_scorer, blend=0.0)
