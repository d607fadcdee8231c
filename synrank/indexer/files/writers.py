"""Writers for exported and rejected documents, in formats that `synrank index` can load."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

from synrank.core.decoding import ERROR_HANDLER
from synrank.core.errors import InvalidInputError
from synrank.indexer.documents.doc_values import encode_json, format_scalar
from synrank.indexer.documents.field_mapping import FieldMapping, Source
from synrank.indexer.engines.interface import StoredDocument
from synrank.indexer.ingest.operations import Operation

_FORMULA_PATTERN = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_ESCAPED_FORMULA_PATTERN = re.compile(rf"(?!'[^'\w]{{1,2}}'(?!\w))'+(?:{_FORMULA_PATTERN.pattern})")
"""Excludes a quoted symbol, as in `'-' is a dash`."""
_NUMBER_PATTERN = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def export_sources(documents: Iterable[StoredDocument], field_mapping: FieldMapping) -> Iterator[Source]:
    """Yield each document's original source, adding `_id` if `field_mapping` would not derive the same id."""
    for document in documents:
        try:
            if field_mapping.get_id(document.source) == document.id:
                yield document.source
                continue
        except InvalidInputError:
            pass
        yield (
            {"_id": document.id, "_source": document.source}
            if "_id" in document.source
            else {"_id": document.id, **document.source}
        )


def write_csv(file: IO[str], columns: Sequence[str], records: Iterable[dict[str, Any]]) -> None:
    """Write `columns` of `records` as CSV, prefixing an apostrophe to cells that would evaluate as formulas."""
    writer = csv.writer(file)
    writer.writerow(map(_format_cell, columns))
    writer.writerows([_format_cell(record.get(column)) for column in columns] for record in records)


def unescape_formula(cell: str) -> str:
    """Return `cell` without the apostrophe that `write_csv` adds to a formula."""
    return cell[1:] if _ESCAPED_FORMULA_PATTERN.match(cell) else cell


class RejectedRecordWriter:
    """Writes rejected records as JSON Lines, to be corrected and reloaded.

    The output switches to bulk format at the first operation that requires an action line.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._in_bulk = file, False

    def write_operation(self, operation: Operation) -> None:
        self._in_bulk |= operation.id is not None or operation.action != "index"
        metadata = {} if operation.id is None else {"_id": operation.id}
        lines = [_format_json({operation.action: metadata})] if self._in_bulk else []
        if operation.action == "delete":
            lines[0] = _format_error_prefix(operation) + lines[0]
        else:
            lines.append(_format_rejected_body(operation))
        self._file.write("".join(line + "\n" for line in lines).encode("utf-8", ERROR_HANDLER))


def _format_rejected_body(operation: Operation) -> str:
    body = operation.document
    if isinstance(body, str) and operation.error:
        return body.rstrip("\r\n")
    if operation.action == "update":
        body = {"doc": body, **({"upsert": operation.upsert} if operation.upsert else {})}
    return _format_error_prefix(operation) + _format_json(body)


def _format_error_prefix(operation: Operation) -> str:
    """Return a prefix with `operation.error` that makes the line invalid JSON, or "" if there is no error.

    A misparsed row is valid JSON with values in the wrong fields, so it must not reload unedited.
    """
    return f"FIX, THEN DELETE UP TO THE BRACE ({operation.location}: {operation.error}) " if operation.error else ""


def _format_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _format_cell(value: Any) -> str:
    text = (
        "" if value is None else encode_json(value).decode() if isinstance(value, dict | list) else format_scalar(value)
    )
    is_formula = _FORMULA_PATTERN.match(text) and not _NUMBER_PATTERN.fullmatch(text)
    return "'" + text if is_formula or _ESCAPED_FORMULA_PATTERN.match(text) else text
