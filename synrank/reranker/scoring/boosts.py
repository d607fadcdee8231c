"""Score boosts by numeric field value or recency."""

import time
from collections.abc import Sequence

import numpy as np

from synrank.core.kernels import F64
from synrank.indexer.documents.doc_values import DATE_KEY_PREFIX
from synrank.reranker.requests import Boost

_DAY_MILLISECONDS = 86_400_000
_MAX_EPOCH_SECONDS = 1e11  # This is 1973 in milliseconds, so smaller timestamps are in seconds.
BOOST = "boost"
"""The name of the boosts' contribution to a score."""


def compute_boost_factors(boosts: Sequence[Boost], numeric_values: Sequence[dict[str, float]]) -> F64:
    """Return each document's product of 1 + weight * strength over `boosts`, with strength in [0, 1]."""
    factors = np.ones(len(numeric_values))
    for boost in boosts:
        key = boost.field if boost.half_life_days is None else DATE_KEY_PREFIX + boost.field
        values = np.array([max(0.0, fields.get(key, fields.get(boost.field, 0.0))) for fields in numeric_values])
        if boost.half_life_days is None:
            strengths = np.log1p(values) / max(np.log1p(values.max(initial=0)), 1e-9)
        else:
            now = (time.time() // 3600 + 1) * 3_600_000  # Rounded up to the hour for stable pagination.
            timestamps = np.where(values < _MAX_EPOCH_SECONDS, values.clip(max=_MAX_EPOCH_SECONDS) * 1000, values)
            strengths = 0.5 ** (np.maximum(now - timestamps, 0) / _DAY_MILLISECONDS / boost.half_life_days) * (
                values > 0
            )
        factors *= 1 + boost.weight * strengths
    return factors
