"""Resolution of the id, title, text and label fields of a source record."""

import functools
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import xxhash

from synrank.core import limits
from synrank.core.errors import InvalidInputError
from synrank.indexer.documents.doc_values import encode_canonical_json, flatten_source, format_scalar
from synrank.indexer.settings import OTHER_FIELDS, Settings

Source = dict[str, Any]

DEFAULT_FIELD_ALIASES = {
    "id": ("_id", "id", "编号", "編號"),
    "title": ("title", "标题", "標題", "题目", "題目"),
    "text": ("text", "正文", "内容", "內容", "文本", "content", "body"),
    "label": ("label", "类别", "類別", "分类", "分類", "category"),
}
INFERRED_FIELD_ALIASES = {
    "title": (
        "name",
        "question",
        "subject",
        "headline",
        "product_name",
        "问题",
        "問題",
        "名称",
        "名稱",
        "商品名称",
        "主题",
        "主題",
    ),
    "text": (
        "page_content",
        "answer",
        "description",
        "summary",
        "abstract",
        "答案",
        "回答",
        "描述",
        "商品描述",
        "简介",
        "簡介",
        "摘要",
        "详情",
    ),
}
"""Names that a new index searches if its first records have them. They are stored in its settings."""
INFERRED_FIELD_NAMES = frozenset(chain.from_iterable(INFERRED_FIELD_ALIASES.values()))
KNOWN_FIELD_NAMES = INFERRED_FIELD_NAMES.union(*DEFAULT_FIELD_ALIASES.values())
TITLE_WEIGHT = 2.0
_MAX_EXTRA_FIELDS = 30


class ResolvedFields(NamedTuple):
    """The names of the id, title, text and label fields in one record."""

    id: str | None
    title: str | None
    text: str | None
    label: str | None


