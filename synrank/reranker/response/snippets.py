"""Rendering snippets: a token stream's styles are aligned with the source text, which is cut and escaped as HTML."""

from collections.abc import Mapping, Sequence
from html import escape
from itertools import accumulate, pairwise

import numpy as np

from synrank.core.kernels import I32, I64, U8, U16, U32, Bool, Mutable, compile_kernel, compile_subroutine
from synrank.lexicon.analysis.analyzer import MAX_TOKEN_LENGTH
from synrank.lexicon.analysis.normalizer import CODE_POINT_LIMIT, encode_code_points, load_folding_table
from synrank.lexicon.analysis.token_batch import SPACE_UNIT, SURFACE_UNIT, TokenBatch

SYNONYM_STYLE, EXACT_STYLE = 1, 2
"""Style 0 is unmarked."""

SNIPPET_LENGTH = 160
"""In characters. A field that opens with this many ASCII characters gets twice as many."""
_CONTEXT_LENGTH = 24
_MAX_WORD_EXTENSION = 20
_FIRST_IDEOGRAPH, _FIRST_SURROGATE, _FIRST_LOW_SURROGATE = 0x3400, 0xD800, 0xDC00

# Markup ids: 0 closes a mark, a style opens one, 3 is the ellipsis, and the rest are escapes.
_ESCAPED_CHARACTERS = tuple(map(ord, "&<>\"'"))
_MARKUP = ("</mark>", '<mark class="synonym">', "<mark>", "…", *(escape(chr(code)) for code in _ESCAPED_CHARACTERS))
_MARKUP_TEXT = tuple(map(ord, "".join(_MARKUP)))
_MARKUP_OFFSETS = tuple(accumulate(map(len, _MARKUP), initial=0))
_CLOSE_MARK, _ELLIPSIS, _FIRST_ESCAPE = 0, 3, 4
_MAX_OUTPUT_LENGTH = (2 * SNIPPET_LENGTH + _MAX_WORD_EXTENSION + 2) * len("".join(_MARKUP[:2]) + "&quot;")


def render_snippets(
    batch: TokenBatch, styles: U8, anchors: I64, field_texts: Mapping[int, Sequence[dict[str, str]]]
) -> dict[int, dict[str, str]]:
    """Return the snippet of each field that has a styled token, for each row of `field_texts`.

    `styles` has a value for each code unit of `batch`. `anchors` gives the position that each row's snippet should
    show, or -1. `field_texts` gives the texts of each section by field name, from which the row was analysed.
    """
    fields = [
        (row, name, text, row * batch.section_count + section_number)
        for row, sections in field_texts.items()
        for section_number, section in enumerate(sections, 1)
        for name, text in section.items()
    ]
    snippets: dict[int, dict[str, str]] = {row: {} for row in field_texts}
    if not fields:
        return snippets
    rows, names, texts, sections = zip(*fields, strict=True)
    table, text_offsets = load_folding_table(), np.array([0, *accumulate(map(len, texts))])
    output, output_offsets = _render_fields(
        batch.code_units, batch.token_offsets, batch.section_offsets, styles, anchors.take(rows), np.array(sections),
        encode_code_points("".join(texts)), text_offsets, table["offsets"], table["points"], table["traditional"],
    )  # fmt: skip
    html = str(output.data, "utf-32-le")
    for row, name, (start, end) in zip(rows, names, pairwise(output_offsets.tolist()), strict=True):
        if start < end:
            snippets[row][name] = html[start:end]
    return snippets


@compile_subroutine
def _find_surface_form(code_units: U16, offset: int, section_end: int) -> int:
    """Return the offset of the next surface form, given the `offset` of a separator or of a token's start."""
    while offset < section_end and code_units[offset] <= SPACE_UNIT:
        offset += 1
    stem_end = offset
    while stem_end < section_end and code_units[stem_end] > SPACE_UNIT:
        stem_end += 1
    return stem_end + 1 if stem_end < section_end and code_units[stem_end] == SURFACE_UNIT else offset


@compile_subroutine
def _starts_with_token(text: U32, skip_count: int, token: U16, fold_offsets: I64, folded_points: U32) -> bool:
    """Return whether folded `text`, without its first `skip_count` code points, starts with the first of `token`."""
    offset = -skip_count
    for code_point in text:
        table_row = min(code_point, CODE_POINT_LIMIT)
        for fold_index in range(fold_offsets[table_row], fold_offsets[table_row + 1]):
            if offset >= 0 and folded_points[fold_index] != token[offset]:
                return False
            offset += 1
            if offset > 0 and token[offset] <= SPACE_UNIT:
                return True
    return False


@compile_subroutine
def _find_word_break(text: U32, offset: int) -> int:
    """Return `offset`, or one a little further on if that avoids cutting an ASCII word."""
    for end in range(offset, min(offset + _MAX_WORD_EXTENSION, len(text))):
        if not (ord("0") <= text[end - 1] <= ord("9") or ord("a") <= text[end - 1] | 0x20 <= ord("z")):
            return end
    return offset if offset + _MAX_WORD_EXTENSION < len(text) else len(text)


