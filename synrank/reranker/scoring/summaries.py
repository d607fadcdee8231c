"""A short TF-IDF vector for each candidate, from its keywords and its opening."""

from typing import NamedTuple

import numpy as np

from synrank.core.kernels import I32, I64, U16, compile_kernel
from synrank.core.ordinal_map import find_slot
from synrank.core.sparse_rows import SparseRows, count_keys_in_ranges
from synrank.lexicon.analysis.token_batch import hash_token
from synrank.reranker.scoring.match_features import MatchFeatures

_PREFIX_TOKEN_COUNT = 48


class Summaries(NamedTuple):
    rows: SparseRows
    """Unit vectors without stop words."""
    positions: I64
    """The position of each entry's first occurrence."""


def compute_summaries(features: MatchFeatures) -> Summaries:
    batch, stop_words = features.token_batch, features.context.mapper.stop_words.ordinal_map
    offsets, term_hashes, positions = _hash_content_tokens(
        batch.code_units, batch.token_offsets, *batch.bounds, stop_words.slots, stop_words.keys
    )
    rows, first_indices = count_keys_in_ranges(offsets[:-1], offsets[1:], term_hashes)
    weights = features.context.statistics.words.compute_tfidf(rows)
    return Summaries(rows.with_values(weights).normalize_l2(), positions[first_indices])


@compile_kernel
def _hash_content_tokens(
    code_units: U16, token_offsets: I32, starts: I64, body_starts: I64, ends: I64, stop_slots: I32, stop_keys: I64
) -> tuple[I64, I64, I64]:
    """Return the row offsets, hashes and positions of each document's keywords and first tokens, except stop words."""
    capacity = (body_starts - starts).sum() + len(starts) * _PREFIX_TOKEN_COUNT + 1
    offsets = np.zeros(len(starts) + 1, np.int64)
    hashes, positions, count = np.empty(capacity, np.int64), np.empty(capacity, np.int64), 0
    for row, start in enumerate(starts):
        for position in range(start, min(body_starts[row] + _PREFIX_TOKEN_COUNT, ends[row])):
            hashes[count], positions[count] = hash_token(code_units, token_offsets[position]), position
            count += stop_slots[find_slot(stop_slots, stop_keys, hashes[count])] < 0
        offsets[row + 1] = count
    return offsets, hashes[:count], positions[:count]