class FieldMapping:
    """Maps a record to a fixed list of text sections: the title, the body, then each of `extra_fields`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._configured_fields = ResolvedFields(
            settings.id_field, settings.title_field, settings.text_field, settings.label_field
        )
        field_weights = dict(settings.fields)
        title_weight = field_weights.pop(settings.title_field or "title", TITLE_WEIGHT)
        text_weight = field_weights.pop(settings.text_field or "text", 1.0)
        self.extra_fields = sorted(field_weights)
        self.weights = (title_weight, text_weight, *(field_weights[name] for name in self.extra_fields))

    def resolve_fields(self, source: Source) -> ResolvedFields:
        keys = tuple(source)
        if resolved_fields := _resolve_by_keys(keys, self._configured_fields):
            return resolved_fields
        candidates = _list_candidate_fields(keys, self._configured_fields)
        return ResolvedFields(*(_select_first_nonempty(source, names) for names in candidates))

    def get_id(self, source: Source, id_field: str | None = None) -> str:
        """Return the id of `source`, read from `id_field` if given.

        Without an id field, the id is a content hash, so loading the record twice creates one document.
        """
        name = self.resolve_fields(source).id if id_field is None else resolve_field_name(tuple(source), id_field)
        if not name:
            return compute_content_id(source)
        return validate_id(get_field_value(source, name), name)

    def get_label(self, source: Source) -> str | None:
        label = get_field_value(source, self.resolve_fields(source).label)
        return (format_scalar(label).strip() or None) if isinstance(label, str | int | float) else None

    def get_headline(self, source: Source) -> str:
        """Return the title, or else the first non-blank text, truncated to 80 characters."""
        first_text = next(
            (text for section in self.get_field_texts(source) for text in section.values() if text.strip()), ""
        )
        headline = " ".join(first_text[:300].split())
        return headline if len(headline) <= 80 else headline[:79] + "…"

    def get_field_texts(self, source: Source) -> list[dict[str, str]]:
        """Return one {field name: text} dict per section of `source`."""
        keys = tuple(source)
        candidates = _list_candidate_fields(keys, self._configured_fields)
        id_field, title_field, text_field, label_field = self.resolve_fields(source)
        names = [title_field, text_field, *(resolve_field_name(keys, name) for name in self.extra_fields)]
        sections = []
        for name in names:
            if name == OTHER_FIELDS:
                strings_by_path = {
                    path: [scalar for scalar in values if isinstance(scalar, str)]
                    for path, values in flatten_source(source).items()
                }
                excluded_paths = {*names, id_field, label_field}
                sections.append(
                    {
                        path: "\n".join(texts)
                        for path, texts in strings_by_path.items()
                        if texts and path not in excluded_paths and not is_prediction_field(source, path)
                    }
                )
            elif name and (value := get_field_value(source, name)) is not None:
                sections.append({name: _extract_text(value, name, allow_numbers=name != text_field)})
            else:
                sections.append({})
        # If a record has several aliases of an unconfigured field (`text` and 正文), search all of them.
        _, title_fields, text_fields, _ = candidates
        for section, aliases, configured_name in (
            (sections[0], title_fields, self._configured_fields.title),
            (sections[1], text_fields, self._configured_fields.text),
        ):
            if configured_name or len(aliases) < 2:
                continue
            for name in aliases:
                if name not in names and isinstance(source[name], str) and source[name]:
                    section[name] = source[name]
        if unsearched_fields := self.settings.unsearched_fields:
            return [
                {name: text for name, text in section.items() if name not in unsearched_fields} for section in sections
            ]
        return sections

    def get_section_texts(self, source: Source) -> list[str]:
        """Return the text of each section. Raise InvalidInputError if `source` has no searchable field."""
        sections = self.get_field_texts(source)
        if not any(sections) and OTHER_FIELDS not in self.extra_fields:
            resolved_fields = self.resolve_fields(source)
            if resolved_fields.title not in source and resolved_fields.text not in source:
                field_description = describe_fields(source)
                raise InvalidInputError(
                    f"The record has no title or text field. {field_description} "
                    "Specify one with --text-field (text_field)."
                )
        return ["\n".join(section.values()) for section in sections]

    def resolve_paths(self, source: Source, fields: Sequence[str]) -> list[str]:
        """Return `fields` with the aliases `title`, `text` and `label` replaced by their names in `source`."""
        if all(name in source for name in fields):
            return list(fields)
        aliases = self.resolve_fields(source)._asdict()
        return [name if name in source else aliases.get(name) or name for name in fields]

    def project_source(self, source: Source, fields: Sequence[str] | None) -> Source:
        """Return the `fields` of `source`, or all of it if `fields` is None.

        `title`, `text` and `label` also select the resolved fields, whatever their names are in `source`.
        """
        if fields is None:
            return source
        paths = self.resolve_paths(source, fields)
        values = ((name, get_field_value(source, path)) for name, path in zip(fields, paths, strict=True))
        return {name: value for name, value in values if value is not None}


def infer_searched_fields(settings: Settings, sample: Iterable[Any]) -> Settings:
    """Return `settings` set to search every string field, as Elasticsearch does.

    `settings` is returned unchanged if it names searched fields or a record in `sample` has a text field.
    """
    field_mapping = FieldMapping(settings)
    has_searched_fields = (
        settings.fields
        or settings.text_field
        or any(isinstance(source, dict) and field_mapping.resolve_fields(source).text for source in sample)
    )
    return settings if has_searched_fields else msgspec.structs.replace(settings, fields={OTHER_FIELDS: 1.0})


def add_inferred_fields(
    settings: Settings, sample: Sequence[Source], excluded_fields: Collection[str] = ()
) -> Settings:
    """Return `settings` set to also search the fields of `sample` that are in `INFERRED_FIELD_ALIASES`.

    Such a field becomes the title or the body if `sample` has none, and an extra field otherwise.
    """
    if OTHER_FIELDS in settings.fields:
        return settings
    field_mapping, fields, role_fields = FieldMapping(settings), dict(settings.fields), {}
    configured_names = (settings.title_field, settings.text_field, settings.label_field, *fields, *excluded_fields)
    used_names = {name.lower() for name in configured_names if name}
    keys = tuple({key: None for source in sample for key in source})
    for role, aliases in INFERRED_FIELD_ALIASES.items():
        has_role = (
            getattr(settings, f"{role}_field") is not None
            or role in fields
            or any(getattr(field_mapping.resolve_fields(source), role) for source in sample)
        )
        for name in (resolve_field_name(keys, alias) for alias in aliases if alias not in used_names):
            if {type(source.get(name)) for source in sample} - {type(None)} != {str}:
                continue
            if not has_role:
                role_fields[f"{role}_field"], has_role = name, True
            elif len(fields) < _MAX_EXTRA_FIELDS:
                fields[name] = 1.0
    return msgspec.structs.replace(settings, fields=fields, **role_fields)


def is_prediction_field(source: Source, name: str) -> bool:
    """Return whether `name` holds a predicted label, which `synrank label --write` stores beside its confidence."""
    return name == "predicted_label" or f"{name}_confidence" in source


def compute_content_id(source: Source) -> str:
    return xxhash.xxh3_128_hexdigest(encode_canonical_json(source))[:24]


def validate_id(value: object, name: str = "id") -> str:
    """Return `value` as a document id, or raise InvalidInputError for the field `name`."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:  # pandas writes the id 1 as 1.0.
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, str | int) or value == "":
        raise InvalidInputError(f"{name}: an id must be a non-empty string or an integer, not {value!r:.40}.", name)
    if len(str(value).encode("utf-8", "replace")) > limits.MAX_ID_BYTES:
        raise InvalidInputError(f"{name}: an id may have at most {limits.MAX_ID_BYTES} bytes.", name)
    return str(value)


