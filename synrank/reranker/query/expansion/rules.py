"""Expansion by the user's synonym rules."""

from collections.abc import Iterator

from synrank.reranker.query.analyzed_query import AnalyzedQuery, PhraseExpansion


def expand_rules(query: AnalyzedQuery) -> Iterator[PhraseExpansion]:
    stems = query.parsed.stems
    for span, replacement in query.context.synonym_map.find_replacements(stems):
        if term_ids := tuple(query.term_ids[stems[position]] for position in span if stems[position] in query.term_ids):
            yield PhraseExpansion(replacement.words, term_ids, replacement.rule)
