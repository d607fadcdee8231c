"""Features of where a query's terms occur in each document."""

from typing import NamedTuple

import numpy as np

from synrank.core.kernels import F32, I32, I64, U16, compile_kernel
from synrank.core.ordinal_map import OrdinalMap, find_slot
from synrank.lexicon.analysis.token_batch import SPACE_UNIT, TokenBatch, find_token_end, hash_token
from synrank.reranker.scoring.matching.terms import Occurrences

WINDOW_TOKENS = 16
_MAX_CHUNK_DISTANCE = 2
"""Two terms of a chunk may have one token between them, such as 的 or "of"."""
_POSITION_HALF_WEIGHT = 8.0
_FIRST_CJK_UNIT = 0x3000


class ProximityFeatures(NamedTuple):
    """One value for each document. Scores are sums of normalized term weights."""

    window_scores: F32
    """The weight of the distinct terms in the best window of `WINDOW_TOKENS`."""
    position_scores: F32
    """Each term's weight, discounted by its first position."""
    chunk_scores: F32
    """The weight of the terms that directly follow their predecessor in the query."""
    window_starts: I64
    """The position where the best window starts, or -1."""


def compute_proximity(
    batch: TokenBatch, occurrences: Occurrences, weights: F32, previous_ids: I32
) -> ProximityFeatures:
    """`weights` and `previous_ids` give each query term's normalized weight and its predecessor, or -1."""
    return ProximityFeatures(*_compute_proximity(*occurrences[:3], batch.bounds.body, weights, previous_ids))


def detect_phrase_ends(batch: TokenBatch, occurrences: Occurrences, term_id: int, stop_words: OrdinalMap) -> F32:
    """Return 1 for each document where `term_id` precedes punctuation, a stop word, a number or another script."""
    batch_arrays = (batch.code_units, batch.token_offsets)
    return _detect_phrase_ends(*occurrences[:3], term_id, *batch_arrays, stop_words.slots, stop_words.keys)


@compile_kernel
def _compute_proximity(
    offsets: I64, positions: I32, ordinals: I32, body_starts: I64, weights: F32, previous_ids: I32
) -> tuple[F32, F32, F32, I64]:
    document_count, term_count = len(offsets) - 1, len(weights)
    window_scores, position_scores, chunk_scores = np.zeros((3, document_count), np.float32)
    window_starts = np.full(document_count, -1, np.int64)
    window_counts, last_positions = np.zeros(term_count, np.int32), np.empty(term_count, np.int64)
    is_in_chunk = np.empty(term_count, np.bool_)
    for document in range(document_count):
        window_counts[:], last_positions[:], is_in_chunk[:] = 0, -1, False
        tail, window_weight = offsets[document], 0.0
        for index in range(offsets[document], offsets[document + 1]):
            term_id, position = ordinals[index], positions[index]
            if term_id >= term_count or weights[term_id] == 0:
                continue
            if last_positions[term_id] < 0:
                discount = 1 + (position - body_starts[document]) / _POSITION_HALF_WEIGHT
                position_scores[document] += weights[term_id] / discount
            previous_id = previous_ids[term_id]
            follows = previous_id >= 0 and last_positions[previous_id] >= max(0, position - _MAX_CHUNK_DISTANCE)
            if follows and not is_in_chunk[term_id]:
                is_in_chunk[term_id] = True
                chunk_scores[document] += min(weights[term_id], weights[previous_id])
            last_positions[term_id] = position
            window_weight += weights[term_id] * (window_counts[term_id] == 0)
            window_counts[term_id] += 1
            while True:  # Advance the tail to the first weighted term inside the window.
                tail_id = ordinals[tail]
                if tail_id < term_count and weights[tail_id] > 0:
                    if position - positions[tail] < WINDOW_TOKENS:
                        break
                    window_counts[tail_id] -= 1
                    window_weight -= weights[tail_id] * (window_counts[tail_id] == 0)
                tail += 1
            if window_weight > window_scores[document] + 1e-6:
                window_scores[document], window_starts[document] = window_weight, positions[tail]
    return window_scores, position_scores, chunk_scores, window_starts


@compile_kernel
def _detect_phrase_ends(
    offsets: I64, positions: I32, ordinals: I32, term_id: int,
    code_units: U16, token_offsets: I32, stop_slots: I32, stop_keys: I64,
) -> F32:  # fmt: skip
    flags = np.zeros(len(offsets) - 1, np.float32)
    for document in range(len(flags)):
        for index in range(offsets[document], offsets[document + 1]):
            if ordinals[index] == term_id and not flags[document]:
                end = find_token_end(code_units, token_offsets[positions[index]])
                flags[document] = (
                    code_units[end] != SPACE_UNIT
                    or code_units[end + 1] <= ord("9")
                    or (code_units[end + 1] < _FIRST_CJK_UNIT) != (code_units[end - 1] < _FIRST_CJK_UNIT)
                    or stop_slots[find_slot(stop_slots, stop_keys, hash_token(code_units, end + 1))] >= 0
                )
    return flags
