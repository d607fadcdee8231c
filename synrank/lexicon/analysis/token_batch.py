"""The token stream of an analysed document, and a batch of streams as flat arrays.

A token stream is UTF-16: the keyword section, then a section for each field, each closed by SECTION_END. Every token is
followed by one separator that records what stood there: a space, a tab (punctuation) or a newline (a sentence end).
Tokens are plain text, so loaders share no vocabulary, and characters, pairs and explanations all come from one value.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from synrank.core.byte_rows import ByteRows
from synrank.core.kernels import F32, I32, I64, U8, U16, compile_kernel, inline_kernel
from synrank.core.sparse_rows import Ranges, SparseRows, concatenate_ranges, count_keys_in_ranges

SECTION_END = "\x1e"
SURFACE_SEPARATOR = "\x1f"
"""Separates a stem from its surface form, where the two differ."""

SPACE_UNIT, CLAUSE_UNIT, SENTENCE_UNIT, SECTION_UNIT, SURFACE_UNIT = map(ord, " \t\n" + SECTION_END + SURFACE_SEPARATOR)
CJK_CHARACTER = re.compile("[\u3040-\u30ff\u3400-\u9fff]")
PREFIX_TAG_COUNT = 1 << 14
_FNV_OFFSET = np.uint64(0xCBF29CE484222325)
_FNV_PRIME = np.uint64(0x100000001B3)


class DocumentBounds(NamedTuple):
    """For each document, the positions of its first keyword, its first field token, and its end."""

    keywords: I64
    body: I64
    end: I64


class TermCounts(NamedTuple):
    frequencies: SparseRows
    """Each document's distinct terms with their counts."""
    first_positions: I64
    """The position of each entry's first occurrence."""


class TokenBatch:
    """The tokens of several documents, which all have the same number of sections. A position indexes the batch."""

    def __init__(self, token_streams: Sequence[bytes] | ByteRows) -> None:
        self.token_streams = token_streams
        data = token_streams.data if isinstance(token_streams, ByteRows) else b"".join(token_streams)
        self.code_units: U16 = np.frombuffer(data, np.uint16)
        self.token_offsets, self.prefix_tags, self.section_offsets = _index_tokens(self.code_units)
        """Each position's offset in `code_units` and its prefix tag, and the first position of each section."""
        self.section_count = (len(self.section_offsets) - 1) // len(token_streams) if len(token_streams) else 2
        """Sections per document: the keywords, then the fields."""

    def __len__(self) -> int:
        return len(self.token_streams)

    def with_keywords(self, keywords: Sequence[Sequence[str]]) -> list[bytes]:
        """Return the token streams with `keywords` (encoded tokens) in their keyword sections, which must be empty."""
        return [
            " ".join([*tokens, ""]).encode("utf-16-le") + token_stream
            for tokens, token_stream in zip(keywords, self.token_streams, strict=True)
        ]

    @cached_property
    def term_hashes(self) -> I64:
        """The hash at every position. A search avoids this: it filters by `prefix_tags` and hashes only the rest."""
        return _hash_all_tokens(self.code_units)

    def hash_tokens(self, positions: I64) -> I64:
        """Return `term_hashes[positions]` without hashing the other tokens."""
        return _hash_tokens(self.code_units, self.token_offsets, positions)

    @cached_property
    def bounds(self) -> DocumentBounds:
        offsets, step = self.section_offsets, self.section_count
        return DocumentBounds(offsets[:-1:step].copy(), offsets[1::step].copy(), offsets[step::step].copy())

    @property
    def lengths(self) -> I64:
        """Each document's token count, without keywords."""
        return self.bounds.end - self.bounds.body

    @cached_property
    def keyword_positions(self) -> Ranges:
        return concatenate_ranges(self.bounds.keywords, self.bounds.body)

    @cached_property
    def body_positions(self) -> Ranges:
        return concatenate_ranges(self.bounds.body, self.bounds.end)

    @cached_property
    def keywords(self) -> SparseRows:
        """Each document's keyword hashes, best first."""
        return SparseRows.from_keys(self.keyword_positions.offsets, self.hash_tokens(self.keyword_positions.positions))

    @cached_property
    def body(self) -> SparseRows:
        """Each document's term hashes, in order."""
        return SparseRows.from_keys(self.body_positions.offsets, self.term_hashes[self.body_positions.positions])

    @cached_property
    def term_counts(self) -> TermCounts:
        return TermCounts(*count_keys_in_ranges(self.bounds.body, self.bounds.end, self.term_hashes))

    @cached_property
    def character_counts(self) -> SparseRows:
        """Each document's distinct CJK characters with their counts. A character's key is its hash as a term."""
        return SparseRows(*_count_characters(self.code_units, self.token_offsets, self.bounds.body, self.bounds.end))

    def get_separators(self, positions: I64) -> U8:
        """Return the separator that follows the token at each of `positions`."""
        return _get_separators(self.code_units, self.token_offsets, positions)

    def get_encoded_tokens(self, positions: I64) -> list[str]:
        """Return the tokens at `positions` as stored: the stem, then the surface form if it differs."""
        return str(_join_tokens(self.code_units, self.token_offsets, positions).data, "utf-16-le").split(" ")[:-1]

    def get_surface_forms(self, positions: I64) -> list[str]:
        return list(map(get_surface_form, self.get_encoded_tokens(positions)))


