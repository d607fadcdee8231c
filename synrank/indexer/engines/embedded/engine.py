"""The embedded engine: one directory per index, with its artifacts and one tantivy index per generation."""

import importlib.metadata
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from synrank.core.errors import EngineError
from synrank.core.paths import write_atomically
from synrank.indexer.artifacts import Artifact
from synrank.indexer.engines.embedded.disk_space import SpaceReserve
from synrank.indexer.engines.embedded.store import EmbeddedStore, create_store, translate_disk_errors
from synrank.indexer.engines.interface import StaleGenerationError
from synrank.indexer.settings import Manifest

_GENERATION_PREFIX = "generation-"


class EmbeddedEngine:
    staleness_seconds = 0.0

    def __init__(self, home: Path) -> None:
        self._root = home / "indexes"
        self._space_reserve = SpaceReserve(self._root / ".reserved-space")
        self.description = f"the embedded engine in {self._root}"

    def check_health(self) -> str:
        existing_path = next(
            directory for directory in (self._root, *self._root.absolute().parents) if directory.exists()
        )
        if not (existing_path.is_dir() and os.access(existing_path, os.R_OK | os.X_OK)):
            raise EngineError(f"{existing_path} is not a readable directory. Set SYNRANK_HOME to one.")
        return f"tantivy {importlib.metadata.version('tantivy')}"

    def list_indexes(self) -> list[str]:
        return sorted(path.parent.name for path in self._root.glob(f"*/{Artifact.MANIFEST}"))

    def get_artifact_versions(self, name: str) -> dict[str, str]:
        versions: dict[str, str] = {}
        for artifact in Artifact:
            with suppress(FileNotFoundError, NotADirectoryError):
                file_stat = os.stat(f"{self._root}/{name}/{artifact}")  # noqa: PTH116
                versions[artifact] = f"{file_stat.st_ino}-{file_stat.st_mtime_ns}-{file_stat.st_size}"
        return versions

    def read_artifact(self, name: str, artifact: str) -> bytes | None:
        try:
            return (self._root / name / artifact).read_bytes()
        except FileNotFoundError:
            return None

    def write_artifact(self, name: str, artifact: str, data: bytes | None) -> None:
        with translate_disk_errors(self._root):
            if data is None:
                (self._root / name / artifact).unlink(missing_ok=True)
            else:
                self._space_reserve.run_with_reserve(lambda: write_atomically(self._root / name / artifact, data))

    def update_artifact(self, name: str, artifact: str, transform: Callable[[bytes | None], bytes]) -> bytes:
        with self._hold_lock(f"{name}.synrank-{artifact}"):
            data = transform(self.read_artifact(name, artifact))
            self.write_artifact(name, artifact, data)
            return data

    def create_generation(self, name: str, manifest: Manifest) -> EmbeddedStore:
        directory = self._get_generation_directory(name, manifest.generation)
        create_store(directory)
        return EmbeddedStore(directory, lambda: self._hold_lock(f"{name}.synrank-draft"), self._space_reserve)

    def activate_generation(self, name: str, manifest: Manifest, replacing: str | None) -> bool:
        with self._hold_lock(f"{name}.synrank-manifest"):
            if self._get_live_generation(name) != replacing:
                return False
            self.write_artifact(name, Artifact.MANIFEST, manifest.to_bytes())
            return True

    def open_store(self, name: str, manifest: Manifest) -> EmbeddedStore:
        @contextmanager
        def lock_if_live() -> Iterator[None]:
            with self._hold_lock(name):
                if self._get_live_generation(name) != manifest.generation:
                    raise StaleGenerationError(
                        f"Index {name!r} was rebuilt or dropped concurrently. Retry the request."
                    )
                yield

        return EmbeddedStore(
            self._get_generation_directory(name, manifest.generation), lock_if_live, self._space_reserve
        )

    def delete_generation(self, name: str, generation: str) -> None:
        shutil.rmtree(self._get_generation_directory(name, generation), ignore_errors=True)

    def list_generations(self, name: str) -> list[str]:
        return [
            path.name.removeprefix(_GENERATION_PREFIX) for path in (self._root / name).glob(f"{_GENERATION_PREFIX}*")
        ]

    def drop_index(self, name: str) -> None:
        with self._hold_lock(name), translate_disk_errors(self._root):
            self.write_artifact(name, Artifact.MANIFEST, None)  # First, so that a crash cannot leave a partial index.
            shutil.rmtree(self._root / name)

    def _get_generation_directory(self, name: str, generation: str) -> Path:
        return self._root / name / f"{_GENERATION_PREFIX}{generation}"

    def _get_live_generation(self, name: str) -> str | None:
        data = self.read_artifact(name, Artifact.MANIFEST)
        return Manifest.from_bytes(data, name).generation if data else None

    @contextmanager
    def _hold_lock(self, name: str) -> Iterator[None]:
        """Hold the file lock `name`. No timeout is needed, because the kernel releases a terminated process's lock."""
        with translate_disk_errors(self._root):
            lock = filelock.FileLock(self._root / ".locks" / name).acquire(poll_interval=0.003)
        with lock:
            yield
