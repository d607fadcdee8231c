"""Dispatch of input paths to the reader of their format."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from synrank.core.errors import InvalidInputError
from synrank.indexer.documents.field_mapping import DEFAULT_FIELD_ALIASES, KNOWN_FIELD_NAMES
from synrank.indexer.files.directory_listing import list_input_files
from synrank.indexer.files.format_detection import FORMATS_BY_SUFFIX, PAGE_FORMATS, Format, detect_stream_format
from synrank.indexer.files.json_reader import read_json_lines, read_json_values
from synrank.indexer.files.rows import Row
from synrank.indexer.files.streams import STANDARD_INPUT, get_suffix, open_text, read_bounded_lines, validate_encoding
from synrank.indexer.files.table_reader import count_known_columns, read_delimited, split_header
from synrank.indexer.files.table_records import read_records
from synrank.indexer.files.text_reader import read_page
from synrank.indexer.files.workbook_reader import read_sheets
from synrank.indexer.ingest.operations import Operation, WarningHandler, ignore_warning

PageIdResolver = Callable[[Path, str, str], str]
"""Returns a page's id, given its path, its path relative to the paths of the load, and its text."""


class FileReader:
    """Reads files, directories and standard input as index operations, and reports whatever it skips.

    `columns` adds to the names that identify a header row.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        *,
        encoding: str | None = None,
        columns: Collection[str] = (),
        id_field: str | None = None,
        folder_labels: bool = False,
        resolve_page_id: PageIdResolver = lambda path, relative_id, text: relative_id,
        on_warning: WarningHandler = ignore_warning,
    ) -> None:
        self._encoding = validate_encoding(encoding)
        self._known_columns = KNOWN_FIELD_NAMES | {name.lower() for name in columns}
        self._id_names = {id_field.lower()} if id_field else set(DEFAULT_FIELD_ALIASES["id"])
        self._label_by_directory, self._resolve_page_id, self._on_warning = folder_labels, resolve_page_id, on_warning
        self._files: dict[str, tuple[Path, Path]] = {}
        """Maps a real path to (root, path), so that a file is read once however many of `paths` reach it."""
        for root in paths:
            for path in list_input_files(root, on_warning):
                self._files.setdefault(os.path.realpath(path), (root, path))
        roots = [root.absolute() for root in paths if root.is_dir() or _get_format(root) in PAGE_FORMATS] or [Path()]
        is_single_directory = len(roots) == 1 and roots[0].is_dir()
        self._id_base_directory = os.path.commonpath(
            [os.path.normpath(root if is_single_directory else root / "..") for root in roots]
        )
        self.skipped_tables: list[str] = []
        """The names of the sheets that have rows but were not read."""

    @property
    def total_bytes(self) -> int | None:
        """Return the total size of the input files, or None if it is unknown or zero."""
        return sum(path.stat().st_size for _, path in self._files.values() if path.is_file()) or None

    def has_input(self, path: Path) -> bool:
        """Return whether `path` is one of the input files, under any name."""
        input_paths = [Path("/dev/stdin") if file == STANDARD_INPUT else file for _, file in self._files.values()]
        return path.is_file() and any(file.exists() and path.samefile(file) for file in input_paths)

    def read_operations(self, on_read: Callable[[int], object] = lambda _: None) -> Iterator[Operation]:
        """Yield the operations of every file, calling `on_read` with the number of bytes consumed by each read.

        An unreadable file yields a failed operation, or raises InvalidInputError if it is the only path.
        """
        for root, path in self._files.values():
            try:
                operations = self._read_file(root, path, on_read)
                if first_operation := next(operations, None):
                    yield first_operation
                    yield from operations
                else:
                    self._on_warning(f"{path} has no records.")
            except InvalidInputError as error:
                if len(self._files) == 1 and root == path:
                    raise
                yield Operation(
                    f"FIX THE FILE ITSELF AND LOAD IT AGAIN ({path}: {error})", location=str(path), error=str(error)
                )

    def _read_file(self, root: Path, path: Path, on_read: Callable[[int], object]) -> Iterator[Operation]:
        file_format = _get_format(path)
        if file_format is Format.WORKBOOK:
            yield from self._read_workbook(path)
            on_read(path.stat().st_size)
        elif file_format in PAGE_FORMATS and (root != path or file_format is not Format.PLAIN_TEXT):
            directories = path.relative_to(root).parts[:-1] if self._label_by_directory else ()
            yield self._read_page(path, directories[0] if directories else None)
            on_read(path.stat().st_size)
        else:
            yield from self._read_stream(path, on_read)

    def _read_page(self, path: Path, label: str | None = None) -> Operation:
        fields = read_page(path, self._encoding)
        relative_id = format_path(Path(os.path.relpath(path, self._id_base_directory)))
        id = self._resolve_page_id(path, relative_id, fields["text"])
        document = {"id": id, **fields, **({"label": label} if label else {})}
        return Operation(document, id=id, location=str(path), scope=str(path))

    def _read_stream(self, path: Path, on_read: Callable[[int], object]) -> Iterator[Operation]:
        source_name = "stdin" if path == STANDARD_INPUT else str(path)
        with open_text(path, self._encoding, on_read) as (stream, head_sample):
            lines, file_format = read_bounded_lines(stream), detect_stream_format(head_sample, get_suffix(path))
            if file_format is Format.JSON_VALUES:
                yield from read_json_values(stream, source_name, on_warning=self._on_warning)
            elif file_format is Format.JSON_LINES:
                yield from read_json_lines(lines, source_name, on_warning=self._on_warning)
            else:
                rows = read_delimited(lines, head_sample, source_name, self._known_columns)
                header, rows = split_header(rows, self._known_columns, self._on_warning)
                if _get_format(path) is Format.PLAIN_TEXT and not self._is_table_header(header, head_sample):
                    yield self._read_page(path)
                elif header:
                    yield from read_records(header, rows, self._id_names, self._on_warning)

    def _read_workbook(self, path: Path) -> Iterator[Operation]:
        """Yield the records of every visible sheet with a known column. Raise InvalidInputError if there is none."""
        has_read_sheet, unknown_header_messages = False, []
        for sheet in read_sheets(path):
            header, rows = split_header(sheet.rows, self._known_columns, self._on_warning)
            if header is None:
                continue
            if not sheet.is_visible:
                self._on_warning(f"{sheet.name} is skipped: the sheet is hidden. Unhide it to load it.")
            elif count_known_columns(header.cells, self._known_columns):
                has_read_sheet = True
                yield from read_records(header, rows, self._id_names, self._on_warning, sheet.date_epoch)
            else:
                self.skipped_tables.append(sheet.name)
                unknown_header_messages.append(
                    f"{sheet.name} is skipped: its header has no id, title or text column. The fields are: "
                    f"{', '.join(filter(None, header.cells)):.300}. Rename a column, or name it with --text-field."
                )
        if unknown_header_messages and not has_read_sheet:
            raise InvalidInputError(" ".join(unknown_header_messages), "text_field")
        for message in unknown_header_messages:
            self._on_warning(message)

    def _is_table_header(self, header: Row | None, head_sample: str) -> bool:
        """Return whether `header` has two known columns, or one if it is the first non-blank line.

        Prose may also contain a line such as "Title".
        """
        if header is None:
            return False
        first_line_number = 1 + head_sample.count("\n", 0, len(head_sample) - len(head_sample.lstrip()))
        if len(header.cells) == 1 and header.cells[0].strip().lower() not in DEFAULT_FIELD_ALIASES["text"]:
            return False
        min_column_count = 1 if header.location.endswith(f":{first_line_number}") else 2
        return count_known_columns(header.cells, self._known_columns) >= min_column_count


def format_path(path: Path) -> str:
    """Return `path` as text, with backslash escapes for bytes that are not valid UTF-8."""
    return path.as_posix().encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def _get_format(path: Path) -> Format | None:
    return FORMATS_BY_SUFFIX.get(get_suffix(path))
