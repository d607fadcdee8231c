"""Elasticsearch's cluster API: the version and health checks that clients run before a load."""

from flask import Response, request

from synrank.api.endpoints import Routes, get_client
from synrank.api.errors import format_elasticsearch_error
from synrank.api.routes.elasticsearch.indices import resolve_index_names
from synrank.api.routes.elasticsearch.responses import build_response
from synrank.core.errors import NotFoundError

_CLIENT_USER_AGENTS = ("elasticsearch-", "opensearch-", "elasticdump")

# The Java client requires all of these fields. The build fields are placeholders.
_VERSION = {
    "number": "8.19.0",
    "build_flavor": "default",
    "build_type": "synrank",
    "build_hash": "unknown",
    "build_date": "1970-01-01T00:00:00Z",
    "build_snapshot": False,
    "lucene_version": "9.12.2",
    "minimum_wire_compatibility_version": "7.17.0",
    "minimum_index_compatibility_version": "7.0.0",
}
_ZERO_HEALTH_COUNTERS = (
    "relocating_shards",
    "initializing_shards",
    "unassigned_shards",
    "unassigned_primary_shards",
    "delayed_unassigned_shards",
    "number_of_pending_tasks",
    "number_of_in_flight_fetch",
    "task_max_waiting_in_queue_millis",
)

routes = Routes(format_elasticsearch_error)


def is_client_request() -> bool:
    """Return whether the Accept or User-Agent header identifies an API client rather than a browser."""
    accept, user_agent = request.headers.get("accept", ""), request.headers.get("user-agent", "")
    return "html" not in accept and ("json" in accept or user_agent.startswith(_CLIENT_USER_AGENTS))


def get_cluster_info() -> Response:
    """Return the response to `GET /`, from which clients detect the API version."""
    identity = {"name": "synrank", "cluster_name": "synrank", "cluster_uuid": "_na_"}
    return build_response({**identity, "version": _VERSION, "tagline": "You Know, for Search"})


@routes.add_route("GET", "/_cluster/health", "read", documented=False)
@routes.add_route("GET", "/_cluster/health/<expression>", "read", documented=False)
def get_cluster_health(expression: str = "_all") -> Response:
    """Report green, with one shard per index, if the engine responds. A missing index is red with status 408."""
    get_client().engine.check_health()
    try:
        shard_count, index_missing = len(resolve_index_names(expression)), False
    except NotFoundError:
        shard_count, index_missing = 0, True
    health = {
        "cluster_name": "synrank",
        "status": "red" if index_missing else "green",
        "timed_out": index_missing,
        "number_of_nodes": 1,
        "number_of_data_nodes": 1,
        "active_primary_shards": shard_count,
        "active_shards": shard_count,
        "active_shards_percent_as_number": 100.0,
        **dict.fromkeys(_ZERO_HEALTH_COUNTERS, 0),
    }
    return build_response(health, 408 if index_missing else 200)
