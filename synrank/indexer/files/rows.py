"""The row that the CSV and xlsx readers produce."""

from typing import NamedTuple


class Row(NamedTuple):
    location: str
    cells: list[str]
    error: str | None = None
    warning: str | None = None


def describe_row(row: Row) -> str:
    return f"{row.location}: the row {', '.join(filter(None, row.cells))[:60]!r}"
