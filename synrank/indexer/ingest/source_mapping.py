"""The fields that a copy searches, derived from the mapping of its source."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import msgspec

from synrank.indexer.documents.field_mapping import FieldMapping
from synrank.indexer.settings import OTHER_FIELDS, Settings

_TEXT_TYPES = frozenset(["text", "match_only_text", "search_as_you_type", "annotated_text", "semantic_text"])
_KEYWORD_TYPES = frozenset(["keyword", "wildcard"])
_OBJECT_TYPES = frozenset(["object", "nested"])
_MAX_SEARCHED_FIELDS = 30


@dataclass
class SourceMapping:
    """The dotted paths of a source's fields. One that any matching index does not search counts as unindexed."""

    text_fields: set[str] = field(default_factory=set)
    keyword_fields: set[str] = field(default_factory=set)
    unindexed_fields: set[str] = field(default_factory=set)
    is_dynamic: bool = True
    """False if the source may hold fields that its mapping omits."""
    filters_source: bool = False
    """True if the mapping leaves fields out of `_source`."""

    @classmethod
    def from_mappings(cls, response: dict[str, Any]) -> Self:
        source_mapping = cls()
        for index in response.values():
            definition = index.get("mappings", {})
            source_mapping.filters_source |= bool(definition.get("_source", {}).keys() & {"includes", "excludes"})
            source_mapping._add_object("", definition)
        return source_mapping

    @classmethod
    def from_field_capabilities(cls, response: dict[str, Any]) -> Self:
        definitions: dict[str, dict[str, Any]] = {}
        for path, types in sorted(response.get("fields", {}).items()):
            for field_type, capabilities in types.items():
                if path.startswith(("_", "synrank.")) or field_type in _OBJECT_TYPES:
                    continue
                definition = {"type": field_type, "index": capabilities.get("searchable", True)}
                if parent := definitions.get(path.rpartition(".")[0]):
                    parent.setdefault("fields", {})[path] = definition
                else:
                    definitions[path] = definition
        return cls.from_mappings({"": {"mappings": {"properties": definitions}}})

    def choose_fields(self, settings: Settings, on_warning: Callable[[str], object]) -> dict[str, float]:
        """Return the `fields` setting that searches the source's text fields, besides the title and the text.

        Keyword fields are included if no field is recognized as the text.
        """
        field_mapping = FieldMapping(msgspec.structs.replace(settings, fields={}, unsearched_fields=None))
        record = dict.fromkeys(sorted(self.text_fields | self.keyword_fields), "text")
        resolved_fields = field_mapping.resolve_fields(record)
        if not resolved_fields.text and not self.unindexed_fields and (self.is_dynamic or not record):
            return {OTHER_FIELDS: 1.0}
        excluded_fields = {*resolved_fields, *self.unindexed_fields}.union(*field_mapping.get_field_texts(record))
        names = sorted(self.text_fields - excluded_fields)
        if not resolved_fields.text:
            names += sorted(self.keyword_fields - self.text_fields - excluded_fields)
        if len(names) > _MAX_SEARCHED_FIELDS:
            if self.is_dynamic and not self.unindexed_fields:
                return {OTHER_FIELDS: 1.0}
            on_warning(
                f"An index searches at most {_MAX_SEARCHED_FIELDS} named fields, so these are not searched: "
                f"{', '.join(names[_MAX_SEARCHED_FIELDS:])}. Choose the fields with --field."
            )
        return dict.fromkeys(names[:_MAX_SEARCHED_FIELDS], 1.0)

    def find_exposed_fields(self, settings: Settings) -> list[str]:
        """Return the unindexed fields that an index with `settings` would search although they do not name them."""
        field_mapping = FieldMapping(msgspec.structs.replace(settings, unsearched_fields=None))
        named_fields = {settings.title_field, settings.text_field}
        return [
            name
            for name in sorted(self.unindexed_fields.difference(named_fields, settings.fields))
            if any(name in section for section in field_mapping.get_field_texts({name: "text"}))
        ]

    def _add_object(self, prefix: str, definition: dict[str, Any]) -> None:
        self.is_dynamic &= str(definition.get("dynamic")).lower() != "false"
        for name, child in definition.get("properties", {}).items():
            path, variants = prefix + name, [child, *child.get("fields", {}).values()]
            indexed_types = {variant.get("type") for variant in variants if variant.get("index") is not False}
            if path == "synrank":
                continue
            if child.get("enabled") is False:
                self.unindexed_fields.add(path)
            elif "properties" in child or child.get("type") in _OBJECT_TYPES:
                self._add_object(f"{path}.", child)
            elif indexed_types & _TEXT_TYPES or (child.get("copy_to") and child.get("type") in _TEXT_TYPES):
                self.text_fields.add(path)
            elif indexed_types & _KEYWORD_TYPES:
                self.keyword_fields.add(path)
            elif not indexed_types:
                self.unindexed_fields.add(path)
