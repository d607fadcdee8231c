"""Pseudo-relevance feedback: signals that compare a document with the first stage's top hits."""

import numpy as np

from synrank.core.inverted_index import InvertedIndex
from synrank.core.kernels import F32, I64
from synrank.core.ordinal_map import OrdinalMap
from synrank.core.sparse_rows import SparseRows, concatenate_ranges, normalize_l1
from synrank.reranker.scoring.match_features import MatchFeatures
from synrank.reranker.scoring.matching.terms import find_occurrences
from synrank.reranker.scoring.signals.registry import register_signal
from synrank.reranker.scoring.summaries import compute_summaries

_TOP_HIT_COUNT = 10
_FEEDBACK_TERM_COUNT = 30
_MIN_DUPLICATE_COSINE = 0.95
_SCORE_SHARPNESS = 10


@register_signal("feedback", "BM25 on the keywords of the top hits.", is_pointwise=False)
def score_feedback_terms(features: MatchFeatures) -> F32:
    batch, (top_rows, scores) = features.token_batch, features.compute_once(_select_top_hits)
    positions, offsets = concatenate_ranges(batch.bounds.keywords[top_rows], batch.bounds.body[top_rows])
    keywords = SparseRows.from_keys(offsets, batch.hash_tokens(positions))
    keywords = keywords.with_values(features.context.statistics.words.get_idf(keywords.keys)).normalize_l2()
    terms, ordinals = OrdinalMap.factorize_keys(keywords.keys)
    weights = np.bincount(ordinals, keywords.values * (scores**2).repeat(keywords.lengths)).astype(np.float32)
    selected = (-weights).argsort(kind="stable")[:_FEEDBACK_TERM_COUNT]
    tags = np.empty(len(terms), np.uint16)
    tags[ordinals] = batch.prefix_tags[positions]
    feedback_terms = OrdinalMap.from_keys(terms.keys[selected])
    occurrences = find_occurrences(batch, feedback_terms, tags[selected], features.matches.field_weights)
    return features.compute_bm25(occurrences.count_terms(len(selected)), normalize_l1(weights[selected]))


@register_signal("likeness", "How like the other top hits the text's keywords and opening are.", is_pointwise=False)
def score_likeness(features: MatchFeatures) -> F32:
    top_rows, scores = features.compute_once(_select_top_hits)
    summaries = features.compute_once(compute_summaries).rows
    cosines = InvertedIndex(summaries.take_rows(top_rows)).compute_dot_products(summaries)
    cosines[cosines > _MIN_DUPLICATE_COSINE] = 0  # A document gains nothing from itself or a duplicate.
    weights = np.exp(_SCORE_SHARPNESS * (scores / scores.max(initial=1e-9) - 1))
    other_weights = np.full(len(cosines), weights.sum())
    other_weights[top_rows] -= weights
    return cosines @ weights / np.maximum(other_weights, 1e-3)


def _select_top_hits(features: MatchFeatures) -> tuple[I64, F32]:
    """Return the rows and scores of the first stage's top hits.

    Documents that tie at the cutoff are all excluded, so that the engine's order never matters.
    """
    rows = (-features.first_stage).argsort()[: _TOP_HIT_COUNT + 1]
    scores = features.first_stage[rows]
    count = len(rows) if len(rows) <= _TOP_HIT_COUNT else int(np.count_nonzero(scores > scores[-1] + 1e-6))
    return rows[:count], scores[:count]
