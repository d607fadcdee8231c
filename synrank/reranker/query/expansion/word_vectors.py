"""Expansion by the index's terms with the nearest word vectors. Only a search with few hits uses it."""

import functools

import numpy as np

from synrank.core.kernels import F32, I32
from synrank.lexicon.resources.word_vectors import WordVectors
from synrank.lexicon.statistics import TermStatistics
from synrank.reranker.query.analyzed_query import AnalyzedQuery, TermExpansion

_MAX_INDEX_TERMS = 20_000
_MAX_QUERY_TERMS = 8
_NEIGHBORS_PER_TERM = 8
_MIN_COSINE = 0.5


def find_nearest_terms(query: AnalyzedQuery) -> list[TermExpansion]:
    vectors, context = query.context.vectors, query.context
    if vectors is None or query.only_stop_words:
        return []
    ordinals, matrix = _select_index_vectors(vectors, context.statistics.words)
    term_ids = [term_id for term_id in np.argsort(-query.weights)[:_MAX_QUERY_TERMS].tolist() if query.weights[term_id]]
    query_vectors = vectors.embed_tokens(query.parsed.token_batch, query.positions[term_ids])
    expansions = []
    for term_id, cosines in zip(term_ids, query_vectors @ matrix.T, strict=True):
        rows = np.flatnonzero(cosines >= _MIN_COSINE)
        rows = rows[np.argsort(-cosines[rows])[:_NEIGHBORS_PER_TERM]]
        term_hashes = vectors.words.keys[ordinals[rows]]
        is_co_hyponym = context.lexicons.thesaurus.find_co_hyponyms(query.term_hashes[[term_id]], term_hashes)[0]
        for row, term_hash in zip(rows[~is_co_hyponym], term_hashes[~is_co_hyponym].tolist(), strict=True):
            if query.allows_expansion(term_id, term := str(vectors.spellings[ordinals[row]])):
                expansions.append(TermExpansion(term, term_hash, term_id, float(cosines[row]), "vector"))
    return expansions


@functools.lru_cache(maxsize=2)
def _select_index_vectors(vectors: WordVectors, statistics: TermStatistics) -> tuple[I32, F32]:
    """Return the ordinals and the vectors of the index's most frequent terms."""
    frequencies = statistics.get_document_frequency(vectors.words.keys)
    ordinals = np.argsort(-frequencies, kind="stable")[: min(_MAX_INDEX_TERMS, np.count_nonzero(frequencies))]
    return ordinals.astype(np.int32), vectors.matrix[ordinals]
