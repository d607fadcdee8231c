"""Elasticsearch's index API: create, delete, refresh, count, settings and mappings."""

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from fnmatch import fnmatchcase
from typing import Any

from flask import Response, request

from synrank.api.bodies import read_body
from synrank.api.endpoints import Routes, get_client, parse_request
from synrank.api.errors import format_elasticsearch_error
from synrank.api.routes.elasticsearch.responses import SHARD_SUMMARY, Json, build_response
from synrank.core import limits
from synrank.core.errors import InvalidInputError, NotFoundError
from synrank.core.parsing import convert_value, parse_json
from synrank.indexer.documents.field_mapping import DEFAULT_FIELD_ALIASES
from synrank.indexer.settings import OTHER_FIELDS, Settings

_MAX_MAPPED_FIELDS = 30
_ALL_FIELDS = {OTHER_FIELDS: 1.0}
_LOAD_TUNING_SETTINGS = ("refresh_interval", "number_of_replicas", "auto_expand_replicas", "translog.*", "merge.*")
"""Patterns of the settings that change neither the stored documents nor search results."""
_PIPELINE_SETTINGS = ("default_pipeline", "final_pipeline")

routes = Routes(format_elasticsearch_error)


def resolve_index_names(expression: str) -> list[str]:
    """Expand the comma-separated names, `*` patterns and `_all` in `expression`.

    A missing index raises NotFoundError unless the request has `ignore_unavailable=true`.
    """
    client = get_client()
    ignore_unavailable = request.args.get("ignore_unavailable") == "true"
    patterns = ["*" if pattern == "_all" else pattern for pattern in expression.split(",")]
    wildcards = [pattern for pattern in patterns if "*" in pattern]
    candidates = client.indexes() if wildcards else []
    names = {name for name in candidates if any(fnmatchcase(name, wildcard) for wildcard in wildcards)}
    for name in patterns:
        if "*" not in name:
            with suppress(NotFoundError) if ignore_unavailable else nullcontext():
                client.index(name).get_settings()  # Raises NotFoundError for a missing index.
                names.add(name)
    return sorted(names)


@routes.add_route("HEAD", "/<index:name>", "read", documented=False)
def check_index_exists(name: str) -> Response:
    return build_response({}, 200 if get_client().index(name).exists() else 404)


@routes.add_route("PUT", "/<index:name>", "write", documented=False)
def create_index(name: str) -> Response:
    """Create an index that searches the mapping's text fields. The mapping's analyzers are ignored."""
    if get_client().index(name).exists():
        error = InvalidInputError(f"index [{name}] already exists")
        return build_response(format_elasticsearch_error(error, "resource_already_exists_exception"), 400)
    body = parse_request(Json)
    settings = _flatten_settings(_coerce_object(body.get("settings")))
    for key in _PIPELINE_SETTINGS:
        if not _is_default_value(key, settings.get(key)):
            raise InvalidInputError(
                f"index.{key} is not supported: synrank runs no ingest pipelines. Remove the setting."
            )
    counts = {key: settings.get(f"number_of_{key}") for key in ("shards", "replicas")}
    fields = _select_searched_fields(list(_find_text_fields(_coerce_object(body.get("mappings")))))
    get_client().index(name).create(convert_value({**counts, "fields": fields}, Settings, from_strings=True))
    return build_response({"acknowledged": True, "shards_acknowledged": True, "index": name})


@routes.add_route("DELETE", "/<index:name>", "write", documented=False)
def drop_index(name: str) -> Response:
    if request.args.get("ignore_unavailable") != "true" or get_client().index(name).exists():
        get_client().index(name).drop()
    return build_response({"acknowledged": True})


@routes.add_route("GET POST", "/_refresh", "read", documented=False)
@routes.add_route("GET POST", "/<index:expression>/_refresh", "read", documented=False)
def refresh_indexes(expression: str = "_all") -> Response:
    """Only validate `expression`, because a write is searchable once it is acknowledged."""
    index_count = len(resolve_index_names(expression))
    return build_response({"_shards": {"total": index_count, "successful": index_count, "failed": 0}})


@routes.add_route("GET POST", "/<index:name>/_count", "read", documented=False)
def count_documents(name: str) -> Response:
    query = _coerce_object(parse_json(read_body(request, limits.MAX_QUERY_BODY_BYTES) or b"{}")).get(
        "query", {"match_all": {}}
    )
    if query != {"match_all": {}} or "q" in request.args:
        raise InvalidInputError(f"_count takes no query here. Use /v1/indexes/{name}/search.")
    document_count = get_client().index(name).count_documents()
    return build_response({"count": document_count, "_shards": SHARD_SUMMARY})


