"""The stages that follow query preparation in every ranked request: retrieve, score, collapse, render."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from synrank.indexer.catalog import OpenIndex
from synrank.indexer.documents.columns import Column
from synrank.indexer.documents.field_mapping import Source
from synrank.indexer.engines.interface import Candidates, EngineQuery
from synrank.reranker.context import ScoringContext
from synrank.reranker.requests import SearchRequest, SimilarRequest
from synrank.reranker.response.field_selection import select_highlights
from synrank.reranker.results import Hit
from synrank.reranker.scoring.boosts import BOOST, compute_boost_factors
from synrank.reranker.scoring.ranker import Contributions, get_ranker


@dataclass
class Ranking[F]:
    """Scored candidates. A row is a candidate's index, in the engine's order."""

    engine_query: EngineQuery
    candidates: Candidates
    features: F | None
    """What the ranker scored, or None if there was nothing to compare."""
    contributions: Contributions
    scores: list[float]
    """By row."""
    order: list[int]
    """The rows to show, best first."""
    duplicates: dict[int, list[int]] = field(default_factory=dict)
    """The rows that were collapsed into each shown row."""


class Pipeline[R: (SearchRequest, SimilarRequest), F](ABC):
    """Answers a request of type `R`. A subclass supplies the stages, which pass on features of type `F`."""

    def __init__(self, index: OpenIndex, request: R) -> None:
        self.index = index
        self.request: R = request
        self.context, self.ranker = ScoringContext.from_index(index), get_ranker(request.method)

    def rank_candidates(self, engine_query: EngineQuery) -> Ranking[F]:
        """Retrieve the candidates within the limits of `engine_query`, then score, boost, sort and collapse them."""
        if self.request.boost:
            engine_query = replace(engine_query, columns=[*engine_query.columns, Column.NUMERIC_VALUES])
        engine_query, candidates = self.retrieve_candidates(engine_query)
        features, contributions = self.score_candidates(candidates)
        if self.request.boost:
            factors = compute_boost_factors(self.request.boost, candidates.decode_numeric_values())
            contributions[BOOST] = np.sum(list(contributions.values()), axis=0) * (factors - 1)
        scores = sum_contributions(contributions)
        ranking = Ranking(engine_query, candidates, features, contributions, scores, sort_rows(scores, candidates.ids))
        return self.collapse_ranking(ranking)

    def render_hits(self, ranking: Ranking[F], rows: Sequence[int]) -> list[Hit]:
        """Return the hits for `rows`, without those that were deleted since retrieval."""
        fetched_sources = zip(rows, ranking.candidates.fetch_sources(rows), strict=True)
        sources = {row: source for row, source in fetched_sources if source is not None}
        field_mapping, fields, ids = self.index.mapper.field_mapping, self.request.fields, ranking.candidates.ids
        hits = {
            row: Hit(ids[row], ranking.scores[row], {}, field_mapping.project_source(source, fields))
            for row, source in sources.items()
        }
        if hits and ranking.features is not None:
            self.annotate_hits(hits, sources, ranking, ranking.features)
        if fields is not None:
            for row, hit in hits.items():
                hit.highlight = hit.highlight and select_highlights(field_mapping, sources[row], hit.highlight, fields)
        return list(hits.values())

    @abstractmethod
    def retrieve_candidates(self, engine_query: EngineQuery) -> tuple[EngineQuery, Candidates]:
        """Return `engine_query` completed with this request's clauses, and its candidates."""

    @abstractmethod
    def score_candidates(self, candidates: Candidates) -> tuple[F | None, Contributions]: ...

    def collapse_ranking(self, ranking: Ranking[F]) -> Ranking[F]:
        """Return `ranking` without the rows that must not be shown. By default all are shown."""
        return ranking

    @abstractmethod
    def annotate_hits(self, hits: dict[int, Hit], sources: dict[int, Source], ranking: Ranking[F], features: F) -> None:
        """Add the reasons for each of `hits`. Both dicts are keyed by row."""


def sum_contributions(contributions: Contributions) -> list[float]:
    """Return each row's score. Rounding removes floating-point noise, so that equal candidates tie."""
    return np.array(list(contributions.values()), np.float64).sum(axis=0).round(6).tolist()


def sort_rows(scores: Sequence[float], ids: Sequence[str]) -> list[int]:
    """Return the rows by descending score, with ties broken by id."""
    return sorted(sorted(range(len(ids)), key=ids.__getitem__), key=scores.__getitem__, reverse=True)
