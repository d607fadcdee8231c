"""The tantivy schema, which holds only what is searched, filtered or sorted. The column file holds the values.

A field's texts and sort keys are two string columns inside one JSON field: tantivy would otherwise infer each column's
type per segment. Its typed terms are in `value_terms`, each after the hash of the field's name.
"""

import functools
from collections.abc import Sequence

import msgspec
import tantivy
import xxhash

from synrank.indexer.documents.parsed_document import ParsedDocument, compute_sample_key
from synrank.indexer.engines.interface import ANALYSED_FIELDS

TEXT_PREFIX = "="
"""Prevents tantivy from parsing a string as a date."""


def _build_schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("id", fast=True, tokenizer_name="raw", index_option="basic")
    builder.add_text_field("words", tokenizer_name="whitespace", index_option="freq")
    builder.add_text_field("characters", tokenizer_name="whitespace", index_option="freq")
    for name in (*ANALYSED_FIELDS.values(), "fingerprints", "value_terms"):
        builder.add_text_field(name, tokenizer_name="whitespace", index_option="basic")
    builder.add_integer_field("row_id", fast=True)
    builder.add_integer_field("stored_at", fast=True)
    builder.add_float_field("sample_key", fast=True)
    builder.add_json_field("values", fast=True, tokenizer_name="raw", index_option="basic")
    return builder.build()


SCHEMA = _build_schema()


@functools.lru_cache(maxsize=4096)
def hash_field_name(field: str) -> str:
    """Return the hex hash of `field`, so that a user-supplied field name never reaches the query parser."""
    return xxhash.xxh3_64_hexdigest(field.encode())


def build_tantivy_document(parsed_document: ParsedDocument, row_id: int) -> tantivy.Document:
    document = tantivy.Document()
    document.add_text("id", parsed_document.id)
    document.add_text("words", parsed_document.words)
    document.add_text("characters", parsed_document.characters)
    document.add_text("keywords", parsed_document.keywords)
    document.add_text("codes", parsed_document.codes.decode())
    document.add_text("fingerprints", " ".join(parsed_document.fingerprints))
    document.add_integer("row_id", row_id)
    document.add_integer("stored_at", parsed_document.stored_at)
    document.add_float("sample_key", compute_sample_key(parsed_document.id))
    columns: dict[str, Sequence[str]] = {}
    value_terms = []
    for values in parsed_document.decode_doc_values():
        field_hash = hash_field_name(values.field)
        if values.texts:
            columns[f"t{field_hash}"] = [TEXT_PREFIX + text for text in values.texts]
        if values.order:
            columns[f"o{field_hash}"] = values.order
        value_terms += [field_hash + term for term in values.terms]
    document.add_text("value_terms", " ".join(value_terms))
    document.add_json("values", msgspec.json.encode(columns).decode())
    return document
