"""A disk cache of lexicons compiled to arrays, memory-mapped so that commands start quickly and workers share them."""

import functools
import importlib.metadata
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from synrank.core.fingerprints import compute_fingerprint, fingerprint_packages
from synrank.core.ordinal_map import OrdinalMap
from synrank.core.paths import get_cache_directory
from synrank.core.sparse_rows import SparseRows

_LEXICON_LIBRARIES = ("opencc", "PyStemmer", "rjieba", "wordfreq")

Arrays = dict[str, NDArray[Any]]


def load_or_build_arrays(name: str, build: Callable[[], Arrays]) -> Arrays:
    """Return the arrays cached as `name`, calling `build` on a miss. `name` must change whenever the input does."""
    directory = get_cache_directory() / f"{name}-{_compute_build_fingerprint()}"
    if not directory.is_dir():
        directory.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory.parent) as temporary_directory:
            staging_directory = Path(temporary_directory, "arrays")
            staging_directory.mkdir()
            for key, array in build().items():
                np.save(staging_directory / key, array)
            try:
                staging_directory.rename(directory)
            except OSError:
                if not directory.is_dir():  # If it exists, another process built it first.
                    raise
    return {path.stem: np.asarray(np.load(path, mmap_mode="r")) for path in directory.iterdir()}


def locate_package_file(distribution: str, path: str) -> Path:
    """Return the path of a data file in `distribution`, without importing it."""
    return Path(str(importlib.metadata.distribution(distribution).locate_file(path)))


def to_named_arrays(name: str, container: OrdinalMap | SparseRows) -> Arrays:
    """Return the arrays of `container`, keyed `{name}_{field}`."""
    return {f"{name}_{field}": array for field, array in vars(container).items()}


def restore_ordinal_map(arrays: Arrays, name: str) -> OrdinalMap:
    return OrdinalMap(arrays[f"{name}_slots"], arrays[f"{name}_keys"])


def restore_sparse_rows(arrays: Arrays, name: str) -> SparseRows:
    return SparseRows(arrays[f"{name}_offsets"], arrays[f"{name}_keys"], arrays[f"{name}_values"])


@functools.cache
def get_library_versions() -> str:
    """Return the versions of the libraries that determine how text is analysed."""
    return " ".join(map(importlib.metadata.version, _LEXICON_LIBRARIES))


@functools.cache
def _compute_build_fingerprint() -> str:
    """Return a fingerprint of all the code, data and libraries that cached arrays depend on."""
    return compute_fingerprint(fingerprint_packages("core", "lexicon").encode(), get_library_versions().encode())[:8]
