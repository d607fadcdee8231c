"""The read operations of one index under an access scope."""

from collections.abc import Callable

import msgspec

from synrank.client.access_scope import AccessScope
from synrank.client.index_reader import Document, IndexReader
from synrank.core.errors import ForbiddenError, NotFoundError
from synrank.indexer.catalog import OpenIndex
from synrank.indexer.documents.field_mapping import DEFAULT_FIELD_ALIASES
from synrank.offline.clustering.pipeline import run_clustering
from synrank.offline.labelling.labeller import classify_texts
from synrank.offline.requests import ClassifyRequest, ClusterRequest
from synrank.offline.results import Classification, Clustering
from synrank.reranker.pipelines.search import run_search
from synrank.reranker.pipelines.similar import find_similar
from synrank.reranker.query.filters import list_filter_fields, list_sort_fields
from synrank.reranker.requests import SearchRequest, SimilarRequest
from synrank.reranker.response.field_selection import select_highlights
from synrank.reranker.results import SearchResult


class ScopedReader(IndexReader):
    """Runs every operation on `AccessScope.restrict_index`, and keeps hidden fields out of requests and results."""

    def __init__(self, reader: IndexReader, scope: AccessScope, *, show_hidden_shared_terms: bool = False) -> None:
        """With `show_hidden_shared_terms`, a similar document's `shared` may have words of hidden fields."""
        if reader.name not in scope.indexes:
            raise ForbiddenError("This key or token has no access to that index.", "index")
        super().__init__(reader._catalog, reader.name)
        self._reader, self._scope, self._show_hidden_shared_terms = reader, scope, show_hidden_shared_terms

    def get(self, id: str | int) -> Document:
        document = super().get(id)
        field_mapping = self._run_with_index(lambda index: index.mapper.field_mapping)
        document.document = field_mapping.project_source(document.document, self._scope.fields)
        return document

    def run_search(self, request: SearchRequest) -> SearchResult:
        self._scope.check_fields(request.facets, "facets")
        self._scope.check_fields(list_sort_fields(request.sort), "sort")
        return self._run_with_index(lambda index: self._rank_documents(index, request, run_search))

    def run_similar(self, request: SimilarRequest) -> SearchResult:
        return self._run_with_index(lambda index: self._rank_documents(index, request, find_similar))

    def run_clustering(self, request: ClusterRequest, *, bounded: bool = False) -> Clustering:
        self._scope.check_fields(list_filter_fields(request.filters), "filters")
        return self._run_with_index(
            lambda index: run_clustering(index, request, bounded=bounded, refetch=self._scope.fields is not None)
        )

    def run_classification(self, request: ClassifyRequest, *, bounded: bool = False) -> Classification:
        self._scope.check_fields(list_filter_fields(request.filters), "filters")

        def classify_in_scope(index: OpenIndex) -> Classification:
            label_field, fields = index.manifest.settings.label_field, self._scope.fields
            label_names = {"label", label_field} if label_field else set(DEFAULT_FIELD_ALIASES["label"])
            if fields is not None and label_names.isdisjoint(fields):
                self._scope.check_fields([label_field or "label"], "classify")
            return classify_texts(index, request, bounded=bounded, scope_key=self._scope.get_cache_key())

        return self._run_with_index(classify_in_scope)

    def open_generation(self) -> OpenIndex:
        return self._run_with_index(lambda index: index)

    def _run_with_index[T](self, action: Callable[[OpenIndex], T]) -> T:
        try:
            return self._reader._run_with_index(lambda index: action(self._scope.restrict_index(index)))
        except NotFoundError as error:
            if error.field != "index":
                raise
            # The catalog's message names the data directory or the cluster's URL.
            raise NotFoundError(f"There is no index {self.name!r}.", "index") from None

    def _rank_documents[R: (SearchRequest, SimilarRequest)](
        self, index: OpenIndex, request: R, run_pipeline: Callable[[OpenIndex, R], SearchResult]
    ) -> SearchResult:
        """Return the result of `run_pipeline`, with no value or word of a hidden field."""
        scope, field_mapping = self._scope, index.mapper.field_mapping
        if scope.fields is None:
            return run_pipeline(index, request)
        scope.check_fields(list_filter_fields(request.filters), "filters")
        scope.check_fields((boost.field for boost in request.boost), "boost")
        scope.check_fields(request.fields or (), "fields")
        fields = scope.fields if request.fields is None else request.fields
        result = run_pipeline(index, msgspec.structs.replace(request, fields=None))
        source_id = request.id if isinstance(request, SimilarRequest) and result.hits else None
        source_has_hidden_text = source_id is not None and scope.has_hidden_text(
            index, self._reader.get(source_id).document
        )
        for hit in result.hits:
            if source_has_hidden_text or scope.has_hidden_text(index, hit.document):
                if hit.explanation:
                    hit.explanation.matches = []
                if hit.shared and not self._show_hidden_shared_terms:
                    hit.shared = []
            hit.highlight = select_highlights(field_mapping, hit.document, hit.highlight, fields)
            hit.document = field_mapping.project_source(hit.document, fields)
        return result
