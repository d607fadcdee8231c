"""Rankers: what a request's `method` selects. Each scores candidates for a query, a text pair or a source document."""

import functools
from collections.abc import Sequence

import numpy as np

from synrank.core.kernels import F32, F64
from synrank.lexicon.analysis.token_batch import TokenBatch
from synrank.reranker.context import ScoringContext
from synrank.reranker.query.analyzed_query import AnalyzedQuery
from synrank.reranker.query.preparation import prepare_query
from synrank.reranker.scoring.match_features import MatchFeatures
from synrank.reranker.scoring.neighbor_features import NeighborFeatures
from synrank.reranker.scoring.weights import (
    Weights,
    compute_search_contributions,
    compute_signal_contributions,
    get_profile_name,
    load_default_weights,
)
from synrank.reranker.similarity import get_similarity
from synrank.reranker.similarity.interface import Similarity

FIRST_STAGE = "first_stage"
_COSINE_TRANSITION_TOKENS = (128, 768)

type Contributions = dict[str, F32]
"""Named components of each candidate's score, which add up to it."""


class Ranker:
    """Ranks by a pairwise similarity, with the query as one of the two texts."""

    expands_query = True

    def __init__(self, similarity: Similarity) -> None:
        self.similarity, self.name = similarity, similarity.name

    def score_candidates(self, features: MatchFeatures, ids: Sequence[str], blend: float | None) -> Contributions:
        """Return the contributions for a search. `blend` is the first stage's weight, by default the method's own."""
        contributions = self._compute_contributions(features, ids)
        if not (blend := self.similarity.blend if blend is None else blend):
            return contributions
        first_stage = features.first_stage / max(features.first_stage.max(), np.float32(1e-9))
        return {FIRST_STAGE: blend * first_stage} | {name: (1 - blend) * value for name, value in contributions.items()}

    def score_texts(self, query: AnalyzedQuery, texts: TokenBatch, field_weights: Sequence[float] = ()) -> F64:
        """Return a score from 0 to 1 for each of `texts`, which depends on no other text."""
        similarity = self.similarity
        batches = [TokenBatch([stream]) for stream in texts.token_streams] if similarity.is_batch_dependent else [texts]
        scores = [similarity.compute_matrix(query.keyword_batch, batch, query.context)[0] for batch in batches]
        return np.concatenate(scores).clip(0, 1).astype(float)

    def score_neighbors(self, features: NeighborFeatures) -> F32:
        """Return each candidate's similarity to the source document."""
        return self.similarity.compute_matrix(features.source, features.candidates.token_batch, features.context)[0]

    def compare_texts(self, texts: tuple[str, str], batches: Sequence[TokenBatch], context: ScoringContext) -> float:
        """Return the similarity of two `texts`, whose analyses are `batches`."""
        return float(self.similarity.compute_matrix(batches[0], batches[1], context)[0, 0])

    def _compute_contributions(self, features: MatchFeatures, ids: Sequence[str]) -> Contributions:
        query = features.query
        return {self.name: self.similarity.compute_matrix(query.keyword_batch, features.token_batch, query.context)[0]}


class Bm25Ranker(Ranker):
    """The baseline: BM25 on the terms as typed."""

    expands_query = False

    def _compute_contributions(self, features: MatchFeatures, ids: Sequence[str]) -> Contributions:
        return {self.name: features.word_score}


class FusionRanker(Ranker):
    """The default: a weighted sum of signals."""

    def score_texts(self, query: AnalyzedQuery, texts: TokenBatch, field_weights: Sequence[float] = ()) -> F64:
        """Return about the probability that each text is relevant. One with no match scores exactly 0."""
        weights = _get_pointwise_weights(query.context)
        sums = np.append(_sum_pointwise_signals(query, texts, field_weights), 0)
        probabilities = 1 / (1 + np.exp(-weights.slope * (sums - weights.midpoint)))
        return (probabilities[:-1] - probabilities[-1]) / (1 - probabilities[-1])

    def score_neighbors(self, features: NeighborFeatures) -> F32:
        return features.compute_topic_scores()

    def compare_texts(self, texts: tuple[str, str], batches: Sequence[TokenBatch], context: ScoringContext) -> float:
        """Return the mean, over both texts as the query, of the other's score divided by the text's own.

        Long texts contain most terms and characters by chance, so the TF-IDF cosine gradually replaces that ratio.
        """
        batch, total = TokenBatch([stream for batch in batches for stream in batch.token_streams]), 0.0
        cosine_weights = np.interp(batch.lengths, _COSINE_TRANSITION_TOKENS, (0, 1)).tolist()
        if any(cosine_weights):
            total = sum(cosine_weights) * get_ranker("cosine").compare_texts(texts, batches, context)
        for row, text in enumerate(texts):
            if cosine_weights[row] < 1 and (query := prepare_query(text, context)):
                sums = _sum_pointwise_signals(query, batch)
                total += (1 - cosine_weights[row]) * min(1.0, float(sums[1 - row] / sums[row]))
        return total / 2

    def _compute_contributions(self, features: MatchFeatures, ids: Sequence[str]) -> Contributions:
        return compute_search_contributions(features, ids)


_RANKER_TYPES = {"auto": FusionRanker, "bm25": Bm25Ranker}


@functools.lru_cache(maxsize=64)
def get_ranker(method: str) -> Ranker:
    similarity = get_similarity(method)
    return _RANKER_TYPES.get(similarity.name, Ranker)(similarity)


def _get_pointwise_weights(context: ScoringContext) -> Weights:
    return load_default_weights()[get_profile_name(context, pointwise=True)]


def _sum_pointwise_signals(query: AnalyzedQuery, texts: TokenBatch, field_weights: Sequence[float] = ()) -> F64:
    features = MatchFeatures(query, texts, field_weights or [1.0] * (texts.section_count - 1))
    contributions = compute_signal_contributions(features, _get_pointwise_weights(query.context).short)
    return np.sum(list(contributions.values()), axis=0, dtype=np.float64)
