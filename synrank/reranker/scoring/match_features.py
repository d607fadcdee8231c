"""The feature stage: term frequencies and BM25 scores that several signals share."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from synrank.core.kernels import F32, Bool, compile_kernel
from synrank.core.sparse_rows import normalize_l1
from synrank.lexicon.analysis.token_batch import TokenBatch, is_all_cjk
from synrank.reranker.query.analyzed_query import AnalyzedQuery
from synrank.reranker.scoring.query_matches import QueryMatches
from synrank.reranker.similarity.bm25 import K1, B, saturate_tf

# The frequency that a replacement is worth. Each is below 1, so that the typed term always scores higher.
PHRASE_TF = 0.85
SUBSTRING_TF = 0.7
SYNONYM_TF = 0.5

_PAIR_WEIGHT = 0.3


class Unigrams(NamedTuple):
    """The query's CJK characters, followed by its other terms."""

    tf: F32
    """With shape (documents, unigrams). A term's replacement also counts for its characters."""
    weights: F32
    """The normalized IDF."""
    content_weights: F32
    """The normalized IDF, with 0 for the characters of stop words."""


class MatchFeatures:
    """Matrices have shape (documents, query terms), and scores have one value for each document."""

    def __init__(self, query: AnalyzedQuery, token_batch: TokenBatch, field_weights: Sequence[float] = ()) -> None:
        self.query, self.token_batch, self.context = query, token_batch, query.context
        self.matches = QueryMatches(query, token_batch, field_weights)
        self.relative_lengths = (token_batch.lengths / self.context.statistics.mean_length).astype(np.float32)
        self.exact_tf = self.matches.occurrences.count_terms(len(query.terms))
        self._shared_values: dict[object, Any] = {}

    def compute_once[T](self, compute: Callable[[MatchFeatures], T]) -> T:
        """Return `compute(self)`, cached so that several signals can share it."""
        if compute not in self._shared_values:
            self._shared_values[compute] = compute(self)
        return self._shared_values[compute]

    def compute_bm25(self, tf: F32, weights: F32) -> F32:
        """Return the sum of saturated `tf`, of shape (documents, len(weights)), times `weights`."""
        return _sum_bm25(tf.ravel(), self.relative_lengths, weights)

    @cached_property
    def is_substring(self) -> Bool:
        """Whether the document has all of the term's characters and character pairs, however it was segmented."""
        ngram_counts = np.array([len({*term, *pairwise(term)}) for term in self.query.terms], np.float32)
        has_ngram = np.sign(np.concatenate(self.matches.characters, axis=1))
        return has_ngram @ np.sign(self.query.ngram_counts) >= ngram_counts

    @cached_property
    def expansion_tf(self) -> F32:
        """The frequency that the best replacement of the term is worth."""
        tf = SYNONYM_TF * self.matches.best_expansions.strengths**2
        tf = np.maximum(tf, np.float32(SUBSTRING_TF) * self.is_substring)
        if self.query.phrase_expansions:
            return np.maximum(tf, np.float32(PHRASE_TF) * (self.matches.phrase_ids >= 0))
        return tf

    @cached_property
    def effective_tf(self) -> F32:
        return np.where(self.exact_tf, self.exact_tf, self.expansion_tf)

    @cached_property
    def bm25_tf(self) -> F32:
        return saturate_tf(self.effective_tf, self.relative_lengths[:, None])

    @cached_property
    def missing_mask(self) -> Bool:
        """Where the document has neither the term nor a phrase expansion. Only there can a related term score."""
        mask = self.exact_tf == 0
        return mask & (self.matches.phrase_ids < 0) if self.query.phrase_expansions else mask

    @cached_property
    def character_coverage(self) -> F32:
        """The fraction of the term's characters in the document, discounted by chance matches in a long one."""
        query = self.query
        discounts = np.exp(np.minimum(1 - self.relative_lengths, 0)[:, None] * np.exp(-query.character_idf))
        term_lengths = np.array(list(map(len, query.terms)), np.float32)
        fractions = query.ngram_counts[: len(query.characters)] / term_lengths
        return (np.sign(self.matches.characters.singles) * discounts) @ fractions

    @cached_property
    def unmatched_fraction(self) -> F32:
        """What remains of each term for related terms to earn, so that no sum of loose matches beats the term."""
        return self.missing_mask * (1 - np.maximum(self.character_coverage, self.expansion_tf))

    @cached_property
    def unigrams(self) -> Unigrams:
        query, term_ids = self.query, self.query.character_term_ids
        tf = np.maximum(self.matches.characters.singles, self.expansion_tf.take(term_ids, axis=1))
        idf, is_content = query.character_idf, query.content_mask[term_ids]
        # A mixed term such as U盘 is a unigram too, or 键盘 would cover all of it.
        if other_ids := [term_id for term_id, term in enumerate(query.terms) if not is_all_cjk(term)]:
            tf = np.concatenate([tf, self.effective_tf.take(other_ids, axis=1)], axis=1)
            idf = np.concatenate([idf, query.weights[other_ids]])
            is_content = np.concatenate([is_content, query.content_mask[other_ids]])
        return Unigrams(tf, normalize_l1(idf), normalize_l1(idf * is_content))

    @cached_property
    def word_score(self) -> F32:
        return self.compute_bm25(self.effective_tf, self.query.normalized_weights)

    @cached_property
    def unigram_score(self) -> F32:
        return self.compute_bm25(self.unigrams.tf, self.unigrams.weights)

    @cached_property
    def pair_score(self) -> F32:
        weights = dict(zip(self.query.characters, self.unigrams.weights.tolist(), strict=False))
        pair_weights = [(weights[left] + weights[right]) / 2 for left, right in self.query.character_pairs]
        return self.compute_bm25(self.matches.characters.pairs, np.array(pair_weights, np.float32))

    @cached_property
    def first_stage(self) -> F32:
        """BM25 on terms, characters and pairs, from the statistics snapshot rather than the engine's statistics."""
        return (self.word_score + self.unigram_score + _PAIR_WEIGHT * self.pair_score) / (2 + _PAIR_WEIGHT)


@compile_kernel
def _sum_bm25(tf: F32, relative_lengths: F32, weights: F32) -> F32:
    scores = np.zeros(len(relative_lengths), np.float32)
    for document, relative_length in enumerate(relative_lengths):
        half_saturation, score = K1 * (1 - B + B * relative_length), 0.0
        for frequency, weight in zip(tf[document * len(weights) :], weights):  # noqa: B905
            score += weight * frequency / (frequency + half_saturation)
        scores[document] = score
    return scores
