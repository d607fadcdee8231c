import tracemalloc
from datetime import UTC, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from synrank.core.errors import InvalidInputError
from synrank.indexer.documents.doc_values import build_doc_values, flatten_source
from synrank.indexer.documents.mapper import DocumentMapper
from synrank.indexer.documents.value_parsing import parse_date, parse_number, parse_numeric_date
from synrank.indexer.documents.value_terms import Prefix, encode_number
from synrank.reranker.query.filters import parse_sort, validate_filters

SHANGHAI = ZoneInfo("Asia/Shanghai")
NUMBERS = st.integers() | st.decimals(allow_nan=False, allow_infinity=False)
FRAGMENTS = [*"0129-+/.,: Te$€年月日点万元Z²٣", "2026", "0001", "9999", "12", "31", "Jan", "pm", "下午", "now", "23:59"]
VALUE_TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join)
DATE_TEXTS = st.from_regex(r"(0001|9999|2026)-(01|12)-(01|31)(T[012][034]:[056]9(Z|[-+][0-9]{1,4})?)?", fullmatch=True)
SCALARS = VALUE_TEXTS | DATE_TEXTS | st.text() | st.integers() | st.booleans()


def to_microseconds(text):
    return round(datetime.fromisoformat(text).timestamp() * 1_000_000)


@given(NUMBERS, NUMBERS)
def test_encode_number_preserves_exact_order(a, b):
    term_a, term_b = encode_number(Prefix.NUMBER, a), encode_number(Prefix.NUMBER, b)
    assert (term_a < term_b, term_a == term_b, term_a + "0" < term_b) == (a < b, a == b, a < b)


@pytest.mark.parametrize(
    ("expected", "values"),
    [
        ("1299", ["US$1,299", "RMB 1299", "1.299,00", "1 299,00 €", "￥１ ２９９元", "1299 usd", "1'299", 1299.0]),
        ("12000", ["1.2万", "1.2萬元", "12千", "1.2e4"]),
        ("-5.5", ["-$5.50", "$-5.5", "−5,5"]),
        ("0.5", [".5", 0.5]),
        ("9007199254740993", ["9007199254740993", 9007199254740993]),
        (None, ["1e999", "5 kg", True, "1.2.3", "€1.299", "1²", ".", "$", "1,2,3", "10-20", "2026-01-02"]),
    ],
)
def test_parse_number(expected, values):
    assert [parse_number(value) for value in values] == [expected and Decimal(expected)] * len(values)


@pytest.mark.parametrize(
    ("expected", "texts"),
    [
        ("2026-01-31T00:00+08:00", ["31/01/2026", "1/31/2026", "31.01.2026", "2026年1月31号", "Jan 31st, 2026"]),
        ("2026-01-31T00:00+08:00", ["31-Jan-2026", "2026/1/31 12:00 AM", "2026年1月31日 星期六"]),
        ("2026-02-02T00:00+08:00", ["02/02/2026"]),
        ("2026-01-02T15:00+08:00", ["2026/1/2 下午3:00", "2026年1月2日15时", "2026年1月2日下午3点", "Jan 2, 2026 3pm"]),
        ("2026-01-02T07:00Z", ["Fri, 02 Jan 2026 07:00:00 GMT", "20260102T070000Z", "2026-01-02 02:00:00.000-0500"]),
        (None, ["01/02/2026", "2026-13-01", "2026-02-30", "1/2/26", "2026-01-02 15:00 CST", "2026/1/2 晚上12点"]),
        (None, ["2026-01-0215", "2026-01-02 25:00", "31 Foo 2026"]),
    ],
)
def test_parse_date(expected, texts):
    spans = [parse_date(text, SHANGHAI) for text in texts]
    assert [span and span.first for span in spans] == [expected and to_microseconds(expected)] * len(texts)


def test_day_follows_daylight_saving_time():
    first, last = parse_date("2026-03-08", ZoneInfo("America/New_York"))
    assert last + 1 - first == 23 * 3600 * 1_000_000


def test_parse_numeric_date():
    for number in (20260113, 202601130000, 20260113000000, 1768262400, 1768262400000):
        assert parse_numeric_date(Decimal(number), UTC).first == to_microseconds("2026-01-13T00:00Z")
    for number in (2026, 46035, 20261345, 253402300799):
        assert parse_numeric_date(Decimal(number), UTC) is None


@settings(max_examples=1000)
@given(SCALARS | st.floats(allow_nan=False, allow_infinity=False))
def test_every_scalar_has_doc_values(scalar):
    values = build_doc_values("field", [scalar], SHANGHAI, {})
    assert values is None if scalar == "" else all(term.isalnum() and term.isascii() for term in values.terms)


FILTER_KEYS = st.sampled_from(["$or", "$and", "$not", "not", "gt", "lte", "exists", "a", "a.b", "_id", "\ud800"])
JSON_VALUES = st.recursive(
    SCALARS | st.floats() | st.none(),
    lambda children: st.lists(children, max_size=3) | st.dictionaries(FILTER_KEYS, children, max_size=2),
    max_leaves=6,
)


@settings(max_examples=500)
@given(st.dictionaries(FILTER_KEYS, JSON_VALUES | st.dictionaries(st.just("gte"), SCALARS), max_size=2), st.text())
def test_invalid_filters_and_sorts_name_their_field(filters, sort):
    error_field = "filters"
    try:
        validate_filters(filters)
        parse_sort(sort)
    except InvalidInputError as error:
        error_field = error.field
    assert error_field.startswith(("filters", "sort"))


def test_huge_key_is_not_copied_for_each_subfield():
    source = {"k" * 400_000: dict.fromkeys(map(str, range(20_000)), 1)}
    tracemalloc.start()
    try:
        with pytest.raises(InvalidInputError, match="at most 5000 fields"):
            flatten_source(source)
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


def test_too_many_values_are_refused_unless_already_stored(embedded):
    record = {"text": "x", "status": "draft", "items": [{}] * 3_000_000}
    (error,) = DocumentMapper(embedded.lexicons).parse_documents([("a", record)])
    assert "at most 200,000 values" in str(error)
    record["items"] = [{}] * 300_000
    (document,) = DocumentMapper(embedded.lexicons, is_lenient=True).parse_documents([("a", record)])
    assert document.decode_source() == record
    assert ("draft",) in [values.texts for values in document.decode_doc_values()]
