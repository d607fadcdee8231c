"""The judged queries that `synrank tune` stores, indexed to score similar queries."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np

from synrank.core.inverted_index import InvertedIndex
from synrank.core.kernels import F32
from synrank.core.sparse_rows import normalize_l1
from synrank.reranker.context import ScoringContext
from synrank.reranker.query.analyzed_query import AnalyzedQuery
from synrank.reranker.similarity import auto

_MIN_QUERY_SIMILARITY = 0.1
_HALF_SATURATION = 0.5


class Precedent(msgspec.Struct, array_like=True):
    query: str
    relevant: dict[str, float]
    """Each relevant document's grade divided by the query's maximum grade."""
    words: dict[str, float]
    """For each query term, the fraction of relevant candidates that contain it."""


class JudgmentIndex:
    """A similarity index of judged queries.

    `excluded_index` selects a precedent to ignore, so that a judged query is never scored from its own judgments.
    """

    def __init__(self, precedents: Sequence[Precedent], context: ScoringContext) -> None:
        self._precedents = precedents
        self._queries = InvertedIndex(
            auto.transform_texts(context.mapper.analyze_texts([precedent.query for precedent in precedents]), context)
        )
        self._coverage_sums, self._query_counts = defaultdict[str, float](float), Counter[str]()
        for term, coverage in (pair for precedent in precedents for pair in precedent.words.items()):
            self._coverage_sums[term] += coverage
            self._query_counts[term] += 1
        self._mean_coverage = sum(self._coverage_sums.values()) / max(self._query_counts.total(), 1) or 1.0

    def compute_support(self, query: AnalyzedQuery, ids: Sequence[str], excluded_index: int | None = None) -> F32:
        """Return the relevance in [0, 1] of each of `ids` to judged queries similar to `query`."""
        similarities = self._queries.compute_dot_products(auto.transform_texts(query.keyword_batch, query.context))[0]
        index_by_id, sums = {id: index for index, id in enumerate(ids)}, np.zeros(len(ids), np.float32)
        for precedent_index in np.flatnonzero(similarities > _MIN_QUERY_SIMILARITY).tolist():
            if precedent_index == excluded_index:
                continue
            relevant = self._precedents[precedent_index].relevant
            for id in relevant.keys() & index_by_id.keys():
                sums[index_by_id[id]] += similarities[precedent_index] ** 2 * relevant[id]
        return sums / (sums + _HALF_SATURATION)

    def compute_term_weights(self, query: AnalyzedQuery, excluded_index: int | None = None) -> F32:
        """Return the L1-normalized term weights of `query`, scaled by their coverage of relevant documents."""
        excluded_coverage = {} if excluded_index is None else self._precedents[excluded_index].words
        reliability = [
            (self._coverage_sums.get(term, 0) - excluded_coverage.get(term, 0) + self._mean_coverage)
            / (self._query_counts[term] - (term in excluded_coverage) + 1)
            for term in query.terms
        ]
        return normalize_l1(query.weights * np.square(reliability, dtype=np.float32))
