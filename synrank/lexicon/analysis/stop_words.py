"""Stop word lists and filtering."""

import functools
from collections.abc import Iterable
from importlib.resources import files

import numpy as np

from synrank.core.kernels import I32, I64, Bool, compile_kernel
from synrank.core.ordinal_map import OrdinalMap, find_slot
from synrank.lexicon.analysis.analyzer import normalize_term
from synrank.lexicon.analysis.token_batch import TermCounts, TokenBatch, hash_terms


class StopWords:
    """The built-in stop words plus the user-defined `extra_words`."""

    def __init__(self, extra_words: Iterable[str] = ()) -> None:
        self.user_words = frozenset(filter(None, map(normalize_term, extra_words)))
        self.words = _load_built_in_words() | self.user_words
        self.ordinal_map = OrdinalMap.from_keys(hash_terms(self.words))

    def compute_mask(self, term_hashes: I64) -> Bool:
        """Return a mask that is true where `term_hashes` holds a stop word."""
        return self.ordinal_map.find_ordinals(term_hashes) >= 0

    def count_content_terms(self, batch: TokenBatch) -> TermCounts:
        """Return `batch.term_counts` without stop words. A document that has only stop words retains them."""
        frequencies, first_positions = batch.term_counts
        indices, offsets = _select_content_terms(
            frequencies.offsets, frequencies.keys, self.ordinal_map.slots, self.ordinal_map.keys
        )
        return TermCounts(frequencies.select_entries(indices, offsets), first_positions[indices])


@compile_kernel
def _select_content_terms(offsets: I64, term_hashes: I64, slots: I32, keys: I64) -> tuple[I64, I64]:
    """Return the indices and row offsets of the `term_hashes` that are not in the stop word table (`slots`, `keys`).

    A row that has only stop words retains all its entries.
    """
    indices, output_offsets = np.empty(len(term_hashes) + 1, np.int64), np.zeros(len(offsets), np.int64)
    count = 0
    for row in range(len(offsets) - 1):
        for index in range(offsets[row], offsets[row + 1]):
            indices[count] = index
            count += slots[find_slot(slots, keys, term_hashes[index])] < 0
        if count == output_offsets[row]:
            for index in range(offsets[row], offsets[row + 1]):
                indices[count] = index
                count += 1
        output_offsets[row + 1] = count
    return indices[:count], output_offsets


@functools.cache
def _load_built_in_words() -> frozenset[str]:
    lines = files("synrank.lexicon").joinpath("data/stopwords.txt").read_text("utf-8").splitlines()
    return frozenset(normalize_term(word) for line in lines if not line.startswith("#") for word in line.split())
