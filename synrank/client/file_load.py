"""One load of files into an index, with its warnings and the deletions of a sync."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from synrank.indexer.catalog import Catalog
from synrank.indexer.files.reader import FileReader
from synrank.indexer.ingest.audit import LoadAudit
from synrank.indexer.ingest.deletion import require_deletion_consent
from synrank.indexer.ingest.operations import Operation, Outcome, WarningHandler
from synrank.indexer.ingest.page_ids import PageIdRegistry

_MAX_WARNINGS = 1_000

Results = Iterator[tuple[Operation, Outcome]]


class FileLoad:
    """Lists the files of `paths` on construction, and writes them as the result of `write_files` is iterated."""

    def __init__(
        self,
        catalog: Catalog,
        name: str,
        write_operations: Callable[..., Results],
        paths: Sequence[Path],
        *,
        on_warning: WarningHandler,
        excluded_fields: Sequence[str] = (),
        sync: bool = False,
        allow_mass_deletion: bool = False,
        **reader_options: Any,
    ) -> None:
        self._catalog, self._name, self._write_operations = catalog, name, write_operations
        self._sync, self._allow_mass_deletion = sync, allow_mass_deletion
        self._on_warning, self._warning_count = on_warning, 0
        self._page_ids = PageIdRegistry(catalog, name, list(paths), self._report_warning, replaces_all=sync)
        self.audit = LoadAudit(name, self._report_warning, excluded_fields)
        self.reader = FileReader(
            paths, resolve_page_id=self._page_ids.resolve_id, on_warning=self._report_warning, **reader_options
        )

    def write_files(self, on_read: Callable[[int], object] = lambda _: None) -> Results:
        """Yield each write with its outcome. `on_read` receives the number of bytes consumed by each read."""
        has_rejections = False
        operations = self.reader.read_operations(on_read)
        for operation, outcome in self._write_operations(operations, refresh_statistics=True, audit=self.audit):
            has_rejections = has_rejections or not outcome.ok
            yield operation, outcome
        self._page_ids.save_changes()
        if self._sync:
            yield from self._delete_missing_documents(has_rejections)

    def _delete_missing_documents(self, has_rejections: bool) -> Results:
        """Delete the documents that the input lacks, unless part of the input was not read."""
        store = self._catalog.open_index(self._name, fresh=True).store
        missing_ids = [
            id
            for batch in store.scan_documents(())
            for id in self.audit.ledger.find_missing_ids([document.id for document in batch])
        ]
        if not missing_ids:
            return
        summary = f"The sync did not delete the {len(missing_ids):,} documents that the input lacks"
        if has_rejections:
            self._on_warning(f"{summary}, since they may be among the rejected records. Fix those and repeat it.")
        elif self.reader.skipped_tables and not self._allow_mass_deletion:
            self._on_warning(
                f"{summary}, since they may be in {self.reader.skipped_tables[0]}, which was skipped. "
                "To delete them, repeat it with --yes (allow_mass_deletion=True)."
            )
        else:
            require_deletion_consent(
                self._name, len(missing_ids), store.count_documents(), has_consent=self._allow_mass_deletion
            )
            deletions = (Operation(action="delete", id=id) for id in missing_ids)
            yield from self._write_operations(deletions, refresh_statistics=True, create=False)

    def _report_warning(self, message: str) -> None:
        self._warning_count += 1
        if self._warning_count <= _MAX_WARNINGS:
            self._on_warning(message)
        elif self._warning_count == _MAX_WARNINGS + 1:
            self._on_warning(f"Only the first {_MAX_WARNINGS:,} warnings are reported. Fix them and repeat the load.")
