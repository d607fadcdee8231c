"""A self-contained HTML cluster report with a t-SNE scatter plot."""

import warnings
from importlib.resources import files

import jinja2
import numpy as np

from synrank.core.kernels import F64
from synrank.indexer.catalog import OpenIndex
from synrank.indexer.engines.interface import StoredDocument, to_token_batch
from synrank.offline.nearest_neighbors import compute_pairwise_matrix
from synrank.offline.results import Clustering
from synrank.reranker.context import ScoringContext
from synrank.reranker.similarity import get_similarity

_MAX_POINTS = 1_000
_TITLES_PER_CLUSTER = 12


def render_html_report(index: OpenIndex, clustering: Clustering, method_name: str) -> str:
    """Return the HTML report. From `_MAX_POINTS` documents, each cluster is sampled at a fixed stride."""
    document_count = sum(len(cluster.ids) for cluster in clustering.clusters)
    stride = document_count // _MAX_POINTS + 1
    sampled: list[tuple[int, StoredDocument]] = []
    for cluster_id, cluster in enumerate(clustering.clusters):
        ids = list(dict.fromkeys([cluster.typical, *cluster.ids[::stride]]))
        sampled += [(cluster_id, document) for document in index.store.get_documents(ids) if document]
    coordinates = _compute_coordinates(index, [document for _, document in sampled], method_name)
    field_mapping = index.mapper.field_mapping
    points = [
        {"cluster": cluster_id, "id": document.id, "title": field_mapping.get_headline(document.source), "x": x, "y": y}
        for (cluster_id, document), (x, y) in zip(sampled, coordinates.round(1).tolist(), strict=True)
    ]
    clusters = []
    for cluster_id, cluster in enumerate(clustering.clusters):
        cluster_points = [point for point in points if point["cluster"] == cluster_id]
        x, y = np.median([[point["x"], point["y"]] for point in cluster_points] or [[0, 0]], axis=0)
        clusters.append(
            {**cluster.to_dict(), "points": cluster_points, "x": x, "y": y, "hue": round(cluster_id * 137.5) % 360}
        )
    template = jinja2.Template(files(__package__).joinpath("report.html").read_text("utf-8"), autoescape=True)
    return template.render(
        name=index.name, total=document_count, clusters=clusters, quality=clustering.quality, listed=_TITLES_PER_CLUSTER
    )


def _compute_coordinates(index: OpenIndex, documents: list[StoredDocument], method_name: str) -> F64:
    """Return t-SNE coordinates of shape (documents, 2) within a 1000 x 600 viewport."""
    from sklearn.manifold import TSNE

    if len(documents) < 4:
        return np.array([[300.0 + 200 * offset, 300.0] for offset in range(len(documents))]).reshape(-1, 2)
    method, context = get_similarity(method_name), ScoringContext.from_index(index)
    distances = 1 - compute_pairwise_matrix(method.transform_texts(to_token_batch(documents), context), method, context)
    np.fill_diagonal(distances, 0)
    tsne = TSNE(metric="precomputed", init="random", perplexity=min(20, len(documents) / 4), random_state=0)
    with warnings.catch_warnings(action="ignore"):
        points = tsne.fit_transform(distances.clip(min=0)).astype(np.float64)
    return (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9) * [840, 530] + [80, 40]
