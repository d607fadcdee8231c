"""Rejection of the query parameters and bodies that a route would otherwise ignore."""

from collections.abc import Callable

from flask import Request

from synrank.api.bodies import read_body
from synrank.api.endpoints import Endpoint, get_query_string_types
from synrank.api.errors import format_elasticsearch_error, format_native_error
from synrank.core import limits
from synrank.core.errors import InvalidInputError
from synrank.indexer.files.json_reader import UNSUPPORTED_OPTIONS

_NEUTRAL_ELASTICSEARCH_PARAMETERS = frozenset(
    {
        *("pretty", "human", "error_trace", "filter_path", "flat_settings", "include_defaults", "level", "local"),
        *("timeout", "master_timeout", "cluster_manager_timeout", "refresh", "routing", "preference"),
        *("ignore_unavailable", "allow_no_indices", "expand_wildcards", "ignore_throttled"),
        *("include_source_on_error", "include_type_name", "preserve_existing", "reopen", "write_index_only"),
        *("wait_for_active_shards", "wait_for_events", "wait_for_nodes", "wait_for_status"),
        *("wait_for_no_initializing_shards", "wait_for_no_relocating_shards"),
    }
)
"""The parameters that are honoured, or that change neither what is stored nor what is counted."""
_NEUTRAL_ELASTICSEARCH_VALUES = {
    "format": "json",
    "op_type": "index",
    "version_type": "internal",
    **dict.fromkeys(("require_alias", "require_data_stream", "list_executed_pipelines", "_source"), "false"),
}


def create_input_check(endpoint: Endpoint) -> Callable[[Request], None]:
    """Return a function that raises InvalidInputError if a request has input that `endpoint` does not read."""
    if endpoint.format_error is format_elasticsearch_error:
        return lambda request: _check_elasticsearch_parameters(request, endpoint.rule)
    if endpoint.format_error is format_native_error and endpoint.rule.startswith("/v1/"):
        return lambda request: _check_native_input(request, endpoint)
    return lambda request: None


def _check_native_input(request: Request, endpoint: Endpoint) -> None:
    is_get = request.method in ("GET", "HEAD")
    for name, values in request.args.lists() if request.query_string else ():
        if is_get and endpoint.body:  # `parse_request` rejects unknown names.
            is_repeated = len(values) > 1 or (name == "q" and "query" in request.args)
            if is_repeated and get_query_string_types(endpoint.body).get(name) != "list":
                raise InvalidInputError(f"The query parameter {name[:80]!r} is repeated. Send it once.", name[:80])
        elif name != "key":
            remedy = "Options belong in the JSON body." if endpoint.body else "Remove it."
            raise InvalidInputError(f"This route takes no query parameter {name[:80]!r}. {remedy}", name[:80])
    if (is_get or not endpoint.body) and read_body(request, limits.MAX_QUERY_BODY_BYTES).strip() not in (b"", b"{}"):
        remedy = "Use POST, or the query string." if endpoint.body else "Remove it."
        raise InvalidInputError(f"{request.method} on this route takes no body. {remedy}")


def _check_elasticsearch_parameters(request: Request, rule: str) -> None:
    for name, value in request.args.items(multi=True):
        if name in _NEUTRAL_ELASTICSEARCH_PARAMETERS or _NEUTRAL_ELASTICSEARCH_VALUES.get(name) == value:
            continue
        if (name, value) == ("op_type", "create") and ("/_doc" in rule or "/_create" in rule):
            continue
        if name in UNSUPPORTED_OPTIONS and "_bulk" in rule:  # Rejected item by item, as in an action line.
            continue
        raise InvalidInputError(f"{name[:80]} is not supported with the value {value[:80]!r}. Remove it.", name[:80])
