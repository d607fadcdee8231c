"""Lexical retrieval: the engine's clauses for a query's terms and expansions."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from synrank.indexer.engines.interface import Candidates, Clause, EngineQuery, Store
from synrank.lexicon.analysis.token_batch import is_all_cjk
from synrank.reranker.query.analyzed_query import MIN_RETRIEVAL_STRENGTH, AnalyzedQuery
from synrank.reranker.query.expansion.word_vectors import find_nearest_terms

MIN_STRICT_HITS = 10
"""With fewer hits, loose matches are added: a shared character, a variant of a word, a near word vector."""

_PAIR_WEIGHT = _CHARACTER_WEIGHT = _EXPANSION_WEIGHT = 0.5
_LOOSE_TERM_WEIGHT = 0.3
_MAX_SYNONYMS = 24
_MAX_CHARACTERS = 24
_MAX_PAIRS = 64
_MAX_PHRASE_TERMS = 104
_MIN_VARIANT_STRENGTH = 0.5

type TermClauses = Iterator[tuple[int, Clause]]
"""Clauses, each with the id of the query term that it matches."""


def retrieve_lexical(
    store: Store, query: AnalyzedQuery, engine_query: EngineQuery, *, all_terms: bool
) -> tuple[EngineQuery, Candidates]:
    """Return `engine_query` with the clauses of `query`, and its candidates. `all_terms` requires every term."""
    groups = _build_groups(query)
    if not all_terms and groups:
        groups = [deduplicate_clauses(clause for group in groups for clause in group)]
    engine_query = replace(engine_query, groups=groups)
    candidates = store.retrieve_candidates(engine_query)
    # Under a sort, loose matches would not stay below the strict ones, so they are added only if there is none.
    has_few_hits = candidates.total < (1 if engine_query.sort else MIN_STRICT_HITS)
    if has_few_hits and groups and query.is_expanded and not all_terms and (loose := _build_loose_clauses(query)):
        engine_query = replace(engine_query, groups=[deduplicate_clauses([*groups[0], *loose])])
        candidates = store.retrieve_candidates(engine_query)
    return engine_query, candidates


def deduplicate_clauses(clauses: Iterable[Clause]) -> list[Clause]:
    """Return each clause once, with its greatest weight."""
    unique_clauses: dict[tuple[str, tuple[str, ...]], Clause] = {}
    for clause in sorted(clauses, key=lambda clause: -clause.weight):
        unique_clauses.setdefault(clause[:2], clause)
    return list(unique_clauses.values())


def _build_groups(query: AnalyzedQuery) -> list[list[Clause]]:
    """Return a group of alternative clauses for each content term."""
    groups = {term_id: [Clause("words", (query.terms[term_id],))] for term_id in query.content_term_ids}
    for build_clauses in _EXPANDED_CLAUSE_BUILDERS if query.is_expanded else ():
        for term_id, clause in build_clauses(query):
            if term_id in groups:
                groups[term_id].append(clause)
    return list(groups.values())


def _build_substring_clauses(query: AnalyzedQuery) -> TermClauses:
    """Match a long term by its character pairs, and a query of single characters inside words (猫 in 猫咪)."""
    remaining_pairs, characters = _MAX_PAIRS, set(query.characters)
    only_characters = all(query.terms[term_id] in characters for term_id in query.content_term_ids)
    for term_id in query.content_term_ids:
        term = query.terms[term_id]
        if only_characters and not query.only_stop_words:
            yield term_id, Clause("characters", (term,), _CHARACTER_WEIGHT)
        elif 2 < len(term) <= remaining_pairs:
            for pair in filter(characters.issuperset, pairwise(term)):
                remaining_pairs -= 1
                yield term_id, Clause("words", ("".join(pair),), _PAIR_WEIGHT)


def _build_phrase_clauses(query: AnalyzedQuery) -> TermClauses:
    remaining_terms = _MAX_PHRASE_TERMS
    for phrase in query.phrase_expansions:
        clause, text = Clause("words", phrase.terms, _EXPANSION_WEIGHT / len(phrase.terms)), "".join(phrase.terms)
        if len(phrase.terms) > 1 and is_all_cjk(text):  # The segmenter splits an unknown phrase by its context.
            clause = Clause("characters", tuple(text), 1 / len(text))
        remaining_terms -= len(clause.terms) * len(phrase.term_ids)
        if remaining_terms < 0:
            return
        yield from ((term_id, clause) for term_id in phrase.term_ids)


def _build_synonym_clauses(query: AnalyzedQuery) -> TermClauses:
    synonyms = [
        expansion
        for expansion in query.term_expansions
        if expansion.kind == "synonym" and expansion.strength >= MIN_RETRIEVAL_STRENGTH
    ]
    if len(synonyms) > _MAX_SYNONYMS:
        # A term that the statistics lack may be in a new document, so it is ranked last rather than dropped.
        _, term_hashes, term_ids, strengths, *_ = zip(*synonyms, strict=True)
        is_unknown = query.context.statistics.words.get_document_frequency(np.array(term_hashes)) == 0
        order = np.lexsort((-query.weights.take(term_ids) * strengths, is_unknown))
        synonyms = [synonyms[index] for index in order[:_MAX_SYNONYMS].tolist()]
    for synonym in synonyms:
        yield synonym.term_id, Clause("words", (synonym.term,), _EXPANSION_WEIGHT * synonym.strength)


_EXPANDED_CLAUSE_BUILDERS = (_build_substring_clauses, _build_phrase_clauses, _build_synonym_clauses)


def _build_loose_clauses(query: AnalyzedQuery) -> list[Clause]:
    content_text = "" if query.only_stop_words else "".join(query.terms[term_id] for term_id in query.content_term_ids)
    characters = [character for character in query.characters if character in content_text][:_MAX_CHARACTERS]
    variants = [
        expansion
        for expansion in query.term_expansions
        if expansion.kind == "family" and expansion.strength >= _MIN_VARIANT_STRENGTH
    ]
    return [Clause("characters", (character,), _CHARACTER_WEIGHT) for character in characters] + [
        Clause("words", (expansion.term,), _LOOSE_TERM_WEIGHT * expansion.strength)
        for expansion in [*variants[:_MAX_SYNONYMS], *find_nearest_terms(query)]
    ]
