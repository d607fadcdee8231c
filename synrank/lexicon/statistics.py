"""Document frequencies of terms and characters, for one index or for the general-language background."""

import functools
import io
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from synrank.core.kernels import F32, I64
from synrank.core.ordinal_map import OrdinalMap
from synrank.core.sparse_rows import SparseRows
from synrank.lexicon.analysis.analyzer import JIEBA_DICTIONARY, stem_word
from synrank.lexicon.analysis.token_batch import TokenBatch, hash_terms
from synrank.lexicon.array_cache import (
    Arrays,
    load_or_build_arrays,
    locate_package_file,
    restore_ordinal_map,
    to_named_arrays,
)

# The background is modeled as a collection with this document count and document length in tokens.
_BACKGROUND_DOCUMENT_COUNT = 100_000
_BACKGROUND_DOCUMENT_LENGTH = 40
_PRIOR_DOCUMENT_COUNT = 30
_OUTLIER_LENGTH_FACTOR = 20
"""A document longer than this multiple of the 99th percentile does not count towards the mean length."""


@dataclass(frozen=True, eq=False)
class TermStatistics:
    """Document frequency and IDF per key. Both arrays end in a sentinel entry, which a missing key's -1 indexes."""

    ordinal_map: OrdinalMap
    document_frequencies: F32
    idfs: F32
    document_count: float

    @classmethod
    def from_frequencies(
        cls, keys: I64, frequencies: F32, document_count: float, prior: TermStatistics | None = None
    ) -> TermStatistics:
        """Build statistics from the document `frequencies` of `keys`, with BM25's IDF and df = 1 for a missing key.

        In a collection of three documents, any term shared by two would look common, so `prior` smooths the IDF with
        `_PRIOR_DOCUMENT_COUNT` pseudo-documents of the background.
        """
        ordinal_map, ordinals = OrdinalMap.factorize_keys(keys)
        sums = np.bincount(ordinals, frequencies, len(ordinal_map) + 1)
        smoothed, smoothed_count = np.maximum(sums, 1.0), document_count
        if prior:
            smoothed[:-1] += (
                _PRIOR_DOCUMENT_COUNT * prior.get_document_frequency(ordinal_map.keys) / prior.document_count
            )
            smoothed_count += _PRIOR_DOCUMENT_COUNT
        return cls(
            ordinal_map,
            sums.astype(np.float32),
            np.log((smoothed_count + 2) / (smoothed + 0.5)).astype(np.float32),
            document_count,
        )

    def get_document_frequency(self, keys: I64) -> F32:
        return self.document_frequencies.take(self.ordinal_map.find_ordinals(keys))

    def get_idf(self, keys: I64) -> F32:
        return self.idfs.take(self.ordinal_map.find_ordinals(keys))

    def compute_tfidf(self, term_frequencies: SparseRows) -> F32:
        """Return the sublinear TF-IDF, (1 + ln tf) * idf, of each entry of `term_frequencies`."""
        return (1 + np.log(term_frequencies.values)) * self.get_idf(term_frequencies.keys)

    def compute_inverse_frequency(self, keys: I64) -> F32:
        """Return N / df without a logarithm, as the papers define it."""
        return np.float32(max(self.document_count, 1)) / np.maximum(self.get_document_frequency(keys), 1)


class _KeyCounter:
    """Counts known keys immediately, and buffers new keys until there are enough to amortize a table rebuild."""

    def __init__(self) -> None:
        self._ordinal_map, self._counts = OrdinalMap.from_keys(np.empty(0, np.int64)), np.zeros(1, np.int64)
        self._pending_keys: list[I64] = []

    def add_keys(self, keys: I64) -> None:
        ordinals = self._ordinal_map.find_ordinals(keys)
        np.add.at(self._counts, ordinals, 1)  # Misses (-1) go to the sentinel entry.
        self._pending_keys.append(keys[ordinals < 0])
        if sum(map(len, self._pending_keys)) > len(self._ordinal_map) // 2:
            self.flush_counts()

    def flush_counts(self) -> tuple[I64, F32]:
        """Merge the pending keys into the table, and return all keys with their counts."""
        known_count = len(self._ordinal_map)
        self._ordinal_map, ordinals = OrdinalMap.factorize_keys(
            np.concatenate([self._ordinal_map.keys, *self._pending_keys])
        )
        counts = np.bincount(ordinals[known_count:], minlength=len(self._ordinal_map) + 1)
        counts[:known_count] += self._counts[:-1]
        self._counts, self._pending_keys = counts, []
        return self._ordinal_map.keys, counts[:-1].astype(np.float32)


