"""Conversion of a table's rows to records. Cells stay text, which preserves 007 and 19-digit ids."""

import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import chain, islice

from synrank.core import limits
from synrank.core.errors import InvalidInputError
from synrank.indexer.files.rows import Row, describe_row
from synrank.indexer.files.streams import ENCODING_REMEDY, UNDECODABLE
from synrank.indexer.files.writers import unescape_formula
from synrank.indexer.ingest.operations import Operation, WarningHandler

_SAMPLE_ROWS = 1_000
_MAX_FOOTER_ROWS = 5
_FOOTER_PATTERN = re.compile(r"```|(?i:total)|合计|总计")
_TOTAL_PATTERN = re.compile(r"\W*\d[\d\W]*")
_ROUNDED_NUMBER_PATTERN = re.compile(r"[0-9]([.,][0-9]+)?[eE]\+[0-9]{2}")
_WHOLE_NUMBER_PATTERN = re.compile(r"(-?[0-9]+)[.,]0{1,2}")
_FRACTION_PATTERN = re.compile(r"-?[0-9]+[.,][0-9]*[1-9][0-9]*")
_DATE_COLUMN_PATTERN = re.compile(
    r"(?i:(.*[ _-])?date([ _-].*)?|.*[ _-]at|published|created|updated|modified)|.*[a-z](Date|At)"
    r"|.*日期|(发布|创建|更新|修改|上架)时间"
)
_SERIAL_DATE_PATTERN = re.compile(r"[2-6][0-9]{4}(\.[0-9]+)?")
_DEFAULT_DATE_EPOCH = datetime(1899, 12, 30)


def read_records(
    header: Row,
    rows: Iterator[Row],
    id_names: Collection[str],
    on_warning: WarningHandler,
    date_epoch: datetime = _DEFAULT_DATE_EPOCH,
) -> Iterator[Operation]:
    """Yield one operation per row, keyed by the cells of `header`. A malformed row has its `error` set.

    `id_names` holds the lowercase names that an id column can have.
    """
    column_names, scope = _get_column_names(header), header.location.rpartition(":")[0]
    id_columns = [name for name in column_names if name.lower() in id_names]
    date_columns = [name for name in column_names if _DATE_COLUMN_PATTERN.fullmatch(name)]
    sample_rows, converted_columns = list(islice(rows, _SAMPLE_ROWS)), set[str]()
    # Spreadsheets and pandas write the id 1 as 1.0. Beside 1.1, however, 1.0 is a section or a version.
    integer_columns = [
        name
        for name in id_columns
        if not any(_FRACTION_PATTERN.fullmatch(_build_record(column_names, row)[name]) for row in sample_rows)
    ]
    rows = chain(sample_rows, rows)
    for row in _strip_footer(rows, on_warning) if column_names[0] in id_columns else rows:
        record, error = _build_record(column_names, row), row.error
        if row.warning:
            on_warning(f"{row.location}: {row.warning}")
        if any(cell.strip() for cell in row.cells[len(column_names) :]):
            error = (
                f"The row has more cells than the header's {len(column_names)}. Quote cells that contain a separator."
            )
        for name in id_columns:
            if _ROUNDED_NUMBER_PATTERN.fullmatch(record[name]):
                error = f"{name}: a spreadsheet has rounded this id to {record[name]}. Format the column as text."
            elif name in integer_columns and (match := _WHOLE_NUMBER_PATTERN.fullmatch(record[name])):
                record[name] = match[1]
        for name in date_columns:
            if _SERIAL_DATE_PATTERN.fullmatch(serial := record[name]):
                moment = date_epoch + timedelta(seconds=round(float(serial) * 86_400))
                record[name] = moment.isoformat().removesuffix("T00:00:00")
                if name not in converted_columns:
                    converted_columns.add(name)
                    on_warning(
                        f"{row.location}: column {name!r} holds serial dates, so {serial} is read as {record[name]}. "
                        "If they are not dates, rename the column."
                    )
        if UNDECODABLE in "".join(row.cells):
            error = ENCODING_REMEDY
        yield Operation(record, location=row.location, error=error, scope=scope)


def _get_column_names(header: Row) -> list[str]:
    column_names = [unescape_formula(cell.strip()) for cell in header.cells]
    if UNDECODABLE in "".join(column_names):
        raise InvalidInputError(f"{header.location}: {ENCODING_REMEDY}")
    if not any(column_names):
        raise InvalidInputError(f"{header.location}: the header has no column names. {header.error or ''}".strip())
    if sum(map(bool, column_names)) > limits.MAX_FIELDS_PER_DOCUMENT:
        raise InvalidInputError(
            f"{header.location}: a table may have at most {limits.MAX_FIELDS_PER_DOCUMENT:,} columns."
        )
    for name, occurrence_count in Counter(filter(None, column_names)).items():
        if occurrence_count > 1:
            raise InvalidInputError(f"{header.location}: two columns are named {name!r}. Rename one.")
    return column_names


def _build_record(column_names: list[str], row: Row) -> dict[str, str]:
    record = {}
    for column_index, cell in enumerate(chain(row.cells, [""] * (len(column_names) - len(row.cells)))):
        if (name := column_names[column_index] if column_index < len(column_names) else "") or cell.strip():
            text = cell.replace("\r\n", "\n").strip()
            record[name or f"column_{column_index + 1}"] = unescape_formula(text) if text[:1] == "'" else text
    return record


def _strip_footer(rows: Iterable[Row], on_warning: WarningHandler) -> Iterator[Row]:
    """Yield `rows` without trailing totals and Markdown fences, which may be interleaved with notes.

    Note rows are kept. Only the last `_MAX_FOOTER_ROWS` rows are checked: in an earlier row, `total` is a valid id.
    """
    trailing_rows, note_rows = deque[Row](), deque[Row]()
    for row in rows:
        trailing_rows.append(row)
        if len(trailing_rows) > _MAX_FOOTER_ROWS:
            yield trailing_rows.popleft()
    while trailing_rows and (_is_footer(trailing_rows[-1]) or not any(map(str.strip, trailing_rows[-1].cells[1:]))):
        if _is_footer(row := trailing_rows.pop()):
            on_warning(f"{describe_row(row)} is skipped as a footer. If it is a document, change its id.")
        else:
            note_rows.appendleft(row)
    yield from (*trailing_rows, *note_rows)


def _is_footer(row: Row) -> bool:
    first_cell, *other_cells = [cell.strip() for cell in row.cells] or [""]
    return bool(_FOOTER_PATTERN.fullmatch(first_cell)) and all(
        len(cell) < 40 and _TOTAL_PATTERN.fullmatch(cell) for cell in other_cells if cell
    )
