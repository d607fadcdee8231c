"""Which paths of a source a list of field names selects."""

from collections.abc import Sequence

from synrank.indexer.documents.field_mapping import FieldMapping, Source


def is_path_selected(path: str, selected_paths: Sequence[str]) -> bool:
    """Return whether the dotted `path` is one of `selected_paths` or a subfield of one."""
    return path in selected_paths or ("." in path and any(path.startswith(f"{parent}.") for parent in selected_paths))


def select_highlights(
    field_mapping: FieldMapping, source: Source, highlights: dict[str, str], fields: Sequence[str]
) -> dict[str, str]:
    """Return the entries of `highlights` whose paths in `source` are selected by `fields`."""
    paths = field_mapping.resolve_paths(source, fields)
    return {path: snippet for path, snippet in highlights.items() if is_path_selected(path, paths)}
