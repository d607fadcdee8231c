"""Lexicon lookups for a word, a pair of words or all words of a text."""

from synrank.core.sparse_rows import SparseRows
from synrank.indexer.documents.keywords.small_world import extract_small_world_keywords
from synrank.indexer.documents.keywords.tfidf import extract_tfidf_keywords
from synrank.lexicon.analysis.analyzer import normalize_term
from synrank.lexicon.analysis.token_batch import get_surface_form, hash_terms
from synrank.lexicon.registry import LexiconRegistry
from synrank.reranker.context import ScoringContext
from synrank.reranker.requests import AnalyzeRequest
from synrank.reranker.results import Definition, Keyword, Sense, TextAnalysis, WordEntry

_HOWNET_MISSING_WARNING = "HowNet is not installed, so sememes are unavailable. Run 'synrank lexicon install hownet'."


def analyze_text(context: ScoringContext, request: AnalyzeRequest) -> TextAnalysis:
    """Return the tokens, keywords, thesaurus codes and sememes of `request.text`."""
    mapper, hownet = context.mapper, context.lexicons.hownet
    texts = mapper.analyzer.analyze_documents([[request.text]])
    if (request.keywords or mapper.settings.keywords) == "small_world":
        keywords = extract_small_world_keywords(texts, mapper.keyword_statistics, mapper.stop_words, request.size)[0]
    else:
        positions, _, weights = extract_tfidf_keywords(
            texts, mapper.keyword_statistics, mapper.stop_words, request.size
        )
        keywords = list(zip(texts.get_encoded_tokens(positions), weights.tolist(), strict=True))
    term_counts, positions = mapper.stop_words.count_content_terms(texts)
    surface_forms = texts.get_surface_forms(positions)
    sememes = {}
    if hownet:
        rows = hownet.find_sememes(term_counts.keys)
        sememes = {
            surface_form: hownet.names[rows.keys[rows.get_row_slice(row_index)]].tolist()
            for row_index, surface_form in enumerate(surface_forms)
            if rows.lengths[row_index]
        }
    return TextAnalysis(
        words=texts.get_surface_forms(texts.body_positions.positions),
        keywords=[Keyword(get_surface_form(encoded_token), round(weight, 6)) for encoded_token, weight in keywords],
        codes={
            surface_form: codes
            for surface_form, codes in zip(
                surface_forms,
                context.lexicons.thesaurus.get_codes(SparseRows.from_single_keys(term_counts.keys)),
                strict=True,
            )
            if codes
        },
        sememes=sememes,
        warnings=_get_warnings(context.lexicons),
    )


def look_up_word(word: str, lexicons: LexiconRegistry) -> WordEntry:
    """Return the thesaurus senses and HowNet definitions of `word`."""
    term_hashes, thesaurus, hownet = (
        hash_terms(filter(None, [normalize_term(word)])),
        lexicons.thesaurus,
        lexicons.hownet,
    )
    synsets = thesaurus.find_synsets(term_hashes).keys.tolist()
    senses = [
        Sense(
            str(thesaurus.codes[ordinal]), bool(thesaurus.is_synonymous[ordinal]), thesaurus.get_synset_words(ordinal)
        )
        for ordinal in synsets
    ]
    definitions = []
    if hownet:
        definitions = [
            Definition(
                hownet.get_definition(sense),
                hownet.get_ancestor_names(int(hownet.items.keys[hownet.items.offsets[sense]])),
            )
            for sense in hownet.find_senses(term_hashes).keys.tolist()
        ] or [
            Definition(str(hownet.names[ordinal]), hownet.get_ancestor_names(ordinal))
            for ordinal in hownet.find_sememes(term_hashes).keys.tolist()
        ]
    return WordEntry(word, senses, definitions, _get_warnings(lexicons))


def _get_warnings(lexicons: LexiconRegistry) -> list[str] | None:
    return (lexicons.get_hownet_warnings() or None) if lexicons.hownet else [_HOWNET_MISSING_WARNING]
