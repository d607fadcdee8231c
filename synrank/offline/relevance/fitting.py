"""Fitting of fusion weights: LambdaRank by Newton's method, with each signal's floor as a lower bound."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from synrank.core.kernels import F32, F64, I64, Bool
from synrank.indexer.catalog import OpenIndex
from synrank.offline.relevance.judgments import JudgedQuery
from synrank.offline.relevance.metrics import CUTOFF, DISCOUNTS, compute_ideal_dcg
from synrank.reranker.context import ScoringContext
from synrank.reranker.pipelines.search import SearchPipeline
from synrank.reranker.requests import SearchRequest
from synrank.reranker.scoring.match_features import MatchFeatures
from synrank.reranker.scoring.signals import SIGNALS
from synrank.reranker.scoring.weights import Weights, compute_length_factor, list_usable_signals

WINDOW = 100
_PAIR_DEPTH = 50
"""Each of the top `CUTOFF` candidates is paired with the candidates down to this rank."""
_ITERATION_COUNT = 7
_STEP_SIZE = 0.7
_L2_PENALTY = 1e-3
"""Penalty on the weights' distance from 0."""
_COUPLING_PENALTY = 1e-3
"""Penalty on the difference between the short-text and long-text weights."""
_MIN_WEIGHT = 0.7
"""Weights sum to about 30. One below this changes rankings too little to justify computing its signal."""


@dataclass(frozen=True)
class RankingDataset:
    """Learning-to-rank data for one corpus.

    `signals` has shape (queries, WINDOW, signals); `grades` and the mask `present` have shape (queries, WINDOW), padded
    with zeros.
    """

    names: list[str]
    signals: F32
    grades: F32
    present: Bool
    ideal_gains: F64
    length_factor: float

    @classmethod
    def from_candidates(
        cls,
        names: list[str],
        candidates: Iterable[tuple[JudgedQuery, list[str], MatchFeatures | None]],
        mean_length: float,
    ) -> RankingDataset:
        rows = []
        for judged_query, ids, features in candidates:
            signals, grades = np.zeros((WINDOW, len(names)), np.float32), np.zeros(WINDOW, np.float32)
            if features:
                order = sorted(range(len(ids)), key=ids.__getitem__)  # A stable sort then breaks ties as a search does.
                signals[: len(ids)] = np.transpose([SIGNALS[name].compute(features) for name in names])[order]
                grades[: len(ids)] = [max(judged_query.grades.get(ids[row], 0), 0) for row in order]
            rows.append((signals, grades, np.arange(WINDOW) < len(ids), compute_ideal_dcg(judged_query.grades)))
        signals, grades, present, ideal_gains = map(np.array, zip(*rows, strict=True))
        return cls(names, signals, grades, present, ideal_gains, compute_length_factor(mean_length))

    @classmethod
    def from_searches(cls, index: OpenIndex, queries: Sequence[JudgedQuery]) -> RankingDataset:
        """Build the dataset from the candidates that a search of `index` would rerank."""
        context = ScoringContext.from_index(index)
        candidates = (retrieve_judged_candidates(judged_query, context) for judged_query in queries)
        return cls.from_candidates(list_usable_signals(context), candidates, context.statistics.mean_length)

    def select_queries(self, query_indices: I64) -> RankingDataset:
        arrays = (
            self.signals[query_indices],
            self.grades[query_indices],
            self.present[query_indices],
            self.ideal_gains[query_indices],
        )
        return RankingDataset(self.names, *arrays, self.length_factor)

    def to_weight_vector(self, weights: dict[str, float]) -> F64:
        return np.array([weights.get(name, 0.0) for name in self.names])

    def rank_candidates(self, weights: F64) -> I64:
        return np.argsort(np.where(self.present, -(self.signals @ weights).round(5), np.inf), axis=1, kind="stable")

    def compute_ndcg(self, weights: F64) -> F64:
        return (
            np.take_along_axis(self.grades, self.rank_candidates(weights)[:, :CUTOFF], 1) @ DISCOUNTS / self.ideal_gains
        )

    def compute_gradient_hessian(self, weights: F64) -> tuple[F64, F64]:
        """Return the gradient and Hessian of the pairwise loss, weighting pairs by their nDCG swap delta."""
        order = self.rank_candidates(weights)[:, :_PAIR_DEPTH]
        grades, present = np.take_along_axis(self.grades, order, 1), np.take_along_axis(self.present, order, 1)
        grade_deltas = grades[:, :CUTOFF, None] - grades[:, None, :]
        query, upper, lower = np.nonzero(
            (grade_deltas != 0) & present[:, None, :] & np.triu(np.ones((CUTOFF, _PAIR_DEPTH), bool), 1)
        )
        grade_delta, discounts = grade_deltas[query, upper, lower], np.pad(DISCOUNTS, (0, _PAIR_DEPTH))
        pair_weights = (
            np.abs(grade_delta)
            * (discounts[upper] - discounts[lower])
            / self.ideal_gains[query]
            / len(self.ideal_gains)
        )
        signal_deltas = np.sign(grade_delta)[:, None] * (
            self.signals[query, order[query, upper]] - self.signals[query, order[query, lower]]
        )
        error_probabilities = 1 / (1 + np.exp(signal_deltas @ weights))
        return -(pair_weights * error_probabilities) @ signal_deltas, (
            signal_deltas.T * (pair_weights * error_probabilities * (1 - error_probabilities))
        ) @ signal_deltas


