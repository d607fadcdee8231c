"""An in-memory inverted index for dot products between sparse rows."""

import numpy as np

from synrank.core.kernels import F32, I32, I64, compile_kernel
from synrank.core.ordinal_map import OrdinalMap, find_slot
from synrank.core.sparse_rows import SparseRows


@compile_kernel
def _compute_dot_products(
    slots: I32, keys: I64, posting_offsets: I64, posting_rows: I64, posting_weights: F32, indexed_row_count: int,
    query_offsets: I64, query_keys: I64, query_values: F32,
) -> F32:  # fmt: skip
    """Return the dot products as a flat row-major matrix of shape (query row count, `indexed_row_count`)."""
    products = np.zeros((len(query_offsets) - 1) * indexed_row_count, np.float32)
    for row in range(len(query_offsets) - 1):
        row_products = products[row * indexed_row_count : (row + 1) * indexed_row_count]
        for index in range(query_offsets[row], query_offsets[row + 1]):
            ordinal = slots[find_slot(slots, keys, query_keys[index])]
            if ordinal >= 0:
                value = query_values[index]
                for posting in range(np.uint64(posting_offsets[ordinal]), np.uint64(posting_offsets[ordinal + 1])):
                    row_products[np.uint64(posting_rows[posting])] += value * posting_weights[posting]
    return products


@compile_kernel
def _build_postings(ordinals: I32, key_count: int, offsets: I64, values: F32) -> tuple[I64, I64, F32]:
    """Transpose CSR rows by counting sort. Return the posting offsets per ordinal, row indices and weights."""
    posting_offsets = np.zeros(key_count + 2, np.int64)
    for ordinal in ordinals:
        posting_offsets[ordinal + 2] += 1
    posting_offsets = posting_offsets.cumsum()
    posting_rows, posting_weights = np.empty(len(ordinals), np.int64), np.empty(len(ordinals), np.float32)
    for row in range(len(offsets) - 1):
        for index in range(offsets[row], offsets[row + 1]):
            posting = posting_offsets[ordinals[index] + 1]
            posting_rows[posting], posting_weights[posting] = row, values[index]
            posting_offsets[ordinals[index] + 1] += 1
    return posting_offsets[:-1], posting_rows, posting_weights


class InvertedIndex:
    """Posting lists of sparse row vectors, by key, for dot products with other rows."""

    def __init__(self, rows: SparseRows) -> None:
        self._row_count = len(rows)
        self._ordinal_map, ordinals = OrdinalMap.factorize_keys(rows.keys)
        self._postings = _build_postings(ordinals, len(self._ordinal_map), rows.offsets, rows.values)

    def compute_dot_products(self, rows: SparseRows) -> F32:
        """Return the dot products as a matrix of shape (len(rows), indexed row count)."""
        ordinal_map = self._ordinal_map
        products = _compute_dot_products(
            ordinal_map.slots, ordinal_map.keys, *self._postings, self._row_count, rows.offsets, rows.keys, rows.values
        )
        return products.reshape(len(rows), self._row_count)
