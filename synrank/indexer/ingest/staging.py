"""Staging a generation and swapping it in, for rebuilds and restores. Of two at once, the later one wins."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import msgspec

from synrank.core.errors import ConflictError, SynrankError
from synrank.indexer.catalog import Catalog, OpenIndex
from synrank.indexer.engines.interface import Store
from synrank.indexer.ingest.generations import delete_generation, get_live_generation
from synrank.indexer.settings import Manifest

_STATE_ARTIFACT = "rebuild"


class _RebuildState(msgspec.Struct):
    """The generations that coordinate concurrent rebuilds, without a lock that a killed rebuild would leave held."""

    latest: str = ""
    swapping: str = ""


class StagedGeneration:
    """A generation that is filled while `live_index` serves requests. `live_index` is None for a new index."""

    def __init__(self, catalog: Catalog, name: str, manifest: Manifest, live_index: OpenIndex | None) -> None:
        self._catalog, self._engine, self._name, self._manifest = catalog, catalog.engine, name, manifest
        self._replaced_generation = live_index.manifest.generation if live_index else None
        self._outdated_generations: set[str] = set()

    @contextmanager
    def create_store(self) -> Iterator[Store]:
        """Yield the generation's empty store. If the block raises before activation, the generation is deleted."""
        engine, name, generation = self._engine, self._name, self._manifest.generation
        if self._replaced_generation:
            self._acquire_ownership()
        try:
            yield engine.create_generation(name, self._manifest)
        except BaseException as error:
            live_generation = get_live_generation(engine, name)
            if live_generation is None and engine.list_generations(name) == [generation]:
                engine.drop_index(name)
            elif live_generation != generation:
                delete_generation(engine, name, generation)
            if live_generation and self._replaced_generation and isinstance(error, SynrankError):
                # A later rebuild deletes this one's staging index, which is then the cause of `error`.
                _check_is_latest(name, generation, engine.read_artifact(name, _STATE_ARTIFACT))
            raise

    def activate_generation(self) -> None:
        """Make the generation live. The caller holds the write block of the generation that it replaces."""
        engine, name, generation = self._engine, self._name, self._manifest.generation
        if self._replaced_generation:
            engine.update_artifact(name, _STATE_ARTIFACT, partial(_mark_swapping, name, generation))
        self._outdated_generations = set(engine.list_generations(name)) - {generation}
        if not engine.activate_generation(name, self._manifest, replacing=self._replaced_generation):
            raise ConflictError(
                f"Index {name!r} was created or dropped concurrently, or the write block expired. Retry the command."
            )

    def is_live(self) -> bool:
        return get_live_generation(self._engine, self._name) == self._manifest.generation

    def delete_outdated_generations(self) -> None:
        if self._outdated_generations:
            time.sleep(self._engine.staleness_seconds)  # Other processes may read the old generation for this long.
        for generation in self._outdated_generations:
            delete_generation(self._engine, self._name, generation)

    def _acquire_ownership(self) -> None:
        """Record this generation as the latest, and delete earlier staging generations.

        Those belong to killed or running rebuilds. One that is being activated is not deleted.
        """
        engine, name = self._engine, self._name
        generations = set(engine.list_generations(name))
        state_data = engine.update_artifact(name, _STATE_ARTIFACT, partial(_mark_latest, self._manifest.generation))
        live_generation = self._catalog.open_index(name, fresh=True).manifest.generation
        for stale_generation in generations - {live_generation, _decode_state(state_data).swapping}:
            delete_generation(engine, name, stale_generation)


def _mark_latest(generation: str, state_data: bytes | None) -> bytes:
    return msgspec.json.encode(_RebuildState(generation, _decode_state(state_data).swapping))


def _mark_swapping(name: str, generation: str, state_data: bytes | None) -> bytes:
    _check_is_latest(name, generation, state_data)
    return msgspec.json.encode(_RebuildState(generation, generation))


def _check_is_latest(name: str, generation: str, state_data: bytes | None) -> None:
    if _decode_state(state_data).latest != generation:
        raise ConflictError(
            f"A later rebuild or restore of {name!r} superseded this one, which stopped and changed nothing."
        ) from None


def _decode_state(state_data: bytes | None) -> _RebuildState:
    return msgspec.json.decode(state_data or b"{}", type=_RebuildState)
