"""Result types of clustering and labelling."""

from synrank.offline.clustering.metrics import Quality
from synrank.reranker.results import Result


class Cluster(Result):
    label: str
    keywords: list[str]
    typical: str
    ids: list[str]


class Clustering(Result):
    clusters: list[Cluster]
    quality: Quality | None = None
    """Measured against the documents' stored labels. None if no document is labelled."""
    warnings: list[str] | None = None


class Neighbour(Result):
    id: str
    label: str
    score: float


class Prediction(Result):
    label: str | None
    confidence: float
    neighbours: list[Neighbour]


class Classification(Result):
    results: list[Prediction]
    warnings: list[str] | None = None
