"""Converts operations to write requests that an engine can apply."""

from collections.abc import Sequence

from synrank.core.errors import InvalidInputError, SynrankError
from synrank.indexer.documents.field_mapping import FieldMapping, Source, validate_id
from synrank.indexer.documents.mapper import DocumentMapper
from synrank.indexer.documents.parsed_document import ParsedDocument
from synrank.indexer.engines.write_resolution import ABSENT_DIGEST, WriteRequest
from synrank.indexer.ingest.operations import Operation, Outcome

PreparedWrite = WriteRequest | Outcome | None
"""A write request, a rejection, or None for an update, which needs the stored document first."""


def prepare_writes(
    mapper: DocumentMapper, id_field: str | None, operations: Sequence[Operation]
) -> list[PreparedWrite]:
    """Return a PreparedWrite for each operation. This slow step needs no engine, so it can run in any process."""
    prepared: list[PreparedWrite] = [None] * len(operations)
    records: dict[int, tuple[str, Source]] = {}
    for operation_index, operation in enumerate(operations):
        try:
            id = _resolve_id(operation, mapper.field_mapping, id_field)
        except SynrankError as error:
            prepared[operation_index] = Outcome(
                None if operation.id is None else str(operation.id), "rejected", str(error)
            )
            continue
        if operation.action == "delete":
            prepared[operation_index] = WriteRequest(id, None)
        elif operation.action != "update":
            records[operation_index] = (id, operation.document)
    for (operation_index, (id, _)), parsed_document in zip(
        records.items(), mapper.parse_documents(list(records.values())), strict=True
    ):
        expected_digest = (
            ABSENT_DIGEST
            if operations[operation_index].action == "create"
            else operations[operation_index].expected_digest
        )
        prepared[operation_index] = create_write_request(id, parsed_document, expected_digest)
    return prepared


def create_write_request(
    id: str, parsed_document: ParsedDocument | SynrankError, expected_digest: int | None
) -> WriteRequest | Outcome:
    return (
        WriteRequest(id, parsed_document, expected_digest)
        if isinstance(parsed_document, ParsedDocument)
        else Outcome(id, "rejected", str(parsed_document))
    )


def _resolve_id(operation: Operation, field_mapping: FieldMapping, id_field: str | None) -> str:
    if operation.error:
        raise InvalidInputError(operation.error)
    if operation.action != "delete" and not isinstance(operation.document, dict):
        raise InvalidInputError(f"A record must be an object, not {operation.document!r:.40}.")
    if operation.id is not None or operation.action in ("update", "delete"):
        return validate_id(operation.id)
    try:
        return field_mapping.get_id(operation.document, id_field)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInputError(f"The record cannot be stored as JSON: {error!s:.200}.") from error
