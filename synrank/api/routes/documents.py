"""Native API routes for indexes, their documents and their vocabulary."""

import io
from collections import deque
from itertools import islice
from typing import Any

import msgspec
from flask import request

from synrank.api.bodies import read_body
from synrank.api.endpoints import Routes, get_client, parse_request
from synrank.api.readers import get_reader
from synrank.client.index import Status
from synrank.client.index_reader import Document
from synrank.core import limits
from synrank.core.errors import InvalidInputError, TooLargeError
from synrank.core.parsing import convert_value
from synrank.indexer.files.format_detection import Format, detect_stream_format
from synrank.indexer.files.json_reader import read_json_lines, read_json_values
from synrank.indexer.files.streams import read_bounded_lines
from synrank.indexer.ingest.operations import Operation, Outcome
from synrank.indexer.settings import Settings
from synrank.lexicon.resources.synonym_map import Vocabulary
from synrank.reranker.requests import DeleteRequest
from synrank.reranker.results import Result

routes = Routes()

_Record = dict[str, Any]
_HEAD_SAMPLE_BYTES = 65_536
_MAX_WARNINGS = 100


class Indexes(Result):
    indexes: list[str]


class Loaded(Result):
    index: str
    errors: int
    results: list[Outcome]
    """One for each record, in order."""
    warnings: list[str] | None = None


class Deleted(Result):
    deleted: int


class Dropped(Result):
    dropped: str


@routes.add_route("GET", "/v1/indexes", "read")
def list_indexes() -> Indexes:
    """List the indexes."""
    return Indexes(get_client().indexes())


@routes.add_route("GET", "/v1/indexes/<name>", "read")
def get_index_status(name: str) -> Status:
    """Get an index's size and settings."""
    return get_client().index(name).status()


@routes.add_route("PUT", "/v1/indexes/<name>", "write", Settings)
def create_index(name: str) -> Status:
    """Create an index with settings. Without this, the first write creates it with the defaults."""
    return get_client().index(name, **_parse_explicit_fields(Settings)).create().status()


@routes.add_route("DELETE", "/v1/indexes/<name>", "write")
def drop_index(name: str) -> Dropped:
    """Drop an index and all its documents."""
    get_client().index(name).drop()
    return Dropped(name)


@routes.add_route("POST", "/v1/indexes/<name>/documents", "write", list[_Record])
def add_documents(name: str) -> Loaded:
    """Add or replace documents, from a JSON array or NDJSON. An invalid record does not affect the others."""
    index, body = get_client().index(name), read_body(request, limits.MAX_BODY_BYTES)
    text = io.TextIOWrapper(io.BytesIO(body), "utf-8-sig", "synrank", newline="\n")
    head_sample = body[:_HEAD_SAMPLE_BYTES].decode("utf-8-sig", "replace").lstrip()
    is_multiline = head_sample.startswith("[") or detect_stream_format(head_sample) is Format.JSON_VALUES
    warnings: deque[str] = deque(maxlen=_MAX_WARNINGS)
    records = (
        read_json_values(text, "line", 2 * limits.MAX_DOCUMENT_BYTES, on_warning=warnings.append)
        if is_multiline
        else read_json_lines(read_bounded_lines(text), "line", on_warning=warnings.append)
    )
    operations = list(islice(records, limits.MAX_DOCUMENTS_PER_REQUEST + 1))
    if len(operations) > limits.MAX_DOCUMENTS_PER_REQUEST:
        raise TooLargeError(
            f"A request may hold at most {limits.MAX_DOCUMENTS_PER_REQUEST:,} documents. Send them in batches."
        )
    if operations and operations[-1].error and (is_multiline or len(operations) == 1):
        raise InvalidInputError(f"{operations[-1].location}: {operations[-1].error} Nothing was stored.")
    outcomes = [outcome for _, outcome in index.write_operations(operations, workers=1, on_warning=warnings.append)]
    return Loaded(name, sum(not outcome.ok for outcome in outcomes), outcomes, list(warnings) or None)


@routes.add_route("GET", "/v1/indexes/<name>/documents/<id:id>", "scoped")
def get_document(name: str, id: str) -> Document:
    """Get a document, with its keywords and codes."""
    return get_reader(name).get(id)


@routes.add_route("PUT", "/v1/indexes/<name>/documents/<id:id>", "write", _Record)
def put_document(name: str, id: str) -> Outcome:
    """Add or replace one document under this id."""
    return get_client().index(name).write_operation(Operation(parse_request(_Record), id=id))


@routes.add_route("PATCH", "/v1/indexes/<name>/documents/<id:id>", "write", _Record)
def update_document(name: str, id: str) -> Outcome:
    """Change some of a document's fields and keep the rest."""
    return get_client().index(name).update(id, parse_request(_Record))


@routes.add_route("DELETE", "/v1/indexes/<name>/documents/<id:id>", "write")
def delete_document(name: str, id: str) -> Outcome:
    """Delete a document."""
    return get_client().index(name).delete(id)


@routes.add_route("POST", "/v1/indexes/<name>/delete", "write", DeleteRequest)
def delete_documents(name: str) -> Deleted:
    """Delete the documents with the given ids, or those that match the filters."""
    return Deleted(get_client().index(name).run_deletion(parse_request(DeleteRequest)))


@routes.add_route("GET", "/v1/indexes/<name>/vocabulary", "read")
def get_vocabulary(name: str) -> Vocabulary:
    """Get the index's synonyms, forbidden pairs and protected words."""
    return get_client().index(name).vocabulary()


@routes.add_route("PATCH", "/v1/indexes/<name>/vocabulary", "write", Vocabulary)
def set_vocabulary(name: str) -> Vocabulary:
    """Replace the lists that are given. Every worker and replica uses them within a second."""
    return get_client().index(name).set_vocabulary(**_parse_explicit_fields(Vocabulary))


def _parse_explicit_fields(target_type: type[msgspec.Struct]) -> _Record:
    """Validate the body as `target_type`, and return only the fields that it sets, without defaults."""
    fields = parse_request(_Record)
    convert_value(fields, target_type)
    return fields
