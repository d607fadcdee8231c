"""Reranking of the hits of one search response. Unmodified values keep the cluster's original bytes."""

import threading
import time
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

import msgspec
import numpy as np
import xxhash
from cachetools import LRUCache
from msgspec import Raw

from synrank.api.observability import log
from synrank.api.proxy.plan import Plan
from synrank.api.proxy.sources import EMPTY_SOURCE, join_sources
from synrank.core.kernels import F64
from synrank.indexer.documents.doc_values import flatten_source
from synrank.lexicon.analysis.token_batch import TokenBatch
from synrank.reranker.context import ScoringContext
from synrank.reranker.pipelines.rerank import score_texts

RawObject = dict[str, Raw]

RERANKED = "reranked"
OVER_BUDGET = "not reranked: over the time budget"
FAILED = "not reranked: reranking failed"
NO_TEXT = "not reranked: the hits have no text in the searched fields"

_BOOST, _EXPONENT = 4.0, 2.0
"""A hit's score is the cluster's times (1 + _BOOST * relevance) ** _EXPONENT, which preserves the query's boosts."""
_CACHE_BYTES = 64_000_000
_CACHE_ENTRY_OVERHEAD_BYTES = 200
_ANALYSIS_BATCH_BYTES = 300_000

_decode_object = msgspec.json.Decoder(RawObject).decode
_decode_objects = msgspec.json.Decoder(list[RawObject]).decode


class OverBudgetError(Exception):
    pass


class Reranker:
    """Reranks search responses, with a cache of token streams.

    The cache key is a hash of the `_source` that the client's own search returned. An entry is therefore never stale,
    and a client cannot access one without already having its text.
    """

    def __init__(self, context: ScoringContext, budget_seconds: float) -> None:
        self._context, self._budget_seconds = context, budget_seconds
        self._cache: LRUCache[bytes, bytes] = LRUCache(_CACHE_BYTES, getsizeof=_get_entry_size)
        self._lock = threading.Lock()

    def rerank_page(self, reply: bytes | Raw, plan: Plan, source_reply: bytes | Raw | None = None) -> tuple[bytes, str]:
        """Return the requested page and the outcome. If reranking fails, the page keeps the cluster's order.

        The text is read from `source_reply`, the response to the source request, or from `reply` if that is None.
        """
        response = _decode_object(reply)
        hits_section = _decode_object(response["hits"])
        hits = _decode_objects(hits_section["hits"])
        order, scores, outcome = list(range(len(hits))), None, RERANKED
        try:
            if source_reply is None:
                sources = [hit.get("_source", EMPTY_SOURCE) for hit in hits[: plan.window]]
            else:
                sources = join_sources(reply, source_reply, plan.window)
            scores = self._compute_scores(hits[: plan.window], sources, plan)
            outcome = RERANKED if scores is not None or not hits else NO_TEXT
        except OverBudgetError:
            outcome = OVER_BUDGET
        except Exception:
            log.exception("reranking failed")
            outcome = FAILED
        if scores is not None:
            order[: len(scores)] = np.argsort(-scores, kind="stable").tolist()
            hits_section["max_score"] = _encode_raw(float(scores.max()))
        for index in order[plan.page]:
            if scores is not None and index < len(scores):
                hits[index] |= {
                    "_score": _encode_raw(float(scores[index])),
                    **({"sort": _encode_raw([float(scores[index])])} if "sort" in hits[index] else {}),
                }
        hits_section["hits"] = _encode_raw([hits[index] for index in order[plan.page]])
        return msgspec.json.encode(response | {"hits": hits_section}), outcome

    def _compute_scores(self, hits: list[RawObject], sources: list[Raw], plan: Plan) -> F64 | None:
        """Return the new score of each hit, or None if `sources` have no text in `plan.fields`."""
        deadline = time.monotonic() + self._budget_seconds
        token_batch = TokenBatch(self._analyze_sources(sources, list(plan.fields), deadline))
        if not token_batch.lengths.any():
            return None
        context = replace(
            self._context, statistics=replace(self._context.statistics, mean_length=float(token_batch.lengths.mean()))
        )
        weights = np.array(list(plan.fields.values()))
        relevance = score_texts(
            plan.query, token_batch, plan.method, context, (weights / weights.min()).clip(max=5).tolist()
        )
        if time.monotonic() > deadline:
            raise OverBudgetError
        cluster_scores = np.array([msgspec.json.decode(hit["_score"]) or 0.0 for hit in hits])
        # A factor is never below 1, so a reranked hit still outscores those beyond the window.
        return (cluster_scores * (1 + _BOOST * relevance) ** _EXPONENT).round(6)

    def _analyze_sources(self, sources: list[Raw], fields: list[str], deadline: float) -> list[bytes]:
        """Return the token stream of `fields` for each source. Raise OverBudgetError after `deadline`."""
        seed = xxhash.xxh3_64_intdigest("\n".join(fields).encode())
        keys = [xxhash.xxh3_128_digest(source, seed) for source in sources]
        with self._lock:
            token_streams = {key: self._cache[key] for key in keys if key in self._cache}
        pending = {key: source for key, source in zip(keys, sources, strict=True) if key not in token_streams}
        while pending:
            if time.monotonic() > deadline:
                raise OverBudgetError
            batch, batch_bytes = {}, 0
            while pending and batch_bytes < _ANALYSIS_BATCH_BYTES:
                key, source = pending.popitem()
                batch[key] = _extract_field_texts(msgspec.json.decode(source), fields)
                batch_bytes += len(source)
            new_streams = dict(
                zip(batch, self._context.mapper.analyze_fields(list(batch.values())).token_streams, strict=True)
            )
            token_streams |= new_streams
            self._cache_token_streams(new_streams)
        return [token_streams[key] for key in keys]

    def _cache_token_streams(self, token_streams: dict[bytes, bytes]) -> None:
        with self._lock:
            for key, token_stream in token_streams.items():
                if _get_entry_size(token_stream) <= self._cache.maxsize:  # LRUCache raises on an oversized value.
                    self._cache[key] = token_stream


def _get_entry_size(token_stream: bytes) -> int:
    return len(token_stream) + _CACHE_ENTRY_OVERHEAD_BYTES


def _extract_field_texts(source: dict[str, Any], fields: list[str]) -> list[str]:
    """Return the text of each of `fields`. A multi-field such as `title.ik` reads `title`; each value is used once."""
    values, texts = flatten_source(source), []
    for field in fields:
        names = [name for name in values if fnmatchcase(name, field)] or [field.rpartition(".")[0]]
        strings = (value for name in names for value in values.pop(name, ()) if isinstance(value, str))
        texts.append("\n".join(dict.fromkeys(strings)))
    return texts


def _encode_raw(value: Any) -> Raw:
    return Raw(msgspec.json.encode(value))
