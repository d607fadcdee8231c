"""The search pipeline, which clustering and tuning also use to rank a query's candidates."""

import time
from dataclasses import replace

import numpy as np

from synrank.core import limits
from synrank.core.errors import InvalidInputError
from synrank.indexer.catalog import OpenIndex
from synrank.indexer.documents.field_mapping import Source
from synrank.indexer.engines.interface import Candidates, EngineQuery, Sort
from synrank.indexer.long_documents import fetch_full_streams
from synrank.reranker.pipelines.pipeline import Pipeline, Ranking, sort_rows, sum_contributions
from synrank.reranker.query.field_warnings import collect_field_warnings
from synrank.reranker.query.filters import parse_filters, parse_sort
from synrank.reranker.query.preparation import prepare_query
from synrank.reranker.requests import SearchRequest
from synrank.reranker.response.explainer import Explainer
from synrank.reranker.response.highlighter import highlight_sources
from synrank.reranker.results import Hit, SearchResult
from synrank.reranker.retrieval.lexical import retrieve_lexical
from synrank.reranker.scoring.match_features import MatchFeatures
from synrank.reranker.scoring.query_matches import QueryMatches
from synrank.reranker.scoring.ranker import FIRST_STAGE, Contributions

_FULLY_SCORED_ROWS = range(10)
"""The engine ranks by the whole text. Below its top rows, a long document is scored by its truncated stream."""

type SearchRanking = Ranking[MatchFeatures]


def run_search(index: OpenIndex, request: SearchRequest) -> SearchResult:
    started_at = time.perf_counter()
    if request.from_ + request.size > limits.MAX_RESULTS:
        raise InvalidInputError(
            f"from + size may be at most {limits.MAX_RESULTS}. Narrow the search with filters.", "from"
        )
    pipeline = SearchPipeline(index, request)
    ranking, hits = pipeline.render_page()
    warnings = pipeline.ranker.similarity.get_warnings(pipeline.context)
    return SearchResult(
        total=ranking.candidates.total,
        total_is_exact=ranking.candidates.total_is_exact,
        took_ms=round(1000 * (time.perf_counter() - started_at), 2),
        hits=hits,
        facets=ranking.candidates.facets if request.facets else None,
        warnings=warnings + collect_field_warnings(index, request.filters, request.boost, request.sort) or None,
    )


class SearchPipeline(Pipeline[SearchRequest, MatchFeatures]):
    def __init__(self, index: OpenIndex, request: SearchRequest) -> None:
        super().__init__(index, request)
        self.query = prepare_query(request.query, self.context, expand=self.ranker.expands_query)
        self._base_query = EngineQuery(filters=parse_filters(request.filters, index), facets=request.facets)

    def rank_window(self, size: int) -> SearchRanking:
        """Return the ranking of the engine's top `size` candidates."""
        return self.rank_candidates(replace(self._base_query, size=size))

    def render_page(self) -> tuple[SearchRanking, list[Hit]]:
        """Return the ranking that has the total and the facets, and the hits of the requested page."""
        request = self.request
        start, end = request.from_, request.from_ + request.size
        if sort := parse_sort(request.sort) or ([] if self.query or request.boost else [Sort(None)]):
            ranking = self._list_sorted(replace(self._base_query, size=request.size, offset=start, sort=sort))
            return ranking, self.render_hits(ranking, ranking.order)
        ranking = self.rank_window(request.window if request.size else 0)
        hits = self.render_hits(ranking, ranking.order[start:end])
        if end > request.window == len(ranking.candidates.ids):
            tail = self._list_beyond_window(ranking, max(start, request.window), end)
            hits += self.render_hits(tail, tail.order)
        return ranking, hits

    def retrieve_candidates(self, engine_query: EngineQuery) -> tuple[EngineQuery, Candidates]:
        if not self.query and self.request.query.strip():  # Only punctuation. A blank query lists every document.
            return engine_query, Candidates.create_empty(engine_query)
        return retrieve_lexical(self.index.store, self.query, engine_query, all_terms=self.request.match == "all")

    def score_candidates(self, candidates: Candidates) -> tuple[MatchFeatures | None, Contributions]:
        if features := self._compute_features(candidates):
            return features, self.ranker.score_candidates(features, candidates.ids, self.request.blend)
        self.ranker.similarity.validate_lexicons(self.context)
        return None, {FIRST_STAGE: np.ones(len(candidates.ids), np.float32)}

    def annotate_hits(
        self, hits: dict[int, Hit], sources: dict[int, Source], ranking: SearchRanking, features: MatchFeatures
    ) -> None:
        if self.request.highlight:
            batch = fetch_full_streams(self.index.store, ranking.candidates.ids, features.token_batch, sources)
            matches = features.matches if batch is features.token_batch else QueryMatches(self.query, batch)
            for hit, highlight in zip(hits.values(), highlight_sources(matches, sources), strict=True):
                hit.highlight = highlight
        if self.request.explain:
            bm25_scores = sum_contributions(
                {"": features.compute_bm25(features.exact_tf, self.query.normalized_weights)}
            )
            bm25_order = [row for row in sort_rows(bm25_scores, ranking.candidates.ids) if bm25_scores[row] > 0]
            explainer = Explainer(features, ranking.contributions, bm25_order, self.ranker.similarity)
            for row, hit in hits.items():
                hit.explanation = explainer.explain_hit(row)

    def _compute_features(self, candidates: Candidates) -> MatchFeatures | None:
        if not (self.query and candidates.ids):
            return None
        batch = fetch_full_streams(self.index.store, candidates.ids, candidates.token_batch, _FULLY_SCORED_ROWS)
        return MatchFeatures(self.query, batch)

    def _list_sorted(self, engine_query: EngineQuery) -> SearchRanking:
        """Return the candidates in the order of `engine_query.sort`, with their first-stage scores."""
        engine_query, candidates = self.retrieve_candidates(engine_query)
        features, rows = self._compute_features(candidates), list(range(len(candidates.ids)))
        contributions = {FIRST_STAGE: features.first_stage if features else np.zeros(len(rows), np.float32)}
        return Ranking(engine_query, candidates, features, contributions, sum_contributions(contributions), rows)

    def _list_beyond_window(self, window: SearchRanking, start: int, end: int) -> SearchRanking:
        """Return the engine's hits `start` to `end` in its order, with scores scaled to continue the window's."""
        engine_query = replace(window.engine_query, offset=start, size=end - start, facets=(), with_total=False)
        candidates, lowest_score = self.index.store.retrieve_candidates(engine_query), min(window.scores)
        scale = lowest_score / max(window.candidates.scores[-1], 1e-9)
        contributions = {FIRST_STAGE: np.minimum(np.array(candidates.scores) * scale, lowest_score)}
        window_ids = set(window.candidates.ids)  # A write between the two retrievals can move a hit across the edge.
        rows = [row for row, id in enumerate(candidates.ids) if id not in window_ids]
        features = self._compute_features(candidates)
        return Ranking(engine_query, candidates, features, contributions, sum_contributions(contributions), rows)
