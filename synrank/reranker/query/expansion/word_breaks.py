"""Expansion of Latin words by joining or splitting them: wi-fi and wifi."""

import numpy as np

from synrank.lexicon.analysis.analyzer import stem_word
from synrank.lexicon.analysis.token_batch import hash_terms
from synrank.reranker.query.analyzed_query import AnalyzedQuery, PhraseExpansion

_MAX_EXPANSIONS = 4
_SPLIT_WORD_LENGTHS = range(4, 16)


def expand_word_breaks(query: AnalyzedQuery) -> list[PhraseExpansion]:
    """Return the joins and splits whose terms all occur in the index.

    Only a word that no document has is split, or `plant` would find `plan T`.
    """
    forms = {
        term_id: form
        for term_id in query.content_term_ids
        if (form := query.surface_forms[term_id]).isascii() and form.isalpha()
    }
    if not forms:
        return []
    get_frequencies = query.context.statistics.words.get_document_frequency
    id_pairs = ((query.term_ids.get(a, -1), query.term_ids.get(b, -1)) for a, b in query.parsed.adjacent_stems)
    expansions = [
        PhraseExpansion((stem_word(forms[left] + forms[right]),), (left, right), None)
        for left, right in id_pairs
        if left in forms and right in forms
    ]
    for term_id in np.flatnonzero(get_frequencies(query.term_hashes) == 0).tolist():
        if len(form := forms.get(term_id, "")) in _SPLIT_WORD_LENGTHS:
            splits = ((stem_word(form[:offset]), stem_word(form[offset:])) for offset in range(1, len(form)))
            expansions += [PhraseExpansion(terms, (term_id,), None) for terms in splits]
    terms, stop_words = [term for phrase in expansions for term in phrase.terms], query.context.mapper.stop_words.words
    known_terms = {
        term
        for term, frequency in zip(terms, get_frequencies(hash_terms(terms)).tolist(), strict=True)
        if frequency and (term not in stop_words or len(term) == 1)
    }
    return [phrase for phrase in expansions if known_terms.issuperset(phrase.terms)][:_MAX_EXPANSIONS]
