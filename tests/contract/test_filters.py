import json
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from synrank.core.errors import ConflictError, InvalidInputError
from synrank.reranker.query.filters import list_filter_fields, parse_filters
from tests.support.results import search_ids


@pytest.fixture
def index_values(create_index):
    """Return a function that indexes documents a, b, c... with the given values of `v`. None omits the field."""

    def index_documents(*values, **settings):
        fields = ({} if value is None else {"v": value} for value in values)
        documents = ({"id": chr(ord("a") + position), "text": "x", **field} for position, field in enumerate(fields))
        return create_index(*documents, **settings)

    return index_documents


def select_ids(index, filters=None, **options):
    return "".join(search_ids(index, "", filters=filters or {}, size=50, **options))


def get_warnings(index, filters=None, **options):
    return " ".join(index.search("", filters=filters or {}, **options).warnings or ())


def test_booleans_match_in_any_spelling(index_values):
    index = index_values(True, "TRUE", " True", "Yes", 1, "是", False, "FALSE", "0", None, "maybe")
    for value in (True, "true", "TRUE"):
        assert (select_ids(index, {"v": value}), select_ids(index, {"v": {"not": value}})) == ("abcdef", "ghij")
    assert select_ids(index, {"v": False}) == "ghi"
    assert select_ids(index, {"v": 1}) == "e"
    assert "In 1 of the documents, 'v'" in get_warnings(index, {"v": {"not": True}})


def test_exclusion_ignores_case_and_inclusion_does_not(index_values):
    index = index_values("draft", "Draft", "DRAFT ", "ｄraft", "live", ["live", "Draft"], {"name": "draft"}, None)
    assert select_ids(index, {"v": {"not": "draft"}}) == select_ids(index, {"$not": {"v": "Draft"}}) == "eh"
    assert select_ids(index, {"v": "draft"}) == select_ids(index, {"$not": {"v": {"not": "draft"}}}) == "a"
    assert select_ids(index, {"v": {"exists": False}}) == "h"


def test_numeric_dates_compare_as_dates(index_values):
    future = int(time.time()) + 30 * 86_400
    index = index_values(
        future, str(future * 1000), 20260113, 1768262400, "2026-06-01", "2025-12-31", 46035, "soon", timezone="UTC"
    )
    assert select_ids(index, {"v": {"lte": "now"}}) == select_ids(index, {"$not": {"v": {"gt": "now"}}}) == "cdef"
    assert "In 2 of the documents" in get_warnings(index, {"v": {"lte": "now"}})
    assert select_ids(index, {"v": "2026-01-13"}) == "cd"
    assert select_ids(index, {"v": {"gte": "2026-01", "lte": "2026-06"}}) == "cde"
    assert select_ids(index, {"v": {"gte": 2026, "lte": 2026}}) == "e"
    assert select_ids(index, {"v": {"lt": "2026"}}) == "f"


def test_recency_boost_reads_compact_dates(index_values):
    index = index_values("2001-01-01", int(f"{datetime.now():%Y%m%d}"))
    assert search_ids(index, "x", boost=[{"field": "v", "half_life_days": 3000}]) == ["b", "a"]


@pytest.mark.parametrize("length", [360, 100_000])
def test_long_value_is_filtered_like_any_other(index_values, length):
    value = "Taken down " + "x" * length
    index = index_values(value, value + "y", value.upper(), None)
    assert select_ids(index, {"v": value}) == "a"
    assert select_ids(index, {"v": {"not": value}}) == "bd"
    assert select_ids(index, {"v": {"exists": False}}) == "d"


def test_text_field_is_filtered_like_any_other(create_index):
    index = create_index({"id": "a", "text": "Removed"}, {"id": "b", "text": "kept"}, {"id": "c", "title": "t"})
    assert select_ids(index, {"text": {"not": "removed"}}) == "bc"
    assert select_ids(index, {"text": {"exists": False}}) == "c"


