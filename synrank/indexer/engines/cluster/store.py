"""The cluster store: the documents of one generation of an index."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import msgspec
import xxhash

from synrank.core import limits
from synrank.core.byte_rows import ByteRows
from synrank.core.errors import EngineError
from synrank.indexer.documents.columns import Column
from synrank.indexer.documents.field_mapping import Source
from synrank.indexer.engines.cluster import queries
from synrank.indexer.engines.cluster.connection import (
    WRITE_BACKOFF_SECONDS,
    ApiError,
    Connection,
    escape_path_segment,
    parse_error,
)
from synrank.indexer.engines.cluster.documents import (
    Hit,
    MultiGetResponse,
    SearchResponse,
    decode_binary_value,
    decode_source,
    from_cluster_source,
    is_same_write,
    to_cluster_source,
)
from synrank.indexer.engines.cluster.state_index import get_physical_name, get_write_alias
from synrank.indexer.engines.cluster.write_block import WriteBlock
from synrank.indexer.engines.interface import (
    ALL_DOCUMENTS,
    Candidates,
    EngineQuery,
    ScanFilter,
    StaleGenerationError,
    StoredDocument,
)
from synrank.indexer.engines.write_resolution import Version, WriteRequest, WriteResult, resolve_writes
from synrank.indexer.settings import Manifest

_MAX_BULK_BYTES = 8_000_000  # Small hosted plans reject requests above 10 MB.
_INDEX_NOT_FOUND = "index_not_found_exception"
_SearchResponse = SearchResponse[Hit]


class ClusterStore:
    batch_bytes = 1_500_000

    def __init__(self, connection: Connection, name: str, manifest: Manifest) -> None:
        self._connection = connection
        self._name = name
        self._generation = manifest.generation
        self._physical_name = get_physical_name(name, manifest.generation)
        self._write_block = WriteBlock(connection, name, manifest.generation)

    @cached_property
    def _settings(self) -> dict[str, str]:
        """Return the effective index settings, which a template or a hosted service may have set."""
        return self._send_request("GET", "_settings?flat_settings=true")[self._physical_name]["settings"]

    @cached_property
    def _search_options(self) -> str:
        options = "allow_partial_search_results=false"
        if self._settings["index.number_of_shards"] == "1":
            return options
        return f"{options}&search_type=dfs_query_then_fetch"  # Makes scores independent of the document's shard.

    @cached_property
    def _scan_options(self) -> str:
        """Return the query string for scans and counts.

        Under OpenSearch's segment replication a refresh reaches only the primary, so replicas may be stale.
        """
        return "preference=_primary" if self._settings.get("index.replication.type", "").upper() == "SEGMENT" else ""

    def write_documents(self, requests: Sequence[WriteRequest]) -> list[WriteResult]:
        existing_hits = {
            hit.id: hit for hit in self._get_hits([request.id for request in requests], retry_longer=True) if hit.found
        }
        stored_documents = (from_cluster_source(id, hit.source) for id, hit in existing_hits.items())
        versions = {document.id: Version(document.digest, document.fingerprints) for document in stored_documents}
        results, writes = resolve_writes(requests, versions)
        failures: dict[str, WriteResult] = {}
        batch: dict[str, bytes] = {}
        batch_byte_count = 0
        for id, request in writes.items():
            lines = self._encode_bulk_lines(request, existing_hits.get(id))
            if batch and batch_byte_count + len(lines) > _MAX_BULK_BYTES:
                failures |= self._send_bulk(batch)
                batch, batch_byte_count = {}, 0
            batch[id] = lines
            batch_byte_count += len(lines)
        failures |= self._send_bulk(batch)
        # A request that is resent after a lost response conflicts with its own first attempt.
        for hit in self._get_hits(
            [id for id, failure in failures.items() if failure.result == "conflict"], retry_longer=True
        ):
            if hit.found and (document := writes[hit.id].document) and is_same_write(hit.source, document):
                del failures[hit.id]
        return [failures.get(request.id, result) for request, result in zip(requests, results, strict=True)]

    def refresh_index(self) -> None:
        self._send_request("POST", "_refresh", retry_longer=True)

    def get_documents(self, ids: Sequence[str]) -> list[StoredDocument | None]:
        return [from_cluster_source(hit.id, hit.source) if hit.found else None for hit in self._get_hits(ids)]

    def retrieve_candidates(self, engine_query: EngineQuery) -> Candidates:
        # Replicas score slightly differently, so pin each query to one replica and balance different queries.
        preference = xxhash.xxh3_64_hexdigest(msgspec.json.encode(engine_query.groups or engine_query.filters))
        endpoint = f"_search?{self._search_options}&preference={preference}"
        response = self._send_request(
            "POST", endpoint, queries.build_search_body(engine_query), response_type=_SearchResponse
        )
        hits = response.check_shard_failures().hits.hits
        ids = [hit.fields["synrank.id"][0] for hit in hits]

        def fetch_sources(hit_indices: Sequence[int]) -> list[Source | None]:
            source_hits = self._get_hits([ids[hit_index] for hit_index in hit_indices])
            return [decode_source(hit.source) if hit.found else None for hit in source_hits]

        return Candidates(
            ids=ids,
            columns={
                column: ByteRows.from_values([decode_binary_value(hit.fields[f"synrank.{column}"]) for hit in hits])
                for column in engine_query.columns
            },
            scores=[hit.score or 0.0 for hit in hits],
            total=max(response.hits.total.value, len(hits)),
            total_is_exact=response.hits.total.relation == "eq",
            fetch_sources=fetch_sources,
            facets=queries.parse_facets(response.aggregations, engine_query.facets),
        )

    def count_documents(self, scan_filter: ScanFilter = ALL_DOCUMENTS) -> int:
        return (
            self._send_request(
                "POST",
                f"_count?{self._scan_options}",
                {"query": queries.build_scan_query(scan_filter)},
                response_type=_SearchResponse,
            )
            .check_shard_failures()
            .count
        )

    def scan_documents(
        self, columns: Collection[Column], scan_filter: ScanFilter = ALL_DOCUMENTS
    ) -> Iterator[list[StoredDocument]]:
        body: dict[str, Any] = {"query": queries.build_scan_query(scan_filter), "size": 200 if columns else 1000}
        if Column.SOURCE in columns or Column.CODES in columns:
            for hits in self._read_pages(body, scan_filter):
                yield [from_cluster_source(hit.id, hit.source) for hit in hits]
            return
        fields = [f"synrank.{name}" for name in ("id", "digest", *columns)]
        for hits in self._read_pages(body | {"stored_fields": "_none_", "docvalue_fields": fields}, scan_filter):
            yield [_from_doc_values(hit.fields, columns) for hit in hits]

    def scan_format_1_sources(self) -> Iterator[tuple[str, Source]]:
        for hits in self._scroll_pages({"size": 200}):
            yield from ((hit.id, decode_source(hit.source)) for hit in hits)

    @contextmanager
    def block_writes(self, next_generation: str) -> Iterator[None]:
        with self._translate_missing_index(), self._write_block.hold_block(next_generation):
            self.refresh_index()
            yield

    def describe_write_block(self) -> str | None:
        return self._write_block.describe_state()

    def _read_pages(self, body: dict[str, Any], scan_filter: ScanFilter) -> Iterator[list[Hit]]:
        """Yield the hits of `body`. A read of a few ids opens no scroll, since a cluster allows only 500 at a time."""
        id_count = scan_filter.count_selected_ids()
        if id_count is None or id_count > limits.MAX_WINDOW:
            yield from self._scroll_pages(body)
            return
        response = self._send_request(
            "POST", f"_search?{self._scan_options}", body | {"size": id_count}, response_type=_SearchResponse
        )
        if hits := response.check_shard_failures().hits.hits:
            yield hits

    def _scroll_pages(self, body: dict[str, Any]) -> Iterator[list[Hit]]:
        with self._translate_missing_index():
            yield from self._connection.scroll_pages(self._physical_name, body, _SearchResponse, self._scan_options)

    def _send_request(self, method: str, endpoint: str, body: Any = None, **options: Any) -> Any:
        with self._translate_missing_index():
            return self._connection.send_request(
                method, f"/{escape_path_segment(self._physical_name)}/{endpoint}", body, **options
            )

    @contextmanager
    def _translate_missing_index(self) -> Iterator[None]:
        """Convert the cluster's index-not-found error to StaleGenerationError."""
        try:
            yield
        except ApiError as error:
            raise self._create_stale_error() if error.error_type == _INDEX_NOT_FOUND else error from None

    def _create_stale_error(self) -> StaleGenerationError:
        return StaleGenerationError(
            f"The documents of {self._name!r} ({self._physical_name}) no longer exist. Drop and reload the index."
        )

    def _get_hits(self, ids: Sequence[str], *, retry_longer: bool = False) -> list[Hit]:
        """Return a multi-get hit for each of `ids`.

        Sources are fetched unfiltered, because source filtering makes the cluster parse them and reorder their keys.
        """
        if not ids:
            return []
        for backoff_seconds in (*(WRITE_BACKOFF_SECONDS if retry_longer else ()), None):
            hits = self._send_request(
                "POST", "_mget", {"ids": ids}, response_type=MultiGetResponse, retry_longer=retry_longer
            ).docs
            error = next((parse_error(hit.error) for hit in hits if hit.error), None)
            if error and error[0] == _INDEX_NOT_FOUND:
                raise self._create_stale_error()
            if not error:
                break
            if backoff_seconds is None:
                raise EngineError(f"The cluster could not read from {self._name!r}: {error[0]}: {error[1]}")
            time.sleep(backoff_seconds)
        return hits

    def _encode_bulk_lines(self, request: WriteRequest, existing_hit: Hit | None) -> bytes:
        action, metadata = "index" if request.document else "delete", dict[str, Any](_id=request.id)
        if request.expected_digest is not None and existing_hit:
            metadata |= {"if_seq_no": existing_hit.seq_no, "if_primary_term": existing_hit.primary_term}
        elif request.expected_digest is not None and request.document:
            action = "create"
        lines = [{action: metadata}]
        if request.document:
            lines.append(to_cluster_source(request.document, self._generation))
        return msgspec.json.Encoder().encode_lines(lines)

    def _send_bulk(self, batch: dict[str, bytes]) -> dict[str, WriteResult]:
        """Send `batch` (NDJSON lines by id) as a bulk request, and return the failed writes by id.

        The response is HTTP 200 even if items fail. Items with status 429 or above are retried.
        """
        failures: dict[str, WriteResult] = {}
        path = f"/{escape_path_segment(get_write_alias(self._name, self._generation))}/_bulk?require_alias=true"
        path += "&filter_path=errors,items.*._id,items.*.status,items.*.error"
        # By default the cluster waits a minute for unavailable shards, which exceeds the client's timeout.
        path += f"&timeout={round(800 * self._connection.timeout)}ms"
        for backoff_seconds in (*WRITE_BACKOFF_SECONDS, None):
            if not batch:
                break
            try:
                with self._translate_missing_index():
                    response = self._connection.send_request("POST", path, b"".join(batch.values()), retry_longer=True)
            except ApiError as error:
                if error.status_code != 413:
                    raise
                return failures | self._send_bulk_in_halves(batch)
            failed_items = [item for entry in response["items"] for item in entry.values() if "error" in item]
            for item in failed_items:
                error_type, reason = parse_error(item["error"])
                if error_type == _INDEX_NOT_FOUND:
                    raise self._create_stale_error()
                if error_type == "cluster_block_exception" and item["status"] == 403:
                    raise self._write_block.create_error(reason)
                if item["status"] < 429:
                    is_conflict = item["status"] == 409
                    failures[item["_id"]] = (
                        WriteResult("conflict") if is_conflict else WriteResult("rejected", f"{error_type}: {reason}")
                    )
                elif backoff_seconds is None or error_type == "cluster_block_exception":
                    raise EngineError(f"The cluster keeps refusing writes to {self._name!r}: {error_type}: {reason}")
            batch = {item["_id"]: batch[item["_id"]] for item in failed_items if item["status"] >= 429}
            if batch and backoff_seconds:
                time.sleep(backoff_seconds)
        return failures

    def _send_bulk_in_halves(self, batch: dict[str, bytes]) -> dict[str, WriteResult]:
        """Resend a bulk request that exceeded the cluster's size limit. A single oversized document is rejected."""
        items = list(batch.items())
        if len(items) == 1:
            ((id, lines),) = items
            message = f"With its analysis the document has {len(lines):,} bytes, above the cluster's request limit."
            return {id: WriteResult("rejected", message)}
        middle = len(items) // 2
        return self._send_bulk(dict(items[:middle])) | self._send_bulk(dict(items[middle:]))


def _from_doc_values(fields: dict[str, list[Any]], columns: Collection[Column]) -> StoredDocument:
    values = {column: decode_binary_value(fields[f"synrank.{column}"]) for column in columns}
    return StoredDocument(fields["synrank.id"][0], fields["synrank.digest"][0], columns=values)
