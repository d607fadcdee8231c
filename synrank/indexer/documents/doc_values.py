"""Conversion of field values to the doc values that both engines use for filtering, sorting and faceting."""

import functools
import re
import sys
from collections.abc import Iterable
from datetime import UTC, tzinfo
from decimal import Decimal
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec

from synrank.core import limits
from synrank.core.errors import InvalidInputError
from synrank.indexer.documents.value_parsing import (
    Scalar,
    compute_day_number,
    is_identifier,
    parse_date,
    parse_number,
    parse_numeric_date,
    resembles_quantity,
)
from synrank.indexer.documents.value_terms import (
    MAX_TEXT_LENGTH,
    Kind,
    Prefix,
    encode_hash,
    encode_number,
    fold_field_name,
    fold_text,
)
from synrank.lexicon.analysis.collation import compute_collation_key

STRUCTURE_FIELD = "synrank.fields"
"""The generated field that describes a document's structure. Its texts are the document's field names."""

DATE_KEY_PREFIX = "synrank.date:"
"""Precedes a field's name in the `numeric_values` column, for the date that one of its numbers stands for."""

_DIGIT_PATTERN = re.compile("[0-9０-９]")
_MAX_CACHED_PATHS = 100
_MAX_CACHED_TEXT_LENGTH = 16


class DocValues(msgspec.Struct, gc=False):
    """The filterable and sortable values of one field of one document."""

    field: str
    texts: tuple[str, ...]
    """The distinct short values as typed, for equality filters and facets."""
    terms: tuple[str, ...]
    """The typed terms of `value_terms`."""
    order: tuple[str, ...]
    """The minimum and maximum sort keys. Numbers and dates sort before text."""


class FlatSource(NamedTuple):
    scalars: dict[str, list[Scalar]]
    """The non-null scalars, by dotted path."""
    empty_paths: tuple[str, ...]
    """The paths of nulls, empty arrays and empty objects."""
    array_paths: tuple[str, ...]
    """The paths of arrays with several objects."""


UNREADABLE_VALUES = DocValues(STRUCTURE_FIELD, (), (Kind.UNREADABLE,), ())


def build_doc_values(
    field: str, scalars: list[Scalar], zone: tzinfo, numeric_values: dict[str, float]
) -> DocValues | None:
    """Return the doc values of `field`, or None if every scalar is "". Add its maxima to `numeric_values`."""
    if (
        len(scalars) == 1
        and isinstance(text := scalars[0], str)
        and len(text) <= _MAX_CACHED_TEXT_LENGTH
        and not _DIGIT_PATTERN.search(text)
    ):
        return _build_category_values(field, text)
    return _build_values(field, scalars, zone, numeric_values)


@functools.lru_cache(maxsize=1024)
def _build_category_values(field: str, text: str) -> DocValues | None:
    """Return the doc values of a short `text` without digits. Most such values repeat, so they are cached."""
    return _build_values(field, [text], UTC, {})


def _build_values(
    field: str, scalars: list[Scalar], zone: tzinfo, numeric_values: dict[str, float]
) -> DocValues | None:
    texts, sort_keys, terms = [], [], list[str]()
    for scalar in scalars if len(scalars) == 1 else {(type(item), item): item for item in scalars}.values():
        if not (text := format_scalar(scalar)):
            continue
        is_short, folded_text = len(text) <= MAX_TEXT_LENGTH, fold_text(text)
        if is_short:
            texts.append(text)
        else:
            terms.append(encode_hash(Prefix.TEXT, text))
        if folded_text != text or not is_short:
            terms.append(encode_hash(Prefix.FOLDED_TEXT, folded_text))
        may_be_quantity = (is_short or not isinstance(scalar, str)) and _DIGIT_PATTERN.search(text)
        if may_be_quantity and (sort_key := _add_quantity(field, scalar, zone, terms, numeric_values)):
            sort_keys.append(sort_key)
        else:
            terms.append(Kind.TEXT)
            sort_keys.append("t" + compute_collation_key(text[:MAX_TEXT_LENGTH]))
    if len(sort_keys) > 1:
        order = tuple(dict.fromkeys((min(sort_keys), max(sort_keys))))
        return DocValues(field, tuple(dict.fromkeys(texts)), tuple(dict.fromkeys(terms)), order)
    return DocValues(field, tuple(texts), tuple(terms), tuple(sort_keys)) if sort_keys else None