def test_unknown_field_is_named_or_refused(create_index):
    index = create_index({"id": "a", "text": "x", "status": "draft", "deleted_at": None})
    assert select_ids(index, {"Status": {"not": "draft"}}) == ""
    for field in ("Status", "staus"):
        filters = {"$or": [{field: {"not": "draft"}}]}
        assert "Did you mean 'status'?" in get_warnings(index, filters)
        with pytest.raises(InvalidInputError, match=field) as error:
            parse_filters(filters, index.open_generation(), strict=True)
        assert "'status'" not in str(error.value)
    assert "Did you mean" not in get_warnings(index, {"id.status": "draft"})
    assert parse_filters({"deleted_at": {"exists": False}}, index.open_generation(), strict=True)


def test_exclusion_drops_documents_that_spell_the_field_differently(create_index):
    fields = [{"is_draft": False}, {"isDraft": True}, {"Is Draft ": True}, {}]
    index = create_index(*({"id": id, "text": "x", **field} for id, field in zip("abcd", fields, strict=True)))
    assert select_ids(index, {"is_draft": {"not": True}}) == "ad"
    assert select_ids(index, {"is_draft": {"exists": False}}) == "d"
    assert "In 2 of the documents, 'is_draft' is spelled" in get_warnings(index, {"is_draft": {"not": True}})


def test_identifiers_are_exact(index_values):
    large = 1234567890123456789
    index = index_values("7", "007", "7.00", "7E0", large + 1, str(large), large - 1)
    assert (select_ids(index, {"v": 7}), select_ids(index, {"v": "007"})) == ("ac", "b")
    assert select_ids(index, {"v": {"not": "7"}}) == "bdefg"
    assert select_ids(index, {"v": {"gt": large}}) == "e"
    assert select_ids(index, {"v": {"gte": str(large), "lte": large}}) == select_ids(index, {"v": large}) == "f"
    assert select_ids(index, sort="v")[-3:] == "gfe"


def test_conditions_on_two_fields_of_an_array_of_objects_are_refused(index_values):
    index = index_values([{"group": "sales", "perm": "read"}], {"group": "sales", "perm": "deny"})
    filters = {"v.group": "sales", "v.perm": "read"}
    assert select_ids(index, filters) == "a"
    index.add([{"id": "c", "text": "x", "v": [{"group": "hr", "perm": "read"}, {"group": "sales", "perm": "deny"}]}])
    for refused_filters in (filters, {"$not": filters}, {"v.group": "sales", "$or": [{"v.perm": "read"}, {"id": 1}]}):
        with pytest.raises(InvalidInputError, match="'v' is an array of objects"):
            index.search("", filters=refused_filters)
    assert select_ids(index, {"$and": [{"v.group": "hr"}, {"v.group": "sales"}]}) == "c"