@routes.add_route("PUT", "/_settings", "write", documented=False)
@routes.add_route("PUT", "/<index:expression>/_settings", "write", documented=False)
def put_settings(expression: str = "_all") -> Response:
    """Acknowledge load-tuning settings without applying them, and reject every other setting."""
    resolve_index_names(expression)
    body = parse_request(Json)
    settings = _flatten_settings(body["settings"] if isinstance(body.get("settings"), dict) else body)
    if not settings:
        raise InvalidInputError("The request body contains no settings to update.")
    for key, value in settings.items():
        if not (_is_default_value(key, value) or any(fnmatchcase(key, pattern) for pattern in _LOAD_TUNING_SETTINGS)):
            raise InvalidInputError(
                f"index.{key[:100]} is not supported: synrank would not apply it. Remove it from the request. "
                f"The accepted settings are {', '.join(_LOAD_TUNING_SETTINGS)}."
            )
    return build_response({"acknowledged": True})


@routes.add_route("PUT POST", "/<index:name>/_mapping", "write", documented=False)
def put_mapping(name: str) -> Response:
    """Add the mapping's text fields to the searched fields. A non-empty index must already search them."""
    index = get_client().index(name)
    settings = index.get_settings()
    text_fields = list(_find_text_fields(parse_request(Json)))
    if not text_fields:
        return build_response({"acknowledged": True})
    searched_fields = {
        *settings.fields,
        *([settings.title_field] if settings.title_field else DEFAULT_FIELD_ALIASES["title"]),
        *([settings.text_field] if settings.text_field else DEFAULT_FIELD_ALIASES["text"]),
    }
    new_fields = [field for field in text_fields if field not in searched_fields]
    if index.count_documents() == 0:
        field_weights = dict.fromkeys(new_fields, 1.0)
        if len(settings.fields) + len(new_fields) > _MAX_MAPPED_FIELDS:
            field_weights = {} if OTHER_FIELDS in settings.fields else dict(_ALL_FIELDS)
        elif settings.fields == _ALL_FIELDS:  # The default of an index that was created without a mapping.
            field_weights[OTHER_FIELDS] = 0.0
        if field_weights:
            index.rebuild(fields=field_weights)
    elif new_fields and OTHER_FIELDS not in settings.fields:
        raise InvalidInputError(
            f"Index {name!r} has documents and does not search the field {new_fields[0][:100]!r}. "
            f"Add it with 'synrank rebuild {name} --field FIELD'."
        )
    return build_response({"acknowledged": True})


def _flatten_settings(settings: Json, prefix: str = "") -> Json:
    """Convert nested objects to dotted keys, without the optional `index.` prefix."""
    flattened: Json = {}
    for key, value in settings.items():
        if isinstance(value, dict) and prefix.count(".") < limits.MAX_NESTING_DEPTH:
            flattened |= _flatten_settings(value, f"{prefix}{key}.")
        else:
            flattened[(prefix + key).removeprefix("index.")] = value
    return flattened


def _is_default_value(key: str, value: Any) -> bool:
    """Return whether `value` resets the setting, clears an index block or disables a pipeline."""
    return (
        value is None
        or (key.startswith("blocks.") and value in (False, "false"))
        or (key in _PIPELINE_SETTINGS and value == "_none")
    )


def _select_searched_fields(text_fields: list[str]) -> dict[str, float]:
    """Return the value of `Settings.fields`, which excludes the title and body fields that are detected by name."""
    if not 0 < len(text_fields) <= _MAX_MAPPED_FIELDS:
        return dict(_ALL_FIELDS)
    detected = {
        next((field for field in DEFAULT_FIELD_ALIASES[role] if field in text_fields), None)
        for role in ("title", "text")
    }
    return {field: 1.0 for field in text_fields if field not in detected}


def _coerce_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _find_text_fields(mapping: Json, prefix: str = "") -> Iterator[str]:
    for name, field in _coerce_object(mapping.get("properties")).items():
        if _coerce_object(field).get("type") in ("text", "match_only_text"):
            yield prefix + name
        elif prefix.count(".") < limits.MAX_NESTING_DEPTH:
            yield from _find_text_fields(_coerce_object(field), f"{prefix}{name}.")
