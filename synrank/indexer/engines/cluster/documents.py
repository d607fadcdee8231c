"""The cluster representation of a document (its source plus a `synrank` object), and response types."""

from typing import Any, Self

import msgspec
import pybase64

from synrank.core.errors import EngineError
from synrank.indexer.documents.columns import Column
from synrank.indexer.documents.field_mapping import Source
from synrank.indexer.documents.parsed_document import ParsedDocument, compute_digest, compute_sample_key
from synrank.indexer.engines.interface import StoredDocument

_BINARY_DOC_VALUE_MAPPING = {"type": "binary", "doc_values": True}
_TOKEN_FIELD_MAPPING = {"type": "text", "analyzer": "whitespace", "index_options": "freqs"}

MAPPING = {
    # Dynamic mapping would let the first record fix a field's type, and is limited to 1,000 fields.
    "dynamic": False,
    "properties": {
        "synrank": {
            "properties": {
                "id": {"type": "keyword"},
                "generation": {"type": "keyword"},
                "fingerprints": {"type": "keyword", "doc_values": False},
                "words": _TOKEN_FIELD_MAPPING,
                "characters": _TOKEN_FIELD_MAPPING,
                "keywords": {"type": "keyword"},
                "codes": {"type": "keyword"},
                Column.TOKEN_STREAM: _BINARY_DOC_VALUE_MAPPING,
                Column.NUMERIC_VALUES: _BINARY_DOC_VALUE_MAPPING,
                "digest": {"type": "long", "index": False},
                "sample_key": {"type": "double"},
                "stored_at": {"type": "long"},
                "values": {
                    "type": "nested",
                    "properties": {
                        "field": {"type": "keyword", "doc_values": False},
                        "texts": {"type": "keyword"},
                        "terms": {"type": "keyword", "doc_values": False},
                        "order": {"type": "keyword", "index": False},
                    },
                },
            }
        }
    },
}

_decode_raw_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def to_cluster_source(document: ParsedDocument, generation: str) -> dict[str, Any]:
    fields: dict[str, Any] = _decode_raw_fields(document.source)
    metadata: dict[str, Any] = {
        "id": document.id,
        "generation": generation,
        "words": document.words,
        "characters": document.characters,
        "keywords": document.keywords.split(),
        "codes": document.codes.decode().split(),
        Column.TOKEN_STREAM: pybase64.b64encode_as_string(document.token_stream),
        Column.NUMERIC_VALUES: document.numeric_values,
        "fingerprints": document.fingerprints,
        "digest": document.digest,
        "sample_key": compute_sample_key(document.id),
        "stored_at": document.stored_at,
        "values": msgspec.Raw(document.doc_values),
    }
    if document.full_token_stream:  # Not mapped, so it is only in the source.
        metadata[Column.FULL_TOKEN_STREAM] = pybase64.b64encode_as_string(document.full_token_stream)
    # A cluster rejects top-level names such as _id and parses dots as paths, so such fields go in `synrank.aside`.
    escaped_fields = [
        (position, name, msgspec.json.encode(value).decode())
        for position, (name, value) in enumerate(fields.items())
        if name.startswith("_") or "." in name or name.strip() in ("", "synrank")
    ]
    for _, name, _ in escaped_fields:
        del fields[name]
    if escaped_fields:
        metadata["aside"] = [[str(position), name, value] for position, name, value in escaped_fields]
    return {**fields, "synrank": metadata}


class _Metadata(msgspec.Struct):
    """The `synrank` object. Decoding skips undeclared fields."""

    digest: int | None = None
    generation: str | None = None
    fingerprints: tuple[str, ...] = ()
    stored_at: int | None = None
    aside: list[tuple[str, str, str]] = []


class _MetadataWithColumns(_Metadata):
    token_stream: bytes = b""
    full_token_stream: bytes = b""
    codes: list[str] = []
    numeric_values: bytes = b"{}"


