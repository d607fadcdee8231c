"""Finding a set of terms in a token batch."""

from typing import NamedTuple

import numpy as np

from synrank.core.kernels import F32, I32, I64, U16, compile_kernel
from synrank.core.ordinal_map import OrdinalMap, find_slot
from synrank.lexicon.analysis.token_batch import PREFIX_TAG_COUNT, TokenBatch, hash_token


class Occurrences(NamedTuple):
    """The matching tokens in order. Those of document `d` are at `offsets[d]:offsets[d + 1]` of the other arrays."""

    offsets: I64
    positions: I32
    ordinals: I32
    field_weights: F32

    def count_terms(self, term_count: int) -> F32:
        """Return the field-weighted frequency of the first `term_count` ordinals, with shape (documents, terms)."""
        counts = _count_terms(self.offsets, self.ordinals, self.field_weights, term_count)
        return counts.reshape(len(self.offsets) - 1, term_count)

    def find_best_expansions(self, term_ids: I32, strengths: F32, term_count: int) -> tuple[F32, I32]:
        """Return the strength and the occurrence index (or -1) of each query term's best expansion in each document.

        `term_ids` and `strengths` say which query term each ordinal replaces. Results have shape (documents, terms).
        """
        best_strengths, indices = _find_best_expansions(self.offsets, self.ordinals, term_ids, strengths, term_count)
        return best_strengths.reshape(-1, term_count), indices.reshape(-1, term_count)


def find_occurrences(batch: TokenBatch, terms: OrdinalMap, prefix_tags: U16, field_weights: F32) -> Occurrences:
    """Return the occurrences of `terms`, whose tags are `prefix_tags`, in the field sections of `batch`."""
    batch_arrays = (batch.code_units, batch.token_offsets, batch.prefix_tags, batch.section_offsets)
    return Occurrences(*_scan_terms(*batch_arrays, field_weights, terms.slots, terms.keys, prefix_tags))


@compile_kernel
def _scan_terms(
    code_units: U16, token_offsets: I32, token_tags: U16, section_offsets: I64,
    field_weights: F32, slots: I32, keys: I64, term_tags: U16,
) -> tuple[I64, I32, I32, F32]:  # fmt: skip
    section_count, capacity = len(field_weights) + 1, len(token_tags) + 1
    offsets = np.zeros((len(section_offsets) - 1) // section_count + 1, np.int64)
    positions, ordinals = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    weights = np.empty(capacity, np.float32)
    may_match = np.zeros(PREFIX_TAG_COUNT, np.uint8)  # Excludes nearly every other token, without a branch.
    for tag in term_tags:
        may_match[tag] = 1
    count = 0
    for document in range(len(offsets) - 1):
        for field, weight in enumerate(field_weights):
            section, end = document * section_count + field + 1, np.uint64(count)
            for position in range(np.uint64(section_offsets[section]), np.uint64(section_offsets[section + 1])):
                positions[end] = position
                end += np.uint64(may_match[token_tags[position]])
            for index in range(count, np.int64(end)):
                term_hash = hash_token(code_units, token_offsets[positions[index]])
                ordinal = slots[find_slot(slots, keys, term_hash)]
                positions[count], ordinals[count], weights[count] = positions[index], ordinal, weight
                count += ordinal >= 0
        offsets[document + 1] = count
    return offsets, positions[:count], ordinals[:count], weights[:count]


@compile_kernel
def _count_terms(offsets: I64, ordinals: I32, weights: F32, term_count: int) -> F32:
    counts = np.zeros((len(offsets) - 1) * term_count, np.float32)
    for document in range(len(offsets) - 1):
        for index in range(offsets[document], offsets[document + 1]):
            if ordinals[index] < term_count:
                counts[document * term_count + ordinals[index]] += weights[index]
    return counts


@compile_kernel
def _find_best_expansions(
    offsets: I64, ordinals: I32, term_ids: I32, strengths: F32, term_count: int
) -> tuple[F32, I32]:
    best_strengths = np.zeros((len(offsets) - 1) * term_count, np.float32)
    indices = np.full(len(best_strengths), -1, np.int32)
    for document in range(len(offsets) - 1):
        for index in range(offsets[document], offsets[document + 1]):
            cell = document * term_count + term_ids[ordinals[index]]
            if strengths[ordinals[index]] > best_strengths[cell]:
                best_strengths[cell], indices[cell] = strengths[ordinals[index]], index
    return best_strengths, indices
