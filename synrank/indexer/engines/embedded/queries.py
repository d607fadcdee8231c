"""The translation of engine queries to tantivy queries."""

from collections.abc import Iterator, Sequence

import tantivy
from tantivy import DocAddress, FieldType, Occur, Query, Searcher

from synrank.indexer.documents.value_terms import Kind
from synrank.indexer.engines.embedded.schema import SCHEMA, TEXT_PREFIX, hash_field_name
from synrank.indexer.engines.interface import (
    ALL_DOCUMENTS,
    ANALYSED_FIELDS,
    ID_FIELD,
    Clause,
    EngineQuery,
    Filter,
    ScanFilter,
    Sort,
    get_facet_size,
)

_MAX_BOOLEAN_TERMS = 16


def build_search_query(index: tantivy.Index, engine_query: EngineQuery) -> Query:
    groups = [
        Query.boolean_query([(Occur.Should, _build_clause_query(clause)) for clause in group])
        for group in engine_query.groups
    ]
    return _build_conjunction(groups, index, engine_query.filters)


def build_scan_query(index: tantivy.Index, scan_filter: ScanFilter) -> Query:
    if not scan_filter.analysed:
        return Query.empty_query()
    conditions = []
    if scan_filter.sample_range != ALL_DOCUMENTS.sample_range:
        conditions.append(
            Query.range_query(SCHEMA, "sample_key", FieldType.Float, *scan_filter.sample_range, include_upper=False)
        )
    if scan_filter.stored_since is not None:
        conditions.append(Query.range_query(SCHEMA, "stored_at", FieldType.Integer, scan_filter.stored_since, None))
    if scan_filter.current_fingerprints:
        terms = [Query.term_query(SCHEMA, "fingerprints", term, "basic") for term in scan_filter.current_fingerprints]
        conditions.append(Query.all_query().and_must_not_match(Query.all_query().and_must_match(*terms)))
    return _build_conjunction(conditions, index, scan_filter.filters)


def restrict_to_later_rows(query: Query, row_id: int) -> Query:
    return query.and_must_match(Query.range_query(SCHEMA, "row_id", FieldType.Integer, row_id + 1, None))


def build_terms_query(field: str, terms: Sequence[str]) -> Query:
    """Return a query that matches any of `terms` in `field`.

    A term set is used only for many terms: building its automaton costs as much as dozens of term lookups.
    """
    if len(terms) > _MAX_BOOLEAN_TERMS:
        return Query.term_set_query(SCHEMA, field, list(terms))
    return Query.boolean_query([(Occur.Should, Query.term_query(SCHEMA, field, term, "basic")) for term in terms])


def count_matches(searcher: Searcher, query: Query) -> int:
    # Ordering by a field disables scoring, and the limit must be at least 1.
    return searcher.search(query, 1, count=True, order_by_field="stored_at").count  # type: ignore[attr-defined]


def compute_facet(searcher: Searcher, query: Query, field: str) -> dict[str, int]:
    size = get_facet_size(field)
    if field in ANALYSED_FIELDS:
        return dict(searcher.terms_with_prefix(ANALYSED_FIELDS[field], "", query, size))
    terms = {"field": f"values.t{hash_field_name(field)}", "size": 10 * size, "segment_size": 10_000}
    buckets = searcher.aggregate(query, {"facet": {"terms": terms}})["facet"]["buckets"]
    buckets.sort(key=lambda bucket: (-bucket["doc_count"], bucket["key"]))
    return {bucket["key"].removeprefix(TEXT_PREFIX): bucket["doc_count"] for bucket in buckets[:size]}


def search_page(
    searcher: Searcher, query: Query, engine_query: EngineQuery
) -> tuple[list[tuple[float, DocAddress]], int | None]:
    """Return the (score, address) pairs of the requested page, and the total hit count if it is known."""
    offset, end = engine_query.offset, min(engine_query.offset + engine_query.size, searcher.num_docs)
    hits, total = list[tuple[float, DocAddress]](), None
    if end > offset and engine_query.sort:
        hits = [(0.0, address) for address in _search_sorted(searcher, query, engine_query.sort, end)[offset:]]
    elif end > offset:
        result = searcher.search(query, end - offset, count=engine_query.with_total, offset=offset)
        hits, total = result.hits, result.count  # type: ignore[attr-defined]
    if not offset and len(hits) < engine_query.size:
        return hits, len(hits)
    return hits, count_matches(searcher, query) if engine_query.with_total and total is None else total


