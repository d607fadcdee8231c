"""Cosine similarity in the semantic space, where a text is the TF-IDF weighted mean of its word vectors."""

from synrank.core.kernels import F32
from synrank.core.sparse_rows import SparseRows
from synrank.reranker.context import ScoringContext
from synrank.reranker.similarity.cosine import compute_tfidf_vectors
from synrank.reranker.similarity.dense_vectors import normalize_rows, to_csr_matrix
from synrank.reranker.similarity.interface import Scorer, Similarity


def build_scorer(right: SparseRows, context: ScoringContext) -> Scorer:
    space = context.require_space()

    def embed_rows(rows: SparseRows) -> F32:
        return normalize_rows(to_csr_matrix(rows, space.words) @ space.vectors)

    right_vectors = embed_rows(right)
    return lambda left: (embed_rows(left) @ right_vectors.T).clip(0, 1)


METHOD = Similarity(
    "space", "The cosine in a semantic space built from definitions.", compute_tfidf_vectors, build_scorer, blend=0.6
)
