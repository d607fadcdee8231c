"""Encoding detection and decoding of input files."""

import codecs
from pathlib import Path

import chardet

from synrank.core.errors import InvalidInputError

UNDECODABLE = "\udd00"
"""Precedes bytes that are invalid in the input's encoding, so that only their record is rejected."""
ERROR_HANDLER = "synrank"
"""The codec error handler that decodes invalid bytes to `UNDECODABLE` and surrogates, and encodes them back."""

_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("gb18030", "big5hkscs", "cp949", "euc_kr", "cp932", "shift_jis_2004", "euc_jis_2004"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("iso8859-1", "iso8859-2", "iso8859-15", "koi8-r"),
)
_MIN_CONFIDENCE = 0.04
_MIN_CONFIDENCE_RATIO = 1.6
"""The lead that the best encoding needs over any encoding that gives a different text."""
_MAX_AMBIGUOUS_CHARACTERS = 4
_MIN_UTF8_CHARACTERS_PER_ERROR = 4
_FIRST_SURROGATE = 0xDC00


def _escape_invalid_bytes(error: UnicodeError) -> tuple[str | bytes, int]:
    if isinstance(error, UnicodeDecodeError):
        invalid_bytes = error.object[error.start : error.end]
        return UNDECODABLE + "".join(chr(_FIRST_SURROGATE + byte) for byte in invalid_bytes), error.end
    if not isinstance(error, UnicodeEncodeError):
        raise error
    text = error.object[error.start : error.end]
    if not text.startswith(UNDECODABLE):
        return text.encode("ascii", "backslashreplace"), error.end
    return bytes(ord(character) & 0xFF for character in text.replace(UNDECODABLE, "")), error.end


codecs.register_error(ERROR_HANDLER, _escape_invalid_bytes)


def detect_encoding(sample: bytes) -> str | None:
    """Return the encoding of `sample`, or None if it is ambiguous. `sample` may end in the middle of a character."""
    if _is_utf8(sample):
        return None if _is_also_gbk(sample) else "utf-8"
    best, *others = chardet.detect_all(
        sample,
        ignore_threshold=True,
        compat_names=False,
        prefer_superset=True,
        include_encodings=_ENCODINGS,
        max_bytes=len(sample) + 1,
    )
    if not best["encoding"] or best["confidence"] < _MIN_CONFIDENCE:
        return None
    rivals = [other for other in others if other["confidence"] * _MIN_CONFIDENCE_RATIO > best["confidence"]]
    texts = {sample.decode(result["encoding"] or "ascii", "replace") for result in (best, *rivals)}
    return best["encoding"] if len(texts) == 1 else None


def _is_utf8(sample: bytes) -> bool:
    """Return whether `sample` is UTF-8, allowing a few corrupt bytes, for which chardet would rule UTF-8 out."""
    text = sample.decode("utf-8", "ignore")
    invalid_byte_count = len(sample) - len(text.encode())
    non_ascii_count = len(text) - len(text.encode("ascii", "ignore"))
    is_utf16 = sample.count(0) > len(sample) // 8
    return not is_utf16 and non_ascii_count >= _MIN_UTF8_CHARACTERS_PER_ERROR * invalid_byte_count


def _is_also_gbk(sample: bytes) -> bool:
    """Return whether the UTF-8 `sample` has only a few stray letters whose bytes are also Chinese, as Ь is 鞋."""
    characters = set(sample.translate(None, bytes(range(128)))[:1000].decode("utf-8", "ignore"))
    return 0 < len(characters) <= _MAX_AMBIGUOUS_CHARACTERS and all(
        "\u0400" <= character <= "\u07ff" and not "а" <= character <= "я" and character.encode()[1] > 0xA0
        for character in characters
    )


def decode_text(data: bytes, name: str) -> str:
    """Decode `data` with its detected encoding and strip the BOM. `name` identifies the input in errors."""
    encoding = detect_encoding(data) or "utf-8"
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line_number = data.count(b"\n", 0, error.start) + 1
        raise InvalidInputError(f"{name}:{line_number}: not valid {encoding}. Save the file as UTF-8.") from error


def read_text(path: Path) -> str:
    return decode_text(path.read_bytes(), str(path))
