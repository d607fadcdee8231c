"""Index lifecycle (open, create, drop) and the per-process cache of open indexes."""

import functools
import gc
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from synrank.core.errors import ConflictError, EngineError, NotFoundError
from synrank.indexer.artifacts import Artifact, get_idf_artifact_name
from synrank.indexer.documents.mapper import DocumentMapper
from synrank.indexer.engines.interface import Engine, ScanFilter, StaleGenerationError, Store, WriteBlockedError
from synrank.indexer.ingest.migration import migrate_index
from synrank.indexer.settings import FORMAT_VERSION, Manifest, Settings, validate_index_name
from synrank.indexer.statistics import StatisticsSnapshot
from synrank.lexicon.registry import LexiconRegistry
from synrank.lexicon.resources.synonym_map import SynonymMap, Vocabulary
from synrank.lexicon.statistics import CollectionStatistics, load_background_statistics

_STALE_RETRY_SECONDS = 0.3
_RETRY_INTERVAL_SECONDS = 0.1
_EMBEDDED_WATCH_SECONDS = 1.0
_CLUSTER_WATCH_SECONDS = 60.0


def cache_per_index[T](*artifacts: Artifact) -> Callable[[Callable[[OpenIndex], T]], Callable[[OpenIndex], T]]:
    """Return a decorator that caches a function's value on the open index until one of `artifacts` changes."""

    def add_cache(compute: Callable[[OpenIndex], T]) -> Callable[[OpenIndex], T]:
        @functools.wraps(compute)
        def get_value(index: OpenIndex) -> T:
            versions = tuple(map(index.versions.get, artifacts))
            if index.derived_values.get(compute, (None,))[0] != versions:
                with index.derivation_lock:  # Prevents every thread from computing its own copy.
                    if index.derived_values.get(compute, (None,))[0] != versions:
                        index.derived_values[compute] = (versions, compute(index))
            return index.derived_values[compute][1]

        return get_value

    return add_cache


class OpenIndex:
    """One generation of an index, with the values that are derived from its artifacts."""

    def __init__(self, catalog: Catalog, name: str, manifest: Manifest, versions: dict[str, str]) -> None:
        self.name = name
        self.manifest = manifest
        self.versions = versions
        self.checked_at = time.monotonic()
        self.engine = catalog.engine
        self.store: Store = self.engine.open_store(name, manifest)
        idf_data = self.engine.read_artifact(name, get_idf_artifact_name(manifest.generation))
        self.mapper = DocumentMapper.from_artifact(catalog.lexicons, manifest.settings, idf_data)
        self.derived_values: dict[object, tuple[tuple[str | None, ...], Any]] = {}
        """The storage of `cache_per_index`."""
        self.derivation_lock, self._statistics_lock = threading.RLock(), threading.Lock()

    def read_artifact(self, artifact: Artifact) -> bytes | None:
        return self.engine.read_artifact(self.name, artifact) if artifact in self.versions else None

    def save_artifact(self, artifact: Artifact, data: bytes | None) -> None:
        self.engine.write_artifact(self.name, artifact, data)
        self.versions = {
            **self.engine.get_artifact_versions(self.name),
            Artifact.MANIFEST: self.versions[Artifact.MANIFEST],
        }

    @property
    @cache_per_index(Artifact.STATISTICS)
    def statistics(self) -> StatisticsSnapshot | None:
        data = self.read_artifact(Artifact.STATISTICS)
        return StatisticsSnapshot.from_bytes(data) if data else None

    @property
    def collection_statistics(self) -> CollectionStatistics:
        """Return the index's statistics, or the background statistics until the first load has finished."""
        statistics = self.statistics
        return (
            statistics.collection_statistics
            if statistics and statistics.document_count
            else load_background_statistics()
        )

    @property
    def vocabulary(self) -> Vocabulary:
        return msgspec.json.decode(self.engine.read_artifact(self.name, Artifact.VOCABULARY) or b"{}", type=Vocabulary)

    @property
    @cache_per_index(Artifact.VOCABULARY)
    def synonym_map(self) -> SynonymMap:
        return SynonymMap(self.vocabulary, self.mapper.analyzer)

    def describe_pending_work(self) -> Iterator[str]:
        """Yield a message for a write block, and one for documents with outdated columns."""
        if write_block := self.store.describe_write_block():
            yield write_block
        if outdated_count := self.store.count_documents(ScanFilter(current_fingerprints=self.mapper.fingerprints)):
            yield (
                f"{outdated_count:,} documents have columns that another thesaurus or library version produced. "
                f"Run 'synrank catch-up {self.name}' to rewrite those columns."
            )

    def refresh_statistics(self, *, skip_if_running: bool = False) -> None:
        """Recompute and store the statistics. With `skip_if_running`, do nothing if a refresh is in progress.

        Refreshes are serialized: all writer threads detect drift at the same time, and each refresh allocates its own
        memory.
        """
        if not (skip_if_running and self._statistics_lock.locked()):
            with self._statistics_lock:
                self.save_artifact(Artifact.STATISTICS, StatisticsSnapshot.from_store(self.store).to_bytes())


