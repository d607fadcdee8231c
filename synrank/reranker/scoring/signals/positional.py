"""Signals of where the query's terms occur in a document."""

from synrank.core.kernels import F32
from synrank.reranker.scoring.match_features import MatchFeatures
from synrank.reranker.scoring.matching.proximity import detect_phrase_ends
from synrank.reranker.scoring.signals.registry import register_signal


@register_signal("passage", "How much of the query the best short passage has.")
def score_best_window(features: MatchFeatures) -> F32:
    return features.matches.proximity.window_scores


@register_signal("position", "How early the query's words come.")
def score_position(features: MatchFeatures) -> F32:
    return features.matches.proximity.position_scores


@register_signal("ccs", "Query words that form a common chunk: side by side and in the same order.", min_weight=0.7)
def score_chunks(features: MatchFeatures) -> F32:
    return features.matches.proximity.chunk_scores


@register_signal("head", "The query's last word ends a phrase, as in 华为手机 but not in 手机壳.", min_weight=1.3)
def score_head_word(features: MatchFeatures) -> F32:
    head_id, stop_words = features.query.content_sequence[-1], features.context.mapper.stop_words.ordinal_map
    flags = detect_phrase_ends(features.token_batch, features.matches.occurrences, head_id, stop_words)
    return flags * features.query.normalized_weights[head_id]
