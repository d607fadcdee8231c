"""An open-addressing hash table of 64-bit keys, stored as two flat arrays that kernels read and workers share."""

from dataclasses import dataclass

import numpy as np

from synrank.core.kernels import I32, I64, compile_kernel, inline_kernel


@inline_kernel
def compute_initial_slot(key: int, mask: np.uint64) -> np.uint64:
    return (np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32) & mask


@inline_kernel
def find_slot(slots: I32, keys: I64, key: int) -> np.uint64:
    """Return the slot of `key`, or the empty slot where linear probing would insert it."""
    mask = np.uint64(len(slots) - 1)
    slot = compute_initial_slot(key, mask)
    while slots[slot] >= 0 and keys[np.uint32(slots[slot])] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@inline_kernel
def compute_table_size(capacity: int) -> int:
    """Return the smallest power of two that is at least 1024 and at least `2 * capacity`."""
    slot_count = 1024
    while slot_count < 2 * capacity:
        slot_count *= 2
    return slot_count


@compile_kernel
def _factorize_keys(keys: I64) -> tuple[I32, I64, I32]:
    """Return the slot array, the unique keys in order of first occurrence, and the ordinal of each of `keys`."""
    # A query-sized table gets a low load factor, so that a miss costs one predictable probe.
    slots = np.full(compute_table_size(min(16 * len(keys), 4096)), -1, np.int32)
    unique_keys = np.empty(len(keys), np.int64)
    ordinals = np.empty(len(keys), np.int32)
    unique_count = 0
    for index, key in enumerate(keys):
        slot = find_slot(slots, unique_keys, key)
        if slots[slot] < 0:
            slots[slot] = unique_count
            unique_keys[unique_count] = key
            unique_count += 1
        ordinals[index] = slots[slot]
        if 2 * unique_count > len(slots):
            slots = np.full(compute_table_size(2 * unique_count), -1, np.int32)
            for ordinal in range(unique_count):
                slots[find_slot(slots, unique_keys, unique_keys[ordinal])] = ordinal
    return slots, unique_keys[:unique_count].copy(), ordinals


@compile_kernel
def _find_ordinals(slots: I32, keys: I64, query_keys: I64) -> I32:
    """Return the ordinal of each of `query_keys`, or -1 if it is missing.

    Hits and misses are unpredictable, so only keys whose initial slot holds another key take a branch.
    """
    ordinals, mask = np.empty(len(query_keys), np.int32), np.uint64(len(slots) - 1)
    for index, key in enumerate(query_keys):
        ordinals[index] = slots[compute_initial_slot(key, mask)]
    collisions, collision_count = np.empty(len(query_keys) + 1, np.uint32), np.uint64(0)
    for index in range(len(query_keys) if len(keys) else 0):
        collisions[collision_count] = index
        collision_count += np.uint64(
            (ordinals[index] >= 0) & (keys[np.uint32(max(ordinals[index], 0))] != query_keys[index])
        )
    for index in collisions[:collision_count]:
        ordinals[index] = slots[find_slot(slots, keys, query_keys[index])]
    return ordinals


@dataclass(frozen=True)
class OrdinalMap:
    """A map from unique 64-bit keys to ordinals, assigned in order of first occurrence."""

    slots: I32
    keys: I64

    @classmethod
    def factorize_keys(cls, keys: I64) -> tuple[OrdinalMap, I32]:
        """Return the map of `keys` and the ordinal of each element of `keys`."""
        slots, unique_keys, ordinals = _factorize_keys(keys)
        return cls(slots, unique_keys), ordinals

    @classmethod
    def from_keys(cls, keys: I64) -> OrdinalMap:
        return cls.factorize_keys(keys)[0]

    def find_ordinals(self, keys: I64) -> I32:
        """Return the ordinal of each of `keys`, or -1 if it is missing."""
        return _find_ordinals(self.slots, self.keys, keys)

    def __len__(self) -> int:
        return len(self.keys)
