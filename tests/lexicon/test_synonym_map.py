import pytest
from hypothesis import given, strategies

from synrank.core.errors import InvalidInputError
from synrank.lexicon.analysis.analyzer import Analyzer
from synrank.lexicon.resources.synonym_map import SynonymMap, Vocabulary, parse_word_list


def expand_query(rules, query):
    analyzer = Analyzer()
    replacements = SynonymMap(Vocabulary(synonyms=rules), analyzer).find_replacements(analyzer.tokenize_text(query))
    return sorted(" ".join(replacement.words) for _, replacement in replacements)


def test_solr_rules():
    rules = ["# a comment", "", "TV, Televisions", "pixima => pixma", "金拱门，麦当劳", "usb stick,flash drive"]
    assert expand_query(rules, "tv") == ["televis"]
    assert expand_query(rules, "pixima") == ["pixma"]
    assert expand_query(rules, "pixma") == []
    assert expand_query(rules, "附近的金拱門") == ["麦当劳"]
    assert expand_query(rules, "cheap USB sticks") == ["flash drive"]
    assert expand_query(rules, "usb cable") == []


@pytest.mark.parametrize("invalid_rule", ["a =>", "=> b", "a => b => c", "lonely"])
def test_invalid_rule_error_reports_line(invalid_rule):
    with pytest.raises(InvalidInputError, match=r"syn\.txt:2:"):
        SynonymMap(Vocabulary(synonyms=["a, b", invalid_rule]), Analyzer(), {"synonyms": "syn.txt"})


def test_jieba_and_ik_dictionaries():
    text = "云计算 5\r\n李小福 2 nr\n凱特琳 nz\nEdu Trust认证 2000\n\nelasticsearch\nice tea\n"
    assert parse_word_list(text) == ["云计算", "李小福", "凱特琳", "Edu Trust认证", "elasticsearch", "ice tea"]


RULE_FRAGMENTS = strategies.sampled_from(
    [",", "，", "、", "=>", "＝＞", "\\", "#", " ", "\n", "\0", "\ud800", "tv", "医生"]
)
RULES = strategies.lists(RULE_FRAGMENTS | strategies.text(max_size=4), max_size=8).map("".join)


@given(strategies.sampled_from(["synonyms", "forbidden"]), strategies.lists(RULES, max_size=3))
def test_any_rule_compiles_or_names_its_line(list_name, rules):
    analyzer, messages = Analyzer(), []
    try:
        synonym_map = SynonymMap(Vocabulary(**{list_name: rules}), analyzer)
    except InvalidInputError as error:
        messages.append(str(error))
    else:
        replacements = synonym_map.find_replacements(analyzer.tokenize_text(" ".join(rules)))
        assert all(replacement.rule in map(str.strip, rules) for _, replacement in replacements)
    prefixes = tuple(f"{list_name}:{line_number}: " for line_number in range(1, len(rules) + 1))
    assert all(message.startswith(prefixes) for message in messages)
