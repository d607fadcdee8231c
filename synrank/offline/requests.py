"""Request types of clustering and labelling."""

from typing import Annotated

from msgspec import Meta

from synrank.core import limits
from synrank.core.errors import InvalidInputError
from synrank.offline.clustering.algorithms import Algorithm as ClusteringAlgorithm
from synrank.offline.labelling.classifiers import Algorithm as LabellingAlgorithm
from synrank.reranker.requests import Filters, MethodName, QueryText, Request, Text


class ClusterRequest(Request, frozen=True):
    query: Annotated[QueryText | None, Meta(description="Cluster this query's results.")] = None
    ids: Annotated[
        Annotated[list[str | int], Meta(max_length=limits.MAX_RESULTS)] | None,
        Meta(description=f"Or these documents, up to {limits.MAX_RESULTS}."),
    ] = None
    size: Annotated[
        Annotated[int, Meta(ge=1, le=limits.MAX_WINDOW)] | None,
        Meta(description=f"Results of the query to cluster, 1 to {limits.MAX_WINDOW}; by default 100."),
    ] = None
    filters: Filters = {}
    algorithm: Annotated[
        ClusteringAlgorithm, Meta(description="Use modularity, greedy, affinity, spectral or kmeans.")
    ] = "modularity"
    method: MethodName = "auto"
    k: Annotated[
        Annotated[int, Meta(ge=1, le=1000)] | None,
        Meta(description="Clusters for spectral and kmeans; by default as many as modularity finds."),
    ] = None
    threshold: Annotated[
        Annotated[float, Meta(ge=0, le=1)] | None, Meta(description="For greedy, the similarity that makes a link.")
    ] = None

    def check_options(self) -> None:
        """Raise InvalidInputError if an option would have no effect."""
        if self.query is not None and self.ids is not None:
            raise InvalidInputError("Specify either query or ids, not both.", "ids")
        if self.size is not None and self.query is None:
            raise InvalidInputError("size counts the results of a query. Add a query, or remove size.", "size")
        if self.k is not None and self.algorithm not in ("spectral", "kmeans"):
            raise InvalidInputError(
                f"Algorithm {self.algorithm} chooses the number of clusters itself. "
                "To set k, use algorithm spectral or kmeans.",
                "k",
            )
        if self.threshold is not None and self.algorithm != "greedy":
            raise InvalidInputError(f"threshold applies only to algorithm greedy, not {self.algorithm}.", "threshold")


class LabelOptions(Request, frozen=True):
    method: MethodName = "auto"
    algorithm: Annotated[LabellingAlgorithm, Meta(description="Use knn, bayes or bayes_expanded.")] = "knn"
    k: Annotated[
        Annotated[int, Meta(ge=1, le=100)] | None, Meta(description="Neighbours that vote, 1 to 100; by default 10.")
    ] = None
    min_confidence: Annotated[float, Meta(ge=0, le=1, description="Below this, 0 to 1, the label is null.")] = 0.0
    filters: Filters = {}

    def check_options(self) -> None:
        """Raise InvalidInputError if an option would have no effect."""
        if self.algorithm != "knn" and (self.k is not None or self.method != "auto"):
            name = "method" if self.k is None else "k"
            raise InvalidInputError(f"{name} applies only to algorithm knn, not {self.algorithm}.", name)


class ClassifyRequest(LabelOptions, frozen=True, kw_only=True):
    texts: Annotated[
        list[Text],
        Meta(
            max_length=limits.MAX_TEXTS_PER_REQUEST,
            description=f"A list of up to {limits.MAX_TEXTS_PER_REQUEST} strings.",
        ),
    ]
