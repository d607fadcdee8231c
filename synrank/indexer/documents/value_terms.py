"""The typed terms that stand for a field's values, in documents and in filters. All are ASCII letters and digits."""

import re
import unicodedata
from decimal import Decimal
from enum import StrEnum

import xxhash

MAX_TEXT_LENGTH = 256
"""A longer value is stored as a hash, sorts by this many characters, and is not a facet value."""

_EXPONENT_BIAS = 50_000
_DIGIT_COMPLEMENTS = str.maketrans("0123456789", "9876543210")
_NAME_SEPARATOR_PATTERN = re.compile(r"(?<=.)[\s_-]+")


class Prefix(StrEnum):
    """The first letter of a term, which says what follows."""

    # An order-preserving number:
    NUMBER = "n"
    IDENTIFIER = "i"
    """A code such as "007". It has a position in ranges, but equals no number."""
    DATE = "d"
    NUMERIC_DATE = "e"
    """A number's reading as a date, which only a comparison with a date uses."""
    DAY = "y"
    # A hash:
    TEXT = "h"
    FOLDED_TEXT = "f"
    OBJECT_PATH = "o"
    ARRAY_PATH = "a"
    """The path of an array with several objects."""


class Kind(StrEnum):
    """A term that says that a field has a value of this kind."""

    TEXT = "kt"
    UNPARSED_QUANTITY = "kq"
    """Text that starts as a date or a price does. The value is also `TEXT`."""
    NUMBER = "kn"
    """A number that has no reading as a date."""
    NUMERIC_DATE = "ke"
    DATE = "kd"
    UNREADABLE = "ku"
    """The document exceeds a limit, so none of its values is known."""


def encode_number(prefix: Prefix, number: Decimal | int) -> str:
    """Return a term whose lexicographic order is the exact numeric order. No term lies between `t` and `t + "0"`."""
    if not number:
        return f"{prefix}1"
    mantissa, _, exponent = f"{Decimal(number):e}".partition("e")
    digits = mantissa.lstrip("-").replace(".", "").rstrip("0")
    if number > 0:
        return f"{prefix}2{_EXPONENT_BIAS + int(exponent)}{digits}"
    return f"{prefix}0{_EXPONENT_BIAS - int(exponent)}{digits.translate(_DIGIT_COMPLEMENTS)}z"


def encode_hash(prefix: Prefix, text: str) -> str:
    return prefix + xxhash.xxh3_128_hexdigest(text.encode())


def fold_text(text: str) -> str:
    """Return `text` without letter case and surrounding spaces and, unless it is long, without differences of width."""
    text = text.strip()
    return (unicodedata.normalize("NFKD", text) if len(text) <= MAX_TEXT_LENGTH else text).casefold()


def fold_field_name(name: str) -> str:
    """Return the form that `publish_at`, `publishAt` and `Publish At` share."""
    return _NAME_SEPARATOR_PATTERN.sub("", fold_text(name))
