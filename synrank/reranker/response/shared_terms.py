"""The terms that a similar document shares with the source document."""

from functools import cached_property

import numpy as np

from synrank.core.ordinal_map import OrdinalMap
from synrank.lexicon.analysis.token_batch import TokenBatch
from synrank.reranker.context import ScoringContext

_MAX_SOURCE_TERMS = 100
_MAX_EXPANDED_TERMS = 50
_MAX_SYNONYMS_PER_TERM = 16
_MIN_SYNONYM_STRENGTH = 0.5
_MAX_SHOWN_TERMS = 6


class SharedTerms:
    def __init__(self, batch: TokenBatch, source_row: int, context: ScoringContext) -> None:
        self._batch, self._context = batch, context
        frequencies, positions = batch.term_counts
        source_terms = frequencies.take_rows(np.array([source_row]))
        is_content = ~context.mapper.stop_words.compute_mask(source_terms.keys)
        weights = context.statistics.words.compute_tfidf(source_terms) * is_content
        term_count = min(_MAX_SOURCE_TERMS, int(is_content.sum()) or len(is_content))
        selected, _ = source_terms.with_values(weights).select_top_k(term_count)
        self._term_hashes = source_terms.keys[selected]
        self._surface_forms = batch.get_surface_forms(positions[frequencies.offsets[source_row] + selected])
        self._source_terms = OrdinalMap.from_keys(self._term_hashes)

    def list_shared_terms(self, row: int) -> list[str]:
        """Return the source's terms in document `row`, by descending TF-IDF, then those with a synonym in it."""
        batch, frequencies = self._batch, self._batch.term_counts.frequencies
        ranks = self._source_terms.find_ordinals(frequencies.keys[frequencies.get_row_slice(row)])
        shared_ranks = sorted(ranks[ranks >= 0].tolist())
        terms = [self._surface_forms[rank] for rank in shared_ranks[:_MAX_SHOWN_TERMS]]
        if len(terms) < _MAX_SHOWN_TERMS:
            keywords = set(batch.get_surface_forms(np.arange(batch.bounds.keywords[row], batch.bounds.body[row])))
            terms += [
                f"{self._surface_forms[rank]} ≈ {synonym}"
                for rank, synonym in self._synonyms
                if synonym in keywords and rank not in shared_ranks
            ]
        return terms[:_MAX_SHOWN_TERMS]

    @cached_property
    def _synonyms(self) -> list[tuple[int, str]]:
        """The (source term's rank, synonym) pairs."""
        if (thesaurus := self._context.thesaurus) is None:
            return []
        term_hashes = self._term_hashes[:_MAX_EXPANDED_TERMS]
        return [
            (rank, synonym)
            for rank, synonym, *_ in thesaurus.find_synonyms(term_hashes, _MAX_SYNONYMS_PER_TERM, _MIN_SYNONYM_STRENGTH)
            if self._context.synonym_map.allows_expansion(self._surface_forms[rank], synonym)
        ]
