"""Analysis of records and texts into terms, keywords and thesaurus codes."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import msgspec

from synrank.core import limits
from synrank.core.errors import InvalidInputError, TooLargeError
from synrank.core.sparse_rows import SparseRows, lengths_to_offsets
from synrank.indexer.documents.columns import MAX_SECTION_TOKENS, compute_column_fingerprints
from synrank.indexer.documents.doc_values import (
    STRUCTURE_FIELD,
    UNREADABLE_VALUES,
    DocValues,
    build_body_values,
    build_doc_values,
    build_structure_values,
    encode_json,
    traverse_source,
    validate_value_count,
)
from synrank.indexer.documents.field_mapping import FieldMapping, Source
from synrank.indexer.documents.index_terms import build_index_terms
from synrank.indexer.documents.keywords.small_world import extract_small_world_keywords
from synrank.indexer.documents.keywords.tfidf import extract_tfidf_keywords
from synrank.indexer.documents.parsed_document import ParsedDocument, compute_digest, get_epoch_milliseconds
from synrank.indexer.settings import Settings
from synrank.lexicon.analysis.analyzer import Analyzer
from synrank.lexicon.analysis.stop_words import StopWords
from synrank.lexicon.analysis.token_batch import TokenBatch, get_stem, get_surface_form, hash_terms, truncate_sections
from synrank.lexicon.registry import LexiconRegistry
from synrank.lexicon.statistics import CollectionStatistics, TermStatistics, load_background_statistics

_JSON_NATIVE_TYPES = frozenset([str, int, bool, type(None)])


class DocumentMapper:
    """Builds the stored form of documents.

    `keyword_statistics` is frozen, so the result never depends on load order.
    """

    def __init__(
        self,
        lexicons: LexiconRegistry,
        settings: Settings | None = None,
        keyword_statistics: TermStatistics | None = None,
        *,
        is_lenient: bool = False,
    ) -> None:
        """With `is_lenient`, which is for records that are already stored, invalid text or values are skipped."""
        self._is_lenient = is_lenient
        self.lexicons = lexicons
        self.settings = settings or Settings()
        self.field_mapping = FieldMapping(self.settings)
        self._timezone = self.settings.get_timezone()
        self.analyzer = Analyzer(self.settings.dictionary)
        self.stop_words = StopWords(self.settings.stop_words)
        self.keyword_statistics = keyword_statistics or load_background_statistics().words

    @classmethod
    def from_artifact(
        cls, lexicons: LexiconRegistry, settings: Settings, idf_data: bytes | None, *, is_lenient: bool = False
    ) -> DocumentMapper:
        """Return the mapper of a generation whose IDF artifact is `idf_data`."""
        statistics = CollectionStatistics.from_bytes(idf_data).words if idf_data else None
        return cls(lexicons, settings, statistics, is_lenient=is_lenient)

    @cached_property
    def fingerprints(self) -> tuple[str, ...]:
        return compute_column_fingerprints(self.settings, self.lexicons)

    def analyze_texts(self, texts: Sequence[str]) -> TokenBatch:
        """Analyze each of `texts` as the body of a document."""
        return self.analyze_fields([[text] for text in texts])

    def analyze_fields(self, documents: Sequence[Sequence[str]]) -> TokenBatch:
        """Tokenize `documents`, each a sequence of section texts, and attach their keywords."""
        token_batch = self.analyzer.analyze_documents(documents)
        return TokenBatch(token_batch.with_keywords(self._extract_keywords(token_batch)))

    def parse_documents(
        self, records: Sequence[tuple[str, Source]]
    ) -> list[ParsedDocument | InvalidInputError | TooLargeError]:
        """Return a `ParsedDocument`, or the validation error, for each (id, source) in `records`."""
        results: list[ParsedDocument | InvalidInputError | TooLargeError] = []
        section_texts = []
        for id, source in records:
            try:
                document, sections = self._parse_record(id, source)
            except (InvalidInputError, TooLargeError) as error:
                results.append(error)
            else:
                results.append(document)
                section_texts.append(sections)
        if section_texts:
            self._add_analyzed_fields(
                [result for result in results if isinstance(result, ParsedDocument)], section_texts
            )
        return results

    def _parse_record(self, id: str, record: Source) -> tuple[ParsedDocument, list[str]]:
        """Validate `record` and return its document, not yet analyzed, and its section texts."""
        try:
            encoded = encode_json(record)
            id.encode()
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            raise InvalidInputError(f"The record cannot be stored as JSON: {error!s:.200}.") from error
        if len(encoded) > limits.MAX_DOCUMENT_BYTES:
            raise TooLargeError(
                f"A document may have at most {limits.MAX_DOCUMENT_BYTES:,} bytes, not {len(encoded):,}."
            )
        if len(encoded) > 2 * limits.MAX_VALUES_PER_DOCUMENT and not self._is_lenient:  # A value takes 2 bytes or more.
            validate_value_count(record)
        is_json_native = _JSON_NATIVE_TYPES.issuperset(map(type, record.values())) and all(
            type(key) is str for key in record
        )
        # A JSON round trip converts dates and other non-native values to the form that a read returns.
        source = record if is_json_native else msgspec.json.decode(encoded)
        try:
            doc_values, numeric_values = self._build_doc_values(source)
        except InvalidInputError:
            if not self._is_lenient:
                raise
            doc_values, numeric_values = (UNREADABLE_VALUES,), {}
        try:
            section_texts = self.field_mapping.get_section_texts(source)
        except InvalidInputError:
            if not self._is_lenient:
                raise
            section_texts = [""] * len(self.field_mapping.weights)
        digest, stored_at = compute_digest(source), get_epoch_milliseconds()
        return ParsedDocument(
            id, digest, self.fingerprints, stored_at, encode_json(doc_values), encoded, encode_json(numeric_values)
        ), section_texts

    def _build_doc_values(self, source: Source) -> tuple[tuple[DocValues, ...], dict[str, float]]:
        """Return the doc values of `source`, and the content of its `numeric_values` column."""
        resolved_fields, flat_source = self.field_mapping.resolve_fields(source), traverse_source(source)
        scalars, numeric_values = flat_source.scalars, dict[str, float]()
        scalars.pop(STRUCTURE_FIELD, None)
        if resolved_fields.label in scalars:  # Alias the label field, so a filter on "label" matches any source name.
            for alias in ("label", self.settings.label_field or "label"):
                scalars.setdefault(alias, scalars[resolved_fields.label])
        doc_values = [
            build_body_values(field, field_scalars)
            if field == resolved_fields.text
            else build_doc_values(field, field_scalars, self._timezone, numeric_values)
            for field, field_scalars in scalars.items()
        ]
        return (*filter(None, doc_values), build_structure_values(flat_source)), numeric_values

    def _add_analyzed_fields(self, documents: list[ParsedDocument], section_texts: list[list[str]]) -> None:
        """Set the index terms, token stream, keywords and thesaurus codes of `documents` in place."""
        token_batch = self.analyzer.analyze_documents(section_texts)
        keywords = self._extract_keywords(token_batch)
        words, characters = build_index_terms(token_batch, self.field_mapping.weights, self.stop_words)
        stem_hashes = hash_terms(
            get_stem(encoded_token) for encoded_tokens in keywords for encoded_token in encoded_tokens
        )
        codes = self.lexicons.thesaurus.get_codes(
            SparseRows.from_keys(lengths_to_offsets(map(len, keywords)), stem_hashes)
        )
        for index, (document, token_stream) in enumerate(
            zip(documents, token_batch.with_keywords(keywords), strict=True)
        ):
            document.words, document.characters, document.token_stream = words[index], characters[index], token_stream
            if len(token_stream) > 4 * MAX_SECTION_TOKENS:  # A token and its separator take 4 bytes or more.
                document.token_stream = truncate_sections(token_stream, MAX_SECTION_TOKENS)
                document.full_token_stream = b"" if document.token_stream == token_stream else token_stream
            document.keywords = " ".join(map(get_surface_form, keywords[index]))
            document.codes = " ".join(codes[index]).encode()

    def _extract_keywords(self, token_batch: TokenBatch) -> list[list[str]]:
        """Return the keywords of each text as encoded tokens, using the extractor in `settings.keywords`."""
        if self.settings.keywords == "small_world":
            return [
                [encoded_token for encoded_token, _ in weighted_keywords]
                for weighted_keywords in extract_small_world_keywords(
                    token_batch, self.keyword_statistics, self.stop_words
                )
            ]
        positions, offsets, _ = extract_tfidf_keywords(token_batch, self.keyword_statistics, self.stop_words)
        encoded_tokens = token_batch.get_encoded_tokens(positions)
        return [encoded_tokens[start:end] for start, end in pairwise(offsets.tolist())]
