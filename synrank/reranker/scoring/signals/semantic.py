"""Signals from the lexicons, mostly for query terms that a document lacks."""

import numpy as np

from synrank.core.kernels import F32
from synrank.reranker.scoring.match_features import MatchFeatures
from synrank.reranker.scoring.signals.registry import register_signal
from synrank.reranker.scoring.term_similarity import (
    compute_best_matches,
    compute_code_similarity,
    compute_row_maxima,
    compute_sememe_similarity,
    compute_summary_vectors,
)


@register_signal(
    "synonyms", "For a word that the text lacks, a synonym from the dictionary.", lexicon="thesaurus", min_weight=1.5
)
def score_synonyms(features: MatchFeatures) -> F32:
    weights = features.query.normalized_weights * ~features.query.is_latin
    return (features.matches.best_expansions.strengths * features.unmatched_fraction) @ weights


@register_signal(
    "cd_sim",
    "For a word that the text lacks, a keyword whose dictionary code agrees to level 3 or deeper.",
    lexicon="thesaurus",
)
def score_codes(features: MatchFeatures) -> F32:
    return compute_best_matches(features, compute_code_similarity) @ features.query.normalized_weights


@register_signal("hownet", "For a word that the text lacks, a keyword with the same HowNet sememes.", lexicon="hownet")
def score_sememes(features: MatchFeatures) -> F32:
    return compute_best_matches(features, compute_sememe_similarity) @ features.query.normalized_weights


@register_signal("vectors", "For a word that the text lacks, the nearest word vector.", lexicon="vectors")
def score_nearest_vectors(features: MatchFeatures) -> F32:
    summaries = features.compute_once(compute_summary_vectors)
    similarities = compute_row_maxima(summaries.rows, summaries.similarities)
    return (similarities**2 * features.unmatched_fraction) @ features.query.normalized_weights


@register_signal(
    "vector_topic", "The cosine between the mean word vectors of the query and of the text.", lexicon="vectors"
)
def score_mean_vectors(features: MatchFeatures) -> F32:
    summaries = features.compute_once(compute_summary_vectors)
    return np.maximum(summaries.document_means @ summaries.query_mean, 0)
