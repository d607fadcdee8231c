import datetime
import random

import pytest

from synrank.core.errors import InvalidInputError
from synrank.reranker.similarity import load_similarities
from tests.support.results import search_ids, search_scores

PRODUCTS = [
    {
        "id": "a",
        "text": "red shoes",
        "price": 100,
        "tags": ["new", "sale"],
        "day": "2026-01-31T15:00:00Z",
        "stock": True,
    },
    {"id": "b", "text": "blue shoes", "price": "9.50", "tags": ["sale"], "day": "2026/2/1", "stock": False},
    {"id": "c", "text": "red hat", "price": -3, "maker": {"name": "Acme"}, "day": "2025年12月1日"},
    {"id": "d", "text": "red shoes and socks", "tags": "sale"},
    {"id": "e", "text": "green shoes", "price": 100},
]


def test_filters(create_index):
    index = create_index(*PRODUCTS)
    for filters, expected in [
        ({"tags": "sale"}, "abd"),
        ({"tags": ["new", "other"]}, "a"),
        ({"tags": []}, ""),
        ({"tags": {"not": "new"}}, "bcde"),
        ({"price": {"gte": 9.5, "lt": 100}}, "b"),
        ({"price": {"gt": -3}}, "abe"),
        ({"price": {"lte": 0}}, "c"),
        ({"price": 9.5}, "b"),
        ({"price": {"gt": 5, "lt": 1}}, ""),
        ({"price": {"exists": False}}, "d"),
        ({"day": {"gte": "2026-01-01", "lte": "2026-01-31"}}, "a"),
        ({"day": {"gt": "2026-01-31"}}, "b"),
        ({"stock": True, "price": 100}, "a"),
        ({"maker.name": "Acme"}, "c"),
        ({"_id": ["a", "e"]}, "ae"),
        ({'no "such] field:': {"gt": 1}}, ""),
    ]:
        assert "".join(search_ids(index, "", filters=filters)) == expected, filters
    assert sorted(search_ids(index, "shoes", filters={"tags": "sale"})) == ["a", "b", "d"]
    with pytest.raises(InvalidInputError, match=r"filters\.day"):
        index.search("", filters={"day": {"gt": "yesterday"}})


def test_numeric_filter_matches_equivalent_representations(create_index):
    prices = {"a": "19.90", "b": "20.00", "c": 20, "d": 2**60, "e": 2**60 + 1}
    index = create_index(*({"id": id, "text": "x", "price": price} for id, price in prices.items()))
    for condition, expected_ids in (
        (19.9, "a"),
        ([19.9, 20], "abc"),
        ({"not": 20}, "ade"),
        ("20", "c"),
        (2**60, "d"),
        ([], ""),
    ):
        assert search_ids(index, "", filters={"price": condition}) == list(expected_ids)


def test_date_upper_bound_includes_entire_day(create_index):
    index = create_index({"id": "noon", "text": "x", "at": "2026-01-31T12:00"})
    for day in ("2026-01-31", "31 Jan 2026", "２０２６年１月３１日"):
        assert search_ids(index, "", filters={"at": {"lte": day}}) == ["noon"]


def test_non_numeric_and_missing_fields_produce_warnings(create_index):
    index = create_index(*PRODUCTS, {"id": "f", "text": "hat", "day": "01/02/2026"})
    assert "In 1 of the documents, 'day' is not" in index.search("", filters={"day": {"gt": "2026-01-01"}}).warnings[0]
    assert index.search("", filters={"price": {"gt": 0}}).warnings is None
    assert index.search("", sort="prize").warnings == [
        "No document has a value in the field 'prize'. Did you mean 'price'?"
    ]


def test_facets_count_every_hit(create_index):
    result = create_index(*PRODUCTS).search("shoes", facets=["tags", "price", "nothing"], size=1, window=1)
    assert result.facets == {"tags": {"sale": 3, "new": 1}, "price": {"100": 2, "9.50": 1}, "nothing": {}}
    assert (result.total, result.total_is_exact) == (4, True)


def test_sort(create_index):
    index = create_index(*PRODUCTS)
    for sort, expected in [
        ("price", "cbaed"),
        ("-price", "aebcd"),
        ("day:desc", "bacde"),
        ("tags", "abdce"),
        ("nothing", "abcde"),
        ("-_id", "edcba"),
    ]:
        assert "".join(search_ids(index, "", sort=sort)) == expected, sort
    assert search_ids(index, "shoes", sort="price", from_=1, size=2) == ["a", "e"]


def test_sort_excludes_character_only_matches(create_index):
    index = create_index({"id": "corn", "text": "玉米", "price": 9}, {"id": "phone", "text": "小米", "price": 1})
    assert (search_ids(index, "玉米"), search_ids(index, "玉米", sort="price")) == (["corn", "phone"], ["corn"])


