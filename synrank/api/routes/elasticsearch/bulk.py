"""Elasticsearch's document API: bulk and single-document writes."""

import io
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator

from flask import Response, request

from synrank.api.bodies import read_body
from synrank.api.endpoints import Routes, get_client, parse_request
from synrank.api.errors import format_elasticsearch_error
from synrank.api.routes.elasticsearch.responses import SHARD_SUMMARY, Json, build_response
from synrank.core import limits
from synrank.core.errors import ConflictError, InvalidInputError, NotFoundError, SynrankError, TooLargeError
from synrank.core.parsing import parse_json
from synrank.indexer.documents.field_mapping import compute_content_id, infer_searched_fields
from synrank.indexer.files.json_reader import UNSUPPORTED_OPTIONS, create_bulk_operation, parse_bulk_action
from synrank.indexer.ingest.operations import Operation, Outcome
from synrank.indexer.settings import Settings

_STATUSES = {
    "created": 201,
    "updated": 200,
    "unchanged": 200,
    "deleted": 200,
    "not_found": 404,
    "conflict": 409,
    "rejected": 400,
}
_ITEM_ERRORS = {
    404: "document_missing_exception",
    409: "version_conflict_engine_exception",
    400: "mapper_parsing_exception",
}

routes = Routes(format_elasticsearch_error)


@routes.add_route("POST PUT", "/_bulk", "write")
@routes.add_route("POST PUT", "/<index:name>/_bulk", "write")
def write_bulk(name: str | None = None) -> Response:
    """Elasticsearch's bulk API: index, create, update and delete, as NDJSON, with a result for each item."""
    started = time.perf_counter()
    operations_by_index: dict[str, dict[int, Operation]] = defaultdict(dict)
    for item_index, (index_name, operation) in enumerate(
        _parse_operations(read_body(request, limits.MAX_BODY_BYTES), name)
    ):
        if item_index == limits.MAX_DOCUMENTS_PER_REQUEST:
            raise TooLargeError(
                f"A request may hold at most {limits.MAX_DOCUMENTS_PER_REQUEST:,} actions. Lower chunk_size."
            )
        operations_by_index[index_name][item_index] = operation
    items: dict[int, Json] = {}
    for index_name, operations in operations_by_index.items():
        for (item_index, operation), outcome in zip(
            operations.items(), _write_operations(index_name, list(operations.values())), strict=True
        ):
            items[item_index] = {operation.action: _build_item(index_name, operation, outcome)}
    has_errors = any("error" in item for entry in items.values() for item in entry.values())
    return build_response(
        {
            "took": round(1000 * (time.perf_counter() - started)),
            "errors": has_errors,
            "items": [items[item_index] for item_index in sorted(items)],
        }
    )


@routes.add_route("POST PUT", "/<index:name>/_doc/<id:id>", "write", documented=False)
@routes.add_route("POST", "/<index:name>/_doc", "write", documented=False)
def index_document(name: str, id: str | None = None) -> Response:
    return _write_document(name, "create" if request.args.get("op_type") == "create" else "index", id)


@routes.add_route("POST PUT", "/<index:name>/_create/<id:id>", "write", documented=False)
def create_document(name: str, id: str) -> Response:
    return _write_document(name, "create", id)


def _write_document(name: str, action: str, id: str | None) -> Response:
    document = parse_request(Json)
    operation = create_bulk_operation(action, {"_id": id or _generate_id(action, document)}, document)
    item = _build_item(name, operation, _write_operations(name, [operation])[0])
    return build_response(item, item["status"])


def _generate_id(action: str, document: Json) -> str:
    """Return a random id for `create`, which must never conflict, else a content hash, so a reload is idempotent."""
    return secrets.token_hex(12) if action == "create" else compute_content_id(document)


def _parse_operations(body: bytes, default_index: str | None) -> Iterator[tuple[str, Operation]]:
    """Yield the index name and operation of each action in `body`.

    As in Elasticsearch, an invalid action line fails the request and an invalid source fails only its item.
    """
    lines = ((line_number, line) for line_number, line in enumerate(io.BytesIO(body), 1) if not line.isspace())
    url_options = {key: request.args[key] for key in UNSUPPORTED_OPTIONS if key in request.args}
    for line_number, line in lines:
        action = parse_bulk_action(parse_json(line[: limits.MAX_DOCUMENT_BYTES], f"Line {line_number}"))
        index_name = action and action[1].get("_index", default_index)
        if not action or not isinstance(index_name, str):
            raise InvalidInputError(
                f'Line {line_number} must be an action with an index, such as {{"index": {{"_index": "news"}}}}.'
            )
        source, error = None, None
        if action[0] != "delete":
            line_number, line = next(lines, (line_number, b""))
            try:
                if len(line) > 2 * limits.MAX_DOCUMENT_BYTES:  # JSON escapes double the size of Chinese text.
                    raise TooLargeError(f"A document may have at most {limits.MAX_DOCUMENT_BYTES:,} bytes.")
                source = parse_json(line, f"Line {line_number}")
            except SynrankError as parse_error:
                error = str(parse_error)
        operation = create_bulk_operation(action[0], url_options | action[1], source, error=error)
        if operation.id is None and isinstance(source, dict) and operation.action != "update":
            operation.id = _generate_id(operation.action, source)
        yield index_name, operation


def _write_operations(name: str, operations: list[Operation]) -> list[Outcome]:
    try:
        creates_index = any(op.action in ("index", "create") or op.upsert for op in operations)
        settings = infer_searched_fields(Settings(), (op.document for op in operations[:20]))
        results = (
            get_client()
            .index(name)
            .write_operations(operations, workers=1, create=creates_index, default_settings=settings)
        )
        return [outcome for _, outcome in results]
    except (InvalidInputError, NotFoundError, ConflictError) as error:
        result = "not_found" if isinstance(error, NotFoundError) else "rejected"
        return [Outcome(None if op.id is None else str(op.id), result, str(error)) for op in operations]  # type: ignore[arg-type]


def _build_item(name: str, operation: Operation, outcome: Outcome) -> Json:
    item: Json = {"_index": name, "_id": outcome.id, "status": _STATUSES[outcome.result]}
    if outcome.error:
        return {**item, "error": {"type": _ITEM_ERRORS[item["status"]], "reason": outcome.error}}
    unchanged_result = "noop" if operation.action == "update" else "updated"
    return {
        **item,
        "_version": 1,
        "result": unchanged_result if outcome.result == "unchanged" else outcome.result,
        "_shards": SHARD_SUMMARY,
        "_seq_no": 0,
        "_primary_term": 1,
    }