def build_body_values(field: str, scalars: list[Scalar]) -> DocValues | None:
    """Return the doc values of the text field, which can be filtered by equality but not sorted or faceted."""
    terms = [
        term
        for text in map(format_scalar, scalars)
        if text
        for term in (encode_hash(Prefix.TEXT, text), encode_hash(Prefix.FOLDED_TEXT, fold_text(text)))
    ]
    return DocValues(field, (), (*terms, Kind.TEXT), ()) if terms else None


def build_structure_values(flat_source: FlatSource) -> DocValues:
    """Return the doc values of `STRUCTURE_FIELD`. Records of one load mostly share them, so they are cached."""
    paths = tuple(flat_source.scalars)
    is_small = len(paths) + len(flat_source.empty_paths) + len(flat_source.array_paths) <= _MAX_CACHED_PATHS
    build = _build_structure_values if is_small else _build_structure_values.__wrapped__
    return build(paths, flat_source.empty_paths, flat_source.array_paths)


@functools.lru_cache(maxsize=128)
def _build_structure_values(
    paths: tuple[str, ...], empty_paths: tuple[str, ...], array_paths: tuple[str, ...]
) -> DocValues:
    object_paths = dict.fromkeys(parent for path in paths for parent in list_parent_paths(path))
    names = dict.fromkeys((*paths, *empty_paths, *object_paths))
    terms = (
        *(encode_hash(Prefix.FOLDED_TEXT, folded) for name in names if (folded := fold_field_name(name)) != name),
        *(encode_hash(Prefix.OBJECT_PATH, path) for path in object_paths),
        *(encode_hash(Prefix.ARRAY_PATH, path) for path in array_paths),
    )
    return DocValues(STRUCTURE_FIELD, tuple(names), terms, ())


def list_parent_paths(path: str) -> list[str]:
    """Return ["a", "a.b"] for "a.b.c"."""
    return list(accumulate(path.split(".", limits.MAX_NESTING_DEPTH)[:-1], "{}.{}".format))


def _add_quantity(
    field: str, scalar: Scalar, zone: tzinfo, terms: list[str], numeric_values: dict[str, float]
) -> str | None:
    """If `scalar` is a number or a date, add it to `terms` and `numeric_values`, and return its sort key."""
    if (number := parse_number(scalar)) is not None:
        sort_key = encode_number(Prefix.NUMBER, number)
        terms.append(encode_number(Prefix.IDENTIFIER, number) if is_identifier(scalar) else sort_key)
        if span := parse_numeric_date(number, zone):
            terms += Kind.NUMERIC_DATE, encode_number(Prefix.NUMERIC_DATE, span.first)
            _store_maximum(numeric_values, DATE_KEY_PREFIX + field, span.first / 1000)
        else:
            terms.append(Kind.NUMBER)
    elif span := parse_date(str(scalar), zone):
        number = Decimal(span.first) / 1000
        sort_key = encode_number(Prefix.NUMBER, number)
        terms += Kind.DATE, encode_number(Prefix.DATE, span.first)
    else:
        if resembles_quantity(str(scalar)):
            terms.append(Kind.UNPARSED_QUANTITY)
        return None
    if span:
        terms.append(encode_number(Prefix.DAY, compute_day_number(span.first, zone)))
    _store_maximum(numeric_values, field, float(number))
    return sort_key


def _store_maximum(numeric_values: dict[str, float], key: str, value: float) -> None:
    numeric_values[key] = min(max(value, numeric_values.get(key, -sys.float_info.max)), sys.float_info.max)


