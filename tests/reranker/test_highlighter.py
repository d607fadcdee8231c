"""Highlights mark exactly the matching source text, however the analysis changed it."""

import html
import re

from hypothesis import given
from hypothesis import strategies as st

from synrank.reranker.query.preparation import prepare_query
from synrank.reranker.response.highlighter import highlight_sources
from synrank.reranker.scoring.query_matches import QueryMatches

FILLER = st.lists(
    st.sampled_from(
        [*"<>&\"' ½㎏Ａ\n\u0301\u200b𠀀😀ﬁ", "頭髮", "乾燥", "c++", "3.5", "it's", "cafés", "x" * 70, "T恤"]
    ),
    max_size=10,
).map("".join)


def highlight_text(context, query, text, title=""):
    batch = context.mapper.analyze_fields([[title, text]])
    (highlight,) = highlight_sources(
        QueryMatches(prepare_query(query, context), batch), {0: {"title": title, "text": text}}
    )
    return highlight


@given(FILLER, FILLER, st.sampled_from([("手机", "手機"), ("run", "RUNNING"), ("resume", "Résume\u0301")]))
def test_only_the_match_is_marked_and_everything_is_escaped(context, prefix, suffix, query_and_match):
    query, match = query_and_match
    text = f"{prefix}, {match}, {suffix}"
    snippet = highlight_text(context, query, text)["text"]
    assert re.findall("<mark>(.*?)</mark>", snippet) == [match]
    unmarked = re.sub("</?mark>", "", snippet)
    assert not set(unmarked) & set("<>\"'")
    assert html.unescape(unmarked) == text if len(text) <= 160 else html.unescape(unmarked).strip("…") in text


def test_a_word_after_a_truncated_token_is_marked(context):
    snippet = highlight_text(context, "lantern", f"{'9f' * 32}.png shows a lantern")["text"]
    assert snippet.endswith("shows a <mark>lantern</mark>")


def test_the_snippet_shows_the_window_with_the_most_query_terms(context):
    text = "A lantern. " + "Nothing to see here. " * 50 + "The paper lantern glows. " + "More filler text. " * 50
    highlight = highlight_text(context, "paper lantern", text, "Lanterns")
    assert highlight["title"] == "<mark>Lanterns</mark>"
    assert re.fullmatch(r"….{30,60}<mark>paper</mark> <mark>lantern</mark> glows\..{200,290}…", highlight["text"])


def test_the_longest_markup_fits(context):
    snippet = highlight_text(context, "猫 医生", "猫\"大夫'" * 200)["text"]
    assert snippet.count("<mark>猫</mark>&quot;") == snippet.count('<mark class="synonym">大夫</mark>&#x27;') == 32
