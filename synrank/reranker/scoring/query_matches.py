"""The matching stage: where a query's terms, expansions and characters occur in the candidates."""

from collections.abc import Sequence
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from synrank.core.kernels import F32, I32
from synrank.core.ordinal_map import OrdinalMap
from synrank.lexicon.analysis.token_batch import TokenBatch, compute_prefix_tags
from synrank.reranker.query.analyzed_query import AnalyzedQuery, TermExpansion
from synrank.reranker.scoring.matching.characters import CharacterCounts, count_characters
from synrank.reranker.scoring.matching.phrases import PhraseMatches, find_phrases
from synrank.reranker.scoring.matching.proximity import ProximityFeatures, compute_proximity
from synrank.reranker.scoring.matching.terms import find_occurrences


class ExpansionMatches(NamedTuple):
    """Each query term's best term expansion in each document, with shape (documents, terms)."""

    strengths: F32
    occurrence_indices: I32


class QueryMatches:
    """One scan finds the query's terms, whose ordinals are their ids, and its term expansions, which follow them."""

    def __init__(self, query: AnalyzedQuery, token_batch: TokenBatch, field_weights: Sequence[float] = ()) -> None:
        """`field_weights` defaults to those of the index."""
        self.query, self.token_batch = query, token_batch
        self.field_weights = np.array(field_weights or query.context.mapper.field_mapping.weights, np.float32)
        assert len(self.field_weights) == token_batch.section_count - 1
        # Where a term expands several query terms, the strongest expansion is the last, and so overwrites the others.
        self._expansions = sorted(query.term_expansions, key=attrgetter("strength"))
        expansion_terms, expansion_hashes, term_ids, strengths, *_ = (
            zip(*self._expansions, strict=True) if self._expansions else [()] * 4
        )
        terms, ordinals = OrdinalMap.factorize_keys(
            np.array([*query.term_hashes.tolist(), *expansion_hashes], np.int64)
        )
        self._expansion_ordinals = ordinals[len(query.terms) :]
        self._expanded_term_ids, self.expansion_strengths = (
            np.zeros(len(terms), np.int32),
            np.zeros(len(terms), np.float32),
        )
        """For each ordinal, the query term that it expands and the strength, which is 0 if it expands none."""
        self._expanded_term_ids[self._expansion_ordinals] = term_ids
        self.expansion_strengths[self._expansion_ordinals] = strengths
        self.occurrences = find_occurrences(
            token_batch, terms, compute_prefix_tags([*query.terms, *expansion_terms]), self.field_weights
        )

    @cached_property
    def best_expansions(self) -> ExpansionMatches:
        term_count = len(self.query.terms)
        return ExpansionMatches(
            *self.occurrences.find_best_expansions(self._expanded_term_ids, self.expansion_strengths, term_count)
        )

    @cached_property
    def phrases(self) -> PhraseMatches:
        """The matches of `query.phrase_expansions`."""
        phrases = [" ".join(phrase.terms) for phrase in self.query.phrase_expansions]
        return find_phrases(self.token_batch, np.arange(len(self.token_batch)), phrases, whole_characters=True)

    @cached_property
    def phrase_ids(self) -> I32:
        """The index of a matching phrase expansion, or -1, with shape (documents, terms)."""
        phrase_ids = np.full((len(self.token_batch), len(self.query.terms)), -1, np.int32)
        for phrase_id, phrase in enumerate(self.query.phrase_expansions):
            documents = self.phrases.documents[self.phrases.phrase_ids == phrase_id]
            phrase_ids[documents[:, None], phrase.term_ids] = phrase_id
        return phrase_ids

    @cached_property
    def characters(self) -> CharacterCounts:
        query = self.query
        return count_characters(self.token_batch, query.characters, query.character_pairs, self.field_weights)

    @cached_property
    def proximity(self) -> ProximityFeatures:
        query = self.query
        return compute_proximity(self.token_batch, self.occurrences, query.normalized_weights, query.previous_term_ids)

    def get_expansion(self, occurrence_index: int) -> TermExpansion:
        ordinal = self.occurrences.ordinals[occurrence_index]
        return self._expansions[np.flatnonzero(self._expansion_ordinals == ordinal)[-1]]