def validate_value_count(source: dict[str, Any]) -> None:
    """Raise InvalidInputError if `source` has too many values. A container is counted before it is traversed."""
    containers: list[Any] = [source]
    value_count = 0
    while containers:
        container = containers.pop()
        value_count += len(container)
        if value_count > limits.MAX_VALUES_PER_DOCUMENT:
            raise InvalidInputError(
                f"A document may have at most {limits.MAX_VALUES_PER_DOCUMENT:,} values, counting every array element "
                "and object member. Split it into several documents."
            )
        children = container.values() if isinstance(container, dict) else container
        containers += (child for child in children if isinstance(child, dict | list | tuple))


def flatten_source(source: dict[str, Any]) -> dict[str, list[Scalar]]:
    """Return the non-null scalars of `source`, grouped by dotted field path."""
    return traverse_source(source).scalars


def traverse_source(source: dict[str, Any]) -> FlatSource:
    """Flatten `source`, or raise InvalidInputError as soon as it exceeds the limit on fields or depth."""
    scalars_by_path: dict[str, list[Scalar]] = {}
    empty_paths: dict[str, None] = {}
    object_counts: dict[str, int] = {}
    value_count = 0

    def collect_members(prefix: str, members: Iterable[tuple[str, Any]], depth: int) -> None:
        for key, value in members:
            path = f"{prefix}{key}"
            if len(path) > limits.MAX_FIELD_NAME_CHARACTERS:  # Otherwise every subfield would copy a huge key.
                path = path[: limits.MAX_FIELD_NAME_CHARACTERS] + encode_hash(Prefix.TEXT, path)
            collect_value(path, value, depth)

    def collect_value(path: str, value: Any, depth: int) -> None:
        nonlocal value_count
        if depth > limits.MAX_NESTING_DEPTH:
            raise InvalidInputError(
                f"{path[:80]}: the value is nested more than {limits.MAX_NESTING_DEPTH} levels deep."
            )
        if value is None or (not value and isinstance(value, dict | list)):
            if len(empty_paths) < limits.MAX_FIELDS_PER_DOCUMENT:
                empty_paths[path] = None
        elif isinstance(value, dict):
            previous_value_count = value_count
            collect_members(f"{path}.", value.items(), depth + 1)
            if value_count > previous_value_count:
                object_counts[path] = object_counts.get(path, 0) + 1
        elif isinstance(value, list):
            for child in value:
                collect_value(path, child, depth + 1)
        else:
            value_count += 1
            scalars_by_path.setdefault(path, []).append(value)
            if len(scalars_by_path) > limits.MAX_FIELDS_PER_DOCUMENT:
                raise InvalidInputError(f"A document may have at most {limits.MAX_FIELDS_PER_DOCUMENT} fields.")

    collect_members("", source.items(), 1)
    array_paths = tuple(path for path, object_count in object_counts.items() if object_count > 1)
    return FlatSource(scalars_by_path, tuple(empty_paths), array_paths)


def format_scalar(scalar: Scalar) -> str:
    """Return `scalar` as text. 5, 5.0 and "5" all give "5", so a field's type may vary between records."""
    if isinstance(scalar, str):
        return scalar
    if isinstance(scalar, bool):
        return "true" if scalar else "false"
    return str(int(scalar) if isinstance(scalar, float) and scalar.is_integer() else scalar)


def _convert_to_builtin(value: Any) -> Any:
    """Convert a NumPy or date-like `value` to a JSON-serializable type, or raise TypeError."""
    if hasattr(value, "tolist"):  # NumPy scalars and arrays, common in records built with pandas.
        return value.tolist()
    if hasattr(value, "isoformat"):
        return value.isoformat()
    raise TypeError(f"a value of type {type(value).__name__} cannot be stored as JSON")


encode_json = msgspec.json.Encoder(enc_hook=_convert_to_builtin).encode
encode_canonical_json = msgspec.json.Encoder(enc_hook=_convert_to_builtin, order="sorted").encode
