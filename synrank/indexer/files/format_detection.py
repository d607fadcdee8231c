"""Detection of an input's format, from its file name and its first characters."""

import re
from enum import Enum, auto


class Format(Enum):
    JSON_LINES = auto()
    JSON_VALUES = auto()
    """A JSON array, or objects that span several lines."""
    TABLE = auto()
    WORKBOOK = auto()
    PLAIN_TEXT = auto()
    MARKDOWN = auto()
    HTML = auto()


FORMATS_BY_SUFFIX = {
    **dict.fromkeys((".jsonl", ".ndjson"), Format.JSON_LINES),
    ".json": Format.JSON_VALUES,
    **dict.fromkeys((".csv", ".tsv", ".tab"), Format.TABLE),
    **dict.fromkeys((".xlsx", ".xlsm"), Format.WORKBOOK),
    **dict.fromkeys((".txt", ".text"), Format.PLAIN_TEXT),
    **dict.fromkeys((".md", ".markdown"), Format.MARKDOWN),
    **dict.fromkeys((".html", ".htm"), Format.HTML),
}
PAGE_FORMATS = (Format.PLAIN_TEXT, Format.MARKDOWN, Format.HTML)
"""The formats in which a file is one document."""

_ARRAY_PATTERN = re.compile(r"\s*\[\s*[{\]]")
_JSON_LINE_PATTERN = re.compile(r'(?m)^[ \t]*\{[ \t]*"')
_NESTED_RECORDS_PATTERN = re.compile(r'"\s*:\s*\[\s*\{')


def detect_stream_format(head_sample: str, suffix: str = "") -> Format:
    """Return JSON_LINES, JSON_VALUES or TABLE for the text that starts with `head_sample`."""
    declared_format, text = FORMATS_BY_SUFFIX.get(suffix), head_sample.lstrip("\ufeff").lstrip()
    is_declared_json = declared_format in (Format.JSON_LINES, Format.JSON_VALUES)
    if declared_format is Format.TABLE:
        return Format.TABLE
    if _ARRAY_PATTERN.match(text) or (declared_format is Format.JSON_VALUES and text.startswith("[")):
        return Format.JSON_VALUES
    if not text.startswith("{"):
        return Format.JSON_LINES if is_declared_json or _JSON_LINE_PATTERN.search(text) else Format.TABLE
    first_line, *other_lines = (line.rstrip() for line in text.split("\n"))
    if first_line.endswith(("{", "[")) and other_lines:
        return Format.JSON_VALUES
    if declared_format is Format.JSON_LINES:
        return Format.JSON_LINES
    if not any(other_lines):  # A wrapped array on one line may exceed the limit on a line's length.
        return Format.JSON_VALUES if _NESTED_RECORDS_PATTERN.search(first_line) else Format.JSON_LINES
    has_line_records = first_line.endswith("}") or any(line.startswith("{") for line in other_lines)
    return Format.JSON_LINES if has_line_records else Format.JSON_VALUES