def test_index_keeps_the_time_zone_of_its_creation(client, index_values, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Shanghai")
    minute_ago = datetime.now(ZoneInfo("Asia/Shanghai")) - timedelta(minutes=1)
    index = index_values(f"{minute_ago:%Y-%m-%d %H:%M}", "2026-01-01T17:00Z", "2026-01-02T17:00Z")
    monkeypatch.setenv("TZ", "America/New_York")
    index.rebuild()
    assert index.get_settings().timezone == "Asia/Shanghai"
    assert select_ids(index, {"v": {"lte": "now", "gte": "now-5m"}}) == "a"
    assert select_ids(index, {"v": {"gte": "2026-01-02", "lte": "2026-01-02"}}) == "b"
    with pytest.raises(ConflictError, match="timezone"):
        client.index(index.name, timezone="UTC").create()
    index.rebuild(timezone="-05:00")
    assert select_ids(index, {"v": "2026-01-02"}) == "c"
    with pytest.raises(InvalidInputError, match="'Mars/Olympus' is unknown"):
        index.rebuild(timezone="Mars/Olympus")


def test_date_equality_matches_the_whole_day(index_values):
    index = index_values(
        "2026-01-02", "2026/1/2", "2026年1月2日", "2 Jan 2026", "2026-01-02 23:59", "2026-01-03", "01/02/2026"
    )
    assert (
        select_ids(index, {"v": "2026-01-02"})
        == select_ids(index, {"v": {"gte": "2026/1/2", "lt": "2026/1/3"}})
        == "abcde"
    )
    assert select_ids(index, {"v": {"not": "2026-01-02"}}) == "f"


def test_prices_sort_by_amount_or_warn(index_values):
    index = index_values("1.2万", "US$1,299", "RMB 999", "1.300,00", "面议")
    assert (select_ids(index, sort="v"), select_ids(index, {"v": {"gt": "1千"}})) == ("cbdae", "abd")
    assert "In 1 of the documents, 'v' is not a number" in get_warnings(index, sort="v")


def test_sort_on_ambiguous_dates_warns(index_values):
    assert "sorted as text" in get_warnings(index_values("01/02/2026", "03/04/2026"), sort="v")


def test_text_sorts_without_case_or_accents_and_by_pinyin(index_values):
    index = index_values("zebra", "Apple", "éclair", "banana", "Mango", "张三", "李四", "阿明", "1984")
    values = [hit.document["v"] for hit in index.search("", sort="v").hits]
    assert values == ["1984", "Apple", "banana", "éclair", "Mango", "zebra", "阿明", "李四", "张三"]
    assert get_warnings(index, sort="v") == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"filters": {"$and": []}}, r"filters.\$and: expected a list"),
        ({"filters": {"$or": [{}]}}, r"filters.\$or\[0\]: expected an object"),
        ({"filters": {"$not": [{"a": 1}]}}, r"filters.\$not: expected an object"),
        ({"filters": {"$or": [{"a": {"eq": 1}}]}}, "unknown field `eq`"),
        ({"filters": {"$or": [{"a": n} for n in range(101)]}}, "at most 100 conditions"),
        ({"filters": {"$or": [{"a": list(range(6000))}] * 2}}, "at most 10000 values"),
        ({"filters": json.loads('{"$not":' * 9 + '{"a": 1}' + "}" * 9)}, "8 levels"),
        ({"filters": {"a": {"gt": "01/02/2026"}}}, "unambiguous date"),
        ({"filters": {"a": {"gt": 5, "lt": "now"}}}, "all numbers or all dates"),
        ({"filters": {"_id": {"exists": False}}}, "takes only a value"),
        ({"sort": list("abcdef")}, "sort"),
        ({"sort": ["a", "_score"]}, "cannot be combined"),
        ({"fields": list(map(str, range(10_000)))}, "up to 200 fields"),
    ],
)
def test_invalid_requests_are_refused(demo, options, message):
    with pytest.raises(InvalidInputError, match=message):
        demo.search("", **options)


def test_largest_filter_runs(index_values):
    index = index_values("2026-01-01", "2027-01-01")
    filters = {"$or": [{"v": {"not": ["2026-01-01", *range(90)], "lte": 2030}} for _ in range(99)]}
    assert select_ids(index, filters) == "b"
    assert search_ids(index, "x", filters=json.loads('{"$not":' * 8 + '{"v": "2026/1/1"}' + "}" * 8)) == ["a"]


def test_list_filter_fields_visits_every_level():
    assert list_filter_fields({"a": 1, "$or": [{"$not": {"b": 1}}, {"$and": [{"c": 1, "a": 2}]}]}) == ["a", "b", "c"]


def test_cli_and_http_accept_operators_and_sort_keys(run_cli, api, tmp_path):
    (tmp_path / "rows.csv").write_text("id,text,brand,price\na,x,acme,5\nb,x,Acme,9\nc,x,bolt,7\nd,x,bolt,1\n")
    run_cli("index", "filter-operators", "rows.csv", "--timezone", "Asia/Tokyo")
    filters = {"$or": [{"brand": "bolt"}, {"$not": {"price": {"gt": 100}}}]}
    command = ("search", "filter-operators", "", "--json", "--filter", json.dumps(filters), "--filter", "price>1")
    path, filters = "/v1/indexes/filter-operators/search", {**filters, "price": {"gt": 1}}
    results = [
        run_cli(*command, "--sort", "brand,-price"),
        run_cli(*command, "--filter", "price>0", "--sort", "brand", "--sort", "price:desc"),
        api.post(path, json={"query": "", "filters": filters, "sort": ["brand", "-price"]}).json,
        api.get(path, query_string={"q": "", "filters": json.dumps(filters), "sort": "brand,-price"}).json,
    ]
    assert [[hit["id"] for hit in result["hits"]] for result in results] == [["b", "a", "c"]] * 4
    assert run_cli("status", "filter-operators", "--json")["settings"]["timezone"] == "Asia/Tokyo"
    assert api.delete("/v1/indexes/filter-operators").status_code == 200
