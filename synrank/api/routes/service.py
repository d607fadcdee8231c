"""Routes for the console, the widget, the OpenAPI document, health checks and metrics."""

from typing import Any

from flask import Response, current_app, request, send_from_directory

from synrank.api.bodies import create_json_response
from synrank.api.endpoints import Routes, get_client
from synrank.api.observability import create_metrics_response
from synrank.api.routes.elasticsearch.cluster import get_cluster_info, is_client_request
from synrank.core.errors import SynrankError

routes = Routes()

_CONTENT_SECURITY_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"
)


@routes.add_route("GET", "/", "none", documented=False)
def serve_console() -> Response:
    return get_cluster_info() if is_client_request() else serve_static_file("console/index.html")


@routes.add_route("GET", "/docs", "none", documented=False)
def serve_api_page() -> Response:
    return serve_static_file("console/api.html")


@routes.add_route("GET", "/widget.js", "none", documented=False)
def serve_widget() -> Response:
    response = serve_static_file("widget.js")
    response.headers.update({"Cache-Control": "public, max-age=3600", "Access-Control-Allow-Origin": "*"})
    return response


@routes.add_route("GET", "/static/<path:path>", "none", documented=False)
def serve_static_file(path: str) -> Response:
    response = send_from_directory("static", path)
    response.headers["Content-Security-Policy"] = _CONTENT_SECURITY_POLICY
    return response


@routes.add_route("GET", "/openapi.json", "none", documented=False)
def get_openapi_document() -> dict[str, Any]:
    return current_app.extensions["synrank.openapi"]


@routes.add_route("GET", "/healthz", "none")
def check_liveness() -> dict[str, str]:
    """Check that the process is alive."""
    return {"status": "ok"}


@routes.add_route("GET", "/readyz", "none")
def check_readiness() -> Response:
    """Check that the engine responds (503 if not), and that this machine's lexicons match those of the indexes."""
    client = get_client()
    try:
        report: dict[str, Any] = {"status": "ready", "engine": client.engine.check_health()}
        warnings = client.find_lexicon_mismatches()
        report |= {"status": "degraded", "warnings": warnings} if warnings else {}
    except SynrankError as error:
        report = {"status": "unavailable", "error": str(error)}
    try:
        current_app.extensions["synrank.access"].check_permission(request, "read")
    except SynrankError:  # An unauthenticated probe gets only the status, without index names.
        report = {"status": report["status"]}
    return create_json_response(report, 503 if report["status"] == "unavailable" else 200)


@routes.add_route("GET", "/metrics", "read")
def get_metrics() -> Response:
    """Get Prometheus metrics, aggregated across workers."""
    return create_metrics_response()
