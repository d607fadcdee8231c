"""HowNet expansion (Li Bo, Shi Huixia and Wang Yi): keywords plus their sememes' ancestors and descendants."""

import numpy as np

from synrank.core.kernels import F32, I64
from synrank.core.sparse_rows import SparseRows
from synrank.lexicon.analysis.token_batch import TokenBatch
from synrank.lexicon.resources.hownet.sememes import HowNet
from synrank.reranker.context import ScoringContext
from synrank.reranker.similarity.cosine import build_cosine_scorer
from synrank.reranker.similarity.interface import Similarity


def append_sememes(terms: SparseRows, hownet: HowNet) -> SparseRows:
    """Return `terms` with their sememes appended, keyed by ordinal (in practice never equal to a term hash)."""
    return SparseRows.concatenate_columns([terms, hownet.expand_terms(terms)])


def transform_texts(texts: TokenBatch, context: ScoringContext) -> SparseRows:
    keywords, counts = texts.keywords, texts.term_counts.frequencies
    # After summing duplicates, each row starts with its keywords, each valued 1 + its term count.
    merged, first_indices = SparseRows.concatenate_columns([keywords, counts]).sum_duplicates()
    index_in_row = np.arange(len(first_indices)) - merged.offsets[:-1].repeat(merged.lengths)
    keyword_counts = merged.filter_entries(index_in_row < keywords.lengths.repeat(merged.lengths))
    weights = np.maximum(keyword_counts.values - 1, 1) * np.log(
        context.statistics.words.compute_inverse_frequency(keyword_counts.keys) + 0.01
    )
    return append_sememes(keyword_counts.with_values(weights), context.lexicons.require_hownet()).normalize_l2()


def compute_term_cosines(left: I64, right: I64, context: ScoringContext) -> F32:
    hownet = context.lexicons.require_hownet()
    left_vectors, right_vectors = (
        append_sememes(SparseRows.from_single_keys(terms), hownet).normalize_l2() for terms in (left, right)
    )
    return build_cosine_scorer(right_vectors, context)(left_vectors)


METHOD = Similarity(
    "hownet",
    "The cosine of keywords expanded through HowNet's sememe tree.",
    transform_texts,
    build_cosine_scorer,
    blend=0.4,
    term_similarity=compute_term_cosines,
    uses_hownet=True,
)
