"""Ranking metrics, as trec_eval defines them."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from synrank.core.kernels import F64

CUTOFF = 10
DISCOUNTS = 1 / np.log2(np.arange(CUTOFF) + 2)
Grades = Mapping[str, float]


def compute_dcg(grades: Iterable[float]) -> float:
    return float(sum(max(grade, 0) * discount for grade, discount in zip(grades, DISCOUNTS, strict=False)))


def compute_ideal_dcg(grades: Grades) -> float:
    return compute_dcg(sorted(grades.values(), reverse=True))


def compute_ndcg(ids: Sequence[str], grades: Grades) -> float:
    """Return nDCG@10 of the ranking `ids`, with the grade as the gain."""
    return compute_dcg(grades.get(id, 0) for id in ids) / compute_ideal_dcg(grades)


def compute_reciprocal_rank(ids: Sequence[str], grades: Grades) -> float:
    return next((1 / rank for rank, id in enumerate(ids, 1) if grades.get(id, 0) > 0), 0.0)


def compute_recall(ids: Sequence[str], grades: Grades) -> float:
    return sum(grades.get(id, 0) > 0 for id in ids) / sum(grade > 0 for grade in grades.values())


def compute_bootstrap_interval(differences: F64) -> tuple[float, float]:
    """Return the 95% percentile bootstrap interval of the mean of paired `differences` (seeded)."""
    from scipy.stats import bootstrap

    if np.ptp(differences) == 0:  # Includes a single observation, which SciPy rejects.
        return float(differences[0]), float(differences[0])
    low, high = bootstrap(
        (differences,), np.mean, n_resamples=2_000, batch=100, method="percentile", rng=0
    ).confidence_interval
    return float(low), float(high)
