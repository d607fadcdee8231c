"""Evaluation of methods on judged queries through the production search pipeline."""

import time
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import numpy as np

from synrank.indexer.catalog import OpenIndex
from synrank.offline.relevance import metrics
from synrank.offline.relevance.judgments import JudgedQuery
from synrank.reranker.pipelines.search import run_search
from synrank.reranker.requests import SearchRequest
from synrank.reranker.results import Result
from synrank.reranker.similarity import get_similarity

BASELINE = "bm25"
DEPTH = 100
_MAX_REPORTED_LOSSES = 5


class Loss(Result):
    query: str
    bm25: float
    ndcg: float


class MethodScores(Result):
    method: str
    ndcg: float
    mrr: float
    recall: float
    median_ms: float
    p95_ms: float
    gain: float
    """The nDCG@10 difference from BM25."""
    gain_interval: tuple[float, float]
    worst: list[Loss]


class Evaluation(Result):
    queries: int
    methods: list[MethodScores]
    warnings: list[str] | None = None


def evaluate_methods(
    index: OpenIndex, queries: Sequence[JudgedQuery], methods: Sequence[str], run_directory: Path | None = None
) -> Evaluation:
    """Return nDCG@10, MRR@100 and recall@100 per method. Write TREC run files to `run_directory`, if set."""
    names = list(dict.fromkeys(get_similarity(name).name for name in [BASELINE, *methods]))
    results, warnings, baseline = [], describe_missing_documents(index, queries), np.zeros(0)
    for name in names:
        run_search(index, SearchRequest(query=queries[0].query, method=name))  # Warm up code and lexicons.
        rankings, latencies = [], []
        for judged_query in queries:
            start_time = time.perf_counter()
            result = run_search(
                index, SearchRequest(query=judged_query.query, method=name, size=DEPTH, highlight=False, fields=[])
            )
            latencies.append(time.perf_counter() - start_time)
            rankings.append([hit.id for hit in result.hits])
        warnings += result.warnings or []
        ndcg, mrr, recall = (
            np.array([metric(ids, judged_query.grades) for ids, judged_query in zip(rankings, queries, strict=True)])
            for metric in (metrics.compute_ndcg, metrics.compute_reciprocal_rank, metrics.compute_recall)
        )
        baseline = ndcg if name == BASELINE else baseline
        gains = ndcg - baseline
        low, high = metrics.compute_bootstrap_interval(gains)
        worst_indices = [
            query_index
            for query_index in np.argsort(gains, kind="stable")[:_MAX_REPORTED_LOSSES].tolist()
            if gains[query_index] < 0
        ]
        results.append(
            MethodScores(
                method=name,
                ndcg=round(float(ndcg.mean()), 4),
                mrr=round(float(mrr.mean()), 4),
                recall=round(float(recall.mean()), 4),
                median_ms=round(1000 * float(np.median(latencies)), 2),
                p95_ms=round(1000 * float(np.percentile(latencies, 95)), 2),
                gain=round(float(gains.mean()), 4),
                gain_interval=(round(low, 4), round(high, 4)),
                worst=[
                    Loss(
                        queries[query_index].query,
                        round(float(baseline[query_index]), 4),
                        round(float(ndcg[query_index]), 4),
                    )
                    for query_index in worst_indices
                ],
            )
        )
        if run_directory:
            _write_run(run_directory, name, queries, rankings)
    return Evaluation(len(queries), results, list(dict.fromkeys(warnings)) or None)


def describe_missing_documents(index: OpenIndex, queries: Sequence[JudgedQuery]) -> list[str]:
    """Return a warning if sampled relevant ids are not in `index`, usually an id format mismatch."""
    ids = sorted({id for judged_query in queries for id, grade in judged_query.grades.items() if grade > 0})
    sample = ids[:: len(ids) // 500 + 1]
    missing = [id for id, document in zip(sample, index.store.get_documents(sample), strict=True) if document is None]
    message = f"{len(missing)} of {len(sample)} sampled judged documents are not in the index, such as"
    return [f"{message} {missing[0]!r}."] if missing else []


def _write_run(directory: Path, method: str, queries: Sequence[JudgedQuery], rankings: list[list[str]]) -> None:
    """Write a TREC run and qrels.txt. Scores are reversed ranks, because trec_eval breaks ties differently."""

    def escape_id(id: str) -> str:
        return "".join(quote(character) if character.isspace() else character for character in id)

    directory.mkdir(parents=True, exist_ok=True)
    run_lines = (
        f"{escape_id(judged_query.id)} Q0 {escape_id(id)} {rank} {DEPTH + 1 - rank} synrank-{method}\n"
        for judged_query, ids in zip(queries, rankings, strict=True)
        for rank, id in enumerate(ids, 1)
    )
    (directory / f"{method}.run").write_text("".join(run_lines), "utf-8")
    qrel_lines = (
        f"{escape_id(judged_query.id)} 0 {escape_id(id)} {grade:g}\n"
        for judged_query in queries
        for id, grade in judged_query.grades.items()
    )
    (directory / "qrels.txt").write_text("".join(qrel_lines), "utf-8")