def test_match_all_requires_every_term(create_index):
    index = create_index(*PRODUCTS, "大夫的建议", "大夫")
    assert sorted(search_ids(index, "red shoes", match="all")) == ["a", "d"]
    assert search_ids(index, "医生建议", match="all") == ["大夫的建议"]


def test_weighted_fields(create_index):
    field_names = ("title", "text", "brand")
    index = create_index(
        *({"id": field, **dict.fromkeys(field_names, "plain"), field: "acme"} for field in field_names),
        fields={"brand": 10},
    )
    hit_ids = search_ids(index, "acme", method="bm25")
    assert hit_ids == ["brand", "title", "text"]
    assert index.search("acme", filters={"brand": "acme"}).hits[0].highlight == {"brand": "<mark>acme</mark>"}


def test_boosts(create_index):
    today = datetime.date.today()
    index = create_index(
        {"id": "a", "text": "news", "views": 5, "day": str(today - datetime.timedelta(400))},
        {"id": "b", "text": "news", "views": 5000},
        {"id": "c", "text": "news", "day": str(today)},
    )
    assert search_ids(index, "news", boost=[{"field": "views"}]) == ["b", "a", "c"]
    assert search_ids(index, "news", boost=[{"field": "day", "half_life_days": 100}]) == ["c", "a", "b"]


@pytest.mark.parametrize("options", [{}, {"method": "cd_sim", "blend": 0}, {"boost": [{"field": "n"}]}])
def test_paging_across_the_window(create_index, options):
    index = create_index(*({"id": n, "text": "医生 " * (1 + n % 4) + "天气 " * (n % 7), "n": n} for n in range(35)))
    pages = [index.search("医生", window=20, size=8, from_=start, **options).hits for start in range(0, 48, 8)]
    assert [len(page) for page in pages] == [8, 8, 8, 8, 3, 0]
    hits = [hit for page in pages for hit in page]
    assert len({hit.id for hit in hits}) == 35
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


def test_empty_results(create_index):
    index = create_index("something")
    assert (index.search("absent").hits, index.search("?!").total) == ([], 0)
    assert (index.search("something", size=0).hits, index.search("something", size=0).total) == ([], 1)
    assert index.cluster("absent").clusters == []


def test_highlights(create_index):
    index = create_index(
        {"id": 1, "text": "½ ㎏\n\n<b>新買的手機"},
        {
            "id": 2,
            "title": "大夫",
            "text": "Start. " + "filler words " * 100 + "The Runners were running & more. " + "tail " * 100,
        },
    )
    assert index.search("手机").hits[0].highlight == {"text": "½ ㎏\n\n&lt;b&gt;新買的<mark>手機</mark>"}
    highlight = index.search("医生 runs").hits[0].highlight
    assert highlight["title"] == '<mark class="synonym">大夫</mark>'
    assert "were <mark>running</mark> &amp; more" in highlight["text"]
    assert highlight["text"][0] == highlight["text"][-1] == "…"


def test_explanation_sums_to_score_and_reports_thesaurus_code(create_index):
    exact, synonym = create_index("医生开药", "大夫开药", "天气").search("医生", explain=True).hits
    for hit in (exact, synonym):
        assert sum(contribution.score for contribution in hit.explanation.signals) == pytest.approx(hit.score, abs=1e-4)
    assert (exact.explanation.bm25_rank, synonym.explanation.bm25_rank) == (1, None)
    assert synonym.explanation.matches[0].to_dict() == {
        "query": "医生",
        "document": "大夫",
        "via": "synonym",
        "strength": 1.0,
        "through": "Ae15A01=",
    }


def test_zero_blend_search_score_equals_compare_score(client, create_index):
    index = create_index("医生给病人看病", "大夫喜欢钓鱼", "父亲是医生")
    for method in load_similarities().keys() - {"auto", "bm25", "space"}:
        for hit in index.search("医生看病", method=method, blend=0, explain=True).hits:
            assert hit.score == pytest.approx(
                client.compare("医生看病", hit.id, method, index=index.name).score, abs=1e-5
            )


def test_rankings_do_not_depend_on_engine_order_or_batches(client, name, sample, demo):
    shuffled = random.Random(1).sample(sample, len(sample))
    index = client.index(name, shards=3, replicas=0)
    index.add([{**document, "text": "旧的内容 医生"} for document in shuffled[:30]])
    for start in range(0, len(shuffled), 66):
        index.add(shuffled[start : start + 66])
    for query in ("医生", "便宜的酒店", "cheap running shoes", "手机"):
        assert search_scores(index, query) == pytest.approx(search_scores(demo, query), abs=1e-5)