def _search_sorted(searcher: Searcher, query: Query, keys: Sequence[Sort], limit: int) -> list[DocAddress]:
    """Return the addresses of the first `limit` hits of `query`, ordered by `keys` and then by id.

    tantivy cannot order by a JSON column, so this sorts each group of hits with equal first keys in turn.
    """
    if not keys or keys[0].field is None:
        id_order = tantivy.Order.Desc if keys and keys[0].descending else tantivy.Order.Asc
        hits = searcher.search(query, limit, count=False, order_by_field="id", order=id_order).hits
        return [address for _, address in hits]
    addresses: dict[tuple[int, int], DocAddress] = {}
    for subquery, is_single_hit in _iterate_sort_groups(searcher, query, keys[0].field, keys[0].descending, limit):
        for address in _search_sorted(searcher, subquery, () if is_single_hit else keys[1:], limit):
            addresses.setdefault((address.segment_ord, address.doc), address)
        if len(addresses) >= limit:
            break
    return list(addresses.values())[:limit]


def _iterate_sort_groups(
    searcher: Searcher, query: Query, field: str, descending: bool, limit: int
) -> Iterator[tuple[Query, bool]]:
    """Yield a query for each of the first sort keys of `field`, then for no key, and whether it has only one hit."""
    column = f"values.o{hash_field_name(field)}"
    terms = {"field": column, "size": 2 * limit, "order": {"_key": "desc" if descending else "asc"}}  # 2 keys a hit.
    for bucket in searcher.aggregate(query, {"keys": {"terms": terms}})["keys"]["buckets"]:
        yield query.and_must_match(Query.term_query(SCHEMA, column, bucket["key"], "basic")), bucket["doc_count"] == 1
    yield query.and_must_not_match(Query.exists_query(column)), False


def _build_clause_query(clause: Clause) -> Query:
    terms = [Query.term_query(SCHEMA, clause.field, term, "freq") for term in clause.terms]
    query = terms[0] if len(terms) == 1 else Query.boolean_query([(Occur.Must, term) for term in terms])
    return query if clause.weight == 1 else Query.boost_query(query, clause.weight)


def _build_conjunction(queries: list[Query], index: tantivy.Index, filters: Sequence[Filter]) -> Query:
    if len(queries) == 1 and not filters:
        return queries[0]
    clauses = [(Occur.Must, query) for query in queries or [Query.all_query()]]
    return Query.boolean_query(clauses + [_build_filter_clause(index, field_filter) for field_filter in filters])


def _build_filter_clause(index: tantivy.Index, field_filter: Filter) -> tuple[Occur, Query]:
    query = Query.const_score_query(_build_filter_query(index, field_filter), 0)
    return Occur.MustNot if field_filter.negated else Occur.Must, query


def _build_filter_query(index: tantivy.Index, field_filter: Filter) -> Query:
    """Return the query of `field_filter`, regardless of its `negated`."""
    if field_filter.operator == "and":
        return _build_conjunction([], index, field_filter.children)
    field_hash = hash_field_name(field_filter.field)
    if field_filter.operator == "or":
        alternatives = [
            _build_conjunction([], index, [child]) if child.negated else _build_filter_query(index, child)
            for child in field_filter.children
        ]
    elif field_filter.texts is None:
        return build_terms_query("value_terms", [field_hash + kind for kind in Kind])
    elif schema_field := "id" if field_filter.field == ID_FIELD else ANALYSED_FIELDS.get(field_filter.field):
        return build_terms_query(schema_field, field_filter.texts)
    else:
        alternatives = [
            build_terms_query(f"values.t{field_hash}", [TEXT_PREFIX + text for text in field_filter.texts]),
            build_terms_query("value_terms", [field_hash + term for term in field_filter.terms]),
            *(
                index.parse_query(f"value_terms:[{field_hash}{low} TO {field_hash}{high}}}")
                for low, high in field_filter.ranges
            ),
        ]
    return Query.boolean_query([(Occur.Should, alternative) for alternative in alternatives])
