"""The proxy's Flask application."""

import re
from urllib.parse import urlencode

import msgspec
import urllib3
from flask import Flask, Response, request
from msgspec import Raw

from synrank.api.bodies import create_json_response, read_body
from synrank.api.errors import format_elasticsearch_error
from synrank.api.observability import PROXY_SEARCHES, create_metrics_response, install_observability
from synrank.api.proxy.filter_path import apply_filter_path
from synrank.api.proxy.plan import Options, PassThroughError, Plan, plan_search, pop_options
from synrank.api.proxy.queries import Json
from synrank.api.proxy.reranking import FAILED, OVER_BUDGET, RERANKED, Reranker
from synrank.api.proxy.sources import build_source_request
from synrank.api.proxy.upstream import Upstream, UpstreamError
from synrank.core import limits
from synrank.core.errors import InvalidInputError, SynrankError
from synrank.core.parsing import parse_json

HEADER = "X-Synrank"

_SEARCH_PATH = re.compile(r"(?:/[^/]+)?/_(m?)search/?")
_URL_BODY_PARAMETERS = ("source", "source_content_type")
_LOCAL_PARAMETERS = ("from", "size", "filter_path", *_URL_BODY_PARAMETERS)
_SOURCE_REQUEST_PARAMETERS = (
    "allow_no_indices",
    "ccs_minimize_roundtrips",
    "expand_wildcards",
    "ignore_throttled",
    "ignore_unavailable",
    "preference",
    "routing",
    "timeout",
)
_EMPTY_SEARCH = b'{"size":0,"query":{"match_none":{}}}'
_OUTCOMES = {RERANKED: "reranked", OVER_BUDGET: "over_budget", FAILED: "failed"}
_MAX_HEADER_LENGTH = 4_000


def create_proxy(upstream: Upstream, reranker: Reranker, defaults: Options | None = None) -> Flask:
    app = Flask("synrank.api.proxy", static_folder=None)
    app.extensions["synrank.format_error"] = format_elasticsearch_error
    install_observability(app)
    handler = _SearchHandler(upstream, reranker, defaults or Options())

    @app.before_request
    def forward_request() -> Response:
        """Handle the request before routing, so that every method and path is forwarded unchanged."""
        try:
            if request.path == "/_synrank/metrics":
                return create_metrics_response()
            if request.path == "/_synrank/healthz":
                return create_json_response({"status": "ok"})
            search_match = _SEARCH_PATH.fullmatch(request.path) if request.method in ("GET", "POST") else None
            if search_match is None:
                return upstream.stream_request()
            formats = f"{request.content_type} {request.headers.get('accept')} {request.args.get('format')}"
            if re.search("yaml|cbor|smile", formats):
                response, outcomes = upstream.stream_request(), ["not reranked: not JSON"]
            else:
                body = read_body(request, limits.MAX_BODY_BYTES)
                response, outcomes = handler.handle_msearch(body) if search_match[1] else handler.handle_search(body)
        except SynrankError as error:
            return create_json_response(format_elasticsearch_error(error), error.status)
        for outcome in outcomes:
            PROXY_SEARCHES.labels(_OUTCOMES.get(outcome, "passed_through")).inc()
        response.headers[HEADER] = ", ".join(outcomes)[:_MAX_HEADER_LENGTH]
        return response

    return app


