"""Parsing of CSV and TSV, and the header rule that all tables share."""

import csv
import io
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from synrank.core import limits
from synrank.indexer.files.rows import Row, describe_row
from synrank.indexer.files.workbook_reader import read_sheets
from synrank.indexer.ingest.operations import WarningHandler, ignore_warning

_DELIMITERS = ",\t;|，"
_NO_DELIMITER = "\x1f"
"""The unit separator, for a file with a single column, in which a comma is punctuation."""
_MAX_HEADER_SEARCH_ROWS = 30


def read_delimited(
    lines: Iterable[str], head_sample: str, source_name: str, known_columns: Collection[str]
) -> Iterator[Row]:
    """Return the rows of `lines`, detecting the delimiter from `head_sample`.

    `known_columns` holds the lowercase column names that identify a header row.
    """
    csv.field_size_limit(2 * limits.MAX_DOCUMENT_BYTES)

    def score_delimiter(delimiter: str) -> tuple[int, int]:
        """Return the header's number of known columns, and the number of rows with the most common cell count."""
        rows = _parse_rows(io.StringIO(head_sample, newline=""), delimiter, source_name)
        leading_rows = list(islice(filter(_has_content, rows), _MAX_HEADER_SEARCH_ROWS))
        header_cells = leading_rows[_find_header_index(leading_rows, known_columns)].cells if leading_rows else []
        known_column_count = count_known_columns(header_cells, known_columns)
        if known_column_count and len(header_cells) == 1:
            return known_column_count, 0
        cell_counts = Counter(len(row.cells) for row in leading_rows if len(row.cells) > 1)
        return known_column_count, max(cell_counts.values(), default=0)

    scores = {delimiter: score_delimiter(delimiter) for delimiter in _DELIMITERS}
    delimiter = max(scores, key=scores.__getitem__)
    known_column_count, uniform_row_count = scores[delimiter]
    return _parse_rows(lines, _NO_DELIMITER if known_column_count and not uniform_row_count else delimiter, source_name)


def read_workbook(path: Path) -> Iterator[Iterator[Row]]:
    """Yield a row iterator for each visible sheet of the workbook at `path`."""
    return (sheet.rows for sheet in read_sheets(path) if sheet.is_visible)


def split_header(
    rows: Iterable[Row], known_columns: Collection[str], on_warning: WarningHandler = ignore_warning
) -> tuple[Row | None, Iterator[Row]]:
    """Return (header or None, data rows). Iterating reports the rows above the header and its repetitions."""
    nonempty_rows = filter(_has_content, rows)
    leading_rows = list(islice(nonempty_rows, _MAX_HEADER_SEARCH_ROWS))
    if not leading_rows:
        return None, nonempty_rows
    header_index = _find_header_index(leading_rows, known_columns)
    header = leading_rows[header_index]

    def iterate_data_rows() -> Iterator[Row]:
        for row in leading_rows[:header_index]:
            on_warning(f"{describe_row(row)} is skipped: it is above the header at {header.location}.")
        for row in chain(leading_rows[header_index + 1 :], nonempty_rows):
            if row.cells == header.cells:
                on_warning(f"{describe_row(row)} is skipped: it repeats the header.")
            else:
                yield row

    return header, iterate_data_rows()


def count_known_columns(cells: list[str], known_columns: Collection[str]) -> int:
    return len({cell.strip().lower() for cell in cells}.intersection(known_columns))


def _has_content(row: Row) -> bool:
    return any(cell.strip(" \t\0\x1a\u3000\xa0") for cell in row.cells) or bool(row.error)


def _find_header_index(rows: Sequence[Row], known_columns: Collection[str]) -> int:
    """Return the index of the first row with a known column, or else of the first row as wide as the table.

    Only a wider row displaces it, since a title is narrower than the header and a data row is not wider.
    """
    widths = [sum(bool(cell.strip()) for cell in row.cells) for row in rows]
    table_width = max(Counter(widths).items(), key=lambda item: (item[1], item[0]))[0]
    known_counts = [count_known_columns(row.cells, known_columns) for row in rows]
    full_indices = [index for index, width in enumerate(widths) if width >= table_width]
    header_index = None
    for index, (width, known_count) in enumerate(zip(widths, known_counts, strict=True)):
        if not known_count:
            continue
        if header_index is None:
            # Below two rows of its own width, a row is data unless it consists of column names.
            if sum(other_width >= max(width, 2) for other_width in widths[:index]) < 2 or 1 < known_count == width:
                header_index = index
        elif width > widths[header_index] and table_width > 1:
            is_title = len(rows[header_index].cells) < table_width or widths[header_index] == 1
            if is_title or known_count > known_counts[header_index]:
                header_index = index
    return full_indices[0] if header_index is None else header_index


def _parse_rows(lines: Iterable[str], delimiter: str, source_name: str) -> Iterator[Row]:
    """Parse `lines` as CSV. A stray quote affects only its line: the lines consumed after it are reparsed."""
    line_iterator, retry_lines, consumed_lines, line_number = iter(lines), deque[str](), list[str](), 1
    column_count = 0

    def iterate_lines() -> Iterator[str]:
        while (line := retry_lines.popleft() if retry_lines else next(line_iterator, None)) is not None:
            consumed_lines.append(line)
            yield line

    while True:
        error_message = warning = None
        try:
            for cells in csv.reader(
                iterate_lines(), delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t"
            ):
                if not cells:
                    line_number += len(consumed_lines)
                    consumed_lines.clear()
                    continue
                if len(consumed_lines) > 1 and _are_separate_rows(consumed_lines, delimiter, column_count):
                    warning = (
                        f"a quote opens here and closes on line {line_number + len(consumed_lines) - 1}, but each "
                        "line is a complete row, so the quotes are read as text. If it is one cell, use xlsx or JSONL."
                    )
                    break
                swallows_row = delimiter == "\t" and len(consumed_lines) > 1 and any("\t" in cell for cell in cells)
                yield Row(
                    f"{source_name}:{line_number}",
                    cells,
                    None,
                    f"a quoted cell with tabs spans {len(consumed_lines)} lines. If they are rows, remove the quote."
                    if swallows_row
                    else None,
                )
                column_count = len(cells)
                line_number += len(consumed_lines)
                consumed_lines.clear()
            else:
                return
        except csv.Error as error:
            # Tab-separated files are usually unquoted, so a quote is not an error.
            if delimiter not in ("\t", _NO_DELIMITER):
                error_message = f"The row's quotes do not pair up ({error})."
        cells = consumed_lines[0].rstrip("\r\n").split(delimiter)
        yield Row(f"{source_name}:{line_number}", cells, error_message, warning)
        line_number += 1
        retry_lines.extendleft(reversed(consumed_lines[1:]))
        consumed_lines.clear()


def _are_separate_rows(lines: list[str], delimiter: str, column_count: int) -> bool:
    """Return whether each of `lines`, which a pair of quotes has joined, is a row of `column_count` cells.

    A paragraph often has commas, so with any delimiter but a tab each line must also start with a numbered id.
    """
    rows = [line.split(delimiter) for line in lines if line.strip()]
    return column_count > 1 and all(
        len(cells) == column_count
        and (delimiter == "\t" or (cells[0][-1:].isdigit() and cells[0].isascii() and " " not in cells[0]))
        for cells in rows
    )
