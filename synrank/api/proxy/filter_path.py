"""Elasticsearch's `filter_path`. The proxy needs the unfiltered response, so it applies the filter after reranking."""

import re
from fnmatch import fnmatchcase

import msgspec
from msgspec import Raw

_Patterns = set[tuple[str, ...]]
_UNESCAPED_DOT = re.compile(r"(?<!\\)\.")

_decode_object = msgspec.json.Decoder(dict[str, Raw]).decode
_decode_array = msgspec.json.Decoder(list[Raw]).decode


def apply_filter_path(reply: bytes, expression: str, *, retain_empty: bool = False) -> bytes:
    """Filter `reply` by `expression`, exclusions first.

    Scalars are not decoded, so numbers keep their precision and notation. With `retain_empty`, exclusions keep the
    objects and arrays that were already empty in `reply`.
    """
    paths = [path.strip() for path in expression.split(",") if path.strip()]
    value: Raw | None = Raw(reply)
    for excluding in (True, False):
        patterns = {_split_path(path.removeprefix("-")) for path in paths if path.startswith("-") == excluding}
        if patterns and value is not None:
            value = _filter_value(value, patterns, excluding, excluding and retain_empty)
    return b"{}" if value is None else bytes(value)


def match_wildcard(pattern: str, name: str) -> bool:
    """Return whether `name` matches `pattern`. As in Elasticsearch, `*` is the only metacharacter."""
    return fnmatchcase(name, pattern.replace("[", "[[]").replace("?", "[?]")) if "*" in pattern else name == pattern


def _split_path(path: str) -> tuple[str, ...]:
    return tuple(segment.replace("\\.", ".") for segment in _UNESCAPED_DOT.split(path))


def _filter_value(value: Raw, patterns: _Patterns, excluding: bool, retain_empty: bool) -> Raw | None:
    if () in patterns:
        return None if excluding else value
    first_byte = bytes(memoryview(value)[:1])
    if not patterns or first_byte not in (b"{", b"["):
        return value if excluding else None
    children: list[Raw] | dict[str, Raw]
    filtered: list[Raw] | dict[str, Raw]
    if first_byte == b"[":
        children = _decode_array(value)
        items = (_filter_value(item, patterns, excluding, retain_empty) for item in children)
        filtered = [item for item in items if item is not None]
    else:
        children = _decode_object(value)
        filtered = {
            key: member
            for key, item in children.items()
            if (member := _filter_value(item, _advance_patterns(key, patterns), excluding, retain_empty)) is not None
        }
    return Raw(msgspec.json.encode(filtered)) if filtered or (retain_empty and not children) else None


def _advance_patterns(key: str, patterns: _Patterns) -> _Patterns:
    """Return the remaining segments of each pattern in `patterns` that matches `key`."""
    remaining: _Patterns = set()
    for pattern in patterns:
        if pattern[0] == "**":
            suffix = tuple(
                pattern[next((index for index, segment in enumerate(pattern) if segment != "**"), len(pattern)) :]
            )
            remaining |= {pattern} | (_advance_patterns(key, {suffix}) if suffix else {()})
        elif match_wildcard(pattern[0], key):
            remaining.add(pattern[1:])
    return remaining
