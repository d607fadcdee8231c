"""Recognition of a JSON object that wraps an array of records, such as an API response."""

from typing import Any

from synrank.indexer.documents.field_mapping import DEFAULT_FIELD_ALIASES, KNOWN_FIELD_NAMES

_RECORD_KEYS = frozenset((*DEFAULT_FIELD_ALIASES["id"], *DEFAULT_FIELD_ALIASES["text"]))
_ARRAY_KEYS = frozenset(("data", "items", "results", "records", "rows", "documents", "docs", "hits", "list", "entries"))
_STATUS_KEYS = frozenset(("code", "status", "msg", "message", "errmsg", "version", "next", "previous", "_scroll_id"))
_MAX_DEPTH = 3


def find_wrapped_records(value: Any, depth: int = 1) -> tuple[str, list[Any]] | None:
    """Return the dotted path and the items of the only array of objects in `value`, or None if `value` is a record.

    An object with an id or a body is a record. So is one with other text, unless the array's key is conventional and
    its items have a title or text.
    """
    if not isinstance(value, dict) or depth > _MAX_DEPTH:
        return None
    arrays = []
    for key, child in value.items():
        if isinstance(child, list) and child and isinstance(child[0], dict):
            arrays.append((key, key, child))
        elif nested := find_wrapped_records(child, depth + 1):
            arrays.append((key, f"{key}.{nested[0]}", nested[1]))
        elif key.lower() in _RECORD_KEYS:
            return None
    if len(arrays) > 1:
        arrays = [array for array in arrays if array[0].lower() in _ARRAY_KEYS]
    if len(arrays) != 1:
        return None
    ((array_key, path, records),) = arrays
    has_text = any(isinstance(child, str) and key.lower() not in _STATUS_KEYS for key, child in value.items())
    has_documents = any(key.lower() in KNOWN_FIELD_NAMES for key in records[0])
    return (path, records) if not has_text or (array_key.lower() in _ARRAY_KEYS and has_documents) else None


def list_possible_wrapper_keys(value: Any) -> list[str]:
    """Return the keys of `value` whose arrays may have been meant as records, unless it has an id or a body."""
    if not isinstance(value, dict) or any(key.lower() in _RECORD_KEYS for key in value):
        return []
    return [
        key
        for key, child in value.items()
        if isinstance(child, list) and child and (isinstance(child[0], dict) or key.lower() in _ARRAY_KEYS)
    ]
