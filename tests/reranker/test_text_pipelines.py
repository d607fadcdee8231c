"""Comparing, analysing and reranking texts that are in no index."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from synrank.lexicon.analysis.analyzer import JIEBA_DICTIONARY
from synrank.lexicon.array_cache import locate_package_file
from synrank.reranker.similarity import load_similarities

texts = st.lists(
    st.sampled_from(["医生看病", "大夫", "病人很多", "the doctor", "", "手机壳", "！"]), min_size=1, max_size=60
)


@pytest.mark.parametrize("method", sorted(load_similarities().keys() - {"space"}))
@given(texts=texts)
def test_rerank_score_is_batch_independent(embedded, method, texts):
    batch_scores = {texts[result.index]: result.score for result in embedded.rerank("医生 doctor", texts, method)}
    assert batch_scores[texts[0]] == pytest.approx(embedded.rerank("医生 doctor", texts[:1], method)[0].score, abs=2e-6)
    assert all(0 <= score <= 1 for score in batch_scores.values())


def test_threshold_separates_relevant_from_irrelevant(embedded):
    texts = ["感冒发烧时应该多喝水，必要时去看医生。", "发烧三天不退要找大夫。", "今天的股市下跌了。"]
    scores = {result.index: result.score for result in embedded.rerank("发烧看医生", texts)}
    assert scores[0] > scores[1] > 0.2 > scores[2]


def test_compare_all_warns_about_unavailable_method(embedded):
    result = embedded.compare("医生", "大夫", "all")
    assert result.scores.keys() == load_similarities().keys()
    assert result.scores["space"] is None
    assert "synrank space" in result.warnings[0]
    assert result.score > embedded.compare("医生", "病人").score
    assert embedded.compare("医生给孩子看病", "医生给孩子看病").score == 1
    assert embedded.compare("医生给孩子看病", "大夫为儿童治病").score > 0.4


def test_keyword_weights_match_published_formula(embedded):
    result = embedded.analyze("医生和医生的苹果。The doctors came.")
    assert result.words == ["医生", "和", "医生", "的", "苹果", "the", "doctors", "came"]
    weights = {keyword.word: keyword.weight for keyword in result.keywords}
    assert list(weights) == ["医生", "苹果", "doctors", "came"]
    assert weights["医生"] == pytest.approx(embedded.analyze("医生").keywords[0].weight * 2 / 5, abs=1e-5)
    assert result.codes["医生"] == ["Ae15A01="]
    assert "cure|医治" in result.sememes["医生"]


def test_small_world_keywords_form_compounds(embedded):
    text = "甲A联赛今天开幕。球迷关注甲A联赛的比赛，教练说甲A联赛的水平在提高。球员为比赛训练，球迷为球员加油。"
    assert "甲a联赛" in [keyword.word for keyword in embedded.analyze(text, keywords="small_world").keywords]


def test_long_unrelated_texts_score_low(embedded):
    dictionary = locate_package_file(*JIEBA_DICTIONARY).read_text("utf-8").splitlines()
    common_words = [word for word, count, _ in map(str.split, dictionary) if int(count) > 100]
    random.Random(0).shuffle(common_words)
    first, second = ("，".join(common_words[offset:14_000:2]) for offset in (0, 1))
    assert embedded.compare(first, second).score < 0.2
    assert embedded.compare(first, first[1_000:]).score > 0.9


@pytest.mark.parametrize("method", ["auto", "lcs"])
def test_long_text_equals_itself(embedded, sample, method):
    text = ("".join(document["text"] for document in sample) * 10)[:50_000]
    assert len(text) == 50_000
    assert embedded.compare(text, text, method).score == pytest.approx(1, abs=1e-4)
