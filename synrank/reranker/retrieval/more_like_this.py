"""The engine's clauses for finding the neighbors of a source document."""

from itertools import islice, pairwise

import numpy as np

from synrank.core.kernels import I64
from synrank.indexer.engines.interface import Clause
from synrank.lexicon.analysis.token_batch import TokenBatch, get_stem, is_all_cjk
from synrank.reranker.context import ScoringContext
from synrank.reranker.retrieval.lexical import deduplicate_clauses

_MAX_TERMS = 50
_MIN_SYNONYM_STRENGTH = 0.7
_MAX_SYNONYMS_PER_TERM = 3
_MAX_EXPANSIONS_PER_KIND = 10
_EXPANSION_WEIGHT = 0.3


def build_clauses(source: TokenBatch, context: ScoringContext) -> list[Clause]:
    """Return clauses for the terms of `source` with the highest TF-IDF, and for some of their expansions."""
    terms, positions = context.mapper.stop_words.count_content_terms(source)
    statistics, sublinear_tf = context.statistics.words, 1 + np.log(terms.values)
    # A term that at most one document has gets the highest IDF, yet retrieves nothing else, so it is ranked last.
    penalties = np.where(statistics.get_document_frequency(terms.keys) > 1, 1, 1e-3)
    selected, _ = terms.with_values(sublinear_tf * statistics.get_idf(terms.keys) * penalties).select_top_k(_MAX_TERMS)
    stems = list(map(get_stem, source.get_encoded_tokens(positions[selected])))
    clauses = [Clause("words", (stem,), tf) for stem, tf in zip(stems, sublinear_tf[selected].tolist(), strict=True)]
    return deduplicate_clauses([*clauses, *_build_expansion_clauses(stems, terms.keys[selected], context)])


def _build_expansion_clauses(stems: list[str], term_hashes: I64, context: ScoringContext) -> list[Clause]:
    """Return clauses for a few synonyms, a few of the user's rules, and a few character pairs of long terms."""
    thesaurus, synonym_map = context.thesaurus, context.synonym_map
    entries = thesaurus.find_synonyms(term_hashes, _MAX_SYNONYMS_PER_TERM, _MIN_SYNONYM_STRENGTH) if thesaurus else ()
    synonyms = ((term,) for index, term, *_ in entries if synonym_map.allows_expansion(stems[index], term))
    phrases = (replacement.words[:4] for stem in stems for _, replacement in synonym_map.find_replacements([stem]))
    pairs = (("".join(pair),) for stem in stems if len(stem) > 2 and is_all_cjk(stem) for pair in pairwise(stem))
    return [
        Clause("words", terms, _EXPANSION_WEIGHT)
        for expansions in (synonyms, phrases, pairs)
        for terms in islice(expansions, _MAX_EXPANSIONS_PER_KIND)
    ]
