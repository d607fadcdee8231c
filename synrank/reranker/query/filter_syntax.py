"""Validation of a request's filters, and their syntax tree. Nothing here depends on an index."""

import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import msgspec

from synrank.core import limits
from synrank.core.errors import InvalidInputError
from synrank.indexer.documents.doc_values import STRUCTURE_FIELD
from synrank.indexer.documents.value_parsing import Scalar
from synrank.indexer.engines.interface import ANALYSED_FIELDS, ID_FIELD
from synrank.reranker.requests import Condition, Filters

GENERATED_FIELDS = (ID_FIELD, *ANALYSED_FIELDS)


class Equality(NamedTuple):
    field: str
    values: list[Scalar]


class Range(NamedTuple):
    field: str
    bounds: dict[str, int | float | str]
    """By operator: gt, gte, lt or lte."""


class Existence(NamedTuple):
    field: str


class Group(NamedTuple):
    operator: Literal["$and", "$or", "$not"]
    children: list[Node]


type Leaf = Equality | Range | Existence
type Node = Leaf | Group


def parse_filter_tree(filters: Filters) -> Group:
    """Return `filters` as an `$and` group, or raise InvalidInputError."""
    return _FilterParser().parse_object(filters, "filters", 0) if filters else Group("$and", [])


def iterate_leaves(node: Node, *, negated: bool = False) -> Iterator[tuple[Leaf, bool]]:
    """Yield each leaf of `node`, and whether an odd number of negations applies to it."""
    if isinstance(node, Group):
        for child in node.children:
            yield from iterate_leaves(child, negated=negated != (node.operator == "$not"))
    else:
        yield node, negated


def validate_field_name(field: object, path: str) -> str:
    """Return `field` if a request may refer to it. `path` locates it in errors."""
    if not isinstance(field, str) or len(field) > limits.MAX_FIELD_NAME_CHARACTERS or not _is_encodable(field):
        raise _create_error(path, f"a field name is text of at most {limits.MAX_FIELD_NAME_CHARACTERS} characters.")
    if field == STRUCTURE_FIELD:
        raise _create_error(path, f"the field name {STRUCTURE_FIELD} is reserved.")
    return field


class _FilterParser:
    """Counts the conditions and values of one request, and checks each limit before it parses what is counted."""

    def __init__(self) -> None:
        self._condition_count = self._value_count = 0

    def parse_object(self, filters: object, path: str, depth: int) -> Group:
        if not isinstance(filters, dict) or not filters:
            raise _create_error(path, 'expected an object with at least one condition, such as {"label": "sport"}.')
        if depth > limits.MAX_FILTER_DEPTH:
            raise _create_error("filters", f"$and, $or and $not may be nested {limits.MAX_FILTER_DEPTH} levels deep.")
        self._condition_count += len(filters)
        if self._condition_count > limits.MAX_FILTER_CONDITIONS:
            raise _create_error(
                "filters",
                f"at most {limits.MAX_FILTER_CONDITIONS} conditions are allowed. Give one field a list of values.",
            )
        children: list[Node] = []
        for key, value in filters.items():
            key_path = f"{path}.{validate_field_name(key, path)[:80]}"
            if key == "$not":
                children.append(Group(key, [self.parse_object(value, key_path, depth + 1)]))
            elif key in ("$and", "$or"):
                # An empty $or matches nothing, as an empty list of values does. An empty $and would match everything.
                if not isinstance(value, list | tuple) or (key == "$and" and not value):
                    raise _create_error(key_path, 'expected a list of filter objects, such as [{"a": 1}, {"b": 2}].')
                items = (self.parse_object(item, f"{key_path}[{index}]", depth + 1) for index, item in enumerate(value))
                children.append(Group(key, list(items)))
            else:
                children += self._parse_field(key, value, key_path)
        return Group("$and", children)

    def _parse_field(self, field: str, value: Any, path: str) -> Iterator[Node]:
        try:
            condition = msgspec.convert(value, Scalar | list[Scalar] | Condition)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise _create_error(
                path,
                f"{error!s:.200}. Use a value, a list of values, or an object with "
                '"gt", "gte", "lt", "lte", "not" or "exists".',
            ) from error
        if not isinstance(condition, Condition):
            yield Equality(field, self._validate_values(condition, path))
            return
        if condition == Condition():
            raise _create_error(path, "specify at least one of gt, gte, lt, lte, not and exists.")
        bounds = {name: bound for name in ("gt", "gte", "lt", "lte") if (bound := getattr(condition, name)) is not None}
        if field in GENERATED_FIELDS and (bounds or condition.exists is not None):
            raise _create_error(path, "this field takes only a value, a list of values, or not.")
        if condition.not_ is not None:
            yield Group("$not", [Equality(field, self._validate_values(condition.not_, path))])
        if condition.exists is not None:
            yield Existence(field) if condition.exists else Group("$not", [Existence(field)])
        if bounds:
            self._validate_values(list(bounds.values()), path)
            yield Range(field, bounds)

    def _validate_values(self, value: Scalar | list[Scalar], path: str) -> list[Scalar]:
        values = value if isinstance(value, list) else [value]
        self._value_count += len(values)
        if self._value_count > limits.MAX_FILTER_VALUES:
            raise _create_error("filters", f"at most {limits.MAX_FILTER_VALUES} values are allowed.")
        if not all(map(_is_encodable, values)):
            raise _create_error(path, "a value must be valid Unicode text, a boolean or a finite number.")
        return values


def _is_encodable(value: Scalar) -> bool:
    try:
        str(value).encode()
    except ValueError:  # A lone surrogate, or an integer of thousands of digits.
        return False
    return not isinstance(value, float) or math.isfinite(value)


def _create_error(path: str, message: str) -> InvalidInputError:
    return InvalidInputError(f"{path}: {message}", path)
