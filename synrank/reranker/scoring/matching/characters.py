"""Counting a query's CJK characters and character pairs in a token batch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from synrank.core.kernels import F32, I32, I64, U8, U16, compile_kernel
from synrank.lexicon.analysis.token_batch import SPACE_UNIT, TokenBatch, encode_code_units


class CharacterCounts(NamedTuple):
    """Field-weighted frequencies, with a row for each document."""

    singles: F32
    pairs: F32


def count_characters(
    batch: TokenBatch, characters: Sequence[str], pairs: Sequence[tuple[str, str]], field_weights: F32
) -> CharacterCounts:
    """Count `characters`, and `pairs` of them, which also match across a token boundary with no punctuation."""
    if not characters:
        return CharacterCounts(*np.zeros((2, len(batch), 0), np.float32))
    character_numbers = {character: number for number, character in enumerate(characters, 1)}
    table_width = len(characters) + 1
    pair_table = bytearray(table_width**2)
    for pair_number, (left, right) in enumerate(pairs, 1):
        pair_table[character_numbers[left] * table_width + character_numbers[right]] = pair_number
    query_arrays = (encode_code_units("".join(characters)), np.frombuffer(pair_table, np.uint8), len(pairs))
    single_counts, pair_counts = _scan_characters(
        batch.code_units, batch.token_offsets, batch.section_offsets, field_weights, *query_arrays
    )
    return CharacterCounts(single_counts.reshape(len(batch), -1), pair_counts.reshape(len(batch), -1)[:, 1:].copy())


@compile_kernel
def _scan_characters(
    code_units: U16, token_offsets: I32, section_offsets: I64, field_weights: F32,
    characters: U16, pair_table: U8, pair_count: int,
) -> tuple[F32, F32]:  # fmt: skip
    """`pair_table` is square, and maps two characters' numbers (id + 1, or 0 for none) to their pair's number.

    Pair counts have an extra first column, which counts the non-pairs so that the loop needs no branch.
    """
    character_count, section_count = len(characters), len(field_weights) + 1
    document_count = (len(section_offsets) - 1) // section_count
    numbers = np.zeros(0x10000, np.uint8)
    for character_id, unit in enumerate(characters):
        numbers[unit] = character_id + 1
    single_counts = np.zeros(document_count * character_count, np.float32)
    pair_counts = np.zeros(document_count * (pair_count + 1), np.float32)
    match_offsets = np.empty(len(code_units) + 1, np.uint32)
    for document in range(document_count):
        for field, weight in enumerate(field_weights):
            section, match_count = document * section_count + field + 1, np.uint64(0)
            start, end = token_offsets[section_offsets[section]], token_offsets[section_offsets[section + 1]]
            for offset in range(np.uint64(start), np.uint64(end)):
                match_offsets[match_count] = offset  # Always written, because a branch here would be unpredictable.
                match_count += np.uint64(numbers[code_units[offset]] != 0)
            document_singles = single_counts[document * character_count :]
            document_pairs = pair_counts[document * (pair_count + 1) :]
            for offset in match_offsets[:match_count]:
                number, next_offset = np.uint64(numbers[code_units[offset]]), np.uint64(offset) + np.uint64(1)
                document_singles[number - np.uint64(1)] += weight
                next_number = numbers[code_units[next_offset + np.uint64(code_units[next_offset] == SPACE_UNIT)]]
                document_pairs[pair_table[number * np.uint64(character_count + 1) + np.uint64(next_number)]] += weight
    return single_counts, pair_counts
