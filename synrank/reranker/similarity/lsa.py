"""Latent semantic analysis: the cosine of TF-IDF vectors after a truncated SVD of the compared texts."""

import numpy as np

from synrank.core.inverted_index import InvertedIndex
from synrank.core.kernels import F32
from synrank.core.sparse_rows import SparseRows
from synrank.reranker.context import ScoringContext
from synrank.reranker.similarity.cosine import build_cosine_scorer, compute_tfidf_vectors
from synrank.reranker.similarity.dense_vectors import normalize_rows
from synrank.reranker.similarity.interface import Scorer, Similarity

RANK = 50
_MAX_BASIS_TEXTS = 1_500
"""The maximum number of evenly spaced texts on which the SVD is computed."""


def build_scorer(right: SparseRows, context: ScoringContext, rank: int = RANK) -> Scorer:
    if len(right) <= rank:  # Truncation would not reduce the rank.
        return build_cosine_scorer(right, context)
    basis = right.take_rows(np.unique(np.linspace(0, len(right) - 1, _MAX_BASIS_TEXTS).astype(np.int64)))
    inverted_index = InvertedIndex(basis)
    # Eigendecomposing the Gram matrix gives the SVD without building the document-term matrix.
    eigenvalues, eigenvectors = np.linalg.eigh(inverted_index.compute_dot_products(basis))
    top_indices = np.flatnonzero(eigenvalues > 1e-4)[-rank:]
    projection = eigenvectors[:, top_indices] / np.sqrt(eigenvalues[top_indices])

    def project_rows(rows: SparseRows) -> F32:
        blocks = np.array_split(np.arange(len(rows)), len(rows) // 2_000 + 1)
        return normalize_rows(
            np.concatenate(
                [inverted_index.compute_dot_products(rows.take_rows(block)) @ projection for block in blocks]
            )
        )

    right_vectors = project_rows(right)
    return lambda left: (project_rows(left) @ right_vectors.T).clip(0, 1)


METHOD = Similarity(
    "lsa",
    "The cosine in a latent space fitted to the texts compared.",
    compute_tfidf_vectors,
    build_scorer,
    blend=0.4,
    is_batch_dependent=True,
)
