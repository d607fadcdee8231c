"""A query's distinct terms and characters with their weights, and the expansions that may replace its terms."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from synrank.core.kernels import F32, I32, I64, Bool
from synrank.core.sparse_rows import normalize_l1
from synrank.lexicon.analysis.token_batch import CJK_CHARACTER, TokenBatch, hash_terms
from synrank.reranker.context import ScoringContext
from synrank.reranker.query.parser import ParsedQuery

MAX_TERMS = 128
MAX_CHARACTERS = 250
"""A longer query keeps those with the highest IDF. A character id must fit in a byte."""

MIN_RETRIEVAL_STRENGTH = 0.3
"""A weaker expansion adds to a score, but neither retrieves nor is highlighted."""

_MAX_PROTECTED_TOKENS = 5


class TermExpansion(NamedTuple):
    """A single term that may replace the query term `term_id`."""

    term: str
    term_hash: int
    term_id: int
    strength: float
    kind: Literal["synonym", "family", "vector"]
    code: str | None = None
    """The thesaurus code of a synonym."""


class PhraseExpansion(NamedTuple):
    """A sequence of `terms` that may replace the query terms `term_ids`, at full strength."""

    terms: tuple[str, ...]
    term_ids: tuple[int, ...]
    rule: str | None
    """The user's synonym rule, or None for the query's own words with different spacing."""

    @property
    def text(self) -> str:
        return (" " if self.terms[0].isascii() else "").join(self.terms)


class AnalyzedQuery:
    """Term ids follow the order of first occurrence, and index every per-term list and array."""

    def __init__(self, parsed: ParsedQuery, context: ScoringContext) -> None:
        self.parsed, self.context = parsed, context
        self.is_expanded = False
        """False restricts matching to the terms as typed. The expansion stage sets it and the two lists below."""
        self.term_expansions: Sequence[TermExpansion] = ()
        self.phrase_expansions: Sequence[PhraseExpansion] = ()

        counts = Counter(parsed.stems)
        first_positions = dict(zip(reversed(parsed.stems), reversed(range(len(parsed.stems))), strict=True))
        positions = [first_positions[term] for term in counts]
        is_content = list(map(self._is_content_token, positions))
        self.only_stop_words = not any(is_content)
        self.content_mask = np.array(is_content, bool) | self.only_stop_words
        self.positions = np.array(positions, np.int64)
        self.term_hashes = parsed.token_batch.term_hashes[self.positions]
        self.idf = context.statistics.words.get_idf(self.term_hashes) * _dampen_counts(counts)
        if len(positions) > MAX_TERMS:
            self._keep_best_terms()
        self.terms = [parsed.stems[position] for position in self.positions.tolist()]
        self.surface_forms = [parsed.surface_forms[position] for position in self.positions.tolist()]
        self.term_ids = {term: term_id for term_id, term in enumerate(self.terms)}
        self.content_term_ids: list[int] = self.content_mask.nonzero()[0].tolist()
        self.weights: F32 = self.idf * self.content_mask
        """The IDF, or 0 for a stop word."""
        self.normalized_weights = normalize_l1(self.weights)
        self.characters, self.character_idf = self._select_characters()

    def __bool__(self) -> bool:
        return bool(self.terms)

    @cached_property
    def keyword_batch(self) -> TokenBatch:
        """The query as a document with keywords, for pairwise similarities."""
        return self.context.mapper.analyze_texts([self.parsed.text])

    @cached_property
    def character_pairs(self) -> list[tuple[str, str]]:
        """The distinct pairs of adjacent CJK characters, within terms and across them."""
        pairs = [pair for term in self.terms for pair in pairwise(term)]
        pairs += [(left[-1], right[0]) for left, right in self.parsed.adjacent_stems]
        characters = set(self.characters)
        return [pair for pair in dict.fromkeys(pairs) if characters.issuperset(pair)][:MAX_CHARACTERS]

    @cached_property
    def ngram_counts(self) -> F32:
        """How often each term contains each n-gram, with shape (characters + character pairs, terms)."""
        rows = {ngram: row for row, ngram in enumerate([*self.characters, *self.character_pairs])}
        counts = np.zeros((len(rows), len(self.terms)), np.float32)
        cells = counts.data
        for term_id, term in enumerate(self.terms if rows else ()):
            for ngram in (*term, *pairwise(term)):
                if ngram in rows:
                    cells[rows[ngram], term_id] += 1
        return counts

    @cached_property
    def character_term_ids(self) -> I64:
        """For each character, the id of the term with the highest weight that contains it."""
        ascending_ids = self.weights.argsort().tolist()
        term_ids = {character: term_id for term_id in ascending_ids for character in self.terms[term_id]}
        return np.array([term_ids[character] for character in self.characters], np.int64)

    @cached_property
    def is_latin(self) -> Bool:
        """For each term, whether it has no CJK character."""
        return np.array([not CJK_CHARACTER.search(term) for term in self.terms], bool)

    @cached_property
    def content_sequence(self) -> list[int]:
        """The term id of each content token, in order."""
        content_ids = {self.terms[term_id]: term_id for term_id in self.content_term_ids}
        return [content_ids[stem] for stem in self.parsed.stems if stem in content_ids]

    @cached_property
    def previous_term_ids(self) -> I32:
        """For each term, the content term that precedes its first occurrence, or -1."""
        previous_ids = [-1] * len(self.terms)
        for previous_id, term_id in reversed(list(pairwise(self.content_sequence))):
            previous_ids[term_id] = previous_id
        return np.array(previous_ids, np.int32)

    @cached_property
    def protected_terms(self) -> set[str]:
        """The terms that are part of a protected name, however that name was segmented."""
        names, stems = self.context.synonym_map.protected, self.parsed.stems
        starts = range(len(stems) if names else 0)
        spans = (stems[start : start + length] for start in starts for length in range(1, _MAX_PROTECTED_TOKENS + 1))
        return {stem for span in spans if "".join(span) in names for stem in span}

    def allows_expansion(self, term_id: int, expansion: str) -> bool:
        """Return whether a lexicon may expand the term `term_id` to `expansion`."""
        term, context = self.terms[term_id], self.context
        return (
            expansion not in context.mapper.stop_words.words
            and term not in self.protected_terms
            and context.synonym_map.allows_expansion(term, expansion)
        )

    def _keep_best_terms(self) -> None:
        # A term that no document has would have the highest IDF of all, yet can match nothing.
        is_unknown = self.context.statistics.words.get_document_frequency(self.term_hashes) == 0
        selected = np.sort(np.lexsort((-self.idf, is_unknown, ~self.content_mask))[:MAX_TERMS])
        self.positions, self.term_hashes = self.positions[selected], self.term_hashes[selected]
        self.idf, self.content_mask = self.idf[selected], self.content_mask[selected]

    def _select_characters(self) -> tuple[list[str], F32]:
        """Return the query's CJK characters and their IDF, rarest first."""
        counts = Counter(CJK_CHARACTER.findall("".join([stem for stem in self.parsed.stems if stem in self.term_ids])))
        idf = self.context.statistics.characters.get_idf(hash_terms(counts)) * _dampen_counts(counts)
        selected, characters = (-idf).argsort(kind="stable")[:MAX_CHARACTERS], list(counts)
        return [characters[index] for index in selected.tolist()], idf[selected]

    def _is_content_token(self, position: int) -> bool:
        """Return whether the token is no stop word. Beside Chinese, `a` and `it` are names (维生素A, IT行业)."""
        stems, stop_words = self.parsed.stems, self.context.mapper.stop_words
        if (stem := stems[position]) not in stop_words.words:
            return True
        neighbors = stems[max(position - 1, 0) : position] + stems[position + 1 : position + 2]
        return stem.isascii() and stem not in stop_words.user_words and any(map(CJK_CHARACTER.match, neighbors))


def _dampen_counts(counts: Counter[str]) -> F32:
    return np.array(list(map(math.sqrt, counts.values())), np.float32)
