"""The Flask application."""

import os
from collections.abc import Callable
from typing import Any

from flask import Flask, Response, g, request
from werkzeug.exceptions import HTTPException
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.routing import BaseConverter

from synrank.api import openapi
from synrank.api.access import SCOPED_PERMISSIONS, Access, find_token
from synrank.api.bodies import create_json_response
from synrank.api.endpoints import Endpoint
from synrank.api.errors import HttpError, format_native_error
from synrank.api.observability import install_observability, log
from synrank.api.routes import documents, rerank, service
from synrank.api.routes import search as search_routes
from synrank.api.routes.elasticsearch import bulk as elastic_bulk
from synrank.api.routes.elasticsearch import cluster as elastic_cluster
from synrank.api.routes.elasticsearch import indices as elastic_indices
from synrank.api.unused_input import create_input_check
from synrank.client.client import Client
from synrank.core.errors import SynrankError

ENDPOINTS = [
    endpoint
    for module in (search_routes, documents, rerank, elastic_bulk, elastic_indices, elastic_cluster, service)
    for endpoint in module.routes.endpoints
]

WRITE_BLOCK_TIMEOUT_SECONDS = 2.0
"""Short, because writes blocked by a rebuild occupy the worker threads that serve all other requests."""

_ERROR_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "1"}}


class _IdConverter(BaseConverter):
    """A document id, which may contain any character, including slashes and newlines."""

    regex, part_isolating, weight = r"[\s\S]+", False, 200


class _IndexNameConverter(BaseConverter):
    """An index name as the first path segment. It must not shadow the service's own routes."""

    regex, part_isolating = r"(?!(?:v1|v2|_bulk|rerank|info|metrics|healthz|readyz)\Z)[^/]+", True


def create_app(client: Client | None = None, access: Access | None = None) -> Flask:
    """Create the Flask application. `client` and `access` default to the configuration in the environment."""
    app = Flask("synrank.api", static_folder=None)
    app.url_map.merge_slashes = False
    app.url_map.converters.update(id=_IdConverter, index=_IndexNameConverter)
    client = client or Client()
    client.set_write_block_timeout(WRITE_BLOCK_TIMEOUT_SECONDS)
    access = access or Access.from_environment()
    access.validate_public_keys(access.public_keys, client)
    app.extensions |= {
        "synrank.client": client,
        "synrank.access": access,
        "synrank.openapi": openapi.build_openapi_document(ENDPOINTS),
    }
    install_observability(app)
    for endpoint_index, endpoint in enumerate(ENDPOINTS):
        handle_request = _wrap_view(endpoint, access)
        app.add_url_rule(
            endpoint.rule,
            str(endpoint_index),
            handle_request,
            methods=endpoint.methods,
            provide_automatic_options=False,
        )
    for rule in dict.fromkeys(endpoint.rule for endpoint in ENDPOINTS if endpoint.permission in SCOPED_PERMISSIONS):
        app.add_url_rule(rule, f"preflight {rule}", lambda **_: _handle_preflight(access), methods=["OPTIONS"])
    app.register_error_handler(HTTPException, _handle_routing_error)
    if proxy_count := int(os.environ.get("SYNRANK_TRUSTED_PROXIES") or 0):
        app.wsgi_app = ProxyFix(app.wsgi_app, x_for=proxy_count)  # type: ignore[method-assign]
    return app


def _wrap_view(endpoint: Endpoint, access: Access) -> Callable[..., Response]:
    """Wrap `endpoint.view` with the permission check, JSON encoding and error handling."""
    check_input = create_input_check(endpoint)

    def handle_request(**arguments: str) -> Response:
        restriction, has_failed = None, False
        try:
            restriction = g.restriction = access.check_permission(request, endpoint.permission)
            check_input(request)
            result: Any = endpoint.view(**arguments)
            response = result if isinstance(result, Response) else create_json_response(result)
        except HTTPException:
            raise
        except Exception as error:
            has_failed = True
            api_error = error if isinstance(error, SynrankError) else None
            if api_error is None or api_error.status >= 500:
                log.error(
                    str(api_error or "unexpected error"),
                    exc_info=not api_error,
                    extra={"fields": {"request_id": g.request_id}},
                )
            api_error = api_error or SynrankError(
                f"An unexpected error, which is in the log under request id {g.request_id}."
            )
            if restriction and api_error.status >= 500:  # The message may name a directory or the cluster's URL.
                message = f"The service failed. The cause is in its log under request id {g.request_id}."
                api_error = HttpError(api_error.status, api_error.code, message)
            response = create_json_response(endpoint.format_error(api_error), api_error.status)
            response.headers.update(_ERROR_HEADERS.get(api_error.status, {}))
        if (restriction or has_failed) and find_token(request):  # A token is not a cookie, so any origin may send it.
            response.access_control_allow_origin = "*"
        response.headers.setdefault("Cache-Control", "no-store")
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    return handle_request


def _handle_preflight(access: Access) -> Response:
    """Allow a public key's origins, or every origin if there is a read key that can sign tenant tokens."""
    origin = request.headers.get("origin", "")
    response = Response(status=204, headers={"Vary": "Origin"})
    if access.read_keys or access.public_keys.allows_origin(origin):
        response.access_control_allow_origin = origin
        response.headers["Access-Control-Allow-Headers"] = "Authorization, Content-Type, X-API-Key"
        response.access_control_max_age = 3600
    return response


def _handle_routing_error(exception: HTTPException) -> Response:
    allowed_methods = set(getattr(exception, "valid_methods", None) or ())
    # Any unknown top-level path matches the Elasticsearch index routes, which do not accept GET.
    status = 404 if request.method == "GET" and allowed_methods == {"HEAD", "PUT", "DELETE"} else exception.code or 400
    error = HttpError(
        status,
        {404: "not_found", 405: "method_not_allowed"}.get(status, "invalid_input"),
        f"{request.method} {request.path[:200]} is not a route. /docs lists them."
        if status in (404, 405)
        else str(exception.description),
    )
    response = create_json_response(format_native_error(error), status)
    if status == 405:
        response.allow.update(sorted(allowed_methods))
    return response
