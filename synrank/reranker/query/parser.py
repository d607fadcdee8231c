"""The parse stage: a query's text becomes a sequence of tokens."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from synrank.lexicon.analysis.analyzer import Analyzer
from synrank.lexicon.analysis.token_batch import SPACE_UNIT, TokenBatch, get_stem, get_surface_form


@dataclass(frozen=True)
class ParsedQuery:
    text: str
    token_batch: TokenBatch
    """The text as one document without keywords. Its positions index `stems` and `surface_forms`."""
    stems: list[str]
    surface_forms: list[str]
    adjacent_stems: list[tuple[str, str]]
    """The consecutive stems that no punctuation separates."""


def parse_query(text: str, analyzer: Analyzer) -> ParsedQuery:
    token_batch = analyzer.analyze_documents([[text]])
    positions = np.arange(len(token_batch.prefix_tags))
    encoded_tokens, separators = token_batch.get_encoded_tokens(positions), token_batch.get_separators(positions)
    stems = list(map(get_stem, encoded_tokens))
    adjacent_stems = [
        pair for pair, separator in zip(pairwise(stems), separators.tolist(), strict=False) if separator == SPACE_UNIT
    ]
    return ParsedQuery(text, token_batch, stems, list(map(get_surface_form, encoded_tokens)), adjacent_stems)
