"""Translation of one condition on one field to engine filters, in three-valued logic."""

import re
import time
from collections.abc import Sequence
from datetime import tzinfo
from decimal import Decimal
from typing import NamedTuple

from synrank.core.errors import InvalidInputError
from synrank.indexer.documents.doc_values import STRUCTURE_FIELD, format_scalar
from synrank.indexer.documents.value_parsing import (
    Scalar,
    TimeSpan,
    compute_day_number,
    is_identifier,
    parse_date,
    parse_number,
    parse_numeric_date,
    parse_period,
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
from synrank.indexer.engines.interface import ID_FIELD, Filter, match_all, match_any
from synrank.reranker.query.filter_syntax import GENERATED_FIELDS, Equality, Existence, Leaf, Range

_RELATIVE_TIME_PATTERN = re.compile(r"now(?:([-+][0-9]{1,6})([mhdwy]))?")
_UNIT_SECONDS = {"m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400, "y": 365 * 86_400}
_BOOLEAN_SPELLINGS = {
    "true": ("true", "yes", "on", "是", "真", "t", "y", "1", "1.0"),
    "false": ("false", "no", "off", "否", "假", "f", "n", "0", "0.0"),
}
_BOOLEANS = {spelling: boolean for boolean, spellings in _BOOLEAN_SPELLINGS.items() for spelling in spellings}


class Translation(NamedTuple):
    match: Filter
    """The documents that satisfy the condition or, under a negation, that it must exclude."""
    incomparable: Sequence[Filter] = ()
    """Each selects documents with a value that the condition cannot be compared with."""


def translate_condition(leaf: Leaf, zone: tzinfo, *, negated: bool) -> Translation:
    match leaf:
        case Existence(field):
            return Translation(match_any([Filter(field), _match_object(field)]))
        case Range():
            return _translate_range(leaf, zone)
        case Equality(field, values) if field in GENERATED_FIELDS:
            texts = list(map(format_scalar, values))
            folded_texts = [text.casefold() for text in texts] if negated and field != ID_FIELD else []
            return Translation(Filter(field, texts + folded_texts))
        case Equality():
            return _translate_equality(leaf, zone, negated)


def match_field_name(field: str) -> Filter:
    """Select the documents that have `field`, even with a null or empty value."""
    return Filter(STRUCTURE_FIELD, [field])


def match_other_spelling(field: str) -> Filter:
    """Select the documents that lack `field`, but have one that differs only in case, width or separators."""
    folded_name = fold_field_name(field)
    any_spelling = Filter(STRUCTURE_FIELD, [folded_name], terms=[encode_hash(Prefix.FOLDED_TEXT, folded_name)])
    return match_all([any_spelling, match_field_name(field).negate()])


def match_kinds(field: str, *kinds: Kind) -> Filter:
    return Filter(field, [], terms=kinds)


def _match_object(field: str) -> Filter:
    return Filter(STRUCTURE_FIELD, [], terms=[encode_hash(Prefix.OBJECT_PATH, field)])


def _match_texts(field: str, texts: Sequence[str], folded_texts: Sequence[str], terms: Sequence[str] = ()) -> Filter:
    """Select the values that equal one of `texts`, fold to one of `folded_texts`, or have one of `terms`."""
    hashes = [encode_hash(Prefix.TEXT, text) for text in texts]
    hashes += [encode_hash(Prefix.FOLDED_TEXT, text) for text in folded_texts]
    short_texts = [text for text in dict.fromkeys([*texts, *folded_texts]) if len(text) <= MAX_TEXT_LENGTH]
    return Filter(field, short_texts, terms=list(dict.fromkeys([*hashes, *terms])))


def _translate_equality(leaf: Equality, zone: tzinfo, negated: bool) -> Translation:
    """An inclusion matches a string as typed. An exclusion also matches its other cases and its numeric value."""
    texts, folded_texts, terms, has_boolean, has_date = [], list[str](), list[str](), False, False
    for value in leaf.values:
        text = format_scalar(value)
        folded_text = fold_text(text)
        texts.append(text)
        folded_texts += [folded_text] if negated else []
        folded_texts += _list_boolean_spellings(folded_text, negated)
        has_boolean |= folded_text in _BOOLEAN_SPELLINGS
        if (number := parse_number(value)) is not None:
            if not isinstance(value, str) or (negated and not is_identifier(value)):
                terms.append(encode_number(Prefix.NUMBER, number))
        elif span := parse_date(text, zone):
            has_date = True
            if span.first == span.last:
                terms += (encode_number(prefix, span.first) for prefix in (Prefix.DATE, Prefix.NUMERIC_DATE))
            else:
                terms.append(encode_number(Prefix.DAY, compute_day_number(span.first, zone)))
    match = _match_texts(leaf.field, texts, folded_texts, terms)
    incomparable = [_match_object(leaf.field)] if leaf.values else []
    if has_date:
        incomparable.append(match_kinds(leaf.field, Kind.TEXT, Kind.NUMBER))
    if has_boolean:
        is_boolean = _match_texts(leaf.field, [], list(_BOOLEANS))
        incomparable.append(match_all([Filter(leaf.field), is_boolean.negate(), match.negate()]))
    return Translation(match, incomparable)


def _list_boolean_spellings(folded_text: str, negated: bool) -> Sequence[str]:
    """Return the spellings that a filter value stands for.

    Only true and false are certainly booleans: NO is also a country and 1 a tenant, and neither may select "0" or "y".
    """
    if not (boolean := _BOOLEANS.get(folded_text)):
        return ()
    is_word = folded_text.isalpha() and len(folded_text.encode()) > 1
    if folded_text == boolean or (negated and is_word):
        return _BOOLEAN_SPELLINGS[boolean]
    return (boolean,) if negated or is_word else ()


def _translate_range(leaf: Range, zone: tzinfo) -> Translation:
    """Compare numbers with numeric bounds as numbers, and everything else as dates."""
    readings = {operator: _parse_bound(leaf.field, bound, zone) for operator, bound in leaf.bounds.items()}
    numbers = {operator: (number, number) for operator, (number, _) in readings.items() if number is not None}
    spans = {operator: span for operator, (_, span) in readings.items() if span}
    is_numeric, is_temporal = len(numbers) == len(readings), len(spans) == len(readings)
    if not (is_numeric or is_temporal):
        raise InvalidInputError(
            f"filters.{leaf.field[:80]}: the bounds must be all numbers or all dates.", f"filters.{leaf.field[:80]}"
        )
    number_prefixes = (Prefix.NUMBER, Prefix.IDENTIFIER) if is_numeric else ()
    date_prefixes = () if not is_temporal else (Prefix.DATE,) if is_numeric else (Prefix.DATE, Prefix.NUMERIC_DATE)
    ranges = [_encode_range(prefix, numbers) for prefix in number_prefixes]
    ranges += [_encode_range(prefix, spans) for prefix in date_prefixes]
    kinds = [Kind.TEXT, *(() if is_numeric else (Kind.NUMBER,)), *(() if is_temporal else (Kind.DATE,))]
    return Translation(
        Filter(leaf.field, [], ranges=[(low, high) for low, high in ranges if low < high]),
        [match_kinds(leaf.field, *kinds), _match_object(leaf.field)],
    )


def _encode_range(prefix: Prefix, bounds: dict[str, tuple[Decimal, Decimal]] | dict[str, TimeSpan]) -> tuple[str, str]:
    """Return the half-open range of terms within `bounds`, which maps each operator to a first and last value."""
    low, high = f"{prefix}0", f"{prefix}3"
    for operator, (first, last) in bounds.items():
        term = encode_number(prefix, first) if operator in ("gte", "lt") else encode_number(prefix, last) + "0"
        low, high = (max(low, term), high) if operator in ("gt", "gte") else (low, min(high, term))
    return low, high


def _parse_bound(field: str, bound: Scalar, zone: tzinfo) -> tuple[Decimal | None, TimeSpan | None]:
    """Return the readings of `bound` as a number and as a date. 2026 and 20260113 have both."""
    text = format_scalar(bound)
    if relative := _RELATIVE_TIME_PATTERN.fullmatch(text):
        microseconds = time.time_ns() // 1000 + int(relative[1] or 0) * _UNIT_SECONDS[relative[2] or "d"] * 1_000_000
        return None, TimeSpan(microseconds, microseconds)
    number, span = parse_number(bound), parse_period(text, zone)
    if number is not None:
        return number, TimeSpan(0, 0) if number == 0 else span or parse_numeric_date(number, zone)
    if span := span or parse_date(text, zone):
        return None, span
    raise InvalidInputError(
        f"filters.{field[:80]}: {bound!r:.40} is not a number, an unambiguous date such as 2026-01-31, "
        "or a time such as now-7d.",
        f"filters.{field[:80]}",
    )
