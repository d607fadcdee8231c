"""The similar-documents pipeline: the query is a document, and near-duplicates are collapsed."""

import time
from dataclasses import replace

import numpy as np

from synrank.core.errors import InvalidInputError, NotFoundError
from synrank.indexer.catalog import OpenIndex
from synrank.indexer.documents.field_mapping import Source
from synrank.indexer.engines.interface import ID_FIELD, Candidates, EngineQuery, Filter
from synrank.lexicon.analysis.token_batch import TokenBatch
from synrank.reranker.pipelines.pipeline import Pipeline, Ranking
from synrank.reranker.query.field_warnings import collect_field_warnings
from synrank.reranker.query.filters import parse_filters
from synrank.reranker.requests import SimilarRequest
from synrank.reranker.response.shared_terms import SharedTerms
from synrank.reranker.results import Hit, SearchResult
from synrank.reranker.retrieval.more_like_this import build_clauses
from synrank.reranker.scoring.neighbor_features import NeighborFeatures
from synrank.reranker.scoring.ranker import Contributions

MIN_COSINE = 0.04
"""By the `auto` similarity, whatever the method: a candidate below this shares almost nothing with the source."""

_EXTRA_CANDIDATES = 20
_MAX_CANDIDATES = 1_000

type SimilarRanking = Ranking[NeighborFeatures]


def find_similar(index: OpenIndex, request: SimilarRequest) -> SearchResult:
    """Return the documents similar to the request's source."""
    started_at = time.perf_counter()
    pipeline = SimilarPipeline(index, request)
    hits = pipeline.render_page()
    warnings = pipeline.ranker.similarity.get_warnings(pipeline.context)
    warnings = warnings + collect_field_warnings(index, request.filters, request.boost)
    return SearchResult(
        len(hits), True, round(1000 * (time.perf_counter() - started_at), 2), hits, warnings=warnings or None
    )


class SimilarPipeline(Pipeline[SimilarRequest, NeighborFeatures]):
    def __init__(self, index: OpenIndex, request: SimilarRequest) -> None:
        super().__init__(index, request)
        self._source = self._load_source()
        self._filters = parse_filters(request.filters, index)
        self._clauses = build_clauses(self._source, self.context)

    def render_page(self) -> list[Hit]:
        """Return the hits, retrieving more candidates while near-duplicates take up most of them."""
        size, candidate_count = self.request.size, self.request.size + _EXTRA_CANDIDATES
        while size and self._clauses:
            ranking = self.rank_candidates(EngineQuery(filters=self._filters, size=candidate_count, with_total=False))
            is_final = len(ranking.order) >= size or len(ranking.scores) < candidate_count
            duplicate_count = sum(map(len, ranking.duplicates.values()))
            if is_final or 2 * duplicate_count < candidate_count or candidate_count == _MAX_CANDIDATES:
                return self.render_hits(ranking, ranking.order[:size])
            candidate_count = min(5 * candidate_count, _MAX_CANDIDATES)
        return []

    def retrieve_candidates(self, engine_query: EngineQuery) -> tuple[EngineQuery, Candidates]:
        exclusions = [] if self.request.id is None else [Filter(ID_FIELD, [str(self.request.id)], negated=True)]
        engine_query = replace(engine_query, groups=[self._clauses], filters=[*engine_query.filters, *exclusions])
        return engine_query, self.index.store.retrieve_candidates(engine_query)

    def score_candidates(self, candidates: Candidates) -> tuple[NeighborFeatures | None, Contributions]:
        if not candidates.ids:
            return None, {self.ranker.name: np.zeros(0, np.float32)}
        features = NeighborFeatures(self._source, candidates, self.context)
        return features, {self.ranker.name: self.ranker.score_neighbors(features)}

    def collapse_ranking(self, ranking: SimilarRanking) -> SimilarRanking:
        """Drop weak matches and the source's near-duplicates, and show the best of each other group."""
        if (features := ranking.features) is None:
            return ranking
        scores, min_score = ranking.contributions[self.ranker.name], self.request.min_score
        is_strong = (features.cosines >= MIN_COSINE) & (scores > 0) if min_score is None else scores >= min_score
        groups: dict[int, list[int]] = {}
        for row in ranking.order:
            if is_strong[row] or features.representatives[row] == features.source_row:
                groups.setdefault(features.representatives[row], []).append(row)
        source_duplicates = {features.source_row: groups.pop(features.source_row, [])}
        duplicates = {best_row: other_rows for best_row, *other_rows in groups.values()}
        return replace(ranking, order=list(duplicates), duplicates=duplicates | source_duplicates)

    def annotate_hits(
        self, hits: dict[int, Hit], sources: dict[int, Source], ranking: SimilarRanking, features: NeighborFeatures
    ) -> None:
        shared_terms = SharedTerms(features.token_batch, features.source_row, self.context)
        for row, hit in hits.items():
            hit.shared = shared_terms.list_shared_terms(row)
            hit.copies = [ranking.candidates.ids[duplicate] for duplicate in ranking.duplicates[row]] or None

    def _load_source(self) -> TokenBatch:
        request, mapper = self.request, self.index.mapper
        if (request.id is None) == (request.text is None):
            raise InvalidInputError("Specify either id or text.", "id")
        if request.text is not None:
            return mapper.analyze_fields([[request.text] + [""] * (len(mapper.field_mapping.weights) - 1)])
        filters = [Filter(ID_FIELD, [str(request.id)])]
        candidates = self.index.store.retrieve_candidates(EngineQuery(filters=filters, size=1, with_total=False))
        if not candidates.ids:
            raise NotFoundError(f"Index {self.index.name!r} has no document {str(request.id)[:80]!r}.", "id")
        return candidates.token_batch
