"""The checks that span the records of one load: repeated ids, and text that is stored but not searched."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from synrank.indexer.documents.field_mapping import FieldMapping
from synrank.indexer.documents.field_validation import find_unsearched_text_fields
from synrank.indexer.ingest.id_ledger import IdLedger, Occurrence
from synrank.indexer.ingest.operations import INDEX_SCOPE_PREFIX, Operation, Outcome, WarningHandler
from synrank.indexer.ingest.preparation import PreparedWrite

_MAX_REPORTED_REPEATS = 100
_CHECKED_RECORDS_PER_SCHEMA = 30
_MAX_SCHEMAS = 200
_CHECK_INTERVAL = 100
"""After the first records with a given set of fields, one record in this many is checked for unsearched text."""
_DIGEST_MASK = (1 << 63) - 1

_Chunk = tuple[list[Operation], list[PreparedWrite]]


class LoadAudit:
    """Inspects the prepared writes of one load, in input order. `excluded_fields` are unsearched on purpose."""

    def __init__(self, name: str, on_warning: WarningHandler, excluded_fields: Sequence[str] = ()) -> None:
        self.excluded_fields, self.ledger = excluded_fields, IdLedger()
        self.repeat_count = 0
        """The number of records that replaced or repeated an earlier record of the load."""
        self._name, self._on_warning, self._reported_fields = name, on_warning, set(excluded_fields)
        self._schema_counts = Counter[int]()

    def inspect_chunks(self, field_mapping: FieldMapping, chunks: Iterable[_Chunk]) -> Iterator[_Chunk]:
        for operations, prepared in chunks:
            self._inspect_chunk(field_mapping, operations, prepared)
            yield operations, prepared

    def _inspect_chunk(
        self, field_mapping: FieldMapping, operations: list[Operation], prepared: list[PreparedWrite]
    ) -> None:
        """Report the problems of `operations`, and replace in `prepared` each write that would lose a document."""
        positions, ids, digests = [], [], []
        for position, (operation, write) in enumerate(zip(operations, prepared, strict=True)):
            if isinstance(write, Outcome):
                continue
            positions.append(position)
            ids.append(write.id if write else str(operation.id))
            digests.append(write.document.digest & _DIGEST_MASK if write and write.document else -1)
            if write and write.document and self._is_sampled(operation, position):
                self._check_searched_fields(field_mapping, operation)
        start = len(self.ledger)
        repeats = self.ledger.add_records(ids, digests, [operations[position] for position in positions])
        for offset, first_ordinal in repeats.items():
            operation, id = operations[positions[offset]], ids[offset]
            first = self.ledger.get_occurrence(first_ordinal)
            if _is_collision(first, operation, digests[offset]):
                operation.error = (
                    f"The id {id!r} is already used by {first.location}, in {first.scope}. Give each record its own "
                    "id, load them into separate indexes, or use --id-field '' to derive ids from the content. "
                    "To replace the earlier record, load this one in a separate command."
                )
                prepared[positions[offset]] = Outcome(id, "rejected", operation.error)
            elif operation.action == "index" and first.digest >= 0:
                self._report_repeat(id, first, operation.location or f"record {start + offset + 1}")

    def _report_repeat(self, id: str, first: Occurrence, location: str) -> None:
        self.repeat_count += 1
        if self.repeat_count <= _MAX_REPORTED_REPEATS:
            self._on_warning(f"The id {id!r} is at both {first.location} and {location}. The later record is kept.")
        elif self.repeat_count == _MAX_REPORTED_REPEATS + 1:
            self._on_warning(f"More than {_MAX_REPORTED_REPEATS} ids are repeated. Check --id-field.")

    def _is_sampled(self, operation: Operation, position: int) -> bool:
        schema = hash(tuple(operation.document))
        if self._schema_counts[schema] < _CHECKED_RECORDS_PER_SCHEMA and len(self._schema_counts) < _MAX_SCHEMAS:
            self._schema_counts[schema] += 1
            return True
        return position % _CHECK_INTERVAL == _CHECK_INTERVAL - 1

    def _check_searched_fields(self, field_mapping: FieldMapping, operation: Operation) -> None:
        for field in find_unsearched_text_fields(field_mapping, operation.document):
            if field not in self._reported_fields and len(self._reported_fields) < _MAX_REPORTED_REPEATS:
                self._reported_fields.add(field)
                self._on_warning(
                    f"The field {field!r} holds text that is stored but not searched. "
                    f"To search it, run: synrank rebuild {self._name} --field {field!r}"
                )


def _is_collision(first: Occurrence, operation: Operation, digest: int) -> bool:
    """Return whether `operation` would overwrite a different document from another table, file or source index."""
    if first.scope is None or operation.scope in (None, first.scope) or first.digest < 0 or digest == first.digest:
        return False
    is_edit = operation.action in ("update", "delete")
    return not is_edit or first.scope.startswith(INDEX_SCOPE_PREFIX)
