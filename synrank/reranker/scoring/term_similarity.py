"""The similarity of a query's terms to the candidates' main terms, by each lexicon."""

from dataclasses import dataclass

import numpy as np

from synrank.core.inverted_index import InvertedIndex
from synrank.core.kernels import F32, I64
from synrank.core.ordinal_map import OrdinalMap
from synrank.core.sparse_rows import SparseRows
from synrank.lexicon.analysis.token_batch import hash_terms
from synrank.reranker.context import ScoringContext
from synrank.reranker.query.analyzed_query import AnalyzedQuery
from synrank.reranker.scoring.match_features import MatchFeatures
from synrank.reranker.scoring.summaries import compute_summaries
from synrank.reranker.similarity.cd_sim import compute_shared_levels
from synrank.reranker.similarity.dense_vectors import normalize_rows, to_csr_matrix
from synrank.reranker.similarity.interface import TermSimilarity


def compute_code_similarity(left: I64, right: I64, context: ScoringContext) -> F32:
    levels = compute_shared_levels(left, right, context)
    return levels * (levels > 0.5)  # The top two levels are too broad to indicate relevance.


def compute_sememe_similarity(left: I64, right: I64, context: ScoringContext) -> F32:
    hownet = context.lexicons.require_hownet()
    left_rows, right_rows = (hownet.profiles.take_rows(hownet.words.find_ordinals(terms)) for terms in (left, right))
    return np.ascontiguousarray(InvertedIndex(left_rows).compute_dot_products(right_rows).T)


def compute_keyword_similarities(features: MatchFeatures, similarity: TermSimilarity) -> F32:
    """Return a matrix with a row for each query term and a column for each entry of `token_batch.keywords`."""
    terms, columns = OrdinalMap.factorize_keys(features.token_batch.keywords.keys)
    similarities = similarity(features.query.term_hashes, terms.keys, features.context)
    return _clear_forbidden_pairs(similarities, features.query, terms)[:, columns]


def compute_best_matches(features: MatchFeatures, similarity: TermSimilarity) -> F32:
    """Return each unmatched query term's similarity to each document's nearest keyword, as (documents, terms)."""
    similarities = compute_keyword_similarities(features, similarity)
    return compute_row_maxima(features.token_batch.keywords, similarities) * features.unmatched_fraction


def compute_row_maxima(rows: SparseRows, similarities: F32) -> F32:
    """Reduce `similarities`, of shape (terms, entries of `rows`), to each row's maximum, as (rows, terms)."""
    maxima, is_nonempty = np.zeros((len(rows), len(similarities)), np.float32), rows.lengths > 0
    if is_nonempty.any():
        maxima[is_nonempty] = np.maximum.reduceat(similarities, rows.offsets[:-1][is_nonempty], axis=1).T
    return maxima


@dataclass(frozen=True)
class SummaryVectors:
    rows: SparseRows
    positions: I64
    similarities: F32
    """With shape (query terms, entries of `rows`)."""
    document_means: F32
    query_mean: F32


def compute_summary_vectors(features: MatchFeatures) -> SummaryVectors:
    query, lexicons = features.query, features.context.lexicons
    assert lexicons.vectors
    rows, positions = features.compute_once(compute_summaries)
    terms, columns = OrdinalMap.factorize_keys(rows.keys)
    term_positions = np.empty(len(terms), np.int64)
    term_positions[columns] = positions
    term_vectors = lexicons.vectors.embed_tokens(features.token_batch, term_positions)
    query_vectors = lexicons.vectors.embed_tokens(query.parsed.token_batch, query.positions)
    similarities = _clear_forbidden_pairs(np.maximum(query_vectors @ term_vectors.T, 0), query, terms)
    # Co-hyponyms such as 男装 and 女装 have near vectors but are not synonyms.
    similarities[lexicons.thesaurus.find_co_hyponyms(query.term_hashes, terms.keys)] = 0
    document_means = normalize_rows(to_csr_matrix(rows, terms) @ term_vectors)
    query_mean = normalize_rows((query.normalized_weights @ query_vectors)[None])[0]
    return SummaryVectors(rows, positions, similarities[:, columns], document_means, query_mean)


def _clear_forbidden_pairs(similarities: F32, query: AnalyzedQuery, terms: OrdinalMap) -> F32:
    """Zero the forbidden pairs and the protected words in `similarities`, of shape (query terms, `terms`)."""
    synonym_map = query.context.synonym_map
    if synonym_map.protected:
        similarities[:, synonym_map.protected_hashes.find_ordinals(terms.keys) >= 0] = 0
        similarities[[query.term_ids[term] for term in query.protected_terms & query.term_ids.keys()]] = 0
    for term, term_id in query.term_ids.items():
        if forbidden_terms := synonym_map.forbidden.get(term):
            columns = terms.find_ordinals(hash_terms(forbidden_terms))
            similarities[term_id, columns[columns >= 0]] = 0
    return similarities
