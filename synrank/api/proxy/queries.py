"""Extraction of the query text and the searched fields from Elasticsearch's query DSL."""

import re
from collections.abc import Iterator
from typing import Any

from synrank.core import limits

Json = dict[str, Any]
ANY_FIELD = "*"

_MATCH_QUERY_TYPES = ("match", "match_phrase", "match_phrase_prefix", "match_bool_prefix")
# Only scoring clauses: filters and exclusions do not affect the ranking.
_SCORING_CLAUSES = {
    "bool": ("must", "should"),
    "dis_max": ("queries",),
    "function_score": ("query",),
    "script_score": ("query",),
    "boosting": ("positive",),
}
_OPERAND = r'(?:"[^"]*"|\([^()]*\)|[^\s()]+)'
_EXCLUDED = re.compile(rf"(?:(?<![^\s(])[-!]|\bNOT\s+)(?:[\w.*]+:)?{_OPERAND}")
_RANGE = re.compile(r"(?:[\w.*]+:)?(?:[\[{][^\[\]{}]* TO [^\[\]{}]*[\]}])|[\w.*]+:[<>]=?\S+|_exists_:\S+")
_FIELD = re.compile(r"(?<![\w.*\\])([\w.*]+):(?!//)")
_SYNTAX = re.compile(r"\b(?:AND|OR)\b|[~^][0-9.]*|[*?\\]")


def extract_text_clauses(query: Any, depth: int = 0) -> Iterator[tuple[str, dict[str, float]]]:
    """Yield the text and the field boosts of each scoring full-text clause in `query`."""
    if isinstance(query, list):
        for clause in query:
            yield from extract_text_clauses(clause, depth + 1)
    if not isinstance(query, dict) or depth > limits.MAX_NESTING_DEPTH:
        return
    for query_type, body in query.items():
        if not isinstance(body, dict):
            continue
        if query_type in _SCORING_CLAUSES:
            yield from extract_text_clauses([body.get(clause) for clause in _SCORING_CLAUSES[query_type]], depth + 1)
        elif query_type in _MATCH_QUERY_TYPES:
            for field, value in body.items():
                options = value if isinstance(value, dict) else {"query": value}
                if isinstance(options.get("query"), str):
                    yield options["query"], {field: _parse_boost(options.get("boost", 1))}
        elif query_type in ("multi_match", "combined_fields") and isinstance(body.get("query"), str):
            yield body["query"], parse_weighted_fields(body.get("fields"))
        elif query_type in ("query_string", "simple_query_string") and isinstance(body.get("query"), str):
            yield strip_query_syntax(
                body["query"],
                parse_weighted_fields(body.get("fields") or body.get("default_field")),
                query_type == "query_string",
            )


def strip_query_syntax(
    text: str, fields: dict[str, float], has_field_syntax: bool = True
) -> tuple[str, dict[str, float]]:
    """Return the query string `text` without operators, ranges and negated terms, and the fields that it searches."""
    text = _EXCLUDED.sub(" ", text[: limits.MAX_QUERY_CHARACTERS])
    if has_field_syntax:
        text = _RANGE.sub(" ", text)
        explicit_fields = dict.fromkeys(_FIELD.findall(text), 1.0)
        unqualified_text = re.sub(rf"[\w.*]+:{_OPERAND}|\b(?:AND|OR)\b|\W", "", text)
        text, fields = (
            _FIELD.sub(" ", text),
            explicit_fields | (fields if unqualified_text or not explicit_fields else {}),
        )
    return _SYNTAX.sub(" ", text), fields


def parse_weighted_fields(fields: Any) -> dict[str, float]:
    """Parse field specifications such as `title^3` into a mapping from field name to boost."""
    names = [fields] if isinstance(fields, str) else fields if isinstance(fields, list) else []
    partitions = (name.partition("^") for name in names if isinstance(name, str))
    return {name: _parse_boost(boost or 1) for name, _, boost in partitions} or {ANY_FIELD: 1.0}


def _parse_boost(boost: Any) -> float:
    try:
        return min(max(float(boost), 0.01), 100.0)
    except TypeError, ValueError:
        return 1.0
