"""Limits on the all-pairs comparisons of one HTTP request, documented in docs/offline.md."""

from synrank.core.errors import InvalidInputError
from synrank.reranker.similarity.cosine import build_cosine_scorer
from synrank.reranker.similarity.interface import Similarity

MAX_COSTLY_DOCUMENTS = 500
MAX_COSTLY_TERMS = 100_000
_DOT_PRODUCT_METHODS = ("bm25", "overlap", "lsa", "space")


def check_comparison_cost(method: Similarity, document_pair_count: int, term_pair_count: int = 0) -> None:
    """Raise InvalidInputError if `method` aligns the terms of each pair of texts and either count exceeds its limit."""
    if method.build_scorer is build_cosine_scorer or method.name in _DOT_PRODUCT_METHODS:
        return
    if document_pair_count > MAX_COSTLY_DOCUMENTS**2 or term_pair_count > MAX_COSTLY_TERMS**2:
        raise InvalidInputError(
            f"Over HTTP, method {method.name} compares at most {MAX_COSTLY_DOCUMENTS} by {MAX_COSTLY_DOCUMENTS} texts "
            f"and {MAX_COSTLY_TERMS:,} by {MAX_COSTLY_TERMS:,} words. Use method auto, fewer texts, or the CLI.",
            "method",
        )
