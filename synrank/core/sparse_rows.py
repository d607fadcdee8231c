"""Sparse rows of (key, value) entries in CSR layout."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from synrank.core.kernels import F32, I32, I64, Bool, compile_kernel
from synrank.core.ordinal_map import OrdinalMap, compute_initial_slot, compute_table_size


def lengths_to_offsets(lengths: Iterable[int] | I64) -> I64:
    """Return the prefix sums of `lengths`, with a leading 0."""
    length_array = lengths if isinstance(lengths, np.ndarray) else np.fromiter(lengths, np.int64)
    offsets = np.zeros(len(length_array) + 1, np.int64)
    length_array.cumsum(out=offsets[1:])
    return offsets


class Ranges(NamedTuple):
    positions: I64
    offsets: I64


def concatenate_ranges(starts: I64, ends: I64) -> Ranges:
    """Return the concatenation of every `range(starts[i], ends[i])`, and the offset of each range in it."""
    return Ranges(*_concatenate_ranges(starts, ends))


def count_keys_in_ranges(starts: I64, ends: I64, keys: I64, values: F32 | None = None) -> tuple[SparseRows, I64]:
    """Return one row per range `keys[starts[i]:ends[i]]`, and the index in `keys` of each entry's first occurrence.

    A row holds the unique keys of its range, with their counts or, if `values` is passed, their summed values.
    """
    offsets, unique_keys, sums, first_indices = _sum_by_key(
        starts, ends, keys, np.empty(0, np.float32) if values is None else values
    )
    return SparseRows(offsets, unique_keys, sums), first_indices


def normalize_l1(weights: F32) -> F32:
    return weights / max(weights.sum(), np.float32(1e-9))


@compile_kernel
def _concatenate_ranges(starts: I64, ends: I64) -> tuple[I64, I64]:
    offsets = np.zeros(len(starts) + 1, np.int64)
    for row in range(len(starts)):
        offsets[row + 1] = offsets[row] + ends[row] - starts[row]
    positions = np.empty(offsets[-1], np.int64)
    for row in range(len(starts)):
        for step in range(ends[row] - starts[row]):
            positions[offsets[row] + step] = starts[row] + step
    return positions, offsets


@compile_kernel
def _sum_by_key(starts: I64, ends: I64, keys: I64, values: F32) -> tuple[I64, I64, F32, I64]:
    """Return the row offsets, unique keys, sums and first indices. Empty `values` counts each key as 1.

    Whether a key is new is unpredictable, so the loop never branches on it. A slot holds its key's 1-based output
    index, and is free unless that index belongs to the current row.
    """
    capacity = (ends - starts).sum() + 2
    offsets, unique_keys, first_indices = (
        np.zeros(len(starts) + 1, np.int64),
        np.empty(capacity, np.int64),
        np.empty(capacity, np.int64),
    )
    sums = np.zeros(capacity, np.float32)
    slots = np.zeros(compute_table_size(min(4 * (ends - starts).max(), capacity) if len(starts) else 0), np.uint32)
    mask, count, one = np.uint64(len(slots) - 1), np.uint64(0), np.uint64(1)
    for row in range(len(starts)):
        row_start = count
        for index in range(np.uint64(starts[row]), np.uint64(ends[row])):
            key = keys[index]
            slot = compute_initial_slot(key, mask)
            while (slots[slot] > row_start) & (unique_keys[slots[slot]] != key):
                slot = (slot + one) & mask
            unique_keys[count + one], first_indices[count + one] = key, index
            is_new = slots[slot] <= row_start
            count += np.uint64(is_new)
            slots[slot] = output_index = count if is_new else np.uint64(slots[slot])
            sums[output_index] += values[index] if len(values) else np.float32(1)
        offsets[row + 1] = count
    used = slice(1, np.int64(count) + 1)
    return offsets, unique_keys[used].copy(), sums[used].copy(), first_indices[used].copy()


@compile_kernel
def _select_top_k(offsets: I64, values: F32, k: int) -> tuple[I64, I64]:
    top_offsets = np.zeros(len(offsets), np.int64)
    top_indices = np.empty(min(len(values), k * (len(offsets) - 1)), np.int64)
    for row in range(len(offsets) - 1):
        row_start = row_end = top_offsets[row]
        for index in range(offsets[row], offsets[row + 1]):
            if row_end - row_start < k:
                row_end += 1
            elif values[index] <= values[top_indices[row_end - 1]]:
                continue
            insert_index = row_end - 1
            while insert_index > row_start and values[top_indices[insert_index - 1]] < values[index]:
                top_indices[insert_index] = top_indices[insert_index - 1]
                insert_index -= 1
            top_indices[insert_index] = index
        top_offsets[row + 1] = row_end
    return top_indices[: top_offsets[-1]], top_offsets


@compile_kernel
def _compute_weighted_sums(offsets: I64, values: F32, ordinals: I32, weights: F32) -> F32:
    sums = np.zeros(len(offsets) - 1, np.float32)
    for row in range(len(sums)):
        total = 0.0
        for index in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            total += values[index] * weights[ordinals[index]]
        sums[row] = total
    return sums


@compile_kernel
def _gather_ranges(starts: I64, ends: I64, keys: I64, values: F32) -> tuple[I64, I64, F32]:
    offsets = np.zeros(len(starts) + 1, np.int64)
    offsets[1:] = (ends - starts).cumsum()
    output_keys, output_values = np.empty(offsets[-1], np.int64), np.empty(offsets[-1], np.float32)
    for row in range(len(starts)):
        source, target = np.uint64(starts[row]), np.uint64(offsets[row])
        for step in range(np.uint64(ends[row] - starts[row])):
            output_keys[target + step], output_values[target + step] = keys[source + step], values[source + step]
    return offsets, output_keys, output_values


@compile_kernel
def _normalize_l2(offsets: I64, values: F32, norm: float) -> F32:
    scaled = np.empty(len(values), np.float32)
    for row in range(len(offsets) - 1):
        squared_norm = 1e-24
        for value in values[offsets[row] : offsets[row + 1]]:
            squared_norm += value * value
        factor = np.float32(norm / np.sqrt(squared_norm))
        for index in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            scaled[index] = values[index] * factor
    return scaled


@dataclass(frozen=True)
class SparseRows:
    """A CSR matrix with 64-bit keys as columns: row r is `keys[offsets[r]:offsets[r + 1]]` and the same `values`."""

    offsets: I64
    keys: I64
    values: F32

    @classmethod
    def from_lists(cls, rows: Sequence[Sequence[int]]) -> SparseRows:
        return cls.from_keys(lengths_to_offsets(map(len, rows)), np.fromiter(chain.from_iterable(rows), np.int64))

    @classmethod
    def from_keys(cls, offsets: I64, keys: I64) -> SparseRows:
        return cls(offsets, keys, np.ones(len(keys), np.float32))

    @classmethod
    def from_single_keys(cls, keys: I64) -> SparseRows:
        """Return one row per key, with value 1."""
        return cls.from_keys(np.arange(len(keys) + 1), keys)

    @classmethod
    def stack_rows(cls, blocks: Sequence[SparseRows]) -> SparseRows:
        """Stack the rows of `blocks` vertically, in order."""
        blocks = blocks or [cls.from_lists([])]
        return cls(
            lengths_to_offsets(np.concatenate([block.lengths for block in blocks])),
            np.concatenate([block.keys for block in blocks]),
            np.concatenate([block.values for block in blocks]),
        )

    @classmethod
    def concatenate_columns(cls, blocks: Sequence[SparseRows]) -> SparseRows:
        """Stack `blocks` horizontally: row r is the concatenation of row r of every block."""
        order = np.arange(len(blocks) * len(blocks[0])).reshape(len(blocks), -1).T.ravel()
        interleaved = cls.stack_rows(blocks).take_rows(order)
        return cls(interleaved.offsets[:: len(blocks)].copy(), interleaved.keys, interleaved.values)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> I64:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def row_indices(self) -> I64:
        """The row index of each entry."""
        return np.arange(len(self)).repeat(self.lengths)

    def get_row_slice(self, row_index: int) -> slice:
        return slice(self.offsets[row_index], self.offsets[row_index + 1])

    def take_rows(self, row_indices: I32 | I64) -> SparseRows:
        """Return the rows at `row_indices`. Index -1, a miss of `OrdinalMap.find_ordinals`, gives an empty row."""
        is_valid = row_indices >= 0
        return SparseRows(
            *_gather_ranges(
                self.offsets[row_indices] * is_valid, self.offsets[row_indices + 1] * is_valid, self.keys, self.values
            )
        )

    def select_entries(self, indices: I64, offsets: I64) -> SparseRows:
        """Return the entries at `indices`, split into rows by `offsets`."""
        return SparseRows(offsets, self.keys[indices], self.values[indices])

    def filter_entries(self, mask: Bool) -> SparseRows:
        indices = mask.nonzero()[0]
        return self.select_entries(indices, indices.searchsorted(self.offsets))

    def with_values(self, values: np.typing.ArrayLike) -> SparseRows:
        return SparseRows(self.offsets, self.keys, np.ascontiguousarray(values, np.float32))

    def expand_entries(self, expansions: SparseRows) -> SparseRows:
        """Replace entry i with the entries of row i of `expansions`, scaled by the value of entry i."""
        return SparseRows(
            expansions.offsets[self.offsets],
            expansions.keys,
            expansions.values * self.values.repeat(expansions.lengths),
        )

    def sum_duplicates(self) -> tuple[SparseRows, I64]:
        """Return the rows with the values of duplicate keys summed, and the index of each key's first entry."""
        return count_keys_in_ranges(self.offsets[:-1], self.offsets[1:], self.keys, self.values)

    def select_top_k(self, k: int) -> tuple[I64, I64]:
        """Return the indices and offsets, for `select_entries`, of each row's `k` largest values.

        Values are in descending order, and ties keep their original order.
        """
        return _select_top_k(self.offsets, self.values, k)

    def sum_rows(self, values: F32 | Bool | None = None) -> F32:
        weights = self.values if values is None else values
        return np.bincount(self.row_indices, weights, len(self)).astype(np.float32)

    def multiply_vector(self, keys: I64, values: F32) -> F32:
        """Return each row's dot product with the sparse vector (`keys`, `values`), whose duplicate keys are summed."""
        ordinal_map, ordinals = OrdinalMap.factorize_keys(keys)
        weights = np.bincount(ordinals, values, len(ordinal_map) + 1).astype(np.float32)
        return _compute_weighted_sums(self.offsets, self.values, ordinal_map.find_ordinals(self.keys), weights)

    def normalize_l2(self, norm: float = 1.0) -> SparseRows:
        """Scale each row to the L2 norm `norm`."""
        return self.with_values(_normalize_l2(self.offsets, self.values, norm))
