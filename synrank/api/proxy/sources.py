"""Fetching the searched fields with a second search, when the caller's `_source` filter may omit them.

The caller's fetch options are never modified, so its hits contain exactly what the cluster returns for them.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec import Raw

from synrank.api.proxy.filter_path import match_wildcard
from synrank.api.proxy.queries import Json

EMPTY_SOURCE = Raw(b"{}")


class _Hit(msgspec.Struct):
    index: str = msgspec.field(name="_index")
    id: str = msgspec.field(name="_id")
    routing: str | None = msgspec.field(name="_routing", default=None)
    source: Raw = msgspec.field(name="_source", default=EMPTY_SOURCE)

    @property
    def key(self) -> tuple[str, str, str | None]:
        return self.index, self.id, self.routing


class _Hits(msgspec.Struct):
    hits: list[_Hit]


class _Shards(msgspec.Struct):
    failed: int = 0


class _SearchResponse(msgspec.Struct):
    hits: _Hits
    timed_out: bool = False
    shards: _Shards = msgspec.field(name="_shards", default_factory=_Shards)


_decode_response = msgspec.json.Decoder(_SearchResponse).decode


class SourceFetchError(Exception):
    """The source request returned an error, or partial results that lack a hit."""


def may_omit_fields(body: Json, parameters: Mapping[str, str], fields: Iterable[str]) -> bool:
    """Return False only if the hits' `_source` is certain to contain all of `fields`."""
    if any((body | dict(parameters)).get(name) is not None for name in ("stored_fields", "script_fields")):
        return True
    # `a.b` is an object's property or a multi-field of `a`, so all of `a` is required.
    roots = {field.partition(".")[0] for field in fields}
    url_filter = {name: parameters.get(f"_source_{name}", "").split(",") for name in ("includes", "excludes")}
    url_source = parameters.get("_source", "true")
    source_filters = (body.get("_source"), url_filter, url_source == "true" or url_source.split(","))
    return not all(_retains_field(source_filter, root) for source_filter in source_filters for root in roots)


def _retains_field(source_filter: Any, root: str) -> bool:
    if source_filter is None or isinstance(source_filter, bool):
        return source_filter is not False
    options = source_filter if isinstance(source_filter, dict) else {"includes": source_filter}
    if options.keys() - {"includes", "excludes"}:
        return False
    includes, excludes = (_list_patterns(options.get(name)) for name in ("includes", "excludes"))
    if "*" in root:
        return not (includes or excludes)
    prefixes = (pattern.partition("*")[0] for pattern in excludes)
    if any(root.startswith(prefix) or prefix.startswith(root) for prefix in prefixes):
        return False
    return not includes or any(match_wildcard(pattern, root) for pattern in includes)


def _list_patterns(value: Any) -> list[str]:
    return [str(pattern) for pattern in (value if isinstance(value, list) else [value]) if pattern]


def build_source_request(reply: bytes | Raw, fields: Iterable[str], window: int) -> bytes | None:
    """Return a search body that fetches `fields` of the first `window` hits of `reply`, or None if it has no hits."""
    try:
        hits = _decode_response(reply).hits.hits[:window]
    except msgspec.DecodeError:
        return None
    if not hits:
        return None
    ids_by_index: dict[str, list[str]] = {}
    for hit in hits:
        ids_by_index.setdefault(hit.index, []).append(hit.id)
    clauses = [
        {"bool": {"filter": [{"term": {"_index": index}}, {"ids": {"values": ids}}]}}
        for index, ids in ids_by_index.items()
    ]
    # A multi-field such as `title.ik` is stored in `_source` under its parent's name.
    includes = {name for field in fields for name in (field, field.rpartition(".")[0]) if name}
    # Filtering may reorder the keys of `_source`, and a wildcard field's text is concatenated in key order.
    source_filter = any("*" in name for name in includes) or sorted(includes)
    return msgspec.json.encode({"query": {"bool": {"should": clauses}}, "size": len(hits), "_source": source_filter})


def join_sources(reply: bytes | Raw, source_reply: bytes | Raw, window: int) -> list[Raw]:
    """Return the `_source` of the first `window` hits of `reply`. It is empty for a document deleted since then."""
    try:
        response = _decode_response(source_reply)
    except msgspec.DecodeError:
        raise SourceFetchError(f"The source request returned {bytes(source_reply)[:300]!r}.") from None
    sources = {hit.key: hit.source for hit in response.hits.hits}
    keys = [hit.key for hit in _decode_response(reply).hits.hits[:window]]
    if (response.timed_out or response.shards.failed) and not sources.keys() >= set(keys):
        raise SourceFetchError(
            f"The source request returned partial results: timed_out={response.timed_out}, "
            f"_shards.failed={response.shards.failed}."
        )
    return [sources.get(key, EMPTY_SOURCE) for key in keys]
