"""The operations that write the documents of one index."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from synrank.client.file_load import FileLoad
from synrank.client.index_reader import IndexReader
from synrank.core.errors import ConflictError, InvalidInputError
from synrank.core.parallel import get_cpu_count
from synrank.core.parsing import convert_value
from synrank.indexer.catalog import Catalog, OpenIndex, validate_same_settings
from synrank.indexer.documents.field_mapping import INFERRED_FIELD_NAMES
from synrank.indexer.ingest.audit import LoadAudit
from synrank.indexer.ingest.operations import Operation, Outcome, WarningHandler, ignore_warning
from synrank.indexer.ingest.pipeline import ingest_operations
from synrank.indexer.settings import Settings

StrPath = str | os.PathLike[str]


def emit_warning(message: str) -> None:
    """Issue `message` as a Python warning, attributed to the first caller outside synrank."""
    warnings.warn(message, skip_file_prefixes=(f"{Path(__file__).parents[1]}{os.sep}",))


class IndexWriter(IndexReader):
    def __init__(self, catalog: Catalog, name: str, settings: dict[str, Any]) -> None:
        super().__init__(catalog, name)
        weights = settings.get("fields")
        self._excluded_fields = [name for name in weights if weights[name] == 0] if isinstance(weights, dict) else []
        if weights and self._excluded_fields:
            settings = settings | {"fields": {name: weight for name, weight in weights.items() if weight != 0}}
        self._settings = convert_value(settings, Settings)
        self._explicit_settings = {key: getattr(self._settings, key) for key in settings}

    def add(
        self, documents: Iterable[Mapping[str, Any]], *, on_warning: WarningHandler = emit_warning
    ) -> list[Outcome]:
        """Add or replace `documents`, on all cores. An invalid one gets an error outcome and does not stop the rest."""
        if isinstance(documents, Mapping | str | bytes):
            raise InvalidInputError("add() takes an iterable of dicts. Put a single document in a list.")
        operations = (
            Operation(dict(document) if isinstance(document, Mapping) else document) for document in documents
        )
        return [outcome for _, outcome in self.write_operations(operations, on_warning=on_warning)]

    def load(
        self,
        *paths: StrPath,
        encoding: str | None = None,
        folder_labels: bool = False,
        sync: bool = False,
        allow_mass_deletion: bool = False,
        on_warning: WarningHandler = emit_warning,
    ) -> list[Outcome]:
        """Add the documents in the files or directories `paths`, and return the outcomes of those that failed.

        `sync` then deletes the documents that `paths` lack; deleting over half needs `allow_mass_deletion`.
        `on_warning` is told of skipped input, repeated ids and unsearched text.
        """
        file_load = self.create_file_load(
            paths,
            encoding=encoding,
            folder_labels=folder_labels,
            sync=sync,
            allow_mass_deletion=allow_mass_deletion,
            on_warning=on_warning,
        )
        return [outcome for _, outcome in file_load.write_files() if not outcome.ok]

    def create_file_load(self, paths: Sequence[StrPath], **options: Any) -> FileLoad:
        generation = self._catalog.find_index(self.name, fresh=True)
        candidate_settings = [self._settings, *([generation.manifest.settings] if generation else [])]
        columns = [
            column
            for candidate in candidate_settings
            for column in (
                candidate.id_field,
                candidate.title_field,
                candidate.text_field,
                candidate.label_field,
                *candidate.fields,
            )
            if column
        ]
        return FileLoad(
            self._catalog,
            self.name,
            self.write_operations,
            list(map(Path, paths)),
            columns=columns,
            id_field=self._settings.id_field or candidate_settings[-1].id_field,
            excluded_fields=self._excluded_fields,
            **options,
        )

    def write_operations(
        self,
        operations: Iterable[Operation],
        *,
        workers: int | None = None,
        refresh_statistics: bool = False,
        create: bool = True,
        default_settings: Settings | None = None,
        on_warning: WarningHandler = ignore_warning,
        audit: LoadAudit | None = None,
    ) -> Iterator[tuple[Operation, Outcome]]:
        """Apply `operations` lazily. Nothing is written until the result is iterated.

        With `create`, a missing index is created with `default_settings`, or else with the handle's settings.
        `on_warning` applies only without an `audit`.
        """
        if self._explicit_settings and (generation := self._catalog.find_index(self.name, fresh=True)):
            self._validate_settings(generation)
        return ingest_operations(
            self._catalog,
            self.name,
            operations,
            settings=(default_settings or self._settings) if create else None,
            id_field=self._settings.id_field,
            workers=workers or get_cpu_count(),
            refresh_statistics=refresh_statistics,
            audit=audit or LoadAudit(self.name, on_warning, self._excluded_fields),
        )

    def _validate_settings(self, generation: OpenIndex) -> None:
        """Raise ConflictError if the handle's settings differ from those of `generation`, inferred fields aside."""
        requested_settings = dict(self._explicit_settings)
        if "fields" in requested_settings:
            requested_settings["fields"] = {
                name: weight
                for name, weight in generation.manifest.settings.fields.items()
                if name.lower() in INFERRED_FIELD_NAMES and name not in self._excluded_fields
            } | requested_settings["fields"]
        validate_same_settings(generation, requested_settings)

    def update(self, id: str | int, changes: Mapping[str, Any]) -> Outcome:
        """Set the fields in `changes` on document `id`, and keep its other fields."""
        return self.write_operation(Operation(dict(changes), "update", id))

    def delete(self, id: str | int) -> Outcome:
        return self.write_operation(Operation(action="delete", id=id))

    def write_operation(self, operation: Operation) -> Outcome:
        """Apply one `operation`. Raise an exception where a batch would return an error outcome."""
        ((_, outcome),) = self.write_operations([operation], workers=1, create=operation.action == "index")
        if outcome.result == "not_found":
            raise self._create_not_found_error(operation.id)
        if outcome.error:
            raise (ConflictError if outcome.result == "conflict" else InvalidInputError)(outcome.error)
        return outcome
