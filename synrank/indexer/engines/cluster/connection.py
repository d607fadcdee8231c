"""A REST client for Elasticsearch and OpenSearch, built on the `elasticsearch` package's transport.

The package's high-level API rejects OpenSearch. Its transport accepts both, but neither adds credentials nor raises on
an error status.
"""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import msgspec

from synrank.core.errors import EngineError, InvalidInputError
from synrank.core.tls import create_ssl_context

READ_BACKOFF_SECONDS = (0.05, 0.25)
WRITE_BACKOFF_SECONDS = (0.1, 0.3, 1.0, 2.0, 4.0, 8.0)
"""The delay before each retry. A search should fail fast; a load should survive an overload or a restart."""

_RETRYABLE_STATUS_CODES = (429, 502, 503, 504)
_DOCUMENT_NOT_FOUND = "document_not_found"


@dataclass(frozen=True)
class ConnectionConfig:
    """A cluster's address and credentials. `from_environment` reads omitted values from environment variables."""

    url: str | None = field(default=None, repr=False)
    cloud_id: str | None = None
    api_key: str | None = field(default=None, repr=False)
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    ca_file: str | None = None
    timeout: float = 30.0
    environment_prefix: str = "SYNRANK_ENGINE"
    """Error messages name the variables with this prefix."""

    @classmethod
    def from_environment(
        cls, url: str | None = None, prefix: str = "SYNRANK_ENGINE", **overrides: Any
    ) -> ConnectionConfig:
        option_names = ("cloud_id", "api_key", "user", "password", "ca_file", "timeout")
        if unknown_names := overrides.keys() - set(option_names):
            raise InvalidInputError(f"Unknown option {min(unknown_names)!r}. Use: {', '.join(option_names)}.")
        options: dict[str, Any] = {
            name: value
            for name in option_names
            if (value := overrides.get(name) or os.environ.get(f"{prefix}_{name.upper()}"))
        }
        try:
            options["timeout"] = float(options.get("timeout", cls.timeout))
        except ValueError as error:
            raise InvalidInputError(f"{prefix}_TIMEOUT must be a number of seconds.") from error
        return cls(
            url or (None if overrides.get("cloud_id") else os.environ.get(prefix)) or None,
            **options,
            environment_prefix=prefix,
        )


class ApiError(EngineError):
    """An HTTP error response from the cluster."""

    def __init__(self, message: str, status_code: int, error_type: str) -> None:
        super().__init__(message)
        self.status_code = status_code
        self.error_type = error_type

    @property
    def is_missing(self) -> bool:
        """Return whether the cluster itself reported a missing index or document. A gateway also returns 404."""
        return self.error_type in ("index_not_found_exception", _DOCUMENT_NOT_FOUND)


def escape_path_segment(name: str) -> str:
    return quote(name, safe="")


def parse_error(error: Any) -> tuple[str, str]:
    """Return the type and the reason of a cluster's `error` object."""
    if not isinstance(error, dict):
        return "error", str(error)[:200]
    cause = (error.get("root_cause") or [error])[0]
    return str(cause.get("type")), str(cause.get("reason") or error.get("reason"))[:300]