@compile_subroutine
def _write_markup(output: Mutable[U32], length: int, markup_id: int) -> int:
    for index in range(_MARKUP_OFFSETS[markup_id], _MARKUP_OFFSETS[markup_id + 1]):
        output[length] = _MARKUP_TEXT[index]
        length += 1
    return length


@compile_subroutine
def _write_snippet(output: Mutable[U32], length: int, text: U32, text_styles: U8, start: int, end: int) -> int:
    """Append `text[start:end]` as HTML to `output[:length]`, and return the new length."""
    if start > 0:
        length = _write_markup(output, length, _ELLIPSIS)
    open_style = 0
    for index in range(start, end):
        if text_styles[index] != open_style:
            if open_style:
                length = _write_markup(output, length, _CLOSE_MARK)
            open_style = text_styles[index]
            if open_style:
                length = _write_markup(output, length, open_style)
        output[length] = text[index]
        length += 1
        for escape_index in range(len(_ESCAPED_CHARACTERS) if text[index] <= ord(">") else 0):
            if text[index] == _ESCAPED_CHARACTERS[escape_index]:
                length = _write_markup(output, length - 1, _FIRST_ESCAPE + escape_index)
    if open_style:
        length = _write_markup(output, length, _CLOSE_MARK)
    return _write_markup(output, length, _ELLIPSIS) if end < len(text) else length


@compile_kernel
def _render_fields(
    code_units: U16, token_offsets: I32, section_offsets: I64, styles: U8, anchors: I64, sections: I64,
    texts: U32, text_offsets: I64, fold_offsets: I64, folded_points: U32, is_traditional: Bool,
) -> tuple[U32, I64]:  # fmt: skip
    """Return the concatenated snippets and their offsets. Field `f` is part of section `sections[f]`.

    The surface forms of a section are its folded text without punctuation, so one cursor through each aligns them.
    Simplification replaces an ideograph by another, so any two ideographs align, though only equal ones are marked.
    """
    output, output_offsets = (
        np.empty(len(sections) * _MAX_OUTPUT_LENGTH, np.uint32),
        np.zeros(len(sections) + 1, np.int64),
    )
    cursor = length = 0
    for field, section in enumerate(sections):
        text = texts[text_offsets[field] : text_offsets[field + 1]]
        section_end = token_offsets[section_offsets[section + 1]]
        if field == 0 or section != sections[field - 1]:
            cursor = _find_surface_form(code_units, token_offsets[section_offsets[section]], section_end)
        scale = 2 if len(text) and text[:SNIPPET_LENGTH].max() < 0x80 else 1
        is_last_field = field + 1 == len(sections) or section != sections[field + 1]
        anchor = token_offsets[anchors[field]] if anchors[field] >= 0 else section_end
        anchor = anchor if token_offsets[section_offsets[section]] <= anchor < section_end else -1
        text_styles, token_start, focus, is_truncated = np.zeros(len(text), np.uint8), cursor, -1, False
        for index, code_point in enumerate(text):
            table_row = min(code_point, CODE_POINT_LIMIT)
            if index and 0x300 <= code_point < 0x370:  # A combining accent belongs to the preceding letter.
                text_styles[index] = text_styles[index - 1]
            for fold_index in range(fold_offsets[table_row], fold_offsets[table_row + 1]):
                point = folded_points[fold_index]
                is_truncated = is_truncated and SPACE_UNIT < point < _FIRST_IDEOGRAPH
                if cursor >= section_end:
                    continue
                if is_truncated and cursor == token_start:  # Skip the rest of a token that analysis cut short.
                    skip_count = fold_index - fold_offsets[table_row]
                    if not _starts_with_token(
                        text[index:], skip_count, code_units[cursor:], fold_offsets, folded_points
                    ):
                        continue
                unit = code_units[cursor]
                if point != unit and min(point, unit) < _FIRST_IDEOGRAPH:
                    continue
                if styles[cursor] and (point == unit or point > 0xFFFF or is_traditional[table_row]):
                    text_styles[index] = styles[cursor]
                    if focus < 0 or 0 <= anchor <= cursor:
                        focus, anchor = index, -1 if anchor <= cursor else anchor
                cursor += 2 if _FIRST_SURROGATE <= unit < _FIRST_LOW_SURROGATE else 1
                if code_units[cursor] <= SPACE_UNIT:
                    is_truncated |= cursor - token_start >= MAX_TOKEN_LENGTH
                    token_start = cursor = _find_surface_form(code_units, cursor, section_end)
            if is_last_field and anchor < 0 <= focus < index - scale * SNIPPET_LENGTH - _MAX_WORD_EXTENSION:
                break
        if focus >= 0:
            start = min(focus - scale * _CONTEXT_LENGTH, len(text) - scale * SNIPPET_LENGTH)
            start = min(_find_word_break(text, start), focus) if start > 0 else 0
            end = _find_word_break(text, start + scale * SNIPPET_LENGTH)
            length = _write_snippet(output, length, text, text_styles, start, end)
        output_offsets[field + 1] = length
    return output[:length], output_offsets
