"""Opening the index that a copy writes to: its checks, and the settings that follow the source's mapping."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase

import msgspec

from synrank.core.errors import ConflictError, InvalidInputError
from synrank.indexer.catalog import Catalog, OpenIndex
from synrank.indexer.documents.field_mapping import Source, add_inferred_fields, infer_searched_fields
from synrank.indexer.engines.cluster.engine import ClusterEngine
from synrank.indexer.engines.cluster.state_index import get_physical_name
from synrank.indexer.ingest.rebuild import rebuild_index
from synrank.indexer.ingest.source_index import SourceIndex
from synrank.indexer.ingest.source_mapping import SourceMapping
from synrank.indexer.ingest.sync_state import SyncState, read_sync_state
from synrank.indexer.settings import OTHER_FIELDS, Settings


def validate_target_name(catalog: Catalog, name: str, source: SourceIndex) -> None:
    """Raise InvalidInputError if the pattern `source.name` would also read index `name`."""
    for candidate in (name, get_physical_name(name, "0")) if _is_same_cluster(catalog, source) else ():
        is_matched = False
        for pattern in source.name.split(","):
            if pattern == "_all" or fnmatchcase(candidate, pattern.removeprefix("-")):
                is_matched = not pattern.startswith("-")
        if is_matched:
            raise InvalidInputError(f"{source.name!r} matches the copy itself. Choose a name that it does not match.")


def load_sync_state(index: OpenIndex | None, source: SourceIndex, sample: dict[str, Source]) -> SyncState:
    """Return the stored sync state, or a new one if `index` is empty. Raise ConflictError for a different source.

    An index of the same name at another URL is the same source only if `index` contains a document of `sample`.
    """
    state = read_sync_state(index) if index else None
    if index and state and state.source == source.name and (state.url == source.url or _contains_any(index, sample)):
        return msgspec.structs.replace(state, url=source.url)
    if index and index.store.count_documents():
        raise ConflictError(
            f"Index {index.name!r} holds documents that did not come from {source.name!r} at {source.url}, "
            "and a copy could overwrite them. Check --from-engine, or choose a new name."
        )
    return SyncState(source.name, source.url, copied_ids=b"")


def open_target_index(
    catalog: Catalog,
    name: str,
    settings: Settings,
    source: SourceIndex,
    sample: dict[str, Source],
    state: SyncState,
    workers: int,
    on_warning: Callable[[str], object],
) -> OpenIndex:
    """Create index `name`, or rebuild it if its fields follow the source's mapping and that has changed."""
    index, source_mapping = catalog.find_index(name, fresh=True), source.read_mapping()
    is_first_run = not state.copied_ids
    if is_first_run:
        _warn_about_source(catalog, name, source, source_mapping, on_warning)
    if source_mapping is None:
        return index or catalog.create_index(name, infer_searched_fields(settings, sample.values()))
    target_settings = index.manifest.settings if index else settings
    if not index and not settings.fields:
        inferred_settings = add_inferred_fields(settings, list(sample.values()), source_mapping.unindexed_fields)
        target_settings = msgspec.structs.replace(settings, title_field=inferred_settings.title_field)
    derived_fields = [{}, {OTHER_FIELDS: 1.0}] if state.mapped_fields is None else [state.mapped_fields]
    if not settings.fields and target_settings.fields in derived_fields:
        state.mapped_fields = source_mapping.choose_fields(target_settings, on_warning)
        target_settings = msgspec.structs.replace(target_settings, fields=state.mapped_fields)
    unsearched_fields = source_mapping.find_exposed_fields(target_settings) or None
    target_settings = msgspec.structs.replace(target_settings, unsearched_fields=unsearched_fields)
    if index and target_settings != index.manifest.settings:
        on_warning(f"Rebuilding {name!r} to follow the mapping of {source.name!r}: fields = {target_settings.fields}.")
        rebuild_index(catalog, name, target_settings, workers, lambda _: None)
    return catalog.create_index(name, target_settings)


def _warn_about_source(
    catalog: Catalog,
    name: str,
    source: SourceIndex,
    source_mapping: SourceMapping | None,
    on_warning: Callable[[str], object],
) -> None:
    if source_mapping is None:
        on_warning(
            f"This account cannot read the mapping of {source.name!r}, so the searched fields are inferred from its "
            "documents and may include one that the source does not search. Name them with --field."
        )
    elif source_mapping.filters_source:
        on_warning(f"The mapping of {source.name!r} leaves fields out of _source, so the copy lacks them.")
    if _is_same_cluster(catalog, source):
        for prefix in dict.fromkeys(re.findall(r"(?:^|,)([^\W_]+)", source.name)):
            if name.startswith(prefix):
                on_warning(
                    f"The wildcard '{prefix}*' matches both {source.name!r} and its copy {name!r}. A search through it "
                    "also returns the copy's documents, which your own filters and must_not clauses cannot exclude. "
                    "If you use that wildcard, drop the copy and choose a name with another prefix."
                )


def _is_same_cluster(catalog: Catalog, source: SourceIndex) -> bool:
    return isinstance(catalog.engine, ClusterEngine) and catalog.engine.connection.url == source.url


def _contains_any(index: OpenIndex, sources: dict[str, Source]) -> bool:
    return any(copy and copy.source == sources[copy.id] for copy in index.store.get_documents(list(sources)))
