"""Read-only access to the plain Elasticsearch or OpenSearch index that a copy is made from."""

from collections.abc import Iterator
from typing import Any, Self

import msgspec

from synrank.core.errors import EngineError, InvalidInputError, NotFoundError
from synrank.indexer.documents.field_mapping import Source
from synrank.indexer.documents.parsed_document import get_epoch_milliseconds
from synrank.indexer.engines.cluster.connection import ApiError, Connection, escape_path_segment
from synrank.indexer.engines.cluster.documents import SearchResponse, decode_source
from synrank.indexer.ingest.source_mapping import SourceMapping

MATCH_ALL_QUERY: dict[str, Any] = {"match_all": {}}
_OVERLAP_MILLISECONDS = 60_000
"""A document becomes searchable shortly after its timestamp, so each run overlaps the previous one by this much."""


class SourceHit(msgspec.Struct, gc=False):
    id: str = msgspec.field(name="_id")
    index: str = msgspec.field(name="_index", default="")
    source: dict[str, msgspec.Raw] | None = msgspec.field(name="_source", default=None)
    seq_no: int = msgspec.field(name="_seq_no", default=0)
    primary_term: int = msgspec.field(name="_primary_term", default=0)

    @property
    def location(self) -> str:
        return f"{self.index}/{self.id}"

    def decode_source(self) -> Source:
        if self.source is None:
            raise InvalidInputError(
                f"Document {self.location} has no _source, so it cannot be copied. "
                "The source's mapping disables _source, or this account may not read it."
            )
        return decode_source(self.source)


class _Clusters(msgspec.Struct):
    total: int = 0
    successful: int = 0
    skipped: int = 0
    partial: int = 0
    failed: int = 0


class _SourceResponse(SearchResponse[SourceHit]):
    clusters: _Clusters = msgspec.field(name="_clusters", default_factory=_Clusters)

    def check_shard_failures(self) -> Self:
        clusters = self.clusters
        if clusters.skipped or clusters.partial or clusters.failed or clusters.successful < clusters.total:
            raise EngineError(
                f"The source returned a partial result (of {clusters.total} clusters, {clusters.skipped} skipped, "
                f"{clusters.partial} partial and {clusters.failed} failed). Check the remote clusters and retry."
            )
        return super().check_shard_failures()


class _FirstPage(_SourceResponse):
    """A healthy cluster also sets `terminated_early` on a scroll's later pages, which the first one's total covers."""

    terminated_early: bool = False

    def check_shard_failures(self) -> Self:
        if self.terminated_early:
            raise EngineError("The source returned a partial result (terminated_early). Check its search limits.")
        return super().check_shard_failures()


class SourceIndex:
    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self.name, self.url = connection, name, connection.url
        self._path = f"/{escape_path_segment(name)}"

    def sample_documents(self) -> dict[str, Source]:
        """Return a few sources by id."""
        return {hit.id: hit.decode_source() for hit in self._run_search({"size": 20}).hits.hits}

    def scroll_pages(self, query: dict[str, Any], *, with_sources: bool = True) -> Iterator[list[SourceHit]]:
        body = {"query": query, "_source": with_sources, "size": 500 if with_sources else 5000}
        return self._connection.scroll_pages(
            self.name, body | {"seq_no_primary_term": True}, _SourceResponse, first_page_type=_FirstPage
        )

    def read_mapping(self) -> SourceMapping | None:
        """Return the source's mapping, or None if the account may read neither it nor the field capabilities."""
        for endpoint, parse_response in (
            ("_mapping", SourceMapping.from_mappings),
            ("_field_caps?fields=*", SourceMapping.from_field_capabilities),
        ):
            try:
                response = self._connection.send_request("GET", f"{self._path}/{endpoint}")
            except ApiError as error:
                if error.status_code not in (400, 403, 404, 405):
                    raise
            else:
                if response:  # `_mapping` ignores an index of a remote cluster.
                    return parse_response(response)
        return None

    def build_incremental_range(self, field: str) -> dict[str, Any]:
        """Return the range query that selects documents from the maximum of `field` onwards, ignoring future dates."""
        maximum = self._compute_maximum(field, MATCH_ALL_QUERY)
        if maximum["value"] is None:
            raise InvalidInputError(f"No document of {self.name!r} has a date or a number in {field!r}.", "since_field")
        if "value_as_string" not in maximum:
            return {"gte": maximum["value"]}
        latest, now = maximum["value"], get_epoch_milliseconds()
        if latest > now:
            past_query = {"range": {field: {"lte": now, "format": "epoch_millis"}}}
            latest = self._compute_maximum(field, past_query)["value"] or now
        return {"gte": int(latest) - _OVERLAP_MILLISECONDS, "format": "epoch_millis"}

    def _compute_maximum(self, field: str, query: dict[str, Any]) -> dict[str, Any]:
        body = {"size": 0, "query": query, "aggs": {"latest": {"max": {"field": field}}}}
        return self._run_search(body).aggregations["latest"]

    def _run_search(self, body: dict[str, Any]) -> _SourceResponse:
        try:
            return self._connection.send_request(
                "POST", f"{self._path}/_search?allow_no_indices=false", body, response_type=_SourceResponse
            ).check_shard_failures()
        except ApiError as error:
            if error.is_missing:
                raise NotFoundError(f"The cluster at {self.url} has no index {self.name!r}.") from None
            raise
