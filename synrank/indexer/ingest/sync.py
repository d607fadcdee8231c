"""Synchronizes a synrank index with a plain Elasticsearch or OpenSearch index, which is never written to."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from itertools import batched, chain
from typing import Any, NamedTuple

import numpy as np

from synrank.core.errors import ConflictError, InvalidInputError
from synrank.core.kernels import I64
from synrank.core.ordinal_map import OrdinalMap
from synrank.indexer.catalog import Catalog, OpenIndex
from synrank.indexer.documents.field_mapping import FieldMapping, Source
from synrank.indexer.documents.parsed_document import compute_digest
from synrank.indexer.ingest.deletion import require_deletion_consent
from synrank.indexer.ingest.generations import scan_all_documents
from synrank.indexer.ingest.operations import Operation, Outcome
from synrank.indexer.ingest.pipeline import ingest_operations
from synrank.indexer.ingest.source_index import MATCH_ALL_QUERY, SourceHit, SourceIndex
from synrank.indexer.ingest.sync_state import (
    SyncState,
    decode_hashes,
    encode_hashes,
    hash_text,
    hash_texts,
    update_sync_state,
)
from synrank.indexer.ingest.sync_target import load_sync_state, open_target_index, validate_target_name
from synrank.indexer.settings import Settings

_CONFIDENCE_SUFFIX = "_confidence"
"""`label --write` stores a prediction as a pair of fields, FIELD and FIELD_confidence."""
_IDS_PER_QUERY = 5_000


class _SourceListing(NamedTuple):
    """Every document of the source, as hashes, and the ids that an incremental run must fetch."""

    ids: OrdinalMap
    versions: I64
    changed_ids: list[str]


class _TargetListing(NamedTuple):
    """Every document of the copy, as hashes of its id, and of its id with its digest."""

    ids: OrdinalMap
    digests: OrdinalMap


def sync_index(
    catalog: Catalog,
    name: str,
    settings: Settings,
    source: SourceIndex,
    since_field: str | None,
    workers: int,
    *,
    allow_mass_deletion: bool,
    on_warning: Callable[[str], object],
) -> Iterator[tuple[Operation, Outcome]]:
    """Synchronize index `name` with `source`, and yield each write with its outcome.

    The source's ids are listed and checked before anything is written. Unchanged documents are neither analysed nor
    yielded, so an interrupted run resumes cheaply.
    """
    validate_target_name(catalog, name, source)
    sample, index = source.sample_documents(), catalog.find_index(name, fresh=True)
    state = load_sync_state(index, source, sample)
    next_range = source.build_incremental_range(since_field) if since_field and sample else None
    is_incremental = bool(state.since and state.copied_versions) and since_field == state.since_field
    target = _list_target(index)
    copied_ids = target.ids.keys if state.copied_ids is None else decode_hashes(state.copied_ids)
    listing = _list_source(source, target, decode_hashes(state.copied_versions) if is_incremental else None)
    removed_ids = copied_ids[~_contains_keys(listing.ids, copied_ids)]
    deletion_count = int(_contains_keys(target.ids, removed_ids).sum())
    require_deletion_consent(name, deletion_count, len(target.ids.keys), has_consent=allow_mass_deletion)
    if deletion_count and not len(listing.ids.keys) and not allow_mass_deletion:
        raise ConflictError(
            f"{source.name!r} is empty, so the sync would delete all {deletion_count:,} documents that came from it. "
            "It deleted none. If that is intended, repeat with --yes (allow_mass_deletion=True)."
        )

    index = open_target_index(catalog, name, settings, source, sample, state, workers, on_warning)
    # The ids are recorded first, so that whatever a killed run wrote can be deleted later.
    update_sync_state(index, state, lambda ids: np.unique(np.concatenate([ids, copied_ids, listing.ids.keys])))
    change_finder = _ChangeFinder(catalog, name, state, listing, target)
    if is_incremental:
        recent_query = {"range": {since_field: state.since}}
        id_batches = batched(listing.changed_ids, _IDS_PER_QUERY, strict=False)
        queries: Iterable[dict[str, Any]] = chain([recent_query], ({"ids": {"values": ids}} for ids in id_batches))
    else:
        queries = [MATCH_ALL_QUERY]
    operations: Iterable[Operation] = chain.from_iterable(
        change_finder.find_operations(page) for query in queries for page in source.scroll_pages(query)
    )
    if deletion_count:
        operations = chain(operations, _find_deletions(catalog, name, OrdinalMap.from_keys(removed_ids)))
    for operation, outcome in ingest_operations(
        catalog, name, operations, workers=workers, refresh_statistics=not is_incremental
    ):
        if not outcome.ok:
            change_finder.mark_outdated(str(operation.id))
        yield operation, outcome

    state.since_field, state.since = since_field, next_range
    state.copied_versions = encode_hashes(change_finder.versions) if since_field else b""
    update_sync_state(catalog.open_index(name), state, lambda ids: np.setdiff1d(ids, removed_ids))


class _ChangeFinder:
    """Turns pages of source hits into the writes that the copy needs, and tracks the version of each listed id."""

    def __init__(
        self, catalog: Catalog, name: str, state: SyncState, listing: _SourceListing, target: _TargetListing
    ) -> None:
        self._catalog, self._name, self._state, self._ids, self._target = catalog, name, state, listing.ids, target
        self._is_fetched = np.zeros(len(listing.versions), np.bool_)
        self.versions = listing.versions
        for id in listing.changed_ids:
            self.mark_outdated(id)

    def mark_outdated(self, id: str) -> None:
        """Make the next run fetch document `id`."""
        if (ordinal := self._ids.find_ordinals(hash_texts([id]))[0]) >= 0:
            self.versions[ordinal] = 0

    def find_operations(self, page: list[SourceHit]) -> Iterator[Operation]:
        hits, id_hashes = [], hash_texts(hit.id for hit in page)
        for hit, ordinal in zip(page, self._ids.find_ordinals(id_hashes).tolist(), strict=True):
            if ordinal >= 0 and not self._is_fetched[ordinal]:  # The next run copies what was added since the listing.
                self._is_fetched[ordinal], self.versions[ordinal] = True, _hash_version(hit)
                hits.append(hit)
        sources = {hit.id: hit.decode_source() for hit in hits}
        self._state.confidence_fields.update(
            name for name in set().union(*sources.values()) if name.endswith(_CONFIDENCE_SUFFIX)
        )
        digests = np.array([hash_text(id, compute_digest(source)) for id, source in sources.items()], np.int64)
        hits = [
            hit for hit, exists in zip(hits, _contains_keys(self._target.digests, digests), strict=True) if not exists
        ]
        is_stored = _contains_keys(self._target.ids, hash_texts(hit.id for hit in hits))
        if stored_ids := [hit.id for hit, exists in zip(hits, is_stored, strict=True) if exists]:
            copies = self._catalog.run_with_index(self._name, lambda index: index.store.get_documents(stored_ids))
            field_mapping = self._catalog.open_index(self._name).mapper.field_mapping
            for copy in filter(None, copies):
                sources[copy.id] |= self._get_valid_predictions(field_mapping, copy.source, sources[copy.id])
                if compute_digest(sources[copy.id]) == copy.digest:
                    del sources[copy.id]
        return (Operation(sources[hit.id], id=hit.id, location=hit.location) for hit in hits if hit.id in sources)

    def _get_valid_predictions(self, field_mapping: FieldMapping, copy: Source, source: Source) -> Source:
        """Return the predictions in `copy`, unless `source` has a label or text that makes them stale."""
        predictions = {
            name: copy[name]
            for confidence_name in copy.keys() - self._state.confidence_fields
            if confidence_name.endswith(_CONFIDENCE_SUFFIX)
            and (label_name := confidence_name.removesuffix(_CONFIDENCE_SUFFIX)) in copy
            for name in (label_name, confidence_name)
            if source.get(name) is None
        }
        if not predictions or field_mapping.get_label(source) != field_mapping.get_label(copy):
            return {}
        try:
            new_texts, old_texts = map(field_mapping.get_field_texts, (source | predictions, copy))
        except InvalidInputError:  # The write rejects the document.
            return {}
        section_count = 2 if old_texts[1] else None  # The title and the body, or every field if there is no body.
        return predictions if new_texts[:section_count] == old_texts[:section_count] else {}


def _list_target(index: OpenIndex | None) -> _TargetListing:
    ids, digests = array("q"), array("q")
    if index:
        index.store.refresh_index()
        for document in chain.from_iterable(scan_all_documents(index.store, ())):
            ids.append(hash_text(document.id))
            digests.append(hash_text(document.id, document.digest))
    return _TargetListing(*(OrdinalMap.from_keys(np.array(hashes, np.int64)) for hashes in (ids, digests)))


def _list_source(source: SourceIndex, target: _TargetListing, copied_versions: I64 | None) -> _SourceListing:
    """List the source. Raise if two of its documents share an id."""
    ids, versions, changed_ids = array("q"), array("q"), list[str]()
    current_versions = None if copied_versions is None else OrdinalMap.from_keys(copied_versions)
    for page in source.scroll_pages(MATCH_ALL_QUERY, with_sources=False):
        page_ids, page_versions = hash_texts(hit.id for hit in page), np.fromiter(map(_hash_version, page), np.int64)
        ids.frombytes(page_ids.tobytes())
        versions.frombytes(page_versions.tobytes())
        if current_versions is not None:
            is_current = _contains_keys(current_versions, page_versions) & _contains_keys(target.ids, page_ids)
            changed_ids += [page[hit_index].id for hit_index in np.flatnonzero(~is_current)]
    id_map = OrdinalMap.from_keys(np.array(ids, np.int64))
    if len(id_map.keys) < len(ids):
        raise _create_shared_id_error(source, np.array(ids, np.int64))
    return _SourceListing(id_map, np.array(versions, np.int64), changed_ids)


def _create_shared_id_error(source: SourceIndex, id_hashes: I64) -> ConflictError:
    unique_hashes, counts = np.unique(id_hashes, return_counts=True)
    example_hash = int(unique_hashes[counts.argmax()])
    hits = chain.from_iterable(source.scroll_pages(MATCH_ALL_QUERY, with_sources=False))
    locations = sorted(hit.location for hit in hits if hash_text(hit.id) == example_hash)
    return ConflictError(
        f"Documents of {source.name!r} share {int((counts > 1).sum()):,} ids, such as {' and '.join(locations[:2])}, "
        "so a copy would lose some. Nothing was copied. Copy each source index into an index of its own."
    )


def _find_deletions(catalog: Catalog, name: str, removed_ids: OrdinalMap) -> Iterator[Operation]:
    for batch in scan_all_documents(catalog.open_index(name).store, ()):
        is_removed = _contains_keys(removed_ids, hash_texts(document.id for document in batch))
        yield from (Operation(action="delete", id=batch[index].id) for index in np.flatnonzero(is_removed))


def _contains_keys(ordinal_map: OrdinalMap, keys: I64) -> np.ndarray[Any, np.dtype[np.bool_]]:
    return ordinal_map.find_ordinals(keys) >= 0


def _hash_version(hit: SourceHit) -> int:
    return hash_text(f"{hit.location}/{hit.primary_term}/{hit.seq_no}")