class _SearchHandler:
    def __init__(self, upstream: Upstream, reranker: Reranker, defaults: Options) -> None:
        self._upstream, self._reranker, self._defaults = upstream, reranker, defaults
        self._retains_empty: bool | None = None

    def handle_search(self, data: bytes) -> tuple[Response, list[str]]:
        """Handle a `_search` request. Return the response and a list with its one outcome."""
        is_body_in_url = not data.strip() and "source" in request.args
        original_body, plan_or_reason = self._plan_request(
            request.args["source"].encode() if is_body_in_url else data, request.args.to_dict()
        )
        if isinstance(plan_or_reason, Plan):
            reply = self._upstream.send_search(
                _build_query_string(_LOCAL_PARAMETERS), msgspec.json.encode(plan_or_reason.body), uncompressed=True
            )
            response_body = _read_response(reply)
            if reply.status == 200:
                try:
                    page, outcome = self._reranker.rerank_page(
                        response_body, plan_or_reason, self._fetch_sources(response_body, plan_or_reason)
                    )
                    return self._upstream.relay_response(reply, self._format_response(page, _EMPTY_SEARCH)), [outcome]
                except msgspec.DecodeError, KeyError:
                    pass
            elif reply.status != 400:  # The rewrite can only cause a 400, as with a window above the index's limit.
                return self._upstream.relay_response(reply, response_body), [
                    "not reranked: the cluster refused the search"
                ]
            plan_or_reason = "not reranked: the cluster refused the wider search"
        query_string = _build_query_string(_URL_BODY_PARAMETERS if is_body_in_url else ())
        return self._upstream.relay_response(self._upstream.send_search(query_string, original_body or None)), [
            plan_or_reason
        ]

    def handle_msearch(self, data: bytes) -> tuple[Response, list[str]]:
        """Handle an `_msearch` request. Return the response and the outcome of each search.

        Header and body lines alternate in `data`, and an empty line is an empty header.
        """
        lines = data.split(b"\n")
        lines = lines[1:] if len(lines) % 2 == 0 and not lines[0].strip() and not lines[-1].strip() else lines
        shared_parameters = {name: value for name, value in request.args.items() if name == "search_pipeline"}
        searches = [
            (header, *self._plan_request(body, shared_parameters))
            for header, body in zip(lines[0::2], lines[1::2], strict=False)
            if body.strip()
        ]
        outcomes = [
            plan_or_reason if isinstance(plan_or_reason, str) else RERANKED for _, _, plan_or_reason in searches
        ]
        original_searches = [header + b"\n" + body + b"\n" for header, body, _ in searches]
        if RERANKED not in outcomes:
            request_body = b"".join(original_searches) if b'"synrank"' in data else data
            return self._upstream.relay_response(
                self._upstream.send_search(_build_query_string(()), request_body)
            ), outcomes

        rewritten_searches = [
            header + b"\n" + (msgspec.json.encode(planned.body) if isinstance(planned, Plan) else body) + b"\n"
            for header, body, planned in searches
        ]
        reply = self._upstream.send_search(
            _build_query_string(("filter_path",)), b"".join(rewritten_searches), uncompressed=True
        )
        response_body = _read_response(reply)
        if reply.status != 200:
            return self._upstream.relay_response(reply, response_body), [
                "not reranked: the cluster refused the search"
            ] * len(searches)
        envelope = msgspec.json.decode(response_body, type=dict[str, Raw])
        responses = msgspec.json.decode(envelope["responses"], type=list[Raw])
        source_replies = self._fetch_msearch_sources(searches, responses)
        for index, (_, _, plan_or_reason) in enumerate(searches):
            if isinstance(plan_or_reason, Plan):
                try:
                    page, outcomes[index] = self._reranker.rerank_page(
                        responses[index], plan_or_reason, source_replies.get(index)
                    )
                    responses[index] = Raw(page)
                except KeyError:  # An error entry, possibly caused by the rewrite, so resend the original search.
                    retry_response = self._upstream.send_search(
                        _build_query_string(("filter_path",)), original_searches[index], uncompressed=True
                    )
                    responses[index] = (
                        msgspec.json.decode(_read_response(retry_response), type=_Responses).responses[0]
                        if retry_response.status == 200
                        else responses[index]
                    )
                    outcomes[index] = "not reranked: the cluster refused the wider search"
        headers = (header for (header, _, _), outcome in zip(searches, outcomes, strict=True) if outcome == RERANKED)
        probe_body = (next(headers, searches[0][0]).strip() or b"{}") + b"\n" + _EMPTY_SEARCH + b"\n"
        merged_reply = msgspec.json.encode(envelope | {"responses": responses})
        return self._upstream.relay_response(reply, self._format_response(merged_reply, probe_body)), outcomes

    def _format_response(self, body: bytes, probe_body: bytes) -> bytes:
        """Apply the request's `filter_path` and `pretty` parameters to `body`."""
        if expression := request.args.get("filter_path"):
            has_exclusion = any(path.strip().startswith("-") for path in expression.split(","))
            body = apply_filter_path(
                body, expression, retain_empty=has_exclusion and self._detect_retain_empty(probe_body)
            )
        return msgspec.json.format(body) if request.args.get("pretty", "false") != "false" else body

    def _detect_retain_empty(self, probe_body: bytes) -> bool:
        """Return whether `filter_path` exclusions keep empty arrays, which depends on the engine and its version.

        `probe_body` is a search without hits for the current endpoint. The first conclusive result is cached.
        """
        if self._retains_empty is None:
            reply = self._send_auxiliary_search("filter_path=-**.absent", probe_body)
            if b'"max_score":' in reply:
                self._retains_empty = b'"hits":[]' in reply
        return bool(self._retains_empty)

    def _fetch_sources(self, reply: bytes, search_plan: Plan) -> bytes | None:
        """Return the response to the source request, or None if the search needs none."""
        if (body := _build_source_body(reply, search_plan)) is None:
            return None
        parameters = {name: request.args[name] for name in _SOURCE_REQUEST_PARAMETERS if name in request.args}
        return self._send_auxiliary_search(urlencode(parameters), body)

    def _fetch_msearch_sources(
        self, searches: list[tuple[bytes, bytes, Plan | str]], responses: list[Raw]
    ) -> dict[int, Raw]:
        """Send the source requests as one `_msearch`, and return the responses by index in `searches`."""
        entries = {
            index: (header.strip() or b"{}") + b"\n" + body + b"\n"
            for index, ((header, _, search_plan), response) in enumerate(zip(searches, responses, strict=False))
            if isinstance(search_plan, Plan) and (body := _build_source_body(response, search_plan))
        }
        if not entries:
            return {}
        reply = self._send_auxiliary_search(_build_query_string(("filter_path",)), b"".join(entries.values()))
        try:
            return dict(zip(entries, msgspec.json.decode(reply, type=_Responses).responses, strict=True))
        except msgspec.DecodeError:
            return dict.fromkeys(entries, Raw(reply))

    def _send_auxiliary_search(self, query_string: str, body: bytes) -> bytes:
        """Return the response body, or an error body if the connection fails, so the client still gets its page."""
        try:
            return _read_response(self._upstream.send_search(query_string, body, uncompressed=True))
        except UpstreamError as error:
            return msgspec.json.encode(format_elasticsearch_error(error))

    def _plan_request(self, data: bytes, parameters: dict[str, str]) -> tuple[bytes, Plan | str]:
        """Return `data` without its `synrank` block, and the plan or the reason for not reranking."""
        try:
            body: Json = parse_json(data) if data.strip() else {}
        except InvalidInputError:
            return data, "not reranked: the body is not JSON"
        if not isinstance(body, dict):
            return data, "not reranked: the body is not an object"
        has_block = "synrank" in body
        options = pop_options(body, self._defaults)
        original_body = msgspec.json.encode(body) if has_block else data
        try:
            return original_body, plan_search(body, parameters, options)
        except PassThroughError as reason:
            return original_body, f"not reranked: {reason}"
        except TypeError:  # The cluster reports the validation error.
            return original_body, "not reranked: the search is malformed"


class _Responses(msgspec.Struct):
    responses: list[Raw]


def _build_source_body(reply: bytes | Raw, search_plan: Plan) -> bytes | None:
    if not search_plan.needs_source_request:
        return None
    return build_source_request(reply, search_plan.fields, search_plan.window)


def _build_query_string(excluded_names: tuple[str, ...]) -> str:
    if not any(name in request.args for name in excluded_names):
        return request.query_string.decode("latin-1")
    return urlencode([(name, value) for name, value in request.args.items(multi=True) if name not in excluded_names])


def _read_response(reply: urllib3.BaseHTTPResponse) -> bytes:
    try:
        return reply.read()
    except urllib3.exceptions.HTTPError as error:
        raise UpstreamError(f"Reading the cluster's response failed ({type(error).__name__}).") from None
