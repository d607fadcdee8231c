"""Translation of a request's filters and sort to the engines' `Filter` and `Sort`.

A condition is true, false or undecided for a document, and only true selects it. So under a negation, a condition is
translated to the documents for which it is true or undecided.
"""

from collections.abc import Iterator, Sequence
from datetime import UTC, tzinfo
from itertools import combinations

from synrank.core.errors import InvalidInputError
from synrank.indexer.catalog import OpenIndex
from synrank.indexer.documents.doc_values import STRUCTURE_FIELD, list_parent_paths
from synrank.indexer.documents.value_terms import Kind, Prefix, encode_hash
from synrank.indexer.engines.interface import ID_FIELD, Filter, ScanFilter, Sort, match_all, match_any
from synrank.reranker.query.conditions import match_field_name, match_kinds, match_other_spelling, translate_condition
from synrank.reranker.query.filter_syntax import (
    GENERATED_FIELDS,
    Group,
    Node,
    iterate_leaves,
    parse_filter_tree,
    validate_field_name,
)
from synrank.reranker.requests import Filters


def parse_filters(filters: Filters, index: OpenIndex, *, strict: bool = False) -> list[Filter]:
    """Return the engine filters for `index`, all of which must hold.

    `strict` is for access rules and deletions: a field that no document has is refused. No error names anything that
    is not in `filters`.
    """
    if not filters:
        return []
    tree = parse_filter_tree(filters)
    engine_filter = _translate_node(tree, index.manifest.settings.get_timezone(), negated=False)
    for field in _list_fields(tree) if strict else ():
        if field not in GENERATED_FIELDS and is_unknown_field(index, field):
            raise InvalidInputError(
                f"filters: no document has the field {field[:80]!r}, so the filter cannot be applied. "
                "Check the field's spelling and letter case.",
                "filters",
            )
    for path in dict.fromkeys(_iterate_shared_parents(tree)):
        if count_matches(index, _match_arrays([path])):
            raise InvalidInputError(
                f"filters: {path[:80]!r} is an array of objects, and conditions on two of its fields could hold in "
                'different elements. Store each combination as one value, such as "sales:read", and filter on that.',
                "filters",
            )
    return [engine_filter]


def validate_filters(filters: Filters) -> None:
    """Raise InvalidInputError if `filters` would be invalid for any index."""
    _translate_node(parse_filter_tree(filters), UTC, negated=False)


def list_filter_fields(filters: Filters) -> list[str]:
    """Return the name of every field that `filters` refers to."""
    return _list_fields(parse_filter_tree(filters))


def list_sort_fields(sort: str | Sequence[str] | None) -> list[str]:
    """Return the name of every field that `sort` refers to."""
    return [key.field for key in parse_sort(sort) if key.field]


def parse_sort(sort: str | Sequence[str] | None) -> list[Sort]:
    """Parse one or more of `field`, `-field` and `field:asc|desc`. Return no keys for relevance order."""
    keys = [_parse_sort_key(text) for text in ([sort] if sort and isinstance(sort, str) else sort or ())]
    if all(key.field == "_score" for key in keys):
        return []
    if any(key.field == "_score" for key in keys):
        raise InvalidInputError("sort: _score cannot be combined with fields. Use a boost instead.", "sort")
    return next((keys[: position + 1] for position, key in enumerate(keys) if key.field is None), keys)


def count_matches(index: OpenIndex, engine_filter: Filter) -> int:
    return index.store.count_documents(ScanFilter(filters=[engine_filter]))


def is_unknown_field(index: OpenIndex, field: str) -> bool:
    """Return whether `index` has documents, but none with `field`."""
    return not count_matches(index, match_field_name(field)) and index.store.count_documents() > 0


def _parse_sort_key(text: str) -> Sort:
    field, colon, order = text.strip().removeprefix("-").rpartition(":")
    field, order = (field, order.lower()) if colon else (order, "asc")
    if order not in ("asc", "desc") or not field:
        raise InvalidInputError(
            f"sort: {text!r:.80} is not a valid sort order. Use price, -price or price:desc.", "sort"
        )
    descending = order == "desc" or text.strip().startswith("-")
    return Sort(None if field == ID_FIELD else validate_field_name(field, "sort"), descending)


def _list_fields(node: Node) -> list[str]:
    return list(dict.fromkeys(leaf.field for leaf, _ in iterate_leaves(node)))


def _translate_node(node: Node, zone: tzinfo, *, negated: bool) -> Filter:
    """Select the documents for which `node` is true or, if it is `negated`, true or undecided."""
    if not isinstance(node, Group):
        match, incomparable = translate_condition(node, zone, negated=negated)
        if not negated or node.field in GENERATED_FIELDS:
            return match
        unreadable = match_kinds(STRUCTURE_FIELD, Kind.UNREADABLE)
        return match_any([match, *incomparable, match_other_spelling(node.field), unreadable])
    children = [_translate_node(child, zone, negated=negated != (node.operator == "$not")) for child in node.children]
    if node.operator == "$not":
        return children[0].negate()
    if node.operator == "$or":
        return match_any(children)
    if paths := _list_shared_parents(node):  # Such an array may be written after `parse_filters` has checked for one.
        arrays = _match_arrays(paths)
        return match_any([match_all(children), arrays]) if negated else match_all([*children, arrays.negate()])
    return match_all(children)


def _match_arrays(paths: Sequence[str]) -> Filter:
    """Select the documents with several objects at one of `paths`."""
    return Filter(STRUCTURE_FIELD, [], terms=[encode_hash(Prefix.ARRAY_PATH, path) for path in paths])


def _list_shared_parents(conjunction: Group) -> list[str]:
    """Return the paths of the objects on which two children of `conjunction` test different fields."""
    parents = [
        (position, field, set(list_parent_paths(field)))
        for position, child in enumerate(conjunction.children)
        for field in _list_fields(child)
        if "." in field and field not in GENERATED_FIELDS
    ]
    pairs = combinations(parents, 2)
    return sorted({path for a, b in pairs if a[0] != b[0] and a[1] != b[1] for path in a[2] & b[2]})


def _iterate_shared_parents(node: Node) -> Iterator[str]:
    if isinstance(node, Group):
        yield from _list_shared_parents(node) if node.operator == "$and" else ()
        for child in node.children:
            yield from _iterate_shared_parents(child)