class Connection:
    def __init__(self, config: ConnectionConfig) -> None:
        import elastic_transport
        import elasticsearch  # Slow to import, and the embedded engine never needs it.

        class PassthroughSerializer(elastic_transport.Serializer):
            """Passes bytes through, so that msgspec can decode only the fields of the response type."""

            def loads(self, data: bytes) -> bytes:
                return data

            def dumps(self, data: bytes) -> bytes:
                return data

        logging.getLogger("elastic_transport").addHandler(logging.NullHandler())
        self._transport_error_type = elastic_transport.TransportError
        self.timeout = config.timeout
        self._environment_prefix = config.environment_prefix
        user, password = config.user, config.password
        options: dict[str, Any] = {"cloud_id": config.cloud_id}
        try:
            if config.url:
                hosts = []
                for url_parts in map(urlsplit, config.url.split(",")):
                    if url_parts.scheme not in ("http", "https") or not url_parts.hostname:
                        raise ValueError("it must start with http:// or https://")
                    user, password = (
                        unquote(url_parts.username or "") or user,
                        unquote(url_parts.password or "") or password,
                    )
                    port = "" if url_parts.port else ":443" if url_parts.scheme == "https" else ":80"
                    hosts.append(
                        f"{url_parts.scheme}://{url_parts.netloc.rpartition('@')[2]}{port}{url_parts.path.rstrip('/')}"
                    )
                options = {"hosts": hosts}
            if config.ca_file and not (config.url or "").startswith("http:"):
                options["ssl_context"] = create_ssl_context(config.ca_file)
            serializers = dict.fromkeys(("application/json", "application/x-ndjson", "text/*"), PassthroughSerializer())
            client = elasticsearch.Elasticsearch(**options, serializers=serializers, connections_per_node=16)
        except ValueError:  # The original message may contain the URL, including its password.
            raise InvalidInputError(
                "The engine must be a URL such as http://localhost:9200, or a cloud id.", "engine"
            ) from None
        self._transport = client.transport
        self.url = ",".join(sorted(node.base_url for node in self._transport.node_pool.all()))
        self._headers = {"accept": "application/json"}
        if config.api_key:
            self._headers["authorization"] = f"ApiKey {config.api_key.strip()}"
        elif user:
            token = elastic_transport.client_utils.basic_auth_to_header((user, password or ""))
            self._headers["authorization"] = token

    def send_request(
        self, method: str, path: str, body: Any = None, *, response_type: Any = Any, retry_longer: bool = False
    ) -> Any:
        """Send `body` as JSON, or as NDJSON if it is bytes, and return the response decoded as `response_type`.

        `retry_longer` selects WRITE_BACKOFF_SECONDS instead of READ_BACKOFF_SECONDS.
        """
        headers = self._headers
        if body is not None:
            is_ndjson = isinstance(body, bytes)
            headers = {**headers, "content-type": "application/x-ndjson" if is_ndjson else "application/json"}
            body = body if is_ndjson else msgspec.json.encode(body)
        for backoff_seconds in (*(WRITE_BACKOFF_SECONDS if retry_longer else READ_BACKOFF_SECONDS), None):
            try:
                meta, data = self._transport.perform_request(
                    method, path, body=body, headers=headers, request_timeout=self.timeout, max_retries=0
                )
            except self._transport_error_type as error:
                if backoff_seconds is None:
                    raise self._create_transport_error(error) from None
            else:
                if meta.status < 300:
                    try:
                        return msgspec.json.decode(data or b"null", type=response_type)
                    except msgspec.DecodeError as error:
                        raise EngineError(
                            f"{self.url} did not return a valid search cluster response: {error}."
                        ) from None
                if backoff_seconds is None or meta.status not in _RETRYABLE_STATUS_CODES:
                    raise self._create_api_error(meta.status, data)
            time.sleep(backoff_seconds)
        raise AssertionError

    def send_request_or_none(self, method: str, path: str, body: Any = None) -> Any:
        """Return the result of `send_request`, or None if the index or document does not exist."""
        try:
            return self.send_request(method, path, body)
        except ApiError as error:
            if not error.is_missing:
                raise
            return None

    def scroll_pages(
        self,
        index: str,
        body: dict[str, Any],
        response_type: Any,
        query_string: str = "",
        *,
        first_page_type: Any = None,
    ) -> Iterator[list[Any]]:
        """Yield every page of hits. Uses the scroll API, which unlike point in time is the same on both servers."""
        path = f"/{escape_path_segment(index)}/_search?scroll=10m&allow_partial_search_results=false"
        path = f"{path}&{query_string}".rstrip("&")
        page = self.send_request(
            "POST",
            path,
            {**body, "sort": ["_doc"], "track_total_hits": True},
            response_type=first_page_type or response_type,
        )
        total, hit_count = page.hits.total.value, 0
        try:
            while page.check_shard_failures().hits.hits:
                hit_count += len(page.hits.hits)
                yield page.hits.hits
                if hit_count >= total:
                    return
                page = self.send_request(
                    "POST",
                    "/_search/scroll",
                    {"scroll": "10m", "scroll_id": page.scroll_id},
                    response_type=response_type,
                )
            if hit_count < total:  # A retried request skips the page whose response was lost.
                raise EngineError(f"The cluster returned only {hit_count} of {total} documents of {index!r}. Retry.")
        finally:
            if page.scroll_id:
                with suppress(EngineError):  # OpenSearch's stock roles cannot clear a scroll. It expires anyway.
                    self.send_request("DELETE", "/_search/scroll", {"scroll_id": [page.scroll_id]})

    def _create_api_error(self, status: int, data: bytes | None) -> ApiError:
        prefix = self._environment_prefix
        if status == 401:
            remedy = f"Set {prefix}_API_KEY, or {prefix}_USER and {prefix}_PASSWORD."
            return ApiError(f"The cluster at {self.url} refused the credentials. {remedy}", status, "")
        try:
            body = msgspec.json.decode(data or b"", type=dict)
        except msgspec.DecodeError:
            body = {"error": "the response body is not JSON"}
        error_type, reason = parse_error(body.get("error", body))
        if status == 404 and "_index" in body:
            error_type = _DOCUMENT_NOT_FOUND
        elif "error" not in body:
            error_type, reason = (
                "error",
                f"{body!s:.200}. This response is not from the cluster itself; check {prefix}.",
            )
        elif "allow_expensive_queries" in str(body):
            reason = "Filters, facets and sorts use nested queries. Set search.allow_expensive_queries to true."
        elif error_type == "security_exception":
            reason += ". docs/indexing.md gives the role that synrank needs."
        return ApiError(f"The cluster at {self.url} answered {status}: {error_type}: {reason}", status, error_type)

    def _create_transport_error(self, error: Any) -> EngineError:
        prefix, error_type = self._environment_prefix, type(error).__name__
        if error_type == "TlsError":
            return EngineError(
                f"TLS with the cluster at {self.url} failed: {error.message:.300}. "
                f"If the cluster has its own certificate authority, set {prefix}_CA_FILE."
            )
        reason = {"ConnectionTimeout": "timed out", "ConnectionError": "no connection"}.get(error_type, error_type)
        return EngineError(
            f"Cannot reach the cluster at {self.url} ({reason}). Check that it is running, and the URL or {prefix}."
        )