def hash_terms(terms: Iterable[str]) -> I64:
    """Return the hashes that `TokenBatch` gives the non-empty stems `terms`. Stored statistics depend on them."""
    return _hash_all_tokens(encode_code_units(" ".join([*terms, ""])))


def compute_prefix_tags(terms: Iterable[str]) -> U16:
    """Return the `TokenBatch.prefix_tags` of the non-empty stems `terms`."""
    return _index_tokens(encode_code_units(" ".join([*terms, SECTION_END])))[1]


def encode_code_units(text: str) -> U16:
    return np.frombuffer(text.encode("utf-16-le"), np.uint16)


def encode_token_streams(segmented_text: str, section_count: int) -> list[bytes]:
    """Split the analyzer's output into token streams of `section_count` sections each."""
    code_units, offsets = _collapse_separators(encode_code_units(segmented_text), section_count)
    return [code_units[start:end].tobytes() for start, end in pairwise(offsets.tolist())]


def truncate_sections(token_stream: bytes, max_tokens: int) -> bytes:
    """Return `token_stream` with only the first `max_tokens` tokens of each section."""
    batch, section_end = TokenBatch([token_stream]), SECTION_END.encode("utf-16-le")
    section_stops = np.flatnonzero(batch.code_units == SECTION_UNIT)
    section_starts = np.append(0, section_stops[:-1] + 1)
    cuts = batch.token_offsets.take(batch.section_offsets[:-1] + max_tokens, mode="clip")
    return b"".join(
        batch.code_units[start:stop].tobytes() + section_end
        for start, stop in zip(section_starts, np.minimum(section_stops, cuts), strict=True)
    )


def get_stem(encoded_token: str) -> str:
    return encoded_token.partition(SURFACE_SEPARATOR)[0]


def get_surface_form(encoded_token: str) -> str:
    return encoded_token.rpartition(SURFACE_SEPARATOR)[2]


def is_all_cjk(term: str) -> bool:
    """Return whether every character of `term` satisfies `is_cjk`, and so is also matched on its own."""
    return len(CJK_CHARACTER.findall(term)) == len(term)


@inline_kernel
def is_cjk(unit: int) -> bool:
    return (unit >= 0x3400) & (unit <= 0x9FFF) | (unit >= 0x3040) & (unit <= 0x30FF)


@inline_kernel
def find_token_end(code_units: U16, offset: int) -> int:
    """Return the offset of the separator after the token at `offset`, skipping its surface form."""
    while code_units[offset] > SPACE_UNIT or code_units[offset] == SURFACE_UNIT:
        offset += 1
    return offset


@inline_kernel
def _update_hash(state: np.uint64, unit: int) -> np.uint64:
    return (state ^ np.uint64(unit)) * _FNV_PRIME


@inline_kernel
def hash_token(code_units: U16, start: int) -> int:
    """Return the FNV-1a hash of the stem at offset `start`."""
    state, offset = _FNV_OFFSET, np.uint64(start)
    while code_units[offset] > SPACE_UNIT:
        state = _update_hash(state, code_units[offset])
        offset += np.uint64(1)
    return np.int64(state)  # type: ignore[return-value]


@compile_kernel
def _hash_tokens(code_units: U16, token_offsets: I32, positions: I64) -> I64:
    hashes = np.empty(len(positions), np.int64)
    for index, position in enumerate(positions):
        hashes[index] = hash_token(code_units, token_offsets[position])
    return hashes


@compile_kernel
def _hash_all_tokens(code_units: U16) -> I64:
    """Return `hash_token` of every token. Token boundaries are unpredictable, so the loop never branches on them."""
    hashes = np.empty(len(code_units) + 1, np.uint64)
    state, count, offset = _FNV_OFFSET, np.uint64(0), 0
    while offset < len(code_units):
        unit = code_units[np.uint64(offset)]
        offset += 1
        if unit | 1 == SURFACE_UNIT:  # Or SECTION_UNIT, which differs in the last bit.
            if unit == SECTION_UNIT:
                continue
            offset = find_token_end(code_units, offset) + 1
        is_token_end = unit <= SPACE_UNIT
        hashes[count] = state
        count += np.uint64(is_token_end)
        state = _FNV_OFFSET if is_token_end else _update_hash(state, unit)
    return hashes[:count].view(np.int64)


@inline_kernel
def _tag_offset(previous: int, first: int, second: int, third: int) -> np.uint16:
    """Return the prefix tag of a stem that starts with these units, with the top bit set if a token starts there."""
    suffix = np.uint16(second * np.uint16(131) + third * np.uint16(third > SPACE_UNIT)) * np.uint16(second > SPACE_UNIT)
    is_start = (previous <= SPACE_UNIT) & (previous != SURFACE_UNIT) & (first != SECTION_UNIT)
    return np.uint16(np.uint16(first * np.uint16(31337) + suffix) & (PREFIX_TAG_COUNT - 1) | np.uint16(is_start) << 15)


