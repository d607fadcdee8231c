"""Request schemas, shared by the CLI, the HTTP API, the Python client and /openapi.json."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from synrank.core import limits
from synrank.indexer.documents.value_parsing import Scalar


class Request(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


class Condition(Request, frozen=True):
    gt: int | float | str | None = None
    gte: int | float | str | None = None
    lt: int | float | str | None = None
    lte: int | float | str | None = None
    not_: Scalar | list[Scalar] | None = msgspec.field(name="not", default=None)
    exists: bool | None = None


class Boost(Request, frozen=True):
    field: str
    weight: Annotated[float, Meta(ge=0, le=100)] = 1.0
    half_life_days: Annotated[float, Meta(ge=0.001, le=100_000)] | None = None


FILTERS_SCHEMA_REFERENCE = {"$ref": "#/components/schemas/Filters"}
# msgspec cannot type a value by its key, so `query.filter_syntax` validates the values.
Filters = Annotated[
    dict[str, Any],
    Meta(
        max_length=limits.MAX_FILTER_CONDITIONS,
        description='Map each field to a value, a list of values, or a condition such as {"gte": 10, "lt": 20}, '
        '{"gte": "now-7d"}, {"not": "draft"} or {"exists": true}. "$or" and "$and" take a list of such objects, '
        'and "$not" takes one.',
        extra_json_schema={"allOf": [FILTERS_SCHEMA_REFERENCE]},
    ),
]
Boosts = Annotated[
    list[Boost],
    Meta(
        max_length=5,
        description='A list such as [{"field": "views", "weight": 0.5}]; add "half_life_days" to prefer recent dates.',
    ),
]
MethodName = Annotated[str, Meta(description="A method's name, such as auto, bm25, cd_sim, ccs or hownet.")]
QueryText = Annotated[
    str,
    Meta(
        max_length=limits.MAX_QUERY_CHARACTERS,
        description=f"Plain text of up to {limits.MAX_QUERY_CHARACTERS} characters.",
    ),
]
Text = Annotated[
    str,
    Meta(
        max_length=limits.MAX_TEXT_CHARACTERS,
        description=f"Plain text of up to {limits.MAX_TEXT_CHARACTERS} characters.",
    ),
]
Id = Annotated[str | int | None, Meta(description="A document's id.")]
FieldNames = Annotated[list[str], Meta(max_length=100, description="A list of field names.")]
Fields = Annotated[
    Annotated[list[str], Meta(max_length=limits.MAX_RETURNED_FIELDS)] | None,
    Meta(description=f"A list of up to {limits.MAX_RETURNED_FIELDS} fields to return; by default all."),
]
SortKeys = Annotated[
    str | Annotated[list[str], Meta(max_length=limits.MAX_SORT_KEYS)] | None,
    Meta(description=f"Up to {limits.MAX_SORT_KEYS} fields to order by instead: price, -price or price:desc."),
]


class SearchRequest(Request, frozen=True):
    query: QueryText
    method: MethodName = "auto"
    size: Annotated[
        int, Meta(ge=0, le=limits.MAX_WINDOW, description=f"Hits on the page, 0 to {limits.MAX_WINDOW}.")
    ] = 10
    from_: Annotated[int, Meta(ge=0, le=limits.MAX_RESULTS, description="Hits to skip.")] = msgspec.field(
        name="from", default=0
    )
    window: Annotated[
        int, Meta(ge=1, le=limits.MAX_WINDOW, description=f"Candidates to rerank, 1 to {limits.MAX_WINDOW}.")
    ] = 100
    blend: Annotated[
        Annotated[float, Meta(ge=0, le=1)] | None, Meta(description="The first stage's share of the score, 0 to 1.")
    ] = None
    match: Annotated[Literal["any", "all"], Meta(description="Use any, or all to require every word or a synonym.")] = (
        "any"
    )
    filters: Filters = {}
    facets: FieldNames = []
    sort: SortKeys = None
    boost: Boosts = []
    fields: Fields = None
    highlight: Annotated[bool, Meta(description="true or false.")] = True
    explain: Annotated[bool, Meta(description="true or false.")] = False


class SimilarRequest(Request, frozen=True):
    id: Id = None
    text: Annotated[Text | None, Meta(description="A text to start from, instead of an id.")] = None
    method: MethodName = "auto"
    size: Annotated[int, Meta(ge=0, le=100, description="Hits to return, 0 to 100.")] = 10
    filters: Filters = {}
    boost: Boosts = []
    min_score: Annotated[
        Annotated[float, Meta(ge=0, le=1)] | None, Meta(description="Weaker matches are dropped; 0 to 1.")
    ] = None
    fields: Fields = None


class DeleteRequest(Request, frozen=True):
    ids: Annotated[
        Annotated[list[str | int], Meta(max_length=limits.MAX_DOCUMENTS_PER_REQUEST)] | None,
        Meta(description=f"A list of up to {limits.MAX_DOCUMENTS_PER_REQUEST} ids."),
    ] = None
    filters: Filters | None = None


class CompareRequest(Request, frozen=True):
    a: Text
    b: Text
    method: Annotated[str, Meta(description="A method's name, or all.")] = "auto"
    index: Annotated[str | None, Meta(description="An index whose statistics and dictionary to use.")] = None


class AnalyzeRequest(Request, frozen=True):
    text: Text
    keywords: Annotated[Literal["tfidf", "small_world"] | None, Meta(description="Use tfidf or small_world.")] = None
    size: Annotated[int, Meta(ge=1, le=100, description="Keywords to return, 1 to 100.")] = 15
    index: Annotated[str | None, Meta(description="An index whose statistics and dictionary to use.")] = None


class RerankRequest(Request, frozen=True):
    query: QueryText
    texts: Annotated[list[Text], Meta(description=f"Strings of up to {limits.MAX_TEXT_CHARACTERS} characters each.")]