class StatisticsAccumulator:
    """Accumulates `CollectionStatistics` one batch at a time."""

    def __init__(self) -> None:
        self._term_counter, self._character_counter = _KeyCounter(), _KeyCounter()
        self._lengths = [np.empty(0, np.int64)]
        self.document_count = 0

    def add_batch(self, batch: TokenBatch) -> None:
        self._term_counter.add_keys(batch.term_counts.frequencies.keys)
        self._character_counter.add_keys(batch.character_counts.keys)
        self.document_count += len(batch)
        self._lengths.append(batch.lengths)

    def build_statistics(self) -> CollectionStatistics:
        mean_length = _compute_trimmed_mean(np.concatenate(self._lengths))
        return _build_smoothed_statistics(
            self._term_counter.flush_counts(), self._character_counter.flush_counts(), self.document_count, mean_length
        )


def _compute_trimmed_mean(lengths: I64) -> float:
    """Return the mean of `lengths` without outliers, so that one book among captions changes no other score."""
    if not lengths.any():
        return 1.0
    cutoff = _OUTLIER_LENGTH_FACTOR * np.quantile(lengths[lengths > 0], 0.99, method="lower")
    return max(1.0, float(lengths[lengths <= cutoff].mean()))


@dataclass(frozen=True)
class CollectionStatistics:
    words: TermStatistics
    characters: TermStatistics
    mean_length: float
    """Mean document length in tokens, without outliers."""

    @classmethod
    def from_batches(cls, batches: Iterable[TokenBatch]) -> CollectionStatistics:
        accumulator = StatisticsAccumulator()
        for batch in batches:
            accumulator.add_batch(batch)
        return accumulator.build_statistics()

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez(
            buffer,
            words=self.words.ordinal_map.keys,
            word_counts=self.words.document_frequencies[:-1],
            characters=self.characters.ordinal_map.keys,
            character_counts=self.characters.document_frequencies[:-1],
            sizes=np.array([self.words.document_count, self.mean_length]),
        )
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> CollectionStatistics:
        arrays = np.load(io.BytesIO(data))
        words, characters = (arrays["words"], arrays["word_counts"]), (arrays["characters"], arrays["character_counts"])
        return _build_smoothed_statistics(words, characters, *arrays["sizes"].tolist())


def _build_smoothed_statistics(
    words: tuple[I64, F32], characters: tuple[I64, F32], document_count: float, mean_length: float
) -> CollectionStatistics:
    """Build statistics from (keys, document frequencies) pairs, with the background as the prior."""
    background = load_background_statistics()
    return CollectionStatistics(
        TermStatistics.from_frequencies(*words, document_count, background.words),
        TermStatistics.from_frequencies(*characters, document_count, background.characters),
        mean_length,
    )


@functools.cache
def load_background_statistics() -> CollectionStatistics:
    """Return statistics of general Chinese and English, derived from wordfreq and jieba's dictionary."""
    arrays = load_or_build_arrays("background", _build_background_arrays)
    words, characters = (
        TermStatistics(
            restore_ordinal_map(arrays, name),
            arrays[f"{name}_counts"],
            arrays[f"{name}_idfs"],
            _BACKGROUND_DOCUMENT_COUNT,
        )
        for name in ("words", "characters")
    )
    return CollectionStatistics(words, characters, _BACKGROUND_DOCUMENT_LENGTH)


def _build_background_arrays() -> Arrays:
    import wordfreq

    entries = [line.split() for line in locate_package_file(*JIEBA_DICTIONARY).read_text("utf-8").splitlines()]
    total_count = sum(int(entry[1]) for entry in entries)
    # jieba's list matches the segmenter but is outdated; wordfreq's includes 微信. Each has weight 0.5.
    chinese_frequencies = [(entry[0].lower(), int(entry[1]) / total_count) for entry in entries]
    chinese_frequencies += [
        (word, frequency) for word, frequency in wordfreq.get_frequency_dict("zh").items() if not word.isascii()
    ]
    words, characters = defaultdict[str, float](float), defaultdict[str, float](float)
    for word, frequency in chinese_frequencies:
        words[word] += frequency / 2
        for character in word:
            characters[character] += frequency / 2
    for word, frequency in wordfreq.get_frequency_dict("en").items():
        words[stem_word(word)] += frequency
    for number in range(2100):  # wordfreq's list replaces the digits of multi-digit numbers with zeros.
        words[str(number)] = max(words[str(number)], wordfreq.word_frequency(str(number), "en"))

    arrays: Arrays = {}
    for name, frequencies in (("words", words), ("characters", characters)):
        valid_frequencies = {
            word: frequency for word, frequency in frequencies.items() if word.split() == [word] and word.isprintable()
        }
        document_probabilities = -np.expm1(-_BACKGROUND_DOCUMENT_LENGTH * np.array(list(valid_frequencies.values())))
        statistics = TermStatistics.from_frequencies(
            hash_terms(valid_frequencies),
            document_probabilities * _BACKGROUND_DOCUMENT_COUNT,
            _BACKGROUND_DOCUMENT_COUNT,
        )
        arrays |= {
            **to_named_arrays(name, statistics.ordinal_map),
            f"{name}_counts": statistics.document_frequencies,
            f"{name}_idfs": statistics.idfs,
        }
    return arrays
