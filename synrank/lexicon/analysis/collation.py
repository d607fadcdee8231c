"""Sort keys for text: without case or accents, with Chinese characters after other scripts and in pinyin order."""

import functools
import importlib.metadata
import re
import unicodedata

import msgspec
import numpy as np

from synrank.lexicon.array_cache import Arrays, load_or_build_arrays, locate_package_file

_FIRST_RANK_CODE_POINT = 0xF0000  # A private use plane, so ranks follow every assigned character.
_COMBINING_MARK_PATTERN = re.compile("[\u0300-\u036f]")
_TONES = {"\u0304": 1, "\u0301": 2, "\u030c": 3, "\u0300": 4}
_BASE_LETTERS = dict(zip("øłđðħıæœ", "olddhiao", strict=True))  # These have no Unicode decomposition.


def compute_collation_key(text: str) -> str:
    """Return a string whose code point order is the dictionary order of `text`."""
    if text.isascii():
        return text.strip().lower()
    decomposed_text = unicodedata.normalize("NFKD", text).strip().casefold()
    return _COMBINING_MARK_PATTERN.sub("", decomposed_text).translate(_load_translation_table())


@functools.cache
def get_collation_version() -> str:
    return importlib.metadata.version("pypinyin")


@functools.cache
def _load_translation_table() -> str:
    """Return the replacement of each code point. A string takes a tenth of the memory of a dict."""
    arrays = load_or_build_arrays(f"collation-{get_collation_version()}", _build_translation_table)
    return arrays["code_points"].tobytes().decode("utf-32-le", "surrogatepass")


def _build_translation_table() -> Arrays:
    data = locate_package_file("pypinyin", "pypinyin/pinyin_dict.json").read_bytes()
    readings = msgspec.json.decode(data, type=dict[int, str])
    ordered_code_points = sorted(readings, key=lambda code_point: (_split_tone(readings[code_point]), code_point))
    code_points = np.arange(max(readings) + 1, dtype="<u4")
    code_points[ordered_code_points] = _FIRST_RANK_CODE_POINT + np.arange(len(readings))
    code_points[list(map(ord, _BASE_LETTERS))] = list(map(ord, _BASE_LETTERS.values()))
    return {"code_points": code_points}


def _split_tone(readings: str) -> tuple[str, int]:
    """Return the syllable and tone of the first, and most common, of the comma-separated `readings`."""
    reading = unicodedata.normalize("NFD", readings.partition(",")[0]).replace("u\u0308", "v")
    return _COMBINING_MARK_PATTERN.sub("", reading), next((_TONES[mark] for mark in reading if mark in _TONES), 5)
