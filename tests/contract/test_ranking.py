"""Relevance ordering on every engine and in the rerank API."""

import pytest

from tests.support.results import search_ids, search_scores

BACKGROUND_DOCUMENTS = ["今天天气晴朗", "股票市场上涨", "a quiet evening at home"]
RANKING_CASES = [
    ("医生", "大夫", "病人"),
    ("医生", "大夫", "先生"),
    ("医生", "这位大夫很有经验", "这位学生很有经验"),
    ("西红柿", "西红柿", "番茄"),
    ("酒店", "这家酒店不错", "这家大酒店不错"),
    ("美丽的城市", "漂亮的城市", "丑陋的城市"),
    ("减少成本", "削减成本", "增加成本"),
    ("男装", "男装", "女装"),
    ("红色", "红色连衣裙", "革命历史"),
    ("手机", "华为手机", "华为手机壳"),
    ("手机", "新款华为手机", "手机支架"),
    ("laptop", "Acme laptop", "Acme laptop bag"),
    ("A股", "A股行情", "B股行情"),
    ("维生素A", "维生素A的作用", "维生素C的作用"),
    ("IT行业", "IT行业前景", "金融行业前景"),
    ("X200", "ThinkPad X200", "ThinkPad X300"),
    ("X200", "ThinkPad X200", "ThinkPad T200"),
    ("C++ 教程", "C++ 教程", "C# 教程"),
    ("C++ 教程", "C++ 教程", "C 教程"),
    ("地铁3号线", "地铁3号线", "地铁13号线"),
    ("cafe", "un café noir", "un caf noir"),
    ("iphone 15", "iPhone15", "iPhone14"),
]


@pytest.mark.parametrize(("query", "better", "worse"), RANKING_CASES)
def test_pairwise_order_in_search(create_index, query, better, worse):
    scores = search_scores(create_index(better, worse, *BACKGROUND_DOCUMENTS), query)
    assert scores[better] > scores.get(worse, 0)


@pytest.mark.parametrize(("query", "better", "worse"), RANKING_CASES)
def test_pairwise_order_in_rerank_api(embedded, query, better, worse):
    scores = {result.index: result.score for result in embedded.rerank(query, [worse, better])}
    assert scores[1] > scores[0]


def test_exact_term_outranks_rarer_synonym(create_index):
    index = create_index("番茄的做法", *(f"西红柿的做法{n}" for n in range(20)))
    assert search_ids(index, "西红柿")[-1] == "番茄的做法"


def test_co_hyponyms_are_not_retrieved(create_index):
    assert search_ids(create_index("美国经济", "日本经济"), "美国") == ["美国经济"]


def test_single_character_fallback_requires_few_hits(create_index):
    index = create_index("洗手", "飞机", *(f"手机{n}号" for n in range(12)))
    assert index.search("手机").total == 12
    assert {"洗手", "飞机"}.isdisjoint(search_ids(index, "手机"))
    assert "飞机" in search_ids(index, "飞行员")


@pytest.mark.parametrize(("canonical", "variant"), [("usb3.0", "ＵＳＢ３．０"), ("软件", "軟件"), ("cafe", "Café")])
def test_normalized_variants_score_equally(create_index, canonical, variant):
    index = create_index(canonical, variant, *BACKGROUND_DOCUMENTS)
    scores = search_scores(index, canonical)
    assert scores[canonical] == scores[variant]
    assert scores == search_scores(index, variant)
    assert index.get(variant).document["text"] == variant


@pytest.mark.parametrize(("query", "text"), [("to be or not to be", "To be, or not to be"), ("的", "我的书")])
def test_stop_word_only_query(create_index, query, text):
    assert search_ids(create_index(text, "别处", "elsewhere"), query) == [text]


def test_query_syntax_is_plain_text(create_index):
    assert search_ids(create_index("the title b", "other"), 'title:(a OR "b') == ["the title b"]


def test_user_dictionary(create_index):
    index = create_index("重疾险A款", "重疾险B款", "email", "AI", dictionary=["重疾險ａ款", "AI"])
    assert search_ids(index, "重疾险a款")[0] == "重疾险A款"
    assert index.get("重疾险A款").keywords == ["重疾险a款"]
    assert search_ids(index, "AI") == ["AI"]


def test_user_stop_words(create_index):
    index = create_index("包邮 手机", "包邮 袜子", stop_words=["包邮"])
    assert search_ids(index, "包邮 手机") == ["包邮 手机"]
    assert index.get("包邮 手机").keywords == ["手机"]


def test_multi_word_synonym_rule(create_index):
    index = create_index("usb stick", "flash drives", "usb cable", "drive a car", "camera flash")
    index.set_vocabulary(synonyms=["usb stick, flash drive"])
    assert search_ids(index, "usb stick") == ["usb stick", "flash drives", "usb cable"]
    assert search_ids(index, "usb stick", match="all") == ["usb stick", "flash drives"]


def test_synonym_rule_outranks_character_overlap(create_index):
    index = create_index("键盘", "flash drive")
    index.set_vocabulary(synonyms=["U盘, flash drive"])
    assert search_ids(index, "U盘") == ["flash drive", "键盘"]


def test_word_break_variants_match(create_index):
    index = create_index("Wi-Fi router", "blue T-shirt", "USB-C cable", "smartphone", "other")
    hit_ids = [search_ids(index, query) for query in ("wifi", "tshirts", "usbc", "smart phone")]
    assert hit_ids == [["Wi-Fi router"], ["blue T-shirt"], ["USB-C cable"], ["smartphone"]]


def test_chinese_rule_matches_across_token_boundaries(create_index):
    index = create_index("东北人爱吃洋柿子炒蛋", "柿子熟了")
    index.set_vocabulary(synonyms=["番茄, 洋柿子"])
    (hit,) = index.search("番茄", explain=True).hits
    assert '<mark class="synonym">洋柿子</mark>' in hit.highlight["text"]
    assert hit.explanation.matches[0].through == "番茄, 洋柿子"


@pytest.mark.parametrize(
    "vocabulary",
    [
        {"forbidden": ["大夫, 医生"]},
        {"protected": ["医生"]},
        {"protected": ["大夫"]},
        {"disabled": ["thesaurus", "hownet"]},
    ],
)
def test_vocabulary_can_disable_synonym(create_index, vocabulary):
    index = create_index("医生", "大夫", "大夫 开药", "天气 开药")
    index.set_vocabulary(**vocabulary)
    assert search_ids(index, "医生") == ["医生"]
    hit = next(hit for hit in index.search("医生 开药", explain=True).hits if hit.id == "大夫 开药")
    assert [match.query for match in hit.explanation.matches] == ["开药"]


def test_long_document_and_query(create_index):
    filler = "今天天气晴朗，大家出门散步。" * 14_300
    index = create_index({"id": "long", "text": filler + "最后提到量子纠缠。"}, "别的内容")
    (hit,) = index.search("量子纠缠").hits
    assert hit.highlight["text"].endswith("<mark>量子纠缠</mark>。")
    long_query = " ".join(f"word{chr(97 + n % 26)}{chr(97 + n // 26 % 26)} {chr(0x5E00 + n)}" for n in range(1500))
    assert "long" in search_ids(index, "量子纠缠 量子纠缠 " + long_query)
