"""Clustering of a query's results, a list of ids or a whole index."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import xxhash

from synrank.core import limits
from synrank.core.errors import InvalidInputError, NotFoundError
from synrank.core.kernels import I64
from synrank.core.ordinal_map import OrdinalMap
from synrank.core.sparse_rows import SparseRows
from synrank.indexer.catalog import OpenIndex
from synrank.indexer.documents.columns import Column
from synrank.indexer.engines.interface import ID_FIELD, ScanFilter, StoredDocument, to_token_batch
from synrank.offline.clustering.algorithms import assign_clusters
from synrank.offline.clustering.cluster_labels import ClusterLabeller
from synrank.offline.clustering.metrics import compute_quality
from synrank.offline.comparison_limits import MAX_COSTLY_DOCUMENTS, check_comparison_cost
from synrank.offline.requests import ClusterRequest
from synrank.offline.results import Cluster, Clustering
from synrank.reranker.context import ScoringContext
from synrank.reranker.pipelines.search import SearchPipeline
from synrank.reranker.query.analyzed_query import AnalyzedQuery
from synrank.reranker.query.field_warnings import collect_field_warnings
from synrank.reranker.query.filters import parse_filters
from synrank.reranker.requests import Filters, SearchRequest
from synrank.reranker.similarity import get_similarity
from synrank.reranker.similarity.cosine import build_cosine_scorer
from synrank.reranker.similarity.interface import Similarity

_DEFAULT_RESULT_COUNT = 100
_PRUNING_THRESHOLD = 5_000
_MAX_PRUNED_FEATURES = 48
"""Entries retained per vector above `_PRUNING_THRESHOLD` documents. This bounds memory and the all-pairs cost."""


@dataclass
class _Corpus:
    ids: list[str] = field(default_factory=list)
    labels: list[str | None] = field(default_factory=list)
    digests: list[int] = field(default_factory=list)
    rows: list[SparseRows] = field(default_factory=list)
    keywords: list[SparseRows] = field(default_factory=list)
    surface_forms: dict[int, str] = field(default_factory=dict)


def run_clustering(
    index: OpenIndex, request: ClusterRequest, *, bounded: bool = False, refetch: bool = False
) -> Clustering:
    """Cluster the documents that `request` selects. `bounded` applies the work limits of an HTTP request.

    `refetch` reads a query's results with `get_documents`, for a store that redacts the documents that it returns.
    """
    request.check_options()
    method, context = get_similarity(request.method), ScoringContext.from_index(index)
    search = SearchPipeline(index, SearchRequest(query=request.query or "", filters=request.filters))
    batches: Iterable[list[StoredDocument]]
    if request.ids is not None:
        ids = list(dict.fromkeys(map(str, request.ids)))
        document_count, batches = len(ids), _fetch_documents(index, ids, request.filters)
    elif request.query is not None:
        documents = _fetch_search_results(search, request.size or _DEFAULT_RESULT_COUNT)
        document_count = len(documents)
        batches = _fetch_documents(index, [document.id for document in documents], {}) if refetch else [documents]
    else:
        scan_filter = ScanFilter(filters=parse_filters(request.filters, index))
        document_count, batches = (
            index.store.count_documents(scan_filter),
            index.store.scan_documents([Column.SOURCE, Column.TOKEN_STREAM], scan_filter),
        )
    if bounded:
        _check_document_count(document_count, request, method)
    corpus = _load_corpus(batches, method, context, is_large=document_count > _PRUNING_THRESHOLD, bounded=bounded)
    warnings = method.get_warnings(context) + collect_field_warnings(index, request.filters) or None
    if not corpus.ids:
        return Clustering([], warnings=warnings)

    # Deduplicate identical texts, which a k-NN graph could otherwise split. Sorting by digest also
    # makes the result independent of the engine's scan order.
    _, unique_indices, inverse_indices = np.unique(corpus.digests, return_index=True, return_inverse=True)
    rows = SparseRows.stack_rows(corpus.rows).take_rows(unique_indices)
    corpus.rows.clear()
    assignments = assign_clusters(request.algorithm, rows, method, context, request.k, request.threshold)[
        inverse_indices
    ]
    clusters = _build_clusters(
        corpus, assignments, context, search.query, merge_singletons=request.algorithm == "modularity"
    )
    cluster_ids = {id: cluster_id for cluster_id, cluster in enumerate(clusters) for id in cluster.ids}
    labelled = [(label, cluster_ids[id]) for id, label in zip(corpus.ids, corpus.labels, strict=True) if label]
    quality = compute_quality(*zip(*labelled, strict=True)) if labelled and request.query is None else None
    return Clustering(clusters, quality, warnings)


def _check_document_count(document_count: int, request: ClusterRequest, method: Similarity) -> None:
    check_comparison_cost(method, document_count**2)
    max_count = limits.MAX_RESULTS if request.algorithm == "modularity" else MAX_COSTLY_DOCUMENTS
    if document_count > max_count:
        raise InvalidInputError(
            f"Over HTTP, algorithm {request.algorithm} clusters at most {max_count:,} documents, not "
            f"{document_count:,}. Narrow the request with a query, ids or filters, or run 'synrank cluster'.",
            "query",
        )


def _fetch_documents(index: OpenIndex, ids: Sequence[str], filters: Filters) -> Iterator[list[StoredDocument]]:
    """Yield the documents for `ids` that match `filters`. Raise `NotFoundError` if one is missing or not analysed."""
    for start in range(0, len(ids), 200):
        batch = index.store.get_documents(ids[start : start + 200])
        for id, document in zip(ids[start:], batch, strict=False):
            if document is None or not document.columns[Column.TOKEN_STREAM]:
                raise NotFoundError(f"Index {index.name!r} has no analysed document {id[:80]!r}.", "ids")
        documents = {document.id: document for document in batch if document}
        if filters:
            id_filters = parse_filters({ID_FIELD: list(documents)}, index)
            matches = index.store.scan_documents((), ScanFilter(filters=[*id_filters, *parse_filters(filters, index)]))
            matching_ids = {document.id for matching_batch in matches for document in matching_batch}
            documents = {id: document for id, document in documents.items() if id in matching_ids}
        if documents:
            yield list(documents.values())


def _fetch_search_results(search: SearchPipeline, size: int) -> list[StoredDocument]:
    """Return the top `size` results, without sources: fetching those is slower than the clustering."""
    ranking = search.rank_window(max(size, search.request.window))
    candidates, order = ranking.candidates, ranking.order[:size]
    token_streams = candidates.columns[Column.TOKEN_STREAM]
    return [StoredDocument(candidates.ids[row], 0, columns={Column.TOKEN_STREAM: token_streams[row]}) for row in order]


def _load_corpus(
    batches: Iterable[list[StoredDocument]],
    method: Similarity,
    context: ScoringContext,
    *,
    is_large: bool,
    bounded: bool,
) -> _Corpus:
    """Vectorize `batches`. If `is_large`, prune cosine vectors to `_MAX_PRUNED_FEATURES` entries."""
    corpus, term_count = _Corpus(), 0
    for batch in batches:
        texts = to_token_batch(batch)
        rows = method.transform_texts(texts, context)
        term_count += len(rows.keys)
        if bounded:
            check_comparison_cost(method, 0, term_count**2)
        if is_large and method.build_scorer is build_cosine_scorer:
            rows = rows.select_entries(*rows.select_top_k(_MAX_PRUNED_FEATURES)).normalize_l2()
        corpus.ids += [document.id for document in batch]
        corpus.labels += [context.mapper.field_mapping.get_label(document.source) for document in batch]
        corpus.digests += [xxhash.xxh3_64_intdigest(document.columns[Column.TOKEN_STREAM]) >> 1 for document in batch]
        corpus.rows.append(rows)
        corpus.keywords.append(texts.keywords)
        terms, term_ids = OrdinalMap.factorize_keys(texts.keywords.keys)
        positions = np.empty(len(terms), np.int64)
        positions[term_ids] = texts.keyword_positions.positions
        corpus.surface_forms.update(zip(terms.keys.tolist(), texts.get_surface_forms(positions), strict=True))
    return corpus


def _build_clusters(
    corpus: _Corpus, assignments: I64, context: ScoringContext, query: AnalyzedQuery, *, merge_singletons: bool
) -> list[Cluster]:
    """Return clusters by descending size. With `merge_singletons`, singletons form one final cluster."""
    order = np.argsort(assignments, kind="stable")
    groups = sorted(
        np.split(order, np.flatnonzero(np.diff(assignments[order])) + 1), key=lambda group: (-len(group), group[0])
    )
    singletons = [group for group in groups if len(group) == 1]
    is_merged = merge_singletons and 1 < len(singletons) < len(groups)
    labeller = ClusterLabeller(
        SparseRows.stack_rows(corpus.keywords), corpus.surface_forms, context, query.term_hashes.tolist()
    )
    clusters = []
    for members in [*groups[: -len(singletons)], np.concatenate(singletons)] if is_merged else groups:
        label, keywords, representative = labeller.describe_cluster(members)
        clusters.append(
            Cluster(label, keywords, corpus.ids[representative], [corpus.ids[row_index] for row_index in members])
        )
    if is_merged:
        clusters[-1].label = labeller.make_unique("Other" if clusters[0].label.isascii() else "其他")
    return clusters
