"""Fitting of one index's weights to user-supplied relevance judgments."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from synrank.core.errors import InvalidInputError
from synrank.core.kernels import F32
from synrank.indexer.artifacts import Artifact
from synrank.indexer.catalog import OpenIndex
from synrank.offline.relevance.evaluation import describe_missing_documents
from synrank.offline.relevance.fitting import WINDOW, RankingDataset, fit_corpus, retrieve_judged_candidates
from synrank.offline.relevance.judgments import JudgedQuery
from synrank.offline.relevance.metrics import compute_bootstrap_interval
from synrank.reranker.context import ScoringContext
from synrank.reranker.query.analyzed_query import AnalyzedQuery
from synrank.reranker.results import Result
from synrank.reranker.scoring.judgment_index import JudgmentIndex, Precedent
from synrank.reranker.scoring.match_features import MatchFeatures
from synrank.reranker.scoring.weights import (
    LEARNED_SIGNALS,
    TunedWeights,
    compute_learned_signals,
    get_default_search_weights,
    get_profile_name,
    list_usable_signals,
)

MIN_QUERIES = 10
_FOLD_COUNT = 5
_REGULARIZATION = 0.1
"""Strength of the penalty towards the default weights, before division by the query count."""


class Tuning(Result):
    queries: int
    before: float
    """nDCG@10 with the default weights."""
    after: float
    """Cross-validated nDCG@10: each query is scored with weights fitted on the other folds."""
    gain_interval: tuple[float, float]
    kept: bool
    weights: dict[str, float]
    warnings: list[str] | None = None


def tune_weights(index: OpenIndex, queries: Sequence[JudgedQuery], *, save: bool = True) -> Tuning:
    """Fit and cross-validate weights. With `save`, store them if they improve nDCG@10."""
    from sklearn.model_selection import KFold

    if len(queries) < MIN_QUERIES:
        raise InvalidInputError(
            f"Tuning needs at least {MIN_QUERIES} judged queries, got {len(queries)}; 100 are recommended."
        )
    context = ScoringContext.from_index(index)
    builder = _TrainingSetBuilder(context, queries)
    default_weights = get_default_search_weights(context)

    def fit_weights(dataset: RankingDataset) -> dict[str, float]:
        return fit_corpus(dataset, default_weights, _REGULARIZATION / len(dataset.ideal_gains))

    before, after = (
        builder.dataset.compute_ndcg(builder.dataset.to_weight_vector(default_weights)),
        np.zeros(len(queries)),
    )
    for train_indices, test_indices in KFold(_FOLD_COUNT, shuffle=True, random_state=0).split(queries):
        dataset = builder.build_dataset(train_indices.tolist())
        after[test_indices] = dataset.select_queries(test_indices).compute_ndcg(
            dataset.to_weight_vector(fit_weights(dataset.select_queries(train_indices)))
        )
    weights, should_save = (
        fit_weights(builder.build_dataset(range(len(queries)))),
        save and bool(after.mean() > before.mean() + 1e-4),
    )
    if should_save:
        index.save_artifact(
            Artifact.WEIGHTS, msgspec.json.encode(TunedWeights(get_profile_name(context), weights, builder.precedents))
        )
    low, high = compute_bootstrap_interval(after - before)
    return Tuning(
        queries=len(queries),
        before=round(float(before.mean()), 4),
        after=round(float(after.mean()), 4),
        gain_interval=(round(low, 4), round(high, 4)),
        kept=should_save,
        weights=weights,
        warnings=describe_missing_documents(index, queries) or None,
    )


class _TrainingSetBuilder:
    """Holds the judged queries' signals and computes the learned signals from any subset of the queries."""

    def __init__(self, context: ScoringContext, queries: Sequence[JudgedQuery]) -> None:
        self._context = context
        self.precedents: list[Precedent] = []
        self._searches: dict[int, tuple[AnalyzedQuery, F32, list[str]]] = {}
        self.dataset = RankingDataset.from_candidates(
            list_usable_signals(context), map(self._retrieve_candidates, queries), context.statistics.mean_length
        )

    def build_dataset(self, train_indices: Sequence[int]) -> RankingDataset:
        """Return the dataset of all queries, with learned signals derived from `train_indices` only."""
        judgment_index = JudgmentIndex([self.precedents[query_index] for query_index in train_indices], self._context)
        precedent_indices = {query_index: precedent_index for precedent_index, query_index in enumerate(train_indices)}
        learned_signals = np.zeros((len(self.precedents), WINDOW, len(LEARNED_SIGNALS)), np.float32)
        for query_index, (query, bm25_tf, ids) in self._searches.items():
            learned_signals[query_index, : len(ids)] = np.transpose(
                [
                    *compute_learned_signals(
                        judgment_index, query, bm25_tf, ids, precedent_indices.get(query_index)
                    ).values()
                ]
            )
        signals = np.concatenate([self.dataset.signals, learned_signals], axis=2)
        return replace(self.dataset, names=[*self.dataset.names, *LEARNED_SIGNALS], signals=signals)

    def _retrieve_candidates(self, judged_query: JudgedQuery) -> tuple[JudgedQuery, list[str], MatchFeatures | None]:
        """Retrieve the candidates of `judged_query` and record its `Precedent`."""
        _, ids, features = candidates = retrieve_judged_candidates(judged_query, self._context)
        max_grade, term_coverage = max(judged_query.grades.values()), {}
        relevant = {id: grade / max_grade for id, grade in judged_query.grades.items() if grade > 0}
        if features:
            self._searches[len(self.precedents)] = (features.query, features.bm25_tf[np.argsort(ids)], sorted(ids))
            if relevant_indices := [index for index, id in enumerate(ids) if id in relevant]:
                term_coverage = dict(
                    zip(
                        features.query.terms,
                        (features.exact_tf[relevant_indices] > 0).mean(axis=0).round(3).tolist(),
                        strict=True,
                    )
                )
        self.precedents.append(Precedent(judged_query.query, relevant, term_coverage))
        return candidates
