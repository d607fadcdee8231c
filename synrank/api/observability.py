"""A request id, a JSON log line and Prometheus metrics for every request."""

import logging
import os
import re
import time
import traceback
from datetime import UTC, datetime

import msgspec
import prometheus_client
from flask import Flask, Response, g, request
from prometheus_client import multiprocess

log = logging.getLogger("synrank")

_REQUEST_COUNTER = prometheus_client.Counter("synrank_requests", "Requests answered.", ["route", "method", "status"])
_LATENCY_HISTOGRAM = prometheus_client.Histogram(
    "synrank_request_seconds",
    "Time to answer.",
    ["route"],
    buckets=(0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30),
)
PROXY_SEARCHES = prometheus_client.Counter("synrank_proxy_searches", "Searches seen by the proxy.", ["outcome"])

_VALID_REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["traceback"] = "".join(traceback.format_exception(*record.exc_info))
        return msgspec.json.encode(entry).decode()


def install_observability(app: Flask) -> None:
    @app.before_request
    def start_request() -> None:
        request_id = request.headers.get("x-request-id", "")
        g.started, g.request_id = (
            time.perf_counter(),
            request_id if _VALID_REQUEST_ID.fullmatch(request_id) else os.urandom(8).hex(),
        )

    @app.after_request
    def finish_request(response: Response) -> Response:
        seconds, route = time.perf_counter() - g.started, request.url_rule.rule if request.url_rule else "unknown"
        method = request.method if request.method in _METHODS else "other"
        response.headers["X-Request-Id"] = g.request_id
        # Never log the query string or headers, which may contain a key or a user's query.
        fields = {"request_id": g.request_id, "method": method, "path": request.path, "status": response.status_code}

        @response.call_on_close
        def record_request() -> None:
            """Runs after the response is sent, so that the client does not wait for it."""
            _REQUEST_COUNTER.labels(route, method, fields["status"]).inc()
            _LATENCY_HISTOGRAM.labels(route).observe(seconds)
            log.info("request", extra={"fields": {**fields, "ms": round(1000 * seconds, 2)}})

        return response


def create_metrics_response() -> Response:
    registry = prometheus_client.REGISTRY
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        registry = prometheus_client.CollectorRegistry()
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return Response(prometheus_client.generate_latest(registry), content_type=prometheus_client.CONTENT_TYPE_LATEST)
