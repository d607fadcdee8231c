"""The ids that one load has written, with the location of each, in about 40 bytes per record."""

import zlib
from array import array
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from synrank.indexer.ingest.operations import Operation

_Integers = NDArray[np.int64]


class Occurrence(NamedTuple):
    location: str
    scope: str | None
    digest: int


class IdLedger:
    """Maps the 64-bit hash of an id to the ordinal of its first record, in sorted runs that merge as they grow."""

    def __init__(self) -> None:
        self._runs: list[tuple[_Integers, _Integers]] = []
        self._digests, self._scopes = array("q"), list[str | None]()
        self._chunk_starts, self._compressed_locations = list[int](), list[bytes]()
        self._cached_locations: tuple[int, list[str]] = (-1, [])

    def add_records(
        self, ids: Sequence[str], digests: Sequence[int], operations: Sequence[Operation]
    ) -> dict[int, int]:
        """Record `ids`, and map the position of each repeated one to the ordinal of its first record."""
        start = len(self._digests)
        self._digests.extend(digests)
        self._scopes += [operation.scope for operation in operations]
        self._chunk_starts.append(start)
        locations = "\0".join([operation.location or "" for operation in operations])
        self._compressed_locations.append(zlib.compress(locations.encode("utf-8", "surrogatepass"), 1))
        hashes, first_positions, inverse = np.unique(_hash_ids(ids), return_index=True, return_inverse=True)
        ordinals = self._find_ordinals(hashes)
        is_new = ordinals < 0
        ordinals[is_new] = start + first_positions[is_new]
        self._add_run(hashes[is_new], ordinals[is_new])
        first_ordinals = ordinals[inverse]
        repeated_positions = np.flatnonzero(first_ordinals != start + np.arange(len(ids)))
        return dict(zip(repeated_positions.tolist(), first_ordinals[repeated_positions].tolist(), strict=True))

    def get_occurrence(self, ordinal: int) -> Occurrence:
        chunk_index = bisect_right(self._chunk_starts, ordinal) - 1
        if self._cached_locations[0] != chunk_index:
            locations = zlib.decompress(self._compressed_locations[chunk_index]).decode("utf-8", "surrogatepass")
            self._cached_locations = (chunk_index, locations.split("\0"))
        location = self._cached_locations[1][ordinal - self._chunk_starts[chunk_index]]
        return Occurrence(location or f"record {ordinal + 1}", self._scopes[ordinal], self._digests[ordinal])

    def find_missing_ids(self, ids: Sequence[str]) -> list[str]:
        return [ids[position] for position in np.flatnonzero(self._find_ordinals(_hash_ids(ids)) < 0).tolist()]

    def __len__(self) -> int:
        return len(self._digests)

    def _find_ordinals(self, hashes: _Integers) -> _Integers:
        ordinals = np.full(len(hashes), -1, np.int64)
        for run_hashes, run_ordinals in self._runs:
            positions = np.searchsorted(run_hashes, hashes).clip(max=len(run_hashes) - 1)
            is_found = run_hashes[positions] == hashes
            ordinals[is_found] = run_ordinals[positions[is_found]]
        return ordinals

    def _add_run(self, hashes: _Integers, ordinals: _Integers) -> None:
        while self._runs and len(self._runs[-1][0]) <= 2 * len(hashes):
            run_hashes, run_ordinals = self._runs.pop()
            positions = np.searchsorted(run_hashes, hashes)
            hashes, ordinals = np.insert(run_hashes, positions, hashes), np.insert(run_ordinals, positions, ordinals)
        if len(hashes):
            self._runs.append((hashes, ordinals))


def _hash_ids(ids: Sequence[str]) -> _Integers:
    return np.fromiter(map(hash, ids), np.int64, len(ids))
