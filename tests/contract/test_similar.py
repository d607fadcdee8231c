import pytest

from synrank.core.errors import InvalidInputError, NotFoundError

ARTICLE = "市政府宣布地铁新线路下月开通，沿线居民出行将更加方便，首班车早上六点发车。"
RELATED_ARTICLE = "地铁新线路进入试运行阶段，工程师正在检查信号系统和站台屏蔽门是否正常。"


def test_similar_in_three_document_index(create_index):
    index = create_index("如何挑选跑步鞋", "跑步鞋选购指南", "红烧肉的做法")
    (hit,) = index.similar("如何挑选跑步鞋").hits
    assert hit.id == "跑步鞋选购指南"
    assert "跑步" in "".join(hit.shared)


def test_synonyms_make_documents_similar(create_index):
    (hit,) = create_index("番茄", "西红柿", "汽车").similar("番茄").hits
    assert (hit.id, hit.shared) == ("西红柿", ["番茄 ≈ 西红柿"])


def test_duplicates_are_excluded_and_near_duplicates_collapsed(create_index):
    index = create_index(
        *({"id": f"reprint{n}", "text": ARTICLE + "（转载）" * (n % 2)} for n in range(60)),
        {"id": "other", "text": RELATED_ARTICLE},
        {"id": "other-again", "text": RELATED_ARTICLE + "图"},
        *({"id": f"stranger{n}", "text": f"红烧肉要用小火慢炖{n}分钟。"} for n in range(600)),
    )
    for result in (index.similar("reprint0"), index.similar(text=ARTICLE)):
        (hit,) = result.hits
        assert {hit.id, *hit.copies} == {"other", "other-again"}


def test_near_duplicate_with_distinct_keywords_is_detected(create_index):
    body = " ".join(f"b{n}x" for n in range(300))
    duplicates = ({"id": site, "text": body + 3 * "".join(f" {site}{n}x" for n in range(20))} for site in "pqr")
    index = create_index(*duplicates, {"id": "related", "text": body[:700]})
    assert not {hit.id for hit in index.similar("p").hits} & {"q", "r"}
    assert [{hit.id, *hit.copies} for hit in index.similar("related").hits] == [{"p", "q", "r"}]


def test_filters_recency_and_methods(create_index):
    index = create_index(
        {"id": "source", "text": ARTICLE},
        {"id": "old", "text": RELATED_ARTICLE, "day": "2001-01-01"},
        {"id": "new", "text": "地铁线路票价调整，居民出行成本下降。", "day": "2099-01-01"},
    )
    assert [hit.id for hit in index.similar("source", filters={"day": {"lt": "now-7d"}}).hits] == ["old"]
    assert index.similar("source", boost=[{"field": "day", "half_life_days": 7, "weight": 9}]).hits[0].id == "new"
    assert len(index.similar("source", method="cd_sim").hits) == 2
    assert index.similar("source", min_score=0.8).hits == index.similar(text="").hits == []
    with pytest.raises(NotFoundError):
        index.similar("absent")
    with pytest.raises(InvalidInputError, match="either id or text"):
        index.similar()
