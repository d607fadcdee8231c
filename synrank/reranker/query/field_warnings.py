"""Warnings for request fields that no document has, or whose values cannot be compared."""

import difflib
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from synrank.indexer.artifacts import Artifact
from synrank.indexer.catalog import OpenIndex, cache_per_index
from synrank.indexer.documents.doc_values import STRUCTURE_FIELD
from synrank.indexer.documents.value_terms import Kind, fold_field_name
from synrank.indexer.engines.interface import EngineQuery, Filter, match_any
from synrank.reranker.query.conditions import match_kinds, match_other_spelling, translate_condition
from synrank.reranker.query.filter_syntax import GENERATED_FIELDS, iterate_leaves, parse_filter_tree
from synrank.reranker.query.filters import count_matches, is_unknown_field, list_sort_fields
from synrank.reranker.requests import Boost, Filters

_MAX_CACHED_CHECKS = 256
_FORMAT_REMEDY = "Format values as 1234.5, 2026-01-31 or true."

type Check = Callable[[], str | None]


def collect_field_warnings(
    index: OpenIndex, filters: Filters, boosts: Sequence[Boost] = (), sort: str | Sequence[str] | None = None
) -> list[str]:
    """Return warnings about the fields of a request's `filters`, `boosts` and `sort`.

    A check that passed is not repeated until the statistics change.
    """
    if not (filters or boosts or sort):
        return []
    passed_checks, warnings = _get_passed_checks(index), []
    for key, check in dict(_iterate_checks(index, filters, boosts, sort)).items():
        if key in passed_checks:
            continue
        if warning := check():
            warnings.append(warning)
        else:
            if len(passed_checks) >= _MAX_CACHED_CHECKS:
                passed_checks.clear()
            passed_checks.add(key)
    return list(dict.fromkeys(warnings))


@cache_per_index(Artifact.STATISTICS)
def _get_passed_checks(index: OpenIndex) -> set[int]:
    return set()


def _iterate_checks(
    index: OpenIndex, filters: Filters, boosts: Sequence[Boost], sort: str | Sequence[str] | None
) -> Iterator[tuple[int, Check]]:
    """Yield each check, with a hash of its function and arguments."""

    def create_check(function: Callable[..., str | None], *arguments: object) -> tuple[int, Check]:
        return hash((function, repr(arguments))), partial(function, index, *arguments)

    zone = index.manifest.settings.get_timezone()
    for leaf, negated in iterate_leaves(parse_filter_tree(filters)):
        if leaf.field not in GENERATED_FIELDS:
            yield create_check(_check_name, leaf.field)
            if incomparable := translate_condition(leaf, zone, negated=negated).incomparable:
                yield create_check(_check_comparable, leaf.field, match_any(incomparable), "the filter excludes")
    for boost in boosts:
        yield create_check(_check_name, boost.field)
        yield create_check(_check_comparable, boost.field, match_kinds(boost.field, Kind.TEXT), "the boost ignores")
    for field in list_sort_fields(sort):
        if field not in GENERATED_FIELDS:
            yield create_check(_check_name, field)
            yield create_check(_check_sortable, field)


def _check_name(index: OpenIndex, field: str) -> str | None:
    if is_unknown_field(index, field):
        near_name = _find_near_name(index, field, [])
        suggestion = f" Did you mean {near_name[:80]!r}?" if near_name else ""
        return f"No document has a value in the field {field[:80]!r}.{suggestion}"
    if document_count := count_matches(index, other_spelling := match_other_spelling(field)):
        near_name = _find_near_name(index, field, [other_spelling]) or ""
        return (
            f"In {document_count:,} of the documents, {field[:80]!r} is spelled {near_name[:80]!r}, so filters on it "
            "exclude them, and sorts and boosts find no value. Use one spelling."
        )
    return None


def _find_near_name(index: OpenIndex, field: str, filters: Sequence[Filter]) -> str | None:
    """Return the sibling of `field` that most resembles it, in the documents that match `filters`.

    A token may name any subfield of a visible field, so suggesting other paths would let it list hidden names.
    """
    engine_query = EngineQuery(filters=filters, size=0, facets=[STRUCTURE_FIELD])
    names = index.store.retrieve_candidates(engine_query).facets[STRUCTURE_FIELD]
    parent = fold_field_name(field.rpartition(".")[0])
    siblings = (name for name in names if name != field and fold_field_name(name.rpartition(".")[0]) == parent)
    names_by_folded_name = {fold_field_name(name)[:80]: name for name in siblings}
    matches = difflib.get_close_matches(fold_field_name(field)[:80], names_by_folded_name, 1, 0.7)
    return names_by_folded_name[matches[0]] if matches else None


def _check_comparable(index: OpenIndex, field: str, incomparable: Filter, consequence: str) -> str | None:
    if document_count := count_matches(index, incomparable):
        return (
            f"In {document_count:,} of the documents, {field[:80]!r} is not a value of the expected type, or is "
            f"ambiguous, so {consequence} them. {_FORMAT_REMEDY}"
        )
    return None


def _check_sortable(index: OpenIndex, field: str) -> str | None:
    text_count, unparsed_count, date_count, number_count = (
        count_matches(index, match_kinds(field, *kinds))
        for kinds in ([Kind.TEXT], [Kind.UNPARSED_QUANTITY], [Kind.DATE], [Kind.NUMBER, Kind.NUMERIC_DATE])
    )
    # A few titles that start with a digit do not make a field numeric.
    if text_count and date_count + number_count + unparsed_count >= text_count - unparsed_count:
        return (
            f"In {text_count:,} of the documents, {field[:80]!r} is not a number or an unambiguous date, so it is "
            f"sorted as text. {_FORMAT_REMEDY}"
        )
    if date_count and number_count:
        return f"{field[:80]!r} has both dates and numbers, so a date is sorted as its milliseconds since 1970."
    return None
