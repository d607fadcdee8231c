"""One-vs-rest linear SVMs with squared hinge loss, fitted by dual coordinate descent (Hsieh et al., 2008).

scikit-learn's LinearSVC solves the same problem but passes over the data once per class, which took half of the
labelling time. Here one pass updates every class.
"""

import numpy as np

from synrank.core.kernels import F32, I32, I64, Bool, Mutable, compile_kernel, inline_kernel
from synrank.core.ordinal_map import OrdinalMap
from synrank.core.sparse_rows import SparseRows

COST = 1.5
_TOLERANCE = 0.1
_MAX_EPOCHS = 100


class LinearSvm:
    def __init__(self, rows: SparseRows, classes: I64) -> None:
        self._features, feature_ids = OrdinalMap.factorize_keys(rows.keys)
        self.classes, targets = np.unique(classes, return_inverse=True)
        """The class ids that occur in `classes`, one per column of the margins."""
        class_count, rng = len(self.classes), np.random.default_rng(0)
        # Flattened (features + 1, classes); the last row is the bias.
        self._weights = np.zeros((len(self._features) + 1) * class_count, np.float32)
        duals = np.zeros(len(rows) * class_count, np.float32)
        for _ in range(_MAX_EPOCHS):
            order = rng.permutation(len(rows))
            if _run_epoch(rows.offsets, feature_ids, rows.values, targets, order, self._weights, duals) < _TOLERANCE:
                break

    def decision_function(self, rows: SparseRows) -> tuple[F32, Bool]:
        """Return the (rows, classes) margins and a mask of the rows that have a known feature."""
        feature_ids, class_count = self._features.find_ordinals(rows.keys), len(self.classes)
        margins = _compute_margins(rows.offsets, feature_ids, rows.values, self._weights, class_count)
        return margins.reshape(len(rows), class_count), rows.sum_rows(feature_ids >= 0) > 0


@inline_kernel
def _write_row_margins(margins: F32, feature_ids: I32, values: F32, weights: F32) -> None:
    """Write one row's margin per class to `margins`, skipping negative `feature_ids`."""
    class_count = np.uint64(len(margins))
    margins[:] = weights[-len(margins) :]
    for entry in range(len(feature_ids)):
        if feature_ids[entry] >= 0:
            row_offset, value = np.uint64(feature_ids[entry]) * class_count, values[entry]
            for column in range(class_count):
                margins[column] += value * weights[row_offset + column]


@compile_kernel
def _compute_margins(offsets: I64, feature_ids: I32, values: F32, weights: F32, class_count: int) -> F32:
    """Return the flattened (rows, `class_count`) margins."""
    margins = np.empty((len(offsets) - 1) * class_count, np.float32)
    for row in range(len(offsets) - 1):
        entries = slice(offsets[row], offsets[row + 1])
        _write_row_margins(
            margins[row * class_count : (row + 1) * class_count], feature_ids[entries], values[entries], weights
        )
    return margins


@compile_kernel
def _run_epoch(
    offsets: I64, feature_ids: I32, values: F32, targets: I64, order: I64, weights: Mutable[F32], duals: Mutable[F32]
) -> float:
    """Update `weights` and `duals` in one pass over `order`. Return the maximum optimality violation."""
    class_count, diagonal, max_violation = len(duals) // len(order), 1 / (2 * COST), 0.0
    margins = np.empty(class_count, np.float32)
    for row in order:
        row_features, row_values = feature_ids[offsets[row] : offsets[row + 1]], values[offsets[row] : offsets[row + 1]]
        _write_row_margins(margins, row_features, row_values, weights)
        curvature = (row_values * row_values).sum() + 1 + diagonal
        for column in range(class_count):
            sign, dual = 1 if column == targets[row] else -1, duals[row * class_count + column]
            gradient = sign * margins[column] - 1 + diagonal * dual
            if dual > 0 or gradient < 0:
                max_violation = max(max_violation, abs(gradient))
                duals[row * class_count + column] = max(dual - gradient / curvature, 0)
                step = np.float32(sign * (duals[row * class_count + column] - dual))
                weights[column - class_count] += step
                for entry in range(len(row_features)):
                    weights[np.uint64(row_features[entry] * class_count + column)] += step * row_values[entry]
    return max_violation
