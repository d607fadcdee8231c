"""The named columns of a stored document, and the fingerprints of what produced them. See docs/storage.md."""

from enum import StrEnum

import msgspec

from synrank.core.fingerprints import compute_fingerprint
from synrank.indexer.settings import Settings
from synrank.lexicon.analysis.collation import get_collation_version
from synrank.lexicon.array_cache import get_library_versions
from synrank.lexicon.registry import LexiconRegistry

MAX_SECTION_TOKENS = 20_000
"""Bounds the time that one candidate adds to a search."""


class Column(StrEnum):
    """Each value is a byte string per document. A read names the columns that it needs."""

    SOURCE = "source"
    """The record as JSON. The document's digest stands for its fingerprint."""
    TOKEN_STREAM = "token_stream"
    """The keywords and each section's tokens, as `TokenBatch` reads them, up to `MAX_SECTION_TOKENS` a section."""
    FULL_TOKEN_STREAM = "full_token_stream"
    """The whole token stream if `TOKEN_STREAM` is truncated, and otherwise empty. The index terms cover all of it."""
    CODES = "codes"
    """The thesaurus codes of the keywords, separated by spaces."""
    NUMERIC_VALUES = "numeric_values"
    """A JSON object with the maximum number of each field, for boosts. Its fingerprint also covers filter values."""


# Increment a version whenever the code that fills the column changes its output.
_ANALYSIS_VERSION = 1
_DOC_VALUES_VERSION = 2


def compute_column_fingerprints(settings: Settings, lexicons: LexiconRegistry) -> tuple[str, ...]:
    """Return `COLUMN:HASH` for each derived column, where the hash covers the column's code, settings and lexicons."""
    analysis_inputs = (_ANALYSIS_VERSION, settings, get_library_versions())
    inputs = {
        Column.TOKEN_STREAM: analysis_inputs,
        Column.FULL_TOKEN_STREAM: analysis_inputs,
        Column.CODES: (analysis_inputs, lexicons.thesaurus.fingerprint),
        Column.NUMERIC_VALUES: (_DOC_VALUES_VERSION, settings, get_collation_version()),
    }
    return tuple(f"{column}:{compute_fingerprint(msgspec.json.encode(value))[:8]}" for column, value in inputs.items())


def get_fingerprint_column(fingerprint: str) -> Column:
    return Column(fingerprint.partition(":")[0])
