"""The expansion stage. An expander is a function of the query, in a module of its own, named in a list below."""

from synrank.reranker.query.analyzed_query import MAX_TERMS, AnalyzedQuery
from synrank.reranker.query.expansion.rules import expand_rules
from synrank.reranker.query.expansion.thesaurus import expand_synonyms
from synrank.reranker.query.expansion.variants import expand_variants
from synrank.reranker.query.expansion.word_breaks import expand_word_breaks

TERM_EXPANDERS = (expand_synonyms, expand_variants)
PHRASE_EXPANDERS = (expand_word_breaks, expand_rules)
"""Of two equal phrases for the same terms, the later expander's is kept."""


def expand_query(query: AnalyzedQuery) -> None:
    """Set the expansions of `query`."""
    phrases = {phrase[:2]: phrase for expand in PHRASE_EXPANDERS for phrase in expand(query)}
    query.phrase_expansions = list(phrases.values())[:MAX_TERMS]
    query.term_expansions = [expansion for expand in TERM_EXPANDERS for expansion in expand(query)]
    query.is_expanded = True
