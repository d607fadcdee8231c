"""Choosing what to highlight: a style for each code unit of the hits' token streams."""

from collections.abc import Mapping, Sequence

import numpy as np

from synrank.core.kernels import I32, I64, U8, U16, Mutable, compile_kernel
from synrank.indexer.documents.field_mapping import Source
from synrank.lexicon.analysis.token_batch import CJK_CHARACTER, find_token_end, is_all_cjk
from synrank.reranker.query.analyzed_query import MIN_RETRIEVAL_STRENGTH
from synrank.reranker.response.snippets import EXACT_STYLE, SYNONYM_STYLE, render_snippets
from synrank.reranker.scoring.matching.phrases import PhraseMatches, find_phrases
from synrank.reranker.scoring.query_matches import QueryMatches


def highlight_sources(matches: QueryMatches, sources: Mapping[int, Source]) -> list[dict[str, str]]:
    """Return the HTML snippet of each matching field, for each of `sources`, which are keyed by row."""
    query, batch = matches.query, matches.token_batch
    rows, terms = np.array(list(sources), np.int64), [query.terms[term_id] for term_id in query.content_term_ids]
    term_styles = np.uint8(SYNONYM_STYLE) * (matches.expansion_strengths >= MIN_RETRIEVAL_STRENGTH)
    term_styles[query.content_term_ids] = EXACT_STYLE
    styles = _style_tokens(batch.code_units, batch.token_offsets, rows, *matches.occurrences[:3], term_styles)
    if query.phrase_expansions:
        _style_phrases(styles, matches.phrases, [SYNONYM_STYLE] * len(query.phrase_expansions))

    def render_rows(selected_rows: I64, substring_styles: dict[str, int]) -> dict[int, dict[str, str]]:
        if substring_styles:
            substrings = find_phrases(batch, selected_rows, list(substring_styles), whole_characters=False)
            _style_phrases(styles, substrings, list(substring_styles.values()))
        get_field_texts = query.context.mapper.field_mapping.get_field_texts
        field_texts = {row: get_field_texts(sources[row]) for row in selected_rows.tolist()}
        return render_snippets(batch, styles, matches.proximity.window_starts, field_texts)

    # CJK terms also match inside a longer token, as 手机 does in 手机壳.
    substring_styles = dict.fromkeys(filter(CJK_CHARACTER.search, terms), EXACT_STYLE)
    for expansion in query.term_expansions:
        if expansion.strength >= MIN_RETRIEVAL_STRENGTH and len(expansion.term) > 1 and not expansion.term.isascii():
            substring_styles.setdefault(expansion.term, SYNONYM_STYLE)
    highlights = render_rows(rows, substring_styles)
    for length in (2, 1) if query.is_expanded else ():  # A hit that matches only part of a term shows that part.
        if unmarked_rows := [row for row, highlight in highlights.items() if not highlight]:
            ngrams = (term[start : start + length] for term in terms for start in range(len(term) - length + 1))
            highlights |= render_rows(np.array(unmarked_rows), dict.fromkeys(filter(is_all_cjk, ngrams), EXACT_STYLE))
    return list(highlights.values())


def _style_phrases(styles: U8, matches: PhraseMatches, phrase_styles: Sequence[int]) -> None:
    """Give each match its phrase's style, except where `styles` has one already."""
    _style_ranges(styles, matches.starts, matches.ends, np.array(phrase_styles, np.uint8)[matches.phrase_ids])


@compile_kernel
def _style_tokens(
    code_units: U16, token_offsets: I32, rows: I64, offsets: I64, positions: I32, ordinals: I32, term_styles: U8
) -> U8:
    styles = np.zeros(len(code_units), np.uint8)
    for row in rows:
        for index in range(offsets[row], offsets[row + 1]):
            start = token_offsets[positions[index]]
            styles[start : find_token_end(code_units, start)] = term_styles[ordinals[index]]
    return styles


@compile_kernel
def _style_ranges(styles: Mutable[U8], starts: I64, ends: I64, range_styles: U8) -> None:
    for index, start in enumerate(starts):
        for offset in range(start, ends[index]):
            styles[offset] = styles[offset] or range_styles[index]
