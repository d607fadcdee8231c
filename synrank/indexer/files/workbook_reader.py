"""Reader for xlsx workbooks. Cells are read as text, which preserves 007."""

import warnings
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, datetime, time
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple
from xml.etree import ElementTree

from synrank.core import limits
from synrank.core.errors import InvalidInputError
from synrank.indexer.documents.doc_values import format_scalar
from synrank.indexer.files.rows import Row

_BLOCK_BYTES = 1 << 20
_MAX_COMPRESSION_RATIO = 100
"""Applies to parts larger than two documents. A sheet's XML compresses about tenfold."""
_FORMAT_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, NotImplementedError, ElementTree.ParseError),
    *(LookupError, ValueError, TypeError),  # openpyxl has no exception class for invalid content.
)


class Sheet(NamedTuple):
    name: str
    """The location of the sheet, such as `book.xlsx[Data]`."""
    rows: Iterator[Row]
    is_visible: bool
    date_epoch: datetime


class _SheetLayout(NamedTuple):
    merged_ranges: dict[int, dict[int, int]]
    """Maps a range's first row, then its first column, to its last row."""
    uncomputed_cells: dict[int, str]
    """Maps a row to one of its cells with a formula but no stored result."""


def read_sheets(path: Path) -> Iterator[Sheet]:
    import openpyxl

    with _translate_errors(path):
        _validate_part_sizes(path)
        with warnings.catch_warnings(action="ignore"):  # The warnings concern styles and extensions, which are unused.
            workbook = openpyxl.load_workbook(path, read_only=True, data_only=True)
    with closing(workbook):
        for sheet in workbook.worksheets:
            name = f"{path}[{sheet.title}]" if len(workbook.worksheets) > 1 else str(path)
            yield Sheet(name, _read_rows(sheet, name, path), sheet.sheet_state == "visible", workbook.epoch)


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except _FORMAT_ERRORS as error:
        raise InvalidInputError(f"{path} is not an .xlsx workbook: {error}. Save it again as .xlsx or CSV.") from error


def _validate_part_sizes(path: Path) -> None:
    """Raise InvalidInputError for a decompression bomb or an oversized cell, before openpyxl holds it in memory."""
    max_text_bytes = 2 * limits.MAX_DOCUMENT_BYTES
    with zipfile.ZipFile(path) as archive:
        for part in archive.infolist():
            if part.file_size <= max_text_bytes:
                continue
            if part.file_size > _MAX_COMPRESSION_RATIO * part.compress_size:
                raise InvalidInputError(
                    f"{path} is too large: {part.filename} expands to {part.file_size:,} bytes, over "
                    f"{_MAX_COMPRESSION_RATIO} times its size. Remove any oversized cell, or save it as CSV."
                )
            with archive.open(part) as file:
                text_bytes = 0
                for block in iter(partial(file.read, _BLOCK_BYTES), b""):
                    text_bytes = 0 if b"<" in block else text_bytes + len(block)
                    if text_bytes > max_text_bytes:
                        raise InvalidInputError(
                            f"{path} has a cell that is too large. "
                            f"A document may have at most {limits.MAX_DOCUMENT_BYTES:,} bytes."
                        )


def _read_rows(sheet: Any, sheet_name: str, path: Path) -> Iterator[Row]:
    """Yield the rows of the openpyxl `sheet`, repeating a merged cell's value in each row that it spans."""
    with _translate_errors(path):
        with sheet._get_source() as source:
            layout = _read_layout(source)
        sheet.reset_dimensions()  # Some writers store incorrect dimensions.
        merged_values: dict[int, tuple[int, str]] = {}
        for row_number, row in enumerate(sheet.iter_rows(), 1):
            cells = list(map(_format_cell, row))
            for column, last_row in layout.merged_ranges.get(row_number, {}).items():
                merged_values[column] = (last_row, cells[column] if column < len(cells) else "")
            for column, (last_row, value) in merged_values.items() if any(cells) else ():
                if row_number <= last_row:
                    cells += [""] * (column + 1 - len(cells))
                    cells[column] = value
            error = warning = None
            if reference := layout.uncomputed_cells.get(row_number):
                error = (
                    f"Cell {reference} has a formula with no stored result. "
                    "Open the workbook in a spreadsheet program and save it again."
                )
            if cell := next((cell for cell in row if cell.data_type == "e"), None):
                warning = f"cell {cell.coordinate} holds the error {cell.value}, which is indexed as text. Fix it."
            yield Row(f"{sheet_name}:{row_number}", cells, error, warning)


def _read_layout(source: IO[bytes]) -> _SheetLayout:
    """Read from a sheet's XML what openpyxl's streaming mode omits."""
    from openpyxl.worksheet.cell_range import CellRange

    layout, row_number = _SheetLayout(defaultdict(dict), {}), 0
    for _, element in ElementTree.iterparse(source):
        namespace, separator, tag = element.tag.rpartition("}")
        if tag == "row":
            row_number = int(float(element.get("r", row_number + 1)))
            formula_tag, value_tag = f"{namespace}{separator}f", f"{namespace}{separator}v"
            for cell in element:
                if cell.find(formula_tag) is not None:
                    value = cell.findtext(value_tag)
                    if value is None or (not value and cell.get("t") != "str"):
                        layout.uncomputed_cells.setdefault(row_number, cell.get("r", "?"))
            element.clear()
        elif tag == "mergeCell":
            cell_range = CellRange(element.attrib["ref"])
            layout.merged_ranges[cell_range.min_row][cell_range.min_col - 1] = cell_range.max_row
    return layout


def _format_cell(cell: Any) -> str:
    """Return the value of the openpyxl `cell` as text, keeping the zero padding of its number format."""
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, int | float) and not isinstance(value, bool):
        if abs(value) >= 1e15:  # Spreadsheets store only 15 significant digits.
            return f"{value:.14E}"
        if set(cell.number_format or "") == {"0"} and value == int(value):
            return format_scalar(value).zfill(len(cell.number_format))
    return "" if value is None else format_scalar(value) if isinstance(value, str | int | float) else str(value)
