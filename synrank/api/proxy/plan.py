"""Search planning: whether a search can be reranked, and the rewritten request for the cluster."""

from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from synrank.api.proxy.queries import Json, extract_text_clauses, parse_weighted_fields, strip_query_syntax
from synrank.api.proxy.sources import may_omit_fields
from synrank.core import limits
from synrank.core.parsing import convert_value
from synrank.reranker.requests import MethodName, QueryText
from synrank.reranker.similarity import get_similarity

_MAX_FIELDS = 8
_INCOMPATIBLE_FEATURES = (
    "scroll",
    "search_after",
    "pit",
    "rescore",
    "knn",
    "retriever",
    "rank",
    "search_pipeline",
    "slice",
)


class Options(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The `synrank` block of a search."""

    enabled: bool = True
    method: MethodName = "auto"
    window: Annotated[
        int, Meta(ge=1, le=limits.MAX_WINDOW, description=f"Hits to rerank, 1 to {limits.MAX_WINDOW}.")
    ] = 100
    fields: Annotated[list[str] | None, Meta(description="The fields to read, such as title^2.")] = None
    query: Annotated[QueryText | None, Meta(description="The text to rank by.")] = None


class PassThroughError(Exception):
    """The search is forwarded unchanged. The message is the reason, in ASCII for use in a header."""


@dataclass(frozen=True)
class Plan:
    query: str
    fields: dict[str, float]
    method: str
    window: int
    page: slice
    body: Json
    """The rewritten search body."""
    needs_source_request: bool
    """True if the caller's `_source` filter may omit any of `fields`."""


def pop_options(body: Json, defaults: Options) -> Options:
    """Remove the `synrank` block, which the cluster would reject, from `body` and return it merged over `defaults`."""
    block = body.pop("synrank", None)
    overrides = {"enabled": block} if isinstance(block, bool) else block or {}
    options = convert_value(
        msgspec.structs.asdict(defaults) | overrides if isinstance(overrides, dict) else overrides, Options
    )
    get_similarity(options.method)
    return options


def plan_search(body: Json, parameters: dict[str, str], options: Options) -> Plan:
    """Return the plan for a search, or raise PassThroughError. As in Elasticsearch, `parameters` override `body`."""
    merged = body | parameters
    if not options.enabled:
        raise PassThroughError("turned off for this search")
    if feature := next((name for name in _INCOMPATIBLE_FEATURES if merged.get(name) is not None), None):
        raise PassThroughError(f"uses {feature}")
    if not (_is_score_sort(body.get("sort")) and _is_score_sort(parameters.get("sort"))):
        raise PassThroughError("sort is not by score")
    if merged.get("stored_fields") in ("_none_", ["_none_"]):
        raise PassThroughError("stored_fields is _none_")
    try:
        start, size = int(merged.get("from", 0)), int(merged.get("size", 10))
    except TypeError, ValueError:
        raise PassThroughError("from or size is not a number") from None
    if size <= 0 or start < 0:
        raise PassThroughError("size is 0")
    if start >= options.window:
        raise PassThroughError("the page is beyond the window")

    if "q" in parameters:
        clauses = [strip_query_syntax(parameters["q"], parse_weighted_fields(parameters.get("df")))]
    else:
        clauses = list(extract_text_clauses(body.get("query")))
    text = options.query or "\n".join(dict.fromkeys(text.strip() for text, _ in clauses))
    if not text.strip():
        raise PassThroughError("no query text")
    fields: dict[str, float] = {}
    for field, boost in (pair for _, clause_fields in clauses for pair in clause_fields.items()):
        fields[field] = max(boost, fields.get(field, 0))
    if options.fields or not fields:
        fields = parse_weighted_fields(options.fields)
    fields = dict(sorted(fields.items(), key=lambda item: -item[1])[:_MAX_FIELDS])

    rewritten_body = body | {"from": 0, "size": max(options.window, start + size)}
    return Plan(
        text[: limits.MAX_QUERY_CHARACTERS],
        fields,
        options.method,
        options.window,
        slice(start, start + size),
        rewritten_body,
        may_omit_fields(body, parameters, fields),
    )


def _is_score_sort(sort: Any) -> bool:
    """Return whether `sort` is absent or descending `_score` only.

    A tie-breaker suggests pagination with `search_after`, which reordering would break.
    """
    keys = sort if isinstance(sort, list) else [] if sort is None else [sort]
    score_sorts: tuple[Any, ...] = (
        "_score",
        "_score:desc",
        {"_score": "desc"},
        {"_score": {}},
        {"_score": {"order": "desc"}},
    )
    return not keys or (len(keys) == 1 and keys[0] in score_sorts)
