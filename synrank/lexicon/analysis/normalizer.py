"""Unicode normalization: folds width, case, accents and traditional Chinese characters."""

import functools
import unicodedata

import numpy as np
import opencc

from synrank.core.kernels import I64, U32, Bool, compile_kernel
from synrank.core.sparse_rows import lengths_to_offsets
from synrank.lexicon.array_cache import Arrays, load_or_build_arrays

CJK_RANGES = "\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
"""Regex character class ranges of the scripts that are written without spaces."""

CODE_POINT_LIMIT = 0x32400  # No higher code point is a letter.
_IGNORED_CODE_POINTS = {*range(0x300, 0x370), *range(0x200B, 0x2010), *range(0xFE00, 0xFE10), 0, 0xAD, 0x2060, 0xFEFF}
_FOLDING_OVERRIDES = {
    **dict.fromkeys("\n\r\v\f\x85\u2028\u2029。!?;", "\n"),
    **dict.fromkeys("-‐‑_/\t", " "),
    **{"’": "'", "ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "™": "\t"},
    **{mark: mark for mark in ".+#'"},  # May be part of a token, as in 3.0 and C++: the analyzer decides.
}


def normalize_text(text: str) -> str:
    """Fold `text` to lowercase letters and digits. Sentence ends become newlines and other punctuation becomes tabs."""
    table = load_folding_table()
    folded, has_traditional = _fold_code_points(
        encode_code_points(text), table["offsets"], table["points"], table["traditional"]
    )
    normalized = str(folded.data, "utf-32-le")
    return _get_t2s_converter().convert(normalized) if has_traditional else normalized


def encode_code_points(text: str) -> U32:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


@compile_kernel
def _fold_code_points(code_points: U32, offsets: I64, replacements: U32, is_traditional: Bool) -> tuple[U32, bool]:
    """Return the folded code points, and whether any is a traditional Chinese character."""
    length, has_traditional = 0, False
    for code_point in code_points:
        row = min(code_point, CODE_POINT_LIMIT)
        length += offsets[row + 1] - offsets[row]
        has_traditional |= is_traditional[row]
    folded, length = np.empty(length, np.uint32), 0
    for code_point in code_points:
        row = min(code_point, CODE_POINT_LIMIT)
        for index in range(offsets[row], offsets[row + 1]):
            folded[length] = replacements[index]
            length += 1
    return folded, has_traditional


@functools.cache
def _get_t2s_converter() -> opencc.OpenCC:
    return opencc.OpenCC("t2s")


@functools.cache
def load_folding_table() -> Arrays:
    """Return each code point's replacement in CSR layout. The last row covers all from `CODE_POINT_LIMIT` up."""

    def build_arrays() -> Arrays:
        folded = [_fold_character(chr(code_point)) for code_point in range(CODE_POINT_LIMIT)] + ["\t"]
        replacements = np.frombuffer("".join(folded).encode("utf-32-le"), np.uint32)
        is_traditional = [text >= "\u3400" and _get_t2s_converter().convert(text) != text for text in folded]
        return {
            "offsets": lengths_to_offsets(map(len, folded)),
            "points": replacements,
            "traditional": np.array(is_traditional),
        }

    return load_or_build_arrays(f"folding-{unicodedata.unidata_version}", build_arrays)


def _fold_character(character: str) -> str:
    if character in _FOLDING_OVERRIDES:
        return _FOLDING_OVERRIDES[character]
    decomposed = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    stripped = unicodedata.normalize(
        "NFC", "".join(component for component in decomposed if ord(component) not in _IGNORED_CODE_POINTS)
    )
    return "".join(map(_fold_by_category, stripped))


def _fold_by_category(character: str) -> str:
    category = unicodedata.category(character)
    if character in _FOLDING_OVERRIDES:
        return _FOLDING_OVERRIDES[character]
    if category[0] in "LMN":
        return character
    if category == "So" and ord(character) >= 0x1F300:
        return f" {character} "  # An emoji is a token.
    return " " if category == "Zs" else "\t"
