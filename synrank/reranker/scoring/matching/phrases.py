"""Finding phrases in a token batch, however its CJK text was segmented."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from synrank.core.kernels import I32, I64, U16, compile_kernel, compile_subroutine
from synrank.lexicon.analysis.token_batch import (
    SPACE_UNIT,
    SURFACE_UNIT,
    TokenBatch,
    encode_code_units,
    find_token_end,
)

_ASCII_LIMIT = 0x80


class PhraseMatches(NamedTuple):
    """One entry for each match. `starts` and `ends` are offsets in the batch's code units."""

    documents: I64
    phrase_ids: I64
    starts: I64
    ends: I64


def find_phrases(batch: TokenBatch, documents: I64, phrases: Sequence[str], *, whole_characters: bool) -> PhraseMatches:
    """Return the matches of `phrases` (stems separated by spaces) in the field sections of `documents`.

    CJK text also matches inside a token. With `whole_characters`, a phrase of one character must be a whole token.
    """
    arrays = (batch.code_units, batch.token_offsets, batch.bounds.body, batch.bounds.end, documents)
    matches = _scan_phrases(*arrays, encode_code_units("\n".join([*phrases, ""])), whole_characters)
    return PhraseMatches(*matches.reshape(-1, len(PhraseMatches._fields)).T.copy())


@compile_subroutine
def _is_ascii_letter(unit: int) -> bool:
    return SPACE_UNIT < unit < _ASCII_LIMIT


@compile_subroutine
def _match_phrase(code_units: U16, offset: int, phrases: U16, index: int) -> int:
    """Return the end offset of the phrase at `phrases[index:]` if it matches at `offset`, or else -1."""
    while phrases[index] >= SPACE_UNIT:
        is_boundary = phrases[index] == SPACE_UNIT
        if is_boundary and code_units[offset] == SURFACE_UNIT:
            offset = find_token_end(code_units, offset)
        index += is_boundary
        if code_units[offset] == SPACE_UNIT and (
            is_boundary or max(phrases[index], phrases[index - 1]) >= _ASCII_LIMIT
        ):
            offset += 1
        if code_units[offset] != phrases[index]:
            return -1
        offset, index = offset + 1, index + 1
    if _is_ascii_letter(phrases[index - 1]) and _is_ascii_letter(code_units[offset]):
        return -1
    return find_token_end(code_units, offset) if code_units[offset] == SURFACE_UNIT else offset


@compile_kernel
def _scan_phrases(
    code_units: U16, token_offsets: I32, starts: I64, ends: I64, documents: I64, phrases: U16, whole_characters: bool
) -> I64:
    """`phrases` holds each phrase followed by a newline. Return four integers for each match."""
    phrase_ends = np.flatnonzero(phrases < SPACE_UNIT)
    phrase_starts = np.append(0, phrase_ends[:-1] + 1)[: len(phrase_ends)]
    # The phrases that start with each unit, as linked lists of ids plus 1.
    first_numbers, next_numbers = np.zeros(0x10000, np.uint16), np.zeros(len(phrase_starts), np.uint16)
    for phrase_id in range(len(phrase_starts) - 1, -1, -1):
        next_numbers[phrase_id] = first_numbers[phrases[phrase_starts[phrase_id]]]
        first_numbers[phrases[phrase_starts[phrase_id]]] = phrase_id + 1
    matches = [0][:0]
    for document in documents:
        for offset in range(token_offsets[starts[document]], token_offsets[ends[document]]):
            unit = code_units[np.uint64(offset)]
            number = first_numbers[unit]
            if not number or (_is_ascii_letter(unit) and _is_ascii_letter(code_units[offset - 1])):
                continue
            while number:
                phrase_id, number = number - 1, next_numbers[number - 1]
                end = _match_phrase(code_units, offset, phrases, phrase_starts[phrase_id])
                is_character = whole_characters and phrase_ends[phrase_id] == phrase_starts[phrase_id] + 1
                if end >= 0 and (not is_character or max(code_units[offset - 1], code_units[end]) <= SPACE_UNIT):
                    for value in (document, phrase_id, np.int64(offset), end):
                        matches.append(int(value))
    return np.array(matches)