def retrieve_judged_candidates(
    judged_query: JudgedQuery, context: ScoringContext
) -> tuple[JudgedQuery, list[str], MatchFeatures | None]:
    """Return `judged_query`, the ids that a search would rerank, and their features (None without candidates)."""
    assert context.index
    pipeline = SearchPipeline(context.index, SearchRequest(query=judged_query.query))
    ranking = pipeline.rank_window(WINDOW if pipeline.query else 0)
    return judged_query, ranking.candidates.ids, ranking.features


def fit_general(corpora: Sequence[RankingDataset], *, by_length: bool = True) -> Weights:
    """Fit corpus-independent weights. Each dataset in `corpora` contributes equally."""
    names = corpora[0].names
    identity = np.eye(len(names))
    mixtures = [
        np.hstack([(1 - corpus.length_factor) * identity, corpus.length_factor * identity]) if by_length else identity
        for corpus in corpora
    ]
    penalty = _L2_PENALTY * np.eye(mixtures[0].shape[1]) * (1 if by_length else 2)
    if by_length:
        penalty += _COUPLING_PENALTY / 2 * np.block([[identity, -identity], [-identity, identity]])
    weights = _minimize_loss(corpora, mixtures, penalty, np.zeros(len(penalty)))
    return Weights(_to_named_weights(names, weights[: len(names)]), _to_named_weights(names, weights[-len(names) :]))


def fit_corpus(dataset: RankingDataset, prior: dict[str, float], regularization: float) -> dict[str, float]:
    """Fit weights for one corpus, regularized towards `prior` so that a few queries cannot overfit them."""
    identity = np.eye(len(dataset.names))
    return _to_named_weights(
        dataset.names, _minimize_loss([dataset], [identity], regularization * identity, dataset.to_weight_vector(prior))
    )


def _minimize_loss(corpora: Sequence[RankingDataset], mixtures: Sequence[F64], penalty: F64, prior: F64) -> F64:
    """Minimize the mean pairwise loss plus the quadratic `penalty` around `prior`, subject to signal floors."""
    from scipy.optimize import nnls

    floors = np.resize([SIGNALS[name].min_weight if name in SIGNALS else 0.0 for name in corpora[0].names], len(prior))
    weights = np.maximum(prior, floors)
    for _ in range(_ITERATION_COUNT):
        gradient, hessian = penalty @ (weights - prior), penalty.copy()
        for dataset, mixture in zip(corpora, mixtures, strict=True):
            loss_gradient, loss_hessian = dataset.compute_gradient_hessian(mixture @ weights)
            gradient += mixture.T @ loss_gradient / len(corpora)
            hessian += mixture.T @ loss_hessian @ mixture / len(corpora)
        # The bound-constrained Newton step is a non-negative least-squares problem.
        cholesky_factor = np.linalg.cholesky(hessian)
        above_floors = nnls(
            cholesky_factor.T, np.linalg.solve(cholesky_factor, hessian @ (weights - floors) - gradient)
        )[0]
        weights += _STEP_SIZE * (floors + above_floors - weights)
    return weights


def _to_named_weights(names: list[str], weights: F64) -> dict[str, float]:
    """Return `weights` by name, rounded, with those below `_MIN_WEIGHT` set to 0."""
    return {
        name: round(float(weight), 2) if weight >= _MIN_WEIGHT - 1e-6 else 0.0
        for name, weight in zip(names, weights, strict=True)
    }