def get_field_value(source: Source, path: str | None) -> Any:
    """Return the value at the dotted `path` in `source`, or None."""
    if path is None or path in source:
        return source.get(path)  # type: ignore[arg-type]
    parent_key, separator, child_path = path.partition(".")
    child = source.get(parent_key) if separator else None
    if isinstance(child, list):
        return [
            value
            for item in child
            if isinstance(item, dict) and (value := get_field_value(item, child_path)) is not None
        ] or None
    return get_field_value(child, child_path) if isinstance(child, dict) else None


@functools.lru_cache(maxsize=256)
def _list_candidate_fields(keys: tuple[str, ...], configured_fields: ResolvedFields) -> list[list[str]]:
    """Return the candidate names in `keys` for the id, title, text and label fields, in priority order.

    A record without the configured title or text field falls back to `DEFAULT_FIELD_ALIASES`, so that files with
    different headers can share an index.
    """
    candidates = []
    for (role, aliases), configured_name in zip(DEFAULT_FIELD_ALIASES.items(), configured_fields, strict=True):
        names = [
            key
            for name in aliases
            if (key := resolve_field_name(keys, name)) in keys
            and key not in (configured_fields.title, configured_fields.text)
        ]
        candidates.append(
            names
            if configured_name is None
            else [resolve_field_name(keys, configured_name), *(names if role in ("title", "text") else ())]
        )
    return candidates


@functools.lru_cache(maxsize=256)
def _resolve_by_keys(keys: tuple[str, ...], configured_fields: ResolvedFields) -> ResolvedFields | None:
    """Return the resolved fields of any record with `keys`, or None if they depend on its values."""
    candidates = _list_candidate_fields(keys, configured_fields)
    if any(len(names) > 1 for names in candidates):
        return None
    return ResolvedFields(*(_select_first_nonempty({}, names) for names in candidates))


def _select_first_nonempty(source: Source, names: list[str]) -> str | None:
    """Return the first of `names` with a non-empty value in `source`, else the first name, else None.

    A table merged from several files has empty cells in the other files' columns.
    """
    if len(names) < 2:
        return names[0] if names else None
    return next((name for name in names if get_field_value(source, name) not in (None, "")), names[0])


def resolve_field_name(keys: tuple[str, ...], name: str) -> str:
    """Return the key in `keys` that matches `name`, ignoring case and padding, or `name` if none does."""
    return name if name in keys else next((key for key in keys if str(key).strip().lower() == name.lower()), name)


def _extract_text(value: object, name: str, *, allow_numbers: bool) -> str:
    """Return the text of the field `name`, joining list items with newlines.

    `allow_numbers` accepts a title or brand such as 1984. It is False for the body, where a number is an input error.
    """
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return "\n".join(_extract_text(item, name, allow_numbers=allow_numbers) for item in value if item is not None)
    if allow_numbers and isinstance(value, int | float):
        return format_scalar(value)
    raise InvalidInputError(f"{name}: expected text, not {value!r:.40}.", name)


def describe_fields(source: Source) -> str:
    return f"The fields are: {', '.join(map(str, list(source)[:30]))}."
