"""The weights of the signals: the defaults in weights.json, or those tuned for one index."""

import functools
import math
from collections.abc import Sequence
from importlib.resources import files

import msgspec
import numpy as np

from synrank.core.kernels import F32
from synrank.indexer.artifacts import Artifact
from synrank.indexer.catalog import OpenIndex, cache_per_index
from synrank.reranker.context import ScoringContext
from synrank.reranker.query.analyzed_query import AnalyzedQuery
from synrank.reranker.scoring.judgment_index import JudgmentIndex, Precedent
from synrank.reranker.scoring.match_features import MatchFeatures
from synrank.reranker.scoring.signals import SIGNALS

SHORT_DOCUMENT_TOKENS, LONG_DOCUMENT_TOKENS = 10, 200
LEARNED_SIGNALS = {
    "precedent": "It was judged relevant to queries like this one.",
    "proven_words": "BM25 on the words that relevant documents have proved to have.",
}
"""The names and summaries of the signals that only a tuned index has."""
DEFAULT_WEIGHTS_FILE = files("synrank.reranker.scoring").joinpath("weights.json")


class Weights(msgspec.Struct, frozen=True, omit_defaults=True):
    """One set for titles and one for articles, which reward different signals."""

    short: dict[str, float]
    long: dict[str, float]
    midpoint: float = 0.0
    slope: float = 1.0
    """With `midpoint`, the logistic curve that maps a weighted sum to the rerank API's score."""

    def interpolate_weights(self, length_factor: float) -> dict[str, float]:
        return {name: short + length_factor * (self.long[name] - short) for name, short in self.short.items()}


class TunedWeights(msgspec.Struct):
    """An index's own weights, which apply only under the `profile` that they were tuned with."""

    profile: str
    weights: dict[str, float]
    precedents: list[Precedent]


def compute_length_factor(mean_length: float) -> float:
    """Return 0 for titles and 1 for articles, interpolated on a logarithmic scale."""
    factor = math.log(max(mean_length, 1) / SHORT_DOCUMENT_TOKENS, LONG_DOCUMENT_TOKENS / SHORT_DOCUMENT_TOKENS)
    return min(max(factor, 0.0), 1.0)


def list_usable_signals(context: ScoringContext, *, pointwise: bool = False) -> list[str]:
    """Return the signals whose lexicons are enabled. `pointwise` excludes those that read other candidates."""
    return [
        name
        for name, signal in SIGNALS.items()
        if (signal.lexicon is None or getattr(context, signal.lexicon)) and (signal.is_pointwise or not pointwise)
    ]


def get_profile_name(context: ScoringContext, *, pointwise: bool = False) -> str:
    return ("texts" if pointwise else "search") + ("+vectors" if context.vectors else "")


@functools.cache
def load_default_weights() -> dict[str, Weights]:
    return msgspec.json.decode(DEFAULT_WEIGHTS_FILE.read_bytes(), type=dict[str, Weights])


def get_default_search_weights(context: ScoringContext) -> dict[str, float]:
    length_factor = compute_length_factor(context.statistics.mean_length)
    return load_default_weights()[get_profile_name(context)].interpolate_weights(length_factor)


def compute_search_contributions(features: MatchFeatures, ids: Sequence[str]) -> dict[str, F32]:
    """Return each signal's contribution to a score from 0 to 1."""
    context = features.context
    tuning = _load_tuning(context.index) if context.index else None
    if tuning and tuning[0].profile == get_profile_name(context):
        weights, learned_values = (
            tuning[0].weights,
            compute_learned_signals(tuning[1], features.query, features.bm25_tf, ids),
        )
    else:
        weights, learned_values = get_default_search_weights(context), {}
    total = sum(weights.values())
    weights = {name: weight / total for name, weight in weights.items()}
    learned_contributions = {name: values * weights[name] for name, values in learned_values.items()}
    return compute_signal_contributions(features, weights) | learned_contributions


def compute_learned_signals(
    judgments: JudgmentIndex, query: AnalyzedQuery, bm25_tf: F32, ids: Sequence[str], excluded_index: int | None = None
) -> dict[str, F32]:
    support = judgments.compute_support(query, ids, excluded_index)
    return dict(
        zip(LEARNED_SIGNALS, (support, bm25_tf @ judgments.compute_term_weights(query, excluded_index)), strict=True)
    )


def compute_signal_contributions(features: MatchFeatures, weights: dict[str, float]) -> dict[str, F32]:
    """Return each usable signal times its weight. A signal whose weight is 0 is not computed."""
    names = [name for name in list_usable_signals(features.context) if weights.get(name, 0) > 0]
    return {name: SIGNALS[name].compute(features) * np.float32(weights[name]) for name in names}


@cache_per_index(Artifact.WEIGHTS, Artifact.STATISTICS, Artifact.VOCABULARY)
def _load_tuning(index: OpenIndex) -> tuple[TunedWeights, JudgmentIndex] | None:
    if not (data := index.read_artifact(Artifact.WEIGHTS)):
        return None
    tuned_weights = msgspec.json.decode(data, type=TunedWeights)
    return tuned_weights, JudgmentIndex(tuned_weights.precedents, ScoringContext.from_index(index))
