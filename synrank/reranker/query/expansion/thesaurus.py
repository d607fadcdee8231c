"""Expansion by the thesaurus's synonym groups."""

from synrank.reranker.query.analyzed_query import AnalyzedQuery, TermExpansion

_MAX_SYNONYMS_PER_TERM = 12
_MIN_STRENGTH = 0.12


def expand_synonyms(query: AnalyzedQuery) -> list[TermExpansion]:
    """Return the content terms' synonyms. Strength grows with the probability that both words have the shared sense."""
    thesaurus, term_ids = query.context.thesaurus, query.content_term_ids
    if thesaurus is None or query.only_stop_words:
        return []
    synonyms = thesaurus.find_synonyms(query.term_hashes[query.content_mask], _MAX_SYNONYMS_PER_TERM, _MIN_STRENGTH)
    return [
        TermExpansion(term, term_hash, term_ids[index], strength, "synonym", code)
        for index, term, term_hash, strength, code in synonyms
        if query.allows_expansion(term_ids[index], term)
    ]