class Catalog:
    def __init__(self, engine: Engine, lexicons: LexiconRegistry) -> None:
        self.engine = engine
        self.lexicons = lexicons
        self.write_block_timeout_seconds = 120.0
        """Writes wait for a rebuild's write block until it reaches this age, and then fail immediately."""
        self._open_indexes: dict[str, OpenIndex] = {}
        self._has_evictions = False
        self._watcher: threading.Thread | None = None

    def find_index(self, name: str, *, fresh: bool = False) -> OpenIndex | None:
        """Return index `name`, or None if it does not exist. `fresh` rechecks the cached artifact versions."""
        index = self._open_indexes.get(name)
        if index and not fresh and time.monotonic() - index.checked_at < self.engine.staleness_seconds:
            return index
        versions = self.engine.get_artifact_versions(validate_index_name(name))
        if index and index.versions[Artifact.MANIFEST] == versions.get(Artifact.MANIFEST):
            index.versions, index.checked_at = versions, time.monotonic()
            return index
        self._evict_index(name)
        data = self.engine.read_artifact(name, Artifact.MANIFEST) if Artifact.MANIFEST in versions else None
        if data is None:
            return None
        manifest = Manifest.from_bytes(data, name)
        if manifest.format < FORMAT_VERSION:
            migrate_index(self.engine, self.lexicons, name, manifest)
            return self.find_index(name, fresh=True)
        self._open_indexes[name] = index = OpenIndex(self, name, manifest, versions)
        if not (self._watcher and self._watcher.is_alive()):
            self._watcher = threading.Thread(target=_watch_catalog, args=(weakref.ref(self),), daemon=True)
            self._watcher.start()
        return index

    def open_index(self, name: str, *, fresh: bool = False) -> OpenIndex:
        index = self.find_index(name, fresh=fresh)
        if index is None:
            raise self._create_not_found_error(name)
        return index

    def run_with_index[T](self, name: str, action: Callable[[OpenIndex], T]) -> T:
        """Return `action(index)` for the live generation, retrying after a write block or a generation swap."""
        deadline = None
        while True:
            try:
                return action(self.open_index(name, fresh=deadline is not None))
            except WriteBlockedError as error:
                if error.blocked_seconds > self.write_block_timeout_seconds:
                    raise
                time.sleep(_RETRY_INTERVAL_SECONDS)
                deadline = None
            except StaleGenerationError:
                if deadline is None:
                    deadline = time.monotonic() + _STALE_RETRY_SECONDS
                elif time.monotonic() > deadline:
                    raise
                else:
                    time.sleep(_RETRY_INTERVAL_SECONDS)

    def create_index(self, name: str, settings: Settings) -> OpenIndex:
        """Create and return index `name`, or return the existing one.

        If processes race, all use the first generation that is activated.
        """
        if self.find_index(name, fresh=True) is None:
            manifest = Manifest.create_generation(settings, self.lexicons.get_fingerprints())
            self.engine.create_generation(name, manifest)
            if not self.engine.activate_generation(name, manifest, replacing=None):
                self.engine.delete_generation(name, manifest.generation)
        return self.open_index(name, fresh=True)

    def drop_index(self, name: str) -> None:
        if Artifact.MANIFEST not in self.engine.get_artifact_versions(validate_index_name(name)):
            raise self._create_not_found_error(name)
        self.engine.drop_index(name)
        self._evict_index(name)

    def describe_mismatches(self, name: str) -> list[str]:
        """Return a message for each local lexicon that differs from the one that index `name` was built with."""
        data, local_fingerprints = self.engine.read_artifact(name, Artifact.MANIFEST), self.lexicons.get_fingerprints()
        try:
            stored_fingerprints = Manifest.from_bytes(data, name).lexicons if data else {}
        except ConflictError as error:
            return [str(error)]
        return [
            f"Index {name!r} was built with a different {lexicon} than this machine has. "
            f"Install the same one, or run 'synrank rebuild {name}'."
            for lexicon, fingerprint in stored_fingerprints.items()
            if local_fingerprints.get(lexicon) != fingerprint
        ]

    def release_stale_indexes(self) -> None:
        """Release the threads and mapped files of each open index that has been dropped or rebuilt."""
        for name, index in self._open_indexes.copy().items():
            with suppress(EngineError, OSError):
                if self.engine.get_artifact_versions(name).get(Artifact.MANIFEST) != index.versions[Artifact.MANIFEST]:
                    self._evict_index(name)
            del index
        if self._has_evictions:
            self._has_evictions = False
            gc.collect()  # Derived values refer back to their index, and an idle process would never collect them.

    def _evict_index(self, name: str) -> None:
        if self._open_indexes.pop(name, None):
            self._has_evictions = True

    def _create_not_found_error(self, name: str) -> NotFoundError:
        return NotFoundError(
            f"There is no index {name!r} in {self.engine.description}. "
            f"'synrank indexes' lists the indexes, and 'synrank index {name} FILE' creates one.",
            "index",
        )


def _watch_catalog(reference: weakref.ref[Catalog]) -> None:
    """Release stale indexes periodically, until the catalog itself is collected."""
    while catalog := reference():
        # A cluster index holds only memory, and each check costs a request.
        interval_seconds = _CLUSTER_WATCH_SECONDS if catalog.engine.staleness_seconds else _EMBEDDED_WATCH_SECONDS
        del catalog
        time.sleep(interval_seconds)
        if catalog := reference():
            catalog.release_stale_indexes()


def validate_same_settings(index: OpenIndex, requested_settings: dict[str, Any]) -> None:
    """Raise ConflictError if `requested_settings`, other than `id_field`, differ from those of `index`.

    Loading with different settings would leave documents analysed inconsistently.
    """
    for field, value in requested_settings.items():
        if (current := getattr(index.manifest.settings, field)) != value and field != "id_field":
            raise ConflictError(
                f"Index {index.name!r} exists with {field} = {current!r:.60}, not {value!r:.60}. "
                f"Omit that option, or change it with 'synrank rebuild {index.name}'.",
                field,
            )
