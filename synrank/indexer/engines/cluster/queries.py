"""Translation of engine queries to the query DSL. User text only becomes the value of a `term`, never syntax."""

from collections.abc import Sequence
from typing import Any

from synrank.indexer.engines.interface import (
    ANALYSED_FIELDS,
    ID_FIELD,
    Clause,
    EngineQuery,
    Filter,
    ScanFilter,
    Sort,
    get_facet_size,
)

Json = dict[str, Any]

_VALUES_PATH = "synrank.values"
_IS_ANALYSED_QUERY = {"exists": {"field": "synrank.generation"}}
_MAX_TOTAL_HITS = 10_000


def build_search_body(engine_query: EngineQuery) -> Json:
    groups = [{"bool": {"should": [_build_clause_query(clause) for clause in group]}} for group in engine_query.groups]
    query = _build_bool_query(engine_query.filters, must=groups or [_IS_ANALYSED_QUERY])
    body: Json = {
        "query": query,
        "from": engine_query.offset,
        "size": engine_query.size,
        "track_total_hits": _MAX_TOTAL_HITS if engine_query.with_total else False,
        # Any stored field, even _id, would make the cluster decompress every candidate's source.
        "stored_fields": "_none_",
        "docvalue_fields": ["synrank.id", *(f"synrank.{column}" for column in engine_query.columns)],
    }
    if keys := engine_query.sort:
        body["sort"] = list(map(_build_sort_clause, keys if keys[-1].field is None else [*keys, Sort(None)]))
    if engine_query.facets:
        body["aggs"] = {
            str(facet_index): _build_facet_aggregation(field) for facet_index, field in enumerate(engine_query.facets)
        }
    return body


def parse_facets(aggregations: Json, fields: Sequence[str]) -> dict[str, dict[str, int]]:
    facets = {}
    for facet_index, field in enumerate(fields):
        aggregation = aggregations[str(facet_index)]
        buckets = aggregation["buckets"] if field in ANALYSED_FIELDS else aggregation["field"]["values"]["buckets"]
        facets[field] = {bucket["key"]: bucket["doc_count"] for bucket in buckets}
    return facets


def build_scan_query(scan_filter: ScanFilter) -> Json:
    if not scan_filter.analysed:
        return {"bool": {"must_not": [_IS_ANALYSED_QUERY]}}
    conditions: list[Json] = [
        {"range": {"synrank.sample_key": {"gte": scan_filter.sample_range[0], "lt": scan_filter.sample_range[1]}}}
    ]
    if scan_filter.stored_since is not None:
        conditions.append({"range": {"synrank.stored_at": {"gte": scan_filter.stored_since}}})
    if scan_filter.current_fingerprints:
        terms = [{"term": {"synrank.fingerprints": term}} for term in scan_filter.current_fingerprints]
        conditions.append({"bool": {"must_not": {"bool": {"filter": terms}}}})
    return _build_bool_query(scan_filter.filters, must=conditions)


def _build_clause_query(clause: Clause) -> Json:
    terms = [{"term": {f"synrank.{clause.field}": {"value": term, "boost": clause.weight}}} for term in clause.terms]
    return terms[0] if len(terms) == 1 else {"bool": {"must": terms}}


def _build_bool_query(filters: Sequence[Filter], **clauses: list[Json]) -> Json:
    clauses["filter"] = [_build_filter_query(field_filter) for field_filter in filters if not field_filter.negated]
    clauses["must_not"] = [_build_filter_query(field_filter) for field_filter in filters if field_filter.negated]
    return {"bool": {occur: queries for occur, queries in clauses.items() if queries}}


def _build_filter_query(field_filter: Filter) -> Json:
    """Return the query of `field_filter`, regardless of its `negated`."""
    if field_filter.operator == "and":
        return _build_bool_query(field_filter.children)
    if field_filter.operator == "or":
        return _build_disjunction(
            [
                _build_bool_query([child]) if child.negated else _build_filter_query(child)
                for child in field_filter.children
            ]
        )
    conditions = [_build_field_name_query(field_filter.field)]
    if field_filter.texts is not None:
        if field_filter.field in (ID_FIELD, *ANALYSED_FIELDS):
            return {
                "terms": {"synrank.id" if field_filter.field == ID_FIELD else field_filter.field: field_filter.texts}
            }
        columns = {f"{_VALUES_PATH}.texts": field_filter.texts, f"{_VALUES_PATH}.terms": field_filter.terms}
        alternatives: list[Json] = [{"terms": {column: values}} for column, values in columns.items() if values]
        alternatives += [
            {"range": {f"{_VALUES_PATH}.terms": {"gte": low, "lt": high}}} for low, high in field_filter.ranges
        ]
        conditions.append(_build_disjunction(alternatives))
    return {"nested": {"path": _VALUES_PATH, "query": {"bool": {"filter": conditions}}, "score_mode": "none"}}


def _build_disjunction(queries: list[Json]) -> Json:
    return {"bool": {"should": queries}} if queries else {"match_none": {}}  # An empty `bool` matches everything.


def _build_sort_clause(key: Sort) -> Json:
    order, mode = ("desc", "max") if key.descending else ("asc", "min")
    if key.field is None:
        return {"synrank.id": order}
    nested = {"path": _VALUES_PATH, "filter": _build_field_name_query(key.field)}
    return {f"{_VALUES_PATH}.order": {"order": order, "mode": mode, "missing": "_last", "nested": nested}}


def _build_facet_aggregation(field: str) -> Json:
    size_options = {"size": get_facet_size(field), "shard_size": 10_000}
    if field in ANALYSED_FIELDS:
        return {"terms": {"field": field, **size_options}}
    # All fields share one column, so its global ordinals would be large and rebuilt at every refresh.
    values = {"terms": {"field": f"{_VALUES_PATH}.texts", "execution_hint": "map", **size_options}}
    return {
        "nested": {"path": _VALUES_PATH},
        "aggs": {"field": {"filter": _build_field_name_query(field), "aggs": {"values": values}}},
    }


def _build_field_name_query(field: str) -> Json:
    return {"term": {f"{_VALUES_PATH}.field": field}}
