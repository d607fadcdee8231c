"""The rerank APIs of Cohere, Jina and Text Embeddings Inference. The body, not the path, selects the format."""

import uuid
from typing import Annotated, Any

import msgspec
from msgspec import Meta

import synrank
from synrank.api.endpoints import Routes, get_client, parse_request
from synrank.core import limits
from synrank.core.errors import InvalidInputError, SynrankError
from synrank.indexer.documents.doc_values import flatten_source
from synrank.reranker.requests import QueryText
from synrank.reranker.similarity import load_similarities

_Flag = bool | str | None
_INDEX_PREFIX = "index:"


def _format_rerank_error(error: SynrankError) -> dict[str, Any]:
    """Format `error` with its message under several keys, because each client reads a different one."""
    error_type = "Backend" if error.status >= 500 else "Overloaded" if error.status == 429 else "Validation"
    return {
        "detail": str(error),
        "message": str(error),
        "error": str(error),
        "error_type": error_type,
        "field": error.field,
    }


routes = Routes(_format_rerank_error)


class RerankBody(msgspec.Struct):
    """Unknown fields are ignored, and null is the same as absent."""

    query: QueryText
    documents: Annotated[
        list[str | dict[str, Any] | None] | None, Meta(description="Strings, or objects with text.")
    ] = None
    texts: Annotated[list[str | None] | None, Meta(description="Strings. The reply is then a bare array.")] = None
    model: Annotated[str | None, Meta(description="A method's name, or index:NAME. Anything else means auto.")] = None
    top_n: Annotated[int | None, Meta(description="How many results to return; by default all.")] = None
    rank_fields: Annotated[list[str] | None, Meta(description="The keys of each document to read.")] = None
    return_documents: _Flag = None
    return_text: _Flag = None


@routes.add_route("POST", "/rerank", "read", RerankBody)
@routes.add_route("POST", "/v1/rerank", "read", RerankBody)
@routes.add_route("POST", "/v2/rerank", "read", RerankBody)
def rerank_texts() -> dict[str, Any] | list[dict[str, Any]]:
    """Score texts against a query, from 0 to 1. A score depends on no other text in the request."""
    body = parse_request(RerankBody)
    documents = body.texts if body.documents is None else body.documents
    if documents is None:
        raise InvalidInputError("Give documents (or texts): a list of strings.", "documents")
    if (body.top_n or 0) < 0:
        raise InvalidInputError("top_n cannot be negative.", "top_n")
    texts = [_extract_text(document, body.rank_fields) for document in documents]
    model = body.model or ""
    method = model.lower() if model.lower() in load_similarities() else "auto"
    index = model.removeprefix(_INDEX_PREFIX) if model.startswith(_INDEX_PREFIX) else None
    ranked = get_client().rerank(body.query, texts, method, index=index)[: body.top_n or None]

    if body.documents is None:
        include_text = _is_true(body.return_text)
        return [
            {"index": result.index, "score": result.score, **({"text": texts[result.index]} if include_text else {})}
            for result in ranked
        ]
    # Elasticsearch's Cohere parser fails on any other key inside a result.
    include_text = _is_true(body.return_documents)
    results = [
        {
            "index": result.index,
            "relevance_score": result.score,
            **({"document": {"text": texts[result.index]}} if include_text else {}),
        }
        for result in ranked
    ]
    usage = {"total_tokens": len(body.query) + sum(map(len, texts))}
    warnings = load_similarities()[method].uses_hownet and get_client().lexicons.get_hownet_warnings()
    return {
        "id": uuid.uuid4().hex,
        "results": results,
        "model": model or method,
        "usage": usage,
        "meta": {"warnings": warnings or []},
    }


@routes.add_route("GET", "/info", "read")
def get_model_info() -> dict[str, Any]:
    """Get the model information that a Text Embeddings Inference client requests before it reranks."""
    return {
        "model_id": "synrank",
        "served_model_name": "synrank",
        "model_dtype": "float32",
        "model_type": {"reranker": {"id2label": {"0": "LABEL_0"}, "label2id": {"LABEL_0": 0}}},
        "max_concurrent_requests": 512,
        "max_input_length": limits.MAX_TEXT_CHARACTERS,
        "max_batch_tokens": limits.MAX_QUERY_BODY_BYTES,
        "max_client_batch_size": limits.MAX_TEXTS_PER_REQUEST,
        "auto_truncate": False,
        "tokenization_workers": 1,
        "version": synrank.__version__,
    }


def _extract_text(document: str | dict[str, Any] | None, fields: list[str] | None) -> str:
    if not isinstance(document, dict):
        return document or ""
    selected_fields = {name: document.get(name) for name in fields or (["text"] if "text" in document else document)}
    return "\n".join(str(value) for values in flatten_source(selected_fields).values() for value in values)


def _is_true(flag: _Flag) -> bool:
    return str(flag).lower() == "true"
