"""The query stages in order: parse, analyze, expand."""

from synrank.reranker.context import ScoringContext
from synrank.reranker.query.analyzed_query import AnalyzedQuery
from synrank.reranker.query.expansion import expand_query
from synrank.reranker.query.parser import parse_query


def prepare_query(text: str, context: ScoringContext, *, expand: bool = True) -> AnalyzedQuery:
    query = AnalyzedQuery(parse_query(text, context.mapper.analyzer), context)
    if expand:
        expand_query(query)
    return query
