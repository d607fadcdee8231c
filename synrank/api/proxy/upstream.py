"""Forwarding of requests to the cluster, with the client's credentials."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, urlsplit

import urllib3
from flask import Response, request
from werkzeug.http import is_hop_by_hop_header

from synrank.api.bodies import read_body_chunk
from synrank.core.errors import EngineError, InvalidInputError
from synrank.core.tls import create_ssl_context

_CONNECT_TIMEOUT_SECONDS = 5
_CHUNK_BYTES = 1 << 16
_JSON_CONTENT_TYPE = "application/json"


class UpstreamError(EngineError):
    status = 502


class Upstream:
    def __init__(self, url: str, ca_file: str | None = None) -> None:
        parsed_url = urlsplit(url)
        if parsed_url.scheme not in ("http", "https") or not parsed_url.hostname or "," in url:
            raise InvalidInputError("The proxy needs --engine with one URL, such as http://localhost:9200.", "engine")
        if parsed_url.username or parsed_url.password:
            raise InvalidInputError(
                "The proxy has no credentials of its own: it forwards each caller's. Remove them from the URL."
            )
        self.url, self._prefix = url, parsed_url.path.rstrip("/")
        tls_options = {"ssl_context": create_ssl_context(ca_file)} if ca_file and parsed_url.scheme == "https" else {}
        # No read timeout: a reindex may take hours, and the caller has a timeout of its own.
        timeout = urllib3.Timeout(connect=_CONNECT_TIMEOUT_SECONDS, read=None)
        self._pool = urllib3.connection_from_url(url, maxsize=16, timeout=timeout, retries=False, **tls_options)

    def stream_request(self) -> Response:
        """Stream the request and its response unmodified, including compression, without buffering either."""
        has_body = request.content_length or "chunked" in request.headers.get("transfer-encoding", "").lower()
        body = iter(lambda: read_body_chunk(request, _CHUNK_BYTES), b"") if has_body else None
        return self.relay_response(
            self._send_request(request.query_string.decode("latin-1"), body, excluded_headers=())
        )

    def send_search(
        self, query_string: str, body: bytes | None, *, uncompressed: bool = False
    ) -> urllib3.BaseHTTPResponse:
        """Forward the request with `query_string` and `body` replaced. `uncompressed` omits Accept-Encoding."""
        excluded_headers: tuple[str, ...] = ("content-length", "content-encoding")
        if uncompressed:
            excluded_headers += ("accept-encoding",)
        return self._send_request(query_string, body, excluded_headers)

    @staticmethod
    def relay_response(reply: urllib3.BaseHTTPResponse, body: bytes | None = None) -> Response:
        def stream_chunks() -> Iterator[bytes]:
            try:
                yield from reply.stream(_CHUNK_BYTES, decode_content=False)
            finally:
                if not reply.isclosed():  # type: ignore[attr-defined]  # The client disconnected.
                    reply.close()
                reply.release_conn()

        if request.method == "HEAD":
            reply.drain_conn()
        excluded_headers = ("date", "server") if body is None else ("date", "server", "content-length")
        headers = _filter_headers(reply.headers.items(), excluded_headers)
        return Response(stream_chunks() if body is None else body, reply.status, headers)

    def _send_request(
        self, query_string: str, body: Any, excluded_headers: tuple[str, ...]
    ) -> urllib3.BaseHTTPResponse:
        raw_uri = request.environ.get("RAW_URI", "")  # Still percent-encoded, which preserves %2F in an id.
        path = raw_uri.partition("?")[0] if raw_uri.startswith("/") else quote(request.path)
        target = quote(
            self._prefix + path + (f"?{query_string}" if query_string else ""),
            safe="%/?&=+,:;@*!$'()~",
            encoding="latin-1",
        )
        headers = urllib3.HTTPHeaderDict(
            _filter_headers(request.headers.items(), ("host", "expect", *excluded_headers))
        )
        if body and "content-type" not in headers and excluded_headers:
            # Elasticsearch rejects a request in which only one of Accept and Content-Type specifies a version.
            version_match = re.search(r"compatible-with=[0-9]+", headers.get("accept", ""))
            headers["content-type"] = (
                f"application/vnd.elasticsearch+json; {version_match[0]}" if version_match else _JSON_CONTENT_TYPE
            )
        try:
            return self._pool.urlopen(
                request.method,
                target,
                body,
                headers,
                redirect=False,
                assert_same_host=False,
                preload_content=False,
                decode_content=False,
            )
        except urllib3.exceptions.SSLError as error:
            raise UpstreamError(
                f"TLS between the proxy and its cluster failed: {error!s:.300}. "
                "If the cluster has its own certificate authority, set SYNRANK_ENGINE_CA_FILE."
            ) from None
        except urllib3.exceptions.HTTPError as error:
            raise UpstreamError(f"The proxy cannot reach its cluster ({type(error).__name__}).") from None


def _filter_headers(headers: Iterable[tuple[str, str]], excluded_headers: tuple[str, ...]) -> list[tuple[str, str]]:
    return [
        (name, value)
        for name, value in headers
        if not is_hop_by_hop_header(name) and name.lower() not in excluded_headers
    ]
