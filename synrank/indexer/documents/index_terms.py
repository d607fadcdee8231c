"""Construction of the pre-tokenized text that an engine indexes with a whitespace analyzer."""

import numpy as np

from synrank.core.kernels import I32, I64, U16, Bool, compile_kernel
from synrank.lexicon.analysis.stop_words import StopWords
from synrank.lexicon.analysis.token_batch import SPACE_UNIT, TokenBatch, is_cjk


def build_index_terms(
    token_batch: TokenBatch, weights: tuple[float, ...], stop_words: StopWords
) -> tuple[list[str], list[str]]:
    """Return the space-separated words and distinct CJK characters of each text in `token_batch`.

    A word of three or more characters is followed by its CJK bigrams, so that 手机 matches 手机壳. A field is repeated
    in proportion to its entry in `weights`, at most 5 times. The engine only retrieves candidates: exact weights
    and bigrams across word boundaries are scored from the token stream.
    """
    repeat_counts = np.array([max(1, round(weight / min(weights))) for weight in weights]).clip(max=5)
    token_mask = ~stop_words.compute_mask(token_batch.term_hashes)
    # Index only the first occurrence of a stop word: it must match, but its frequency is not needed.
    token_mask[token_batch.term_counts.first_positions] = True
    words = _build_word_terms(
        token_batch.code_units, token_batch.token_offsets, token_batch.section_offsets, repeat_counts, token_mask
    )
    characters = _build_character_terms(
        token_batch.code_units, token_batch.token_offsets, token_batch.bounds.body, token_batch.bounds.end
    )
    return _decode_lines(words), _decode_lines(characters)


def _decode_lines(code_units: U16) -> list[str]:
    return str(code_units.data, "utf-16-le").split("\n")[:-1]


@compile_kernel
def _build_word_terms(
    code_units: U16, token_offsets: I32, section_offsets: I64, repeat_counts: I64, token_mask: Bool
) -> U16:
    """Return one UTF-16 line per text: the tokens selected by `token_mask`, each followed by its CJK bigrams."""
    output = np.empty(4 * len(code_units) * repeat_counts.max(), np.uint16)
    length = 0
    for first_section in range(0, len(section_offsets) - 1, len(repeat_counts) + 1):
        for field_index, repeat_count in enumerate(repeat_counts):
            for _ in range(repeat_count):
                for position in range(
                    section_offsets[first_section + field_index + 1], section_offsets[first_section + field_index + 2]
                ):
                    if not token_mask[position]:
                        continue
                    start = end = token_offsets[position]
                    while code_units[end] > SPACE_UNIT:
                        output[length] = code_units[end]
                        length += 1
                        end += 1
                    output[length] = SPACE_UNIT
                    length += 1
                    for index in range(start, end - 1 if end - start > 2 else start):
                        if is_cjk(code_units[index]) and is_cjk(code_units[index + 1]):
                            output[length], output[length + 1], output[length + 2] = (
                                code_units[index],
                                code_units[index + 1],
                                SPACE_UNIT,
                            )
                            length += 3
        output[length] = ord("\n")
        length += 1
    return output[:length]


@compile_kernel
def _build_character_terms(code_units: U16, token_offsets: I32, body_starts: I64, body_ends: I64) -> U16:
    """Return one UTF-16 line per text: the distinct CJK characters of tokens `body_starts[i]:body_ends[i]`."""
    output = np.empty(2 * len(code_units) + 2, np.uint16)
    last_text_index = np.full(0x10000, -1, np.int32)
    length = 0
    for text_index in range(len(body_starts)):
        for code_unit in code_units[token_offsets[body_starts[text_index]] : token_offsets[body_ends[text_index]]]:
            output[length], output[length + 1] = code_unit, SPACE_UNIT
            length += 2 * (is_cjk(code_unit) & (last_text_index[code_unit] != text_index))
            last_text_index[code_unit] = text_index
        output[length] = ord("\n")
        length += 1
    return output[:length]
