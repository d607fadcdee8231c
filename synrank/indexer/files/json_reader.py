"""Readers for JSON Lines, Elasticsearch bulk files and JSON arrays."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any

from synrank.core import limits
from synrank.core.errors import InvalidInputError
from synrank.core.parsing import JSON_COMPLEXITY_LIMITS, is_too_complex, parse_json
from synrank.indexer.files.json_wrappers import find_wrapped_records, list_possible_wrapper_keys
from synrank.indexer.files.streams import ENCODING_REMEDY, UNDECODABLE
from synrank.indexer.ingest.operations import INDEX_SCOPE_PREFIX, Operation, WarningHandler, ignore_warning

ACTIONS = ("index", "create", "update", "delete")
UNSUPPORTED_OPTIONS = ("if_seq_no", "version", "pipeline")
"""A write with one of these options is rejected, since ignoring the option would store unintended data."""

_VALUE_SEPARATOR_PATTERN = re.compile(r"[\s,\[\]\ufeff]*")
_READ_BLOCK_LENGTH = 1 << 20
_COMPLEXITY_ERROR = f"a record may have at most {JSON_COMPLEXITY_LIMITS}"


def read_json_lines(
    lines: Iterable[str], source_name: str, *, on_warning: WarningHandler = ignore_warning
) -> Iterator[Operation]:
    """Yield one operation per record in `lines`, located as `source_name:line`.

    Bulk action lines are recognized at any position. Their `_index` only sets the operation's scope.
    """
    return _unwrap_sole_record(_parse_lines(lines, source_name), on_warning)


def read_json_values(
    stream: IO[str],
    source_name: str,
    max_length: int = limits.MAX_BODY_BYTES,
    *,
    on_warning: WarningHandler = ignore_warning,
) -> Iterator[Operation]:
    """Yield one operation per record of a JSON array, a wrapped array or a sequence of multi-line objects.

    A syntax error, or a value longer than `max_length` characters, yields a failed operation and ends the read.
    """
    head = stream.read(min(_READ_BLOCK_LENGTH, max_length))
    operations = _parse_values(head, stream, source_name, max_length)
    return operations if head.lstrip().startswith("[") else _unwrap_sole_record(operations, on_warning)


def _parse_lines(lines: Iterable[str], source_name: str) -> Iterator[Operation]:
    located_lines = (
        (f"{source_name}:{line_number}", line)
        for line_number, line in enumerate(lines, 1)
        if line.strip(" \t\r\n\0\x1a")
    )
    in_bulk = False
    for location, line in located_lines:
        operation = _parse_line(line, location)
        if action := parse_bulk_action(operation.document):
            in_bulk = True
            location, line = (location, "{}") if action[0] == "delete" else next(located_lines, (location, ""))
            source = _parse_line(line, location)
            operation = create_bulk_operation(*action, source.document, location, source.error)
            operation.scope = _get_index_scope(action[1])
            yield operation
        elif in_bulk and not operation.error:
            yield Operation(line, location=location, error="In a bulk file, this record has no action line before it.")
        else:
            operation.scope = source_name
            yield _unwrap_search_hit(operation)


def _parse_values(buffer: str, stream: IO[str], source_name: str, max_length: int) -> Iterator[Operation]:
    decoder, offset, line_number = json.JSONDecoder(parse_constant=lambda _: None), 0, 1
    while True:
        start = _VALUE_SEPARATOR_PATTERN.match(buffer, offset).end()  # type: ignore[union-attr]
        line_number += buffer.count("\n", offset, start)
        try:
            value, offset = decoder.raw_decode(buffer, start)
        except (ValueError, RecursionError) as error:
            # Doubling the buffer keeps the total parse time linear. It is capped at `max_length`.
            pending_length = len(buffer) - start
            if chunk := stream.read(max(0, min(max(_READ_BLOCK_LENGTH, pending_length), max_length - pending_length))):
                buffer, offset = buffer[start:] + chunk, 0
                if is_too_complex(buffer):
                    message = f"The rest of the file was not read: {_COMPLEXITY_ERROR}. Write one record per line."
                    yield Operation(buffer, location=f"{source_name}:{line_number}", error=message)
                    return
                continue
            if start < len(buffer):
                line_number += buffer.count("\n", start, getattr(error, "pos", start))
                reason = (
                    "a record is too long"
                    if pending_length >= max_length
                    else getattr(error, "msg", "nested too deeply")
                )
                yield Operation(
                    buffer[start:],
                    location=f"{source_name}:{line_number}",
                    error=f"Not valid JSON ({reason}), so the rest of the file was not read.",
                )
            return
        location, raw_json = f"{source_name}:{line_number}", buffer[start:offset]
        line_number += raw_json.count("\n")
        if UNDECODABLE in raw_json:
            yield Operation(raw_json, location=location, error=ENCODING_REMEDY)
        else:
            wrapped = find_wrapped_records(value) if isinstance(value, dict) and len(value) == 1 else None
            operation = Operation(value, location=location, scope=source_name)
            yield from _split_records(operation, *wrapped) if wrapped else [_unwrap_search_hit(operation)]


def parse_bulk_action(line: Any) -> tuple[Any, dict[str, Any]] | None:
    """Return (action, metadata) if the decoded `line` is a bulk action line, else None."""
    if isinstance(line, dict) and len(line) == 1:
        ((action, metadata),) = line.items()
        if action in ACTIONS and isinstance(metadata, dict):
            return action, metadata
    return None


def create_bulk_operation(
    action: Any, metadata: dict[str, Any], body: Any, location: str | None = None, error: str | None = None
) -> Operation:
    """Return the operation for a bulk `action` and its `body`. `error` is the parse error of `body`, if any."""
    operation = Operation(None if action == "delete" else body, action, metadata.get("_id"), location, error)
    if option := next((key for key in UNSUPPORTED_OPTIONS if metadata.get(key) is not None), None):
        operation.error = f"{option} is not supported. Remove the option, or write to the cluster with Index.annotate."
    if action == "update" and not error:
        if not isinstance(body, dict) or not isinstance(body.get("doc"), dict) or "script" in body:
            operation.error = "An update requires a 'doc' object. Scripts are not supported."
        else:
            upsert = body["doc"] if body.get("doc_as_upsert") else body.get("upsert")
            operation.document, operation.upsert = body["doc"], upsert if isinstance(upsert, dict) else None
    return operation


def _parse_line(line: str, location: str) -> Operation:
    if is_too_complex(line):
        return Operation(line, location=location, error=f"The line is too large: {_COMPLEXITY_ERROR}.")
    try:
        return Operation(parse_json(line, "The line"), location=location)
    except InvalidInputError as error:
        if UNDECODABLE not in line and ("NaN" in line or "Infinity" in line):  # Emitted by Python's json module.
            try:
                return Operation(json.loads(line, parse_constant=lambda _: None), location=location)
            except ValueError, RecursionError:
                pass
        return Operation(line, location=location, error=ENCODING_REMEDY if UNDECODABLE in line else str(error))


def _unwrap_search_hit(operation: Operation) -> Operation:
    """Replace the document and id of `operation` with `_source` and `_id` if it holds a search hit."""
    hit = operation.document
    if isinstance(hit, dict) and "_id" in hit and isinstance(hit.get("_source"), dict):
        operation.document, operation.id = hit["_source"], hit["_id"]
        operation.scope = _get_index_scope(hit) or operation.scope
    return operation


def _get_index_scope(metadata: dict[str, Any]) -> str | None:
    return sys.intern(f"{INDEX_SCOPE_PREFIX}{metadata['_index']!r:.300}") if "_index" in metadata else None


def _unwrap_sole_record(operations: Iterator[Operation], on_warning: WarningHandler) -> Iterator[Operation]:
    """Yield `operations`, or the records inside the only one if that is a wrapper."""
    head = list(islice(operations, 2))
    is_sole_record = len(head) == 1 and head[0].id is None and head[0].action == "index" and head[0].scope
    if is_sole_record and (wrapped := find_wrapped_records(head[0].document)):
        path, records = wrapped
        if other_keys := [key for key in head[0].document if key != path.partition(".")[0]]:
            on_warning(
                f"{head[0].location}: the records are read from {path!r}, and the fields around them are not indexed "
                f"({', '.join(other_keys):.200}). To load the object as one document, put it in an array."
            )
        yield from _split_records(head[0], path, records)
        return
    if is_sole_record and (array_keys := list_possible_wrapper_keys(head[0].document)):
        on_warning(
            f"{head[0].location}: the whole input is one document, and the items of {array_keys[0]!r:.80} are only its "
            "values. To load each item as a document, save that array alone, with a title or text in each."
        )
    yield from chain(head, operations)


def _split_records(wrapper: Operation, path: str, records: list[Any]) -> Iterator[Operation]:
    for index, record in enumerate(records):
        yield _unwrap_search_hit(Operation(record, location=f"{wrapper.location} {path}[{index}]", scope=wrapper.scope))
