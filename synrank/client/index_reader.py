"""The operations that read the documents of one index."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from synrank.core.errors import NotFoundError
from synrank.core.parsing import convert_value
from synrank.indexer.catalog import Catalog, OpenIndex
from synrank.indexer.documents.columns import Column
from synrank.indexer.documents.field_mapping import validate_id
from synrank.indexer.engines.interface import to_token_batch
from synrank.indexer.settings import validate_index_name
from synrank.offline.clustering.pipeline import run_clustering
from synrank.offline.labelling.labeller import classify_texts
from synrank.offline.requests import ClassifyRequest, ClusterRequest
from synrank.offline.results import Classification, Clustering
from synrank.reranker.pipelines.search import run_search
from synrank.reranker.pipelines.similar import find_similar
from synrank.reranker.requests import SearchRequest, SimilarRequest
from synrank.reranker.results import Result, SearchResult


class Document(Result):
    id: str
    document: dict[str, Any]
    keywords: list[str]
    codes: list[str]


class IndexReader:
    def __init__(self, catalog: Catalog, name: str) -> None:
        self.name = validate_index_name(name)
        self._catalog = catalog

    def get(self, id: str | int) -> Document:
        document = self._run_with_index(lambda generation: generation.store.get_documents([validate_id(id)])[0])
        if document is None:
            raise self._create_not_found_error(id)
        token_batch = to_token_batch([document] if document.columns[Column.TOKEN_STREAM] else [])
        keywords = token_batch.get_surface_forms(token_batch.keyword_positions.positions)
        return Document(document.id, document.source, keywords, document.columns[Column.CODES].decode().split())

    def count_documents(self) -> int:
        return self._run_with_index(lambda generation: generation.store.count_documents())

    def search(self, query: str, **options: Any) -> SearchResult:
        options = {"from" if key == "from_" else key: value for key, value in options.items()}
        return self.run_search(convert_value({"query": query, **options}, SearchRequest))

    def run_search(self, request: SearchRequest) -> SearchResult:
        return self._run_with_index(lambda generation: run_search(generation, request))

    def similar(self, id: str | int | None = None, **options: Any) -> SearchResult:
        """Return the documents similar to document `id`, or to the `text` option."""
        return self.run_similar(convert_value({"id": id, **options}, SimilarRequest))

    def run_similar(self, request: SimilarRequest) -> SearchResult:
        return self._run_with_index(lambda generation: find_similar(generation, request))

    def cluster(self, query: str | None = None, **options: Any) -> Clustering:
        """Cluster the results of `query`, the documents in the `ids` option, or by default the whole index."""
        return self.run_clustering(convert_value({"query": query, **options}, ClusterRequest))

    def run_clustering(self, request: ClusterRequest, *, bounded: bool = False) -> Clustering:
        """Run `request`. `bounded` applies the work limits of an HTTP request."""
        return self._run_with_index(lambda generation: run_clustering(generation, request, bounded=bounded))

    def classify(self, texts: Sequence[str], **options: Any) -> Classification:
        """Predict a label for each of `texts`, whose number only HTTP limits."""
        request = convert_value({**options, "texts": []}, ClassifyRequest)
        return self.run_classification(msgspec.structs.replace(request, texts=convert_value(texts, list[str])))

    def run_classification(self, request: ClassifyRequest, *, bounded: bool = False) -> Classification:
        """Run `request`. `bounded` applies the work limits of an HTTP request."""
        return self._run_with_index(lambda generation: classify_texts(generation, request, bounded=bounded))

    def open_generation(self) -> OpenIndex:
        """Open the current generation of the index. Internal to synrank."""
        return self._catalog.open_index(self.name, fresh=True)

    def _run_with_index[T](self, action: Callable[[OpenIndex], T]) -> T:
        """Return `action(index)`. Every read goes through this method, which `ScopedReader` overrides."""
        return self._catalog.run_with_index(self.name, action)

    def _create_not_found_error(self, id: object) -> NotFoundError:
        return NotFoundError(f"Index {self.name!r} has no document {str(id)[:80]!r}.", "id")
