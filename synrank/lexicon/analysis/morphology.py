"""English derivational and compound variants that stemming misses: photo and photograph, phone and smartphone."""

import functools

import numpy as np

from synrank.lexicon.analysis.analyzer import stem_word
from synrank.lexicon.array_cache import Arrays, load_or_build_arrays

_VOCABULARY_SIZE = 40_000
_MIN_ROOT_LENGTH = 4
_MIN_COMPONENT_LENGTH = 3
_MAX_VARIANTS = 12
# Derivational suffixes in stemmed form. Accepting any suffix would make "plant" a variant of "plan".
_SUFFIXES = frozenset(
    ["er", "or", "ist", "ian", "al", "ial", "ic", "ri", "eri", "en", "ur", "at", "iti", "ism", "iz", "is", "ag"]
)


@functools.lru_cache(maxsize=10_000)
def find_variants(word: str) -> list[tuple[str, float]]:
    """Return up to `_MAX_VARIANTS` (stem, weight) variants of the stem `word`, in descending order of weight.

    The weight is the shorter stem's length divided by the longer stem's, capped at 0.8.
    """
    if len(word) < _MIN_ROOT_LENGTH or not (word.isascii() and word.isalpha()):
        return []
    stems, reversed_stems, components = (_load_word_lists()[name] for name in ("forward", "backward", "parts"))
    root = word.removesuffix("e") if len(word) > _MIN_ROOT_LENGTH else word  # The stemmer drops it from longer words.
    split_lengths = range(_MIN_ROOT_LENGTH, len(word) - 1)
    # Pairs of (candidate, affix that only the longer word has).
    suffixed = [
        (candidate, candidate.removeprefix(word).removeprefix(root)) for candidate in _find_by_prefix(stems, root)
    ]
    suffixed += [(word[:length] + ending, word[length:]) for length in split_lengths for ending in ("", "e")]
    prefixed = [
        (candidate[::-1], candidate[len(base) :][::-1])
        for base in {word, root}
        for candidate in _find_by_prefix(reversed_stems, base[::-1])
    ]
    prefixed += [(word[-length:] + ending, word[:-length]) for length in split_lengths for ending in ("", "e")]
    variants = {candidate for candidate, affix in suffixed if affix in _SUFFIXES} | {
        variant for variant, affix in suffixed + prefixed if _contains_word(components, affix)
    }
    length_ratios = (
        (min(len(word), len(candidate)) / max(len(word), len(candidate)), candidate)
        for candidate in variants - {word}
        if _contains_word(stems, candidate)
    )
    return [(candidate, min(ratio, 0.8)) for ratio, candidate in sorted(length_ratios, reverse=True)[:_MAX_VARIANTS]]


def _find_by_prefix(sorted_words: np.typing.NDArray[np.str_], prefix: str) -> list[str]:
    low, high = sorted_words.searchsorted([prefix, prefix + "~"])
    return sorted_words[low:high].tolist()


def _contains_word(sorted_words: np.typing.NDArray[np.str_], word: str) -> bool:
    return bool(sorted_words[min(int(sorted_words.searchsorted(word)), len(sorted_words) - 1)] == word)


@functools.cache
def _load_word_lists() -> Arrays:
    """Return sorted arrays of stems ("forward"), reversed stems ("backward") and compound components ("parts")."""

    def build_arrays() -> Arrays:
        import wordfreq

        common_words = [
            word for word in wordfreq.top_n_list("en", _VOCABULARY_SIZE) if word.isascii() and word.isalpha()
        ]
        stems = set(map(stem_word, common_words))
        components = {
            form
            for word in common_words[: _VOCABULARY_SIZE // 4]
            for form in (word, stem_word(word))
            if len(form) >= _MIN_COMPONENT_LENGTH
        }
        components -= {"non", "anti", "dis", "mis", "counter", "less"}  # These affixes negate a word.
        # U64 is wider than any word, so that searchsorted never copies an array to a wider dtype.
        return {
            "forward": np.array(sorted(stems), "U64"),
            "backward": np.array(sorted(word[::-1] for word in stems), "U64"),
            "parts": np.array(sorted(components), "U64"),
        }

    return load_or_build_arrays("families", build_arrays)
