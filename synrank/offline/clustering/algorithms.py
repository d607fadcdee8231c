"""Clustering algorithms. Each returns one cluster id per row."""

import warnings
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from synrank.core.errors import InvalidInputError
from synrank.core.kernels import F32, I64
from synrank.core.sparse_rows import SparseRows
from synrank.offline.nearest_neighbors import compute_pairwise_matrix, find_nearest_neighbors
from synrank.reranker.context import ScoringContext
from synrank.reranker.similarity.interface import Similarity

Algorithm = Literal["modularity", "greedy", "affinity", "spectral", "kmeans"]

MAX_NEIGHBORS = 15
DEFAULT_LINK_THRESHOLD = 0.18
"""The paper's edge threshold, chosen for its `keyword_match` similarity."""
MAX_MATRIX_DOCUMENTS = 3_000


def assign_clusters(
    algorithm: Algorithm,
    rows: SparseRows,
    method: Similarity,
    context: ScoringContext,
    k: int | None = None,
    threshold: float | None = None,
) -> I64:
    """Return a cluster id per row. For spectral and kmeans, `k` defaults to modularity's cluster count."""
    if len(rows) < 2:
        return np.zeros(len(rows), np.int64)
    if algorithm == "modularity":
        return cluster_by_modularity(*find_nearest_neighbors(rows, choose_neighbor_count(len(rows)), method, context))
    if len(rows) > MAX_MATRIX_DOCUMENTS:
        raise InvalidInputError(
            f"Algorithm {algorithm} computes a full similarity matrix and accepts at most "
            f"{MAX_MATRIX_DOCUMENTS} documents, got {len(rows)}. Use modularity or fewer documents.",
            "algorithm",
        )
    similarities = compute_pairwise_matrix(rows, method, context)
    if algorithm in ("spectral", "kmeans") and k is None:
        k = len(set(assign_clusters("modularity", rows, method, context).tolist()))
    return cluster_matrix(algorithm, similarities, k, threshold)


def cluster_matrix(
    algorithm: Algorithm, similarities: F32, k: int | None = None, threshold: float | None = None
) -> I64:
    """Return a cluster id per row of the square matrix `similarities`."""
    if algorithm == "greedy":
        return cluster_by_greedy_modularity(
            np.where(similarities > (DEFAULT_LINK_THRESHOLD if threshold is None else threshold), similarities, 0)
        )
    from sklearn import cluster

    cluster_count = min(k or 2, len(similarities))
    if algorithm != "affinity" and cluster_count in (1, len(similarities)):
        return np.arange(len(similarities)) % cluster_count
    estimator_factories: dict[str, Callable[[], Any]] = {
        "affinity": lambda: cluster.AffinityPropagation(
            affinity="precomputed", damping=0.7, max_iter=500, random_state=0
        ),
        "spectral": lambda: cluster.SpectralClustering(cluster_count, affinity="precomputed", random_state=0),
        # K-means needs vectors to average, so each row of `similarities` is a feature vector.
        "kmeans": lambda: cluster.KMeans(cluster_count, n_init=10, random_state=0),
    }
    with warnings.catch_warnings(action="ignore"):  # Warnings about disconnected graphs and duplicate texts.
        return estimator_factories[algorithm]().fit_predict(similarities.astype(np.float64)).astype(np.int64)


def choose_neighbor_count(row_count: int) -> int:
    """Return k for the k-NN graph, scaled down so that a small corpus does not form a complete graph."""
    return min(MAX_NEIGHBORS, max(2, row_count // 6 + 1))


def cluster_by_modularity(columns: I64, scores: F32) -> I64:
    """Return the Louvain communities of the k-NN graph given by `columns` and `scores`, both (rows, k)."""
    from scipy.sparse import csr_matrix
    from sknetwork.clustering import Louvain

    row_count, neighbor_count = columns.shape
    graph = csr_matrix(
        (scores.clip(min=0).ravel(), columns.ravel(), np.arange(row_count + 1) * neighbor_count),
        shape=(row_count, row_count),
    )
    graph = (graph + graph.T).astype(np.float64)
    graph.eliminate_zeros()
    if not graph.nnz:
        return np.arange(row_count)
    return Louvain(modularity="newman", return_probs=False, return_aggregate=False).fit_predict(graph).astype(np.int64)


def cluster_by_greedy_modularity(adjacency: F32) -> I64:
    """Return the communities of `adjacency` by Newman's greedy modularity maximization."""
    import networkx

    graph = networkx.from_numpy_array(np.triu(adjacency, 1))
    assignments = np.arange(len(adjacency))
    if graph.number_of_edges():
        for cluster_id, members in enumerate(networkx.community.greedy_modularity_communities(graph, weight="weight")):
            assignments[list(members)] = cluster_id
    return assignments
