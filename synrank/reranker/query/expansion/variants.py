"""Expansion of English words by their derivational and compound variants."""

from synrank.lexicon.analysis.morphology import find_variants
from synrank.lexicon.analysis.token_batch import hash_terms
from synrank.reranker.query.analyzed_query import AnalyzedQuery, TermExpansion


def expand_variants(query: AnalyzedQuery) -> list[TermExpansion]:
    stop_words = query.context.mapper.stop_words.words
    variants = [
        (variant, term_id, strength)
        for term_id, term in enumerate(query.terms)
        if term.isascii() and term not in stop_words
        for variant, strength in find_variants(term)
        if query.allows_expansion(term_id, variant)
    ]
    term_hashes = hash_terms(variant for variant, _, _ in variants).tolist() if variants else []
    return [
        TermExpansion(variant, term_hash, term_id, strength, "family")
        for (variant, term_id, strength), term_hash in zip(variants, term_hashes, strict=True)
    ]
