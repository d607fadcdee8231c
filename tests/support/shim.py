"""A reverse proxy for testing authentication, TLS, Elasticsearch client headers and injected faults."""

import contextlib
import logging
import threading

from werkzeug import Request, Response
from werkzeug.serving import make_server

from tests.support.processes import http

logging.getLogger("werkzeug").setLevel(logging.ERROR)


@contextlib.contextmanager
def serve_handler(handler, ssl_context=None):
    """Yield the URL of a local server that responds with `handler(request)`."""
    server = make_server("127.0.0.1", 0, Request.application(handler), threaded=True, ssl_context=ssl_context)
    thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True)
    thread.start()
    try:
        yield f"{'https' if ssl_context else 'http'}://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        server.server_close()


def forward_request(cluster_url, request, body=None):
    """Forward `request` to `cluster_url`, adding the response headers that the Elasticsearch client requires."""
    accept_header = request.headers.get("accept", "")
    if request.content_type and ("compatible-with" in accept_header) != ("compatible-with" in request.content_type):
        return Response('{"error": "A compatible version is required on both headers"}', 400)
    media_type = "application/x-ndjson" if "ndjson" in (request.content_type or "") else "application/json"
    data = request.get_data() if body is None else body
    reply = http.request(
        request.method,
        cluster_url + request.environ["RAW_URI"],
        body=data or None,
        headers={"content-type": media_type},
    )
    response_type = accept_header if "vnd.elasticsearch" in accept_header else reply.headers.get("content-type")
    return Response(reply.data, reply.status, {"X-Elastic-Product": "Elasticsearch"}, content_type=response_type)
