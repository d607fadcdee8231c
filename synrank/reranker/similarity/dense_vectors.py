"""Conversion of sparse rows to SciPy matrices, and normalization of dense vectors."""

from typing import Any

import numpy as np

from synrank.core.kernels import F32
from synrank.core.ordinal_map import OrdinalMap
from synrank.core.sparse_rows import SparseRows


def to_csr_matrix(rows: SparseRows, columns: OrdinalMap) -> Any:
    """Return `rows` as a CSR matrix with one column per key of `columns`, dropping other keys."""
    from scipy.sparse import csr_matrix

    ordinals = columns.find_ordinals(rows.keys)
    mapped = SparseRows(rows.offsets, ordinals, rows.values).filter_entries(ordinals >= 0)  # type: ignore[arg-type]
    return csr_matrix((mapped.values, mapped.keys, mapped.offsets.astype(np.int32)), shape=(len(rows), len(columns)))


def normalize_rows(vectors: F32) -> F32:
    return (vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)).astype(np.float32)
