"""The cosine of sublinear TF-IDF vectors."""

import numpy as np

from synrank.core.inverted_index import InvertedIndex
from synrank.core.sparse_rows import SparseRows
from synrank.lexicon.analysis.token_batch import TokenBatch
from synrank.reranker.context import ScoringContext
from synrank.reranker.similarity.interface import Scorer, Similarity


def compute_tfidf_vectors(texts: TokenBatch, context: ScoringContext) -> SparseRows:
    """Return L2-normalized TF-IDF vectors, excluding stop words."""
    term_counts, _ = context.mapper.stop_words.count_content_terms(texts)
    return term_counts.with_values(context.statistics.words.compute_tfidf(term_counts)).normalize_l2()


def build_cosine_scorer(right: SparseRows, context: ScoringContext) -> Scorer:
    """Return a cosine scorer against `right`. Rows on both sides must be unit vectors."""
    inverted_index = InvertedIndex(right)
    return lambda left: np.minimum(inverted_index.compute_dot_products(left), 1)


METHOD = Similarity("cosine", "The cosine of TF-IDF vectors.", compute_tfidf_vectors, build_cosine_scorer, blend=0.3)
