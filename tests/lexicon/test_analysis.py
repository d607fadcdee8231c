import unicodedata

import jieba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from synrank.lexicon.analysis.analyzer import Analyzer
from synrank.lexicon.analysis.morphology import find_variants
from synrank.lexicon.analysis.normalizer import normalize_text
from synrank.lexicon.analysis.token_batch import TokenBatch, hash_terms

any_text = st.text(st.one_of(st.characters(), st.sampled_from("手机軟件的 a股c+.#'\n\x1e\x1f\x01\ud800")), max_size=40)


@pytest.mark.parametrize(
    ("text", "expected_tokens"),
    [
        ("A股行情", ["a股", "行情"]),
        ("ThinkPad X200", ["thinkpad", "x200"]),
        ("C++ 和 C# 教程", ["c++", "和", "c#", "教程"]),
        ("ＵＳＢ３．０", ["usb", "3.0"]),
        ("iPhone15 256GB 5G", ["iphon", "15", "256", "gb", "5g"]),
        ("軟件", ["软件"]),
        ("café", ["cafe"]),
        (unicodedata.normalize("NFD", "café"), ["cafe"]),
        ("买T恤", ["买", "t恤"]),
        ("AAA股", ["aaa", "股"]),
        ("The user’s running dogs.", ["the", "user", "run", "dog"]),
        ("zero\u200bwidth", ["zerowidth"]),
        ("…！", []),
    ],
)
def test_tokenize_text(text, expected_tokens):
    assert Analyzer().tokenize_text(text) == expected_tokens


def test_chinese_segmentation_matches_jieba(sample):
    clauses = [
        c for d in sample for c in d["text"].replace("。", "，").split("，") if c and min(c) >= "一" and max(c) <= "龥"
    ]
    match_count = sum(
        Analyzer().tokenize_text(clause) == jieba.lcut(normalize_text(clause)) for clause in clauses[:200]
    )
    assert match_count >= 198


def test_dictionary_entries_are_normalised_and_match_whole_words():
    analyzer = Analyzer(["重疾險Ａ款", "AI", "韩玉赏鉴", "AI助手"])
    assert analyzer.tokenize_text("买重疾险a款和韩玉赏鉴") == ["买", "重疾险a款", "和", "韩玉赏鉴"]
    assert analyzer.tokenize_text("email AI助手 bonsai助手") == ["email", "ai助手", "bonsai", "助手"]


@given(st.lists(st.tuples(any_text, any_text), max_size=4))
def test_token_stream_round_trip(documents):
    analyzer = Analyzer()
    batch = TokenBatch(analyzer.analyze_documents(documents).token_streams)
    assert len(batch) == len(documents)
    for document_index, fields in enumerate(documents):
        words = [word for field in fields for word in analyzer.tokenize_text(field)]
        assert batch.body.keys[batch.body.get_row_slice(document_index)].tolist() == hash_terms(words).tolist()


def test_term_hashes_match_fnv1a():
    def compute_fnv1a(word):
        state = 0xCBF29CE484222325
        for code_unit in np.frombuffer(word.encode("utf-16-le"), np.uint16).tolist():
            state = (state ^ code_unit) * 0x100000001B3 % 2**64
        return state

    assert hash_terms(["医生", "doctor"]).view(np.uint64).tolist() == [compute_fnv1a("医生"), compute_fnv1a("doctor")]


def test_find_variants():
    assert "photograph" in dict(find_variants("photo"))
    assert "smartphon" in dict(find_variants("phone"))
    assert "phone" in dict(find_variants("smartphon"))
    assert "plant" not in dict(find_variants("plan"))
    assert "nonstop" not in dict(find_variants("stop"))
    assert find_variants("car") == []