def decode_source(fields: dict[str, msgspec.Raw]) -> Source:
    """Return the user's record in the cluster's source `fields`."""
    has_escaped_fields = b'"aside"' in bytes(fields.get("synrank", b""))  # Far quicker than parsing the columns.
    return _restore_source(fields, _decode_metadata(fields, _Metadata) if has_escaped_fields else _Metadata())


def from_cluster_source(id: str, fields: dict[str, msgspec.Raw]) -> StoredDocument:
    """Convert the cluster's source `fields` to a document with all its columns."""
    metadata = _decode_metadata(fields, _MetadataWithColumns)
    source = _restore_source(fields, metadata)
    digest = compute_digest(source)
    columns = {
        Column.TOKEN_STREAM: metadata.token_stream,
        Column.FULL_TOKEN_STREAM: metadata.full_token_stream,
        Column.CODES: " ".join(metadata.codes).encode(),
        Column.NUMERIC_VALUES: metadata.numeric_values,
    }
    is_analysed = metadata.generation and metadata.digest == digest
    return StoredDocument(id, digest if is_analysed else 0, metadata.fingerprints, source, columns)


def _decode_metadata[M: _Metadata](fields: dict[str, msgspec.Raw], metadata_type: type[M]) -> M:
    try:
        return msgspec.json.decode(fields.get("synrank", b"{}"), type=metadata_type)
    except msgspec.ValidationError:  # A direct write may use the name `synrank` for something else.
        return metadata_type()


def _restore_source(fields: dict[str, msgspec.Raw], metadata: _Metadata) -> Source:
    items = [(name, msgspec.json.decode(value)) for name, value in fields.items() if name != "synrank"]
    for position, name, value in metadata.aside:
        items.insert(int(position), (name, msgspec.json.decode(value)))
    return dict(items)


def is_same_write(fields: dict[str, msgspec.Raw], document: ParsedDocument) -> bool:
    """Return whether the cluster's source `fields` have the digest and timestamp of `document`."""
    metadata = _decode_metadata(fields, _Metadata)
    return (metadata.digest, metadata.stored_at) == (document.digest, document.stored_at)


def decode_binary_value(values: list[str]) -> bytes:
    """Decode the base64 doc value `values[0]`. OpenSearch omits the padding, and Elasticsearch does not."""
    text = values[0]
    return pybase64.b64decode(text + "=" * (-len(text) % 4), validate=True)


class Hit(msgspec.Struct):
    id: str = msgspec.field(name="_id", default="")
    score: float | None = msgspec.field(name="_score", default=None)
    source: dict[str, msgspec.Raw] = msgspec.field(name="_source", default_factory=dict)
    fields: dict[str, list[Any]] = {}
    found: bool = True
    error: Any = None
    seq_no: int = msgspec.field(name="_seq_no", default=0)
    primary_term: int = msgspec.field(name="_primary_term", default=0)


class MultiGetResponse(msgspec.Struct):
    docs: list[Hit]


class _Total(msgspec.Struct):
    value: int = 0
    relation: str = "gte"


class _Hits[H](msgspec.Struct):
    hits: list[H] = []
    total: _Total = msgspec.field(default_factory=_Total)


class _Shards(msgspec.Struct):
    total: int = 0
    successful: int = 0


class SearchResponse[H](msgspec.Struct):
    """The response to a search, count or refresh, with the number of successful shards."""

    hits: _Hits[H] = msgspec.field(default_factory=_Hits)
    count: int = 0
    aggregations: dict[str, Any] = {}
    timed_out: bool = False
    shards: _Shards = msgspec.field(name="_shards", default_factory=_Shards)
    scroll_id: str | None = msgspec.field(name="_scroll_id", default=None)

    def check_shard_failures(self) -> Self:
        """Return self, or raise EngineError for a partial result, which a cluster sends with HTTP 200."""
        if self.timed_out or self.shards.successful < self.shards.total:
            raise EngineError(
                f"The cluster returned a partial result "
                f"({self.shards.successful} of {self.shards.total} shards succeeded"
                f"{', and it timed out' if self.timed_out else ''}). Check its health and retry."
            )
        return self
