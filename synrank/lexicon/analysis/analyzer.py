"""The analyzer shared by documents, queries and dictionary entries."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import rjieba
import Stemmer

from synrank.core.parallel import map_in_threads
from synrank.lexicon.analysis.normalizer import CJK_RANGES, normalize_text
from synrank.lexicon.analysis.token_batch import (
    SECTION_END,
    SURFACE_SEPARATOR,
    TokenBatch,
    encode_token_streams,
    get_stem,
)
from synrank.lexicon.array_cache import Arrays, load_or_build_arrays, locate_package_file

JIEBA_DICTIONARY = ("wordfreq", "wordfreq/data/jieba_zh_orig.txt")

_LETTER = rf"[^\x00-\x20.+#'{CJK_RANGES}]"
LATIN_WORD = re.compile(
    rf"""[a-z](?:\+\+|\#)(?![a-z])          # c++, c#
    | [a-z]{{3,}}(?=[0-9.]*[0-9][a-z]*(?![a-z0-9]))  # iphone15 is iphone 15, but x200 is one token
    | [0-9]+(?:\.[0-9]+)*(?=[a-z]{{2,}}(?![a-z0-9]))  # 256gb is 256 gb, but 5g is one token
    | {_LETTER}+(?:(?:(?<=[0-9])\.(?=[0-9])|(?<=[a-z])'(?=[a-z])){_LETTER}+)*""",
    re.VERBOSE,
)
_LATIN_RUN = re.compile(rf"([^\x00-\x20{CJK_RANGES}][^{CJK_RANGES}]*)")
_ALPHANUMERIC = re.compile("[a-z0-9]+")
_ONLY_CJK = re.compile(f"[{CJK_RANGES}]+")
_ANY_CJK = re.compile(f"[{CJK_RANGES}]")
_PUNCTUATION_TO_SEPARATOR = str.maketrans(".+#'", "\n\t\t\t")
_BATCH_CHARACTERS = 20_000  # Large enough to amortize a thread, small enough to fit the CPU cache.
MAX_TOKEN_LENGTH = 60  # Longer runs are encoded data, and the engines' tokenizers would split or drop them.


class Analyzer:
    """Tokenizes text. `dictionary` lists additional words that must not be split."""

    def __init__(self, dictionary: Iterable[str] = ()) -> None:
        entries = {" ".join(normalize_text(entry).split()) for entry in dictionary}
        cjk_entries = sorted(filter(_ONLY_CJK.fullmatch, entries), key=lambda word: (len(word), word))
        self._segment_cjk = rjieba.cut
        if cjk_entries:
            segmenter = rjieba.Jieba()
            for word in cjk_entries:
                segmenter.add_word(word, None, None)
            self._segment_cjk = segmenter.cut
        # jieba splits Latin letters from Chinese, so entries such as T恤 and 卡拉OK are matched before it runs.
        self._mixed_entries: dict[str, list[str]] = defaultdict(list)
        for entry in entries.union(_load_jieba_mixed_entries()):
            if _ANY_CJK.search(entry) and (latin_match := _ALPHANUMERIC.search(entry)):
                self._mixed_entries[latin_match[0]].append(entry)

    def analyze_documents(self, documents: Iterable[Sequence[str]]) -> TokenBatch:
        """Tokenize `documents`, each a sequence of the same number of fields. The keyword sections are left empty."""
        return TokenBatch(
            [
                stream
                for streams in map_in_threads(self._encode_documents, _split_into_batches(documents))
                for stream in streams
            ]
        )

    def tokenize_text(self, text: str) -> list[str]:
        """Return the stems of `text`. Intended for short texts such as dictionary entries."""
        return [
            get_stem(token) for token in re.findall(r"[^ \t\n]+", self._segment_runs(self._split_script_runs(text)))
        ]

    def _encode_documents(self, documents: list[Sequence[str]]) -> list[bytes]:
        """Return the token stream of each document."""
        runs = [""]
        for fields in documents:
            runs += (SECTION_END, "")
            for field in fields:
                runs[-1:] = self._split_script_runs(field)
                runs += (SECTION_END, "")
        return encode_token_streams(self._segment_runs(runs), 1 + len(documents[0]))

    def _split_script_runs(self, text: str) -> list[str]:
        """Split `text` into an odd number of script runs.

        Even indices hold untokenized CJK text, possibly empty; odd indices hold tokenized text. An inflected token is
        encoded as stem + SURFACE_SEPARATOR + surface form.
        """
        normalized = normalize_text(text) if text else ""
        if normalized.isascii():
            return ["", _segment_latin(normalized), ""] if normalized else [""]
        runs = _LATIN_RUN.split(normalized)
        latin_keys = self._mixed_entries.keys() & _ALPHANUMERIC.findall(" ".join(runs[1::2]))
        if entries := frozenset(
            entry for key in latin_keys for entry in self._mixed_entries[key] if entry in normalized
        ):
            segments = _compile_entry_pattern(entries).split(normalized)
            runs = _segment_latin_runs(_LATIN_RUN.split(segments[0]))
            for entry, suffix in zip(segments[1::2], segments[2::2], strict=True):
                runs += (entry.replace(" ", ""), *_segment_latin_runs(_LATIN_RUN.split(suffix)))
            return runs
        return _segment_latin_runs(runs)

    def _segment_runs(self, runs: list[str]) -> str:
        """Tokenize the CJK `runs` in place with a single segmenter call, and return all runs joined by spaces."""
        runs[0::2] = " ".join(self._segment_cjk("\x01".join(runs[0::2]))).split("\x01")
        return " ".join(runs)


def _split_into_batches(documents: Iterable[Sequence[str]]) -> list[list[Sequence[str]]]:
    """Group `documents` into batches of about `_BATCH_CHARACTERS` characters."""
    batches: list[list[Sequence[str]]] = []
    remaining_characters = 0
    for fields in documents:
        if remaining_characters <= 0:
            batches.append([])
            remaining_characters = _BATCH_CHARACTERS
        batches[-1].append(fields)
        remaining_characters -= sum(map(len, fields))
    return batches


def _segment_latin_runs(runs: list[str]) -> list[str]:
    """Tokenize the odd-indexed `runs` in place, and return `runs`."""
    runs[1::2] = [_segment_latin(run) if " " in run else _segment_chunk(run) for run in runs[1::2]]
    return runs


def normalize_term(term: str) -> str:
    """Normalize a lexicon `term` as the analyzer would, so that it is comparable with tokens."""
    normalized = "".join(normalize_text(term).split())
    return stem_word(normalized) if normalized.isascii() else normalized


@functools.lru_cache(maxsize=50_000)
def stem_word(word: str) -> str:
    # A stemmer is not thread-safe, and is cheap to construct with its cache disabled.
    return Stemmer.Stemmer("english", 0).stemWord(word)


def _segment_latin(run: str) -> str:
    return " ".join(map(_segment_chunk, run.split(" ")))


@functools.lru_cache(maxsize=100_000)
def _segment_chunk(chunk: str) -> str:
    """Tokenize and stem `chunk`, a non-CJK string without spaces."""
    segments, end = [], 0
    for match in LATIN_WORD.finditer(chunk):
        word = match[0][:MAX_TOKEN_LENGTH]
        stem = stem_word(word)
        segments += [
            chunk[end : match.start()].translate(_PUNCTUATION_TO_SEPARATOR),
            word if stem == word else stem + SURFACE_SEPARATOR + word,
        ]
        end = match.end()
    return " ".join([*segments, chunk[end:].translate(_PUNCTUATION_TO_SEPARATOR)])


@functools.lru_cache(maxsize=1024)
def _compile_entry_pattern(entries: frozenset[str]) -> re.Pattern[str]:
    longest_first = sorted(entries, key=len, reverse=True)
    return re.compile("(" + "|".join(_build_whole_word_pattern(entry) for entry in longest_first) + ")")


def _build_whole_word_pattern(word: str) -> str:
    """Return a regex for `word` that cannot start or end inside a run of Latin letters and digits."""
    lookbehind = "(?<![a-z0-9])" if word[0].isascii() else ""
    lookahead = "(?![a-z0-9])" if word[-1].isascii() else ""
    return lookbehind + re.escape(word) + lookahead


@functools.cache
def _load_jieba_mixed_entries() -> list[str]:
    """Return the normalized entries of jieba's dictionary that contain Latin letters."""

    def build_arrays() -> Arrays:
        dictionary_text = locate_package_file(*JIEBA_DICTIONARY).read_text("utf-8")
        return {
            "entries": np.array(
                [normalize_text(entry) for entry in re.findall(r"(?m)^\S*[A-Za-z]\S*", dictionary_text)]
            )
        }

    return load_or_build_arrays("mixed-entries", build_arrays)["entries"].tolist()
