"""Signals of which of the query's terms and characters a document has."""

import numpy as np

from synrank.core.kernels import F32
from synrank.core.sparse_rows import normalize_l1
from synrank.lexicon.statistics import load_background_statistics
from synrank.reranker.scoring.match_features import MatchFeatures
from synrank.reranker.scoring.signals.registry import register_signal

_MAX_CHARACTER_COVERAGE = 0.5
"""Otherwise a longer word that contains the query's would score higher than the word itself."""


@register_signal("words", "BM25 on words.", min_weight=1.0)
def score_words(features: MatchFeatures) -> F32:
    return features.word_score


@register_signal("characters", "BM25 on Chinese characters and Latin words.", min_weight=1.0)
def score_characters(features: MatchFeatures) -> F32:
    return features.unigram_score


@register_signal("pairs", "BM25 on pairs of Chinese characters.", min_weight=0.7)
def score_pairs(features: MatchFeatures) -> F32:
    return np.minimum(features.pair_score, 1)


@register_signal("coverage", "How much of the query the text has, however often.", min_weight=1.0)
def score_coverage(features: MatchFeatures) -> F32:
    return np.minimum(features.unigrams.tf, 1) @ features.unigrams.content_weights


@register_signal("rare_words", "Coverage of the words that are rare in the language, even if common in this index.")
def score_rare_words(features: MatchFeatures) -> F32:
    idf = load_background_statistics().words.get_idf(features.query.term_hashes)
    return np.minimum(features.effective_tf, 1) @ normalize_l1(idf * features.query.content_mask)


@register_signal("function_words", "Question words and other stop words in common.")
def score_function_words(features: MatchFeatures) -> F32:
    return np.sign(features.exact_tf) @ (normalize_l1(features.query.idf) * ~features.query.content_mask)


@register_signal("word_parts", "For a word that the text lacks, its characters or a word of its family.")
def score_word_parts(features: MatchFeatures) -> F32:
    coverage = np.minimum(features.character_coverage, _MAX_CHARACTER_COVERAGE)
    strengths = np.where(features.query.is_latin, features.matches.best_expansions.strengths, coverage)
    return (strengths * features.missing_mask) @ features.query.normalized_weights
