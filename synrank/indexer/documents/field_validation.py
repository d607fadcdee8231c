"""Validation that rejects a load which would otherwise succeed without the intended ids or text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from synrank.core.errors import InvalidInputError
from synrank.indexer.documents.field_mapping import (
    INFERRED_FIELD_NAMES,
    FieldMapping,
    Source,
    describe_fields,
    get_field_value,
    is_prediction_field,
    resolve_field_name,
)
from synrank.indexer.settings import OTHER_FIELDS, Settings

_ID_FIELD_PATTERN = re.compile(
    r"(?i:.*[ _-]id|id[ _-].*|(doc|news|article|item|product)id|docno|uid|uuid|sku)|.*([a-z]Id|ID|[编編]?[号號])"
)
_PROSE_PATTERN = re.compile(r"\w \w+ \w+ \w|[\u4e00-\u9fff]{4}")


def validate_id_field(field_mapping: FieldMapping, sample: Sequence[Source], id_field: str | None) -> None:
    """Raise InvalidInputError if the configured id field is absent, or an id-like field would be ignored.

    `sample` holds the first records of the load, at least one.
    """
    configured_name = field_mapping.settings.id_field if id_field is None else id_field
    field_description = describe_fields(sample[0])
    if configured_name and all(_get_resolved_value(source, configured_name) is None for source in sample):
        raise InvalidInputError(
            f"No field is named {configured_name!r}. {field_description} Specify the id field with --id-field."
        )
    if configured_name is None and not any(field_mapping.resolve_fields(source).id for source in sample):
        name = next(filter(_ID_FIELD_PATTERN.fullmatch, map(str, sample[0])), None)
        if name is not None:
            raise InvalidInputError(
                f"Cannot infer the id field. {field_description} Use --id-field {name} (id_field), "
                "or --id-field '' to derive ids from the content.",
                "id_field",
            )


def validate_text_field(field_mapping: FieldMapping, sample: Sequence[Source]) -> None:
    """Raise InvalidInputError if `sample` has no text field, and has no titles or mostly unindexed prose."""
    if field_mapping.extra_fields or any(
        get_field_value(source, field_mapping.resolve_fields(source).text) is not None for source in sample
    ):
        return
    has_no_titles = all(
        get_field_value(source, field_mapping.resolve_fields(source).title) is None for source in sample
    )
    if has_no_titles or 2 * sum(_has_unindexed_prose(field_mapping, source) for source in sample) > len(sample):
        raise InvalidInputError(
            f"Cannot infer the text field. {describe_fields(sample[0])} Name it with --text-field (text_field).",
            "text_field",
        )


def validate_named_fields(settings: Settings, sources: Iterable[Source]) -> None:
    """Raise InvalidInputError if no record in `sources` has the configured title or text field (a likely typo)."""
    missing_fields = {name for name in (settings.title_field, settings.text_field) if name}
    if not missing_fields:
        return
    source = None
    for source in sources:
        missing_fields = {name for name in missing_fields if _get_resolved_value(source, name) is None}
        if not missing_fields:
            return
    if source is not None:
        role = "text" if settings.text_field in missing_fields else "title"
        raise InvalidInputError(
            f"No record has a field {min(missing_fields)!r}. {describe_fields(source)} Check --{role}-field.",
            f"{role}_field",
        )


def find_unsearched_text_fields(field_mapping: FieldMapping, source: Source) -> list[str]:
    """Return the paths of the fields of `source` that hold prose, or are named as text, but are not searched."""
    if OTHER_FIELDS in field_mapping.extra_fields:
        return []
    resolved_fields = field_mapping.resolve_fields(source)
    paths = [
        path
        for name, value in source.items()
        if name not in resolved_fields
        for path, text in _iterate_strings(str(name), value)
        if _is_prose(text) or (text.strip() and path.lower() in INFERRED_FIELD_NAMES)
    ]
    if not paths:
        return []
    searched_paths = {*resolved_fields, *field_mapping.extra_fields}
    with suppress(InvalidInputError):  # A value such as a date is valid only after its conversion to JSON.
        searched_paths.update(*field_mapping.get_field_texts(source))
    return [path for path in paths if path not in searched_paths and not is_prediction_field(source, path)]


def _iterate_strings(path: str, value: Any, depth: int = 0) -> Iterator[tuple[str, str]]:
    """Yield (dotted path, string) for the first strings in `value`, to a nesting depth of 4."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict) and depth < 4:
        for key, child in islice(value.items(), 50):
            yield from _iterate_strings(f"{path:.200}.{key}", child, depth + 1)
    elif isinstance(value, list) and depth < 4:
        for child in value[:5]:
            yield from _iterate_strings(path, child, depth + 1)


def _is_prose(text: str) -> bool:
    return bool(_PROSE_PATTERN.search(text, 0, 1000)) and len(text) > (10 if text.isascii() else 7)


def _get_resolved_value(source: Source, name: str) -> Any:
    return get_field_value(source, resolve_field_name(tuple(source), name))


def _has_unindexed_prose(field_mapping: FieldMapping, source: Source) -> bool:
    """Return whether an unmapped field of `source` holds prose longer than both the title and 10 characters."""
    resolved_fields = field_mapping.resolve_fields(source)
    title = str(get_field_value(source, resolved_fields.title) or "")
    strings = (value for name, value in source.items() if name not in resolved_fields and isinstance(value, str))
    return any(len(value) > max(len(title), 10) and _PROSE_PATTERN.search(value) for value in strings)