@compile_kernel
def _index_tokens(code_units: U16) -> tuple[I32, U16, I64]:
    """Return the token offsets, a 14-bit hash of the first three units of each stem, and the section offsets.

    Each loop but the one that selects the token starts is vectorized, and that one has a single store and no branch.
    """
    unit_tags = np.empty(max(len(code_units) - 2, 0), np.uint16)  # A separator and SECTION_END follow the last token.
    if len(unit_tags):
        unit_tags[0] = _tag_offset(SPACE_UNIT, code_units[0], code_units[1], code_units[2])
    for i in range(len(unit_tags) - 1):
        unit_tags[i + 1] = _tag_offset(code_units[i], code_units[i + 1], code_units[i + 2], code_units[i + 3])
    entries, count = np.empty(len(unit_tags) + 1, np.uint64), np.uint64(0)
    for offset in range(np.uint64(len(unit_tags))):
        entries[count] = offset << np.uint64(16) | np.uint64(unit_tags[offset])
        count += np.uint64(unit_tags[offset]) >> np.uint64(15)
    token_offsets, tags = np.full(np.int64(count) + 1, len(code_units), np.int32), np.empty(np.int64(count), np.uint16)
    for position in range(len(tags)):
        token_offsets[position] = entries[position] >> np.uint64(16)
        tags[position] = entries[position] & np.uint64(PREFIX_TAG_COUNT - 1)
    section_ends = [0]
    for block_start in range(0, len(code_units), 64):
        block, has_section_end = code_units[block_start : block_start + 64], False
        for index in range(len(block)):
            has_section_end |= block[index] == SECTION_UNIT
        for index in range(len(block) if has_section_end else 0):
            if block[index] == SECTION_UNIT:
                section_ends.append(block_start + index)
    return token_offsets, tags, np.searchsorted(token_offsets, np.array(section_ends))


@compile_kernel
def _collapse_separators(code_units: U16, section_count: int) -> tuple[U16, I64]:
    """Keep only the strongest separator after each token. Return the result and each document's offset in it."""
    output = np.empty(len(code_units) + len(code_units) // 2 + 1, np.uint16)
    section_ends = [0]
    length, previous = 0, SECTION_UNIT
    for unit in code_units:
        if unit > SPACE_UNIT or unit == SURFACE_UNIT or (previous > SPACE_UNIT and unit != SECTION_UNIT):
            output[length] = previous = unit
            length += 1
        elif unit == SECTION_UNIT:
            if previous != SECTION_UNIT:
                length += previous > SPACE_UNIT
                output[length - 1] = SENTENCE_UNIT
            output[length] = previous = SECTION_UNIT
            length += 1
            section_ends.append(length)
        elif previous != SECTION_UNIT and previous != SENTENCE_UNIT and unit != SPACE_UNIT:
            output[length - 1] = previous = unit
    return output, np.array(section_ends)[::section_count]


@compile_kernel
def _get_separators(code_units: U16, token_offsets: I32, positions: I64) -> U8:
    separators = np.empty(len(positions), np.uint8)
    for index, position in enumerate(positions):
        separators[index] = code_units[find_token_end(code_units, token_offsets[position])]
    return separators


@compile_kernel
def _join_tokens(code_units: U16, token_offsets: I32, positions: I64) -> U16:
    """Return the tokens at `positions`, each followed by a space."""
    capacity = 0
    for position in positions:
        capacity += token_offsets[position + 1] - token_offsets[position]
    output, length = np.empty(capacity, np.uint16), 0
    for position in positions:
        for offset in range(token_offsets[position], find_token_end(code_units, token_offsets[position])):
            output[length] = code_units[offset]
            length += 1
        output[length] = SPACE_UNIT
        length += 1
    return output[:length]


@compile_kernel
def _count_characters(code_units: U16, token_offsets: I32, starts: I64, ends: I64) -> tuple[I64, I64, F32]:
    """Return the CSR arrays of the CJK character counts in each position range."""
    offsets = np.zeros(len(starts) + 1, np.int64)
    keys = np.empty(len(code_units) + 1, np.int64)
    counts = np.empty(len(code_units), np.float32)
    unit_counts, characters = np.zeros(0x10000, np.int32), np.empty(len(code_units) + 1, np.uint16)
    size = 0
    for row in range(len(starts)):
        # Separators are filtered out first, since each increment of their count would wait for the previous one.
        length = np.uint64(0)
        for unit in code_units[token_offsets[starts[row]] : token_offsets[ends[row]]]:
            characters[length] = unit
            length += np.uint64(is_cjk(unit))
        for unit in characters[:length]:
            keys[np.uint64(size)] = unit
            size += unit_counts[unit] == 0
            unit_counts[unit] += 1
        for index in range(offsets[row], size):
            counts[index] = unit_counts[keys[index]]
            unit_counts[keys[index]] = 0
            keys[index] = np.int64(_update_hash(_FNV_OFFSET, keys[index]))
        offsets[row + 1] = size
    return offsets, keys[:size].copy(), counts[:size].copy()
