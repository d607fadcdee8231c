"""Speed benchmarks. Each figure is a ratio of warm medians to a peer in the same run. No query is repeated."""

import contextlib
import functools
import importlib.util
import itertools
import multiprocessing
import sys
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jieba
import numpy as np
from sklearn.cluster import KMeans
from sklearn.neighbors import KNeighborsClassifier

import synrank
from benchmarks import peers
from benchmarks.datasets import get_corpus_language, print_table
from benchmarks.serving import run_command, run_server
from benchmarks.topics import create_tfidf_vectorizer, split_train_test
from benchmarks.weights import search_bm25
from synrank.core.parallel import get_cpu_count
from synrank.indexer.documents.columns import Column
from synrank.indexer.engines.interface import to_token_batch
from synrank.reranker.context import ScoringContext
from synrank.reranker.similarity import get_similarity

CORPUS = "zh-sogou"
LOAD_INDEX_NAME = "synrank-bench-load"
ROUND_COUNT = 3
TURN_COUNT = 10
TIMED_REQUEST_COUNT = 300
WORKER_WARM_UP_COUNT = 100
JVM_WARM_UP_COUNT = 800
"""Warm-up searches per contender that uses the cluster, whose JIT compiler is slow to reach a steady state."""
SIMILAR_WARM_UP_COUNT = 300


class Contender(NamedTuple):
    """`action` is called untimed on each of `warm_up_inputs`, then timed on each of `inputs`."""

    action: Callable
    warm_up_inputs: Sequence
    inputs: Sequence
    prepare: Callable | None = None
    """Called untimed with each of `inputs`, immediately before `action`."""


def time_call(action, *arguments):
    start_time = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start_time


def time_calls(action, inputs, warm_up_count=0):
    return np.array([time_call(action, value) for value in inputs][warm_up_count:])


def time_interleaved(contenders):
    """Return each contender's median seconds. They run in turns, so that machine noise affects all equally."""
    for contender in contenders.values():
        time_calls(contender.action, contender.warm_up_inputs)
    durations = {name: [] for name in contenders}
    for turn in range(TURN_COUNT):
        for name, contender in contenders.items():
            for value in contender.inputs[turn::TURN_COUNT]:
                if contender.prepare:
                    contender.prepare(value)
                durations[name].append(time_call(contender.action, value))
    return {name: np.median(seconds) for name, seconds in durations.items()}


def format_duration(seconds):
    if seconds >= 1:
        return f"{seconds:.1f} s"
    return f"{1e3 * seconds:.3g} ms" if seconds >= 1e-4 else f"{1e6 * seconds:.3g} µs"


def format_speed_row(path, peer_name, peer_seconds, synrank_seconds, target=None):
    """Format one table row. `target` is the minimum of `peer_seconds / synrank_seconds`, if the row has one."""
    ratio = peer_seconds / synrank_seconds
    return [
        path,
        format_duration(synrank_seconds),
        peer_name,
        format_duration(peer_seconds),
        f"{ratio:,.{0 if ratio > 20 else 2}f}x",
        f"{target:,g}x{' (missed)' if ratio < target else ''}" if target else "-",
    ]


def print_speed_table(rows):
    print_table(["Path", "synrank", "Peer", "Peer's time", "Ratio", "Target"], rows)


def iterate_titles(benchmark):
    """Iterate over the distinct titles of zh-thucnews-titles."""
    return iter(dict.fromkeys(document["text"] for document in benchmark.read_documents("zh-thucnews-titles")))


def split_inputs(inputs):
    """Split `inputs` into `TIMED_REQUEST_COUNT` evenly spaced timed inputs and the remaining warm-up inputs."""
    timed_inputs = inputs[:: len(inputs) // TIMED_REQUEST_COUNT][:TIMED_REQUEST_COUNT]
    excluded = set(timed_inputs)
    return timed_inputs, [value for value in inputs if value not in excluded]


def load_stock_index(benchmark):
    return peers.StockIndex(benchmark.engine, benchmark.read_texts(CORPUS), get_corpus_language(CORPUS))


def benchmark_load(benchmark):
    """Time `synrank index` on both engines against Stock's bulk load. All three times include reading the file."""
    engines = {
        "embedded": (benchmark.client, []),
        "OpenSearch": (
            synrank.Client(benchmark.engine, home=benchmark.home),
            ["--engine", benchmark.engine, "--replicas", 0],
        ),
    }
    durations = {name: [] for name in ("Stock", *engines)}
    for _ in range(ROUND_COUNT):
        start_time = time.perf_counter()
        with load_stock_index(benchmark):
            durations["Stock"].append(time.perf_counter() - start_time)
        for engine_name, (client, options) in engines.items():
            arguments = ["index", LOAD_INDEX_NAME, benchmark.get_corpus_path(CORPUS), *options]
            drop_index_if_exists(client, LOAD_INDEX_NAME)
            try:
                durations[engine_name].append(time_call(run_command, benchmark, *arguments))
            finally:
                drop_index_if_exists(client, LOAD_INDEX_NAME)
    medians = {name: np.median(seconds) for name, seconds in durations.items()}
    print_speed_table(
        format_speed_row(f"Loading by words, {name}", "Stock's bulk load", medians["Stock"], medians[name], target)
        for name, target in (("embedded", 1.5), ("OpenSearch", None))
    )


def drop_index_if_exists(client, name):
    if name in client.indexes():
        client.index(name).drop()


def benchmark_search(benchmark):
    """Time search and similar documents over HTTP on both engines against Stock, with the same inputs for each."""
    queries, warm_up_queries = split_inputs(list(iterate_titles(benchmark)))
    ids, warm_up_ids = split_inputs([document["_id"] for document in benchmark.read_documents(CORPUS)])
    warm_up_queries, warm_up_ids = warm_up_queries[:JVM_WARM_UP_COUNT], warm_up_ids[:SIMILAR_WARM_UP_COUNT]

    def bind_route(server, index, action, field):
        return lambda value: server.http_client.send_json("POST", f"/v1/indexes/{index.name}/{action}", {field: value})

    with (
        load_stock_index(benchmark) as stock,
        benchmark.create_temporary_index(
            CORPUS, synrank.Client(benchmark.engine, home=benchmark.home)
        ) as cluster_index,
    ):
        embedded_index = benchmark.get_index(CORPUS)
        with (
            run_server(benchmark) as embedded_server,
            run_server(benchmark, "serve", "--engine", benchmark.engine) as cluster_server,
        ):
            contenders = {
                ("search", "Stock"): Contender(stock.search_page, warm_up_queries, queries),
                ("similar", "Stock"): Contender(stock.find_similar, warm_up_ids, ids),
            }
            for engine_name, server, index, warm_up_count in (
                ("embedded", embedded_server, embedded_index, WORKER_WARM_UP_COUNT),
                ("OpenSearch", cluster_server, cluster_index, JVM_WARM_UP_COUNT),
            ):
                for action, field, warm_up_inputs, inputs in (
                    ("search", "query", warm_up_queries, queries),
                    ("similar", "id", warm_up_ids, ids),
                ):
                    send_request = bind_route(server, index, action, field)
                    contenders[action, engine_name] = Contender(send_request, warm_up_inputs[:warm_up_count], inputs)
            medians = time_interleaved(contenders)
    print_speed_table(
        format_speed_row(f"{path}, {name}", peer_name, medians[action, "Stock"], medians[action, name], target)
        for action, path, peer_name, targets in (
            ("search", "Search by words", "Stock's highlighted page", {"embedded": 2, "OpenSearch": 0.8}),
            ("similar", "Similar documents", "`more_like_this`", {"embedded": 1.5, "OpenSearch": 0.6}),
        )
        for name, target in targets.items()
    )


def benchmark_proxy_speed(benchmark):
    """Time the proxy's page of 10 hits against OpenSearch returning 100 sources from the same index.

    Cached: an untimed request for another page size has fetched the same hits. Not cached: the cache holds 0 bytes.
    """
    titles = iterate_titles(benchmark)
    sources = {id: {"text": text} for id, text in benchmark.read_texts(CORPUS).items()}
    disable_cache = "from synrank.api.proxy import reranking; assert reranking._CACHE_BYTES; reranking._CACHE_BYTES = 0"

    def take_queries(count):
        return list(itertools.islice(titles, count))

    with contextlib.ExitStack() as stack:
        field_mappings = {"text": peers.build_text_mapping("standard")}
        index = stack.enter_context(peers.PeerIndex(benchmark.engine, sources, field_mappings))

        def bind_search(size, http_client=None):
            return lambda query: index.run_search({"query": {"match": {"text": query}}, "size": size}, http_client)

        # The contenders share one index, so each has its own queries.
        contenders = {
            "peer": Contender(bind_search(100), take_queries(JVM_WARM_UP_COUNT), take_queries(TIMED_REQUEST_COUNT))
        }
        for name, setup in (("cached", None), ("not cached", disable_cache)):
            server = stack.enter_context(
                run_server(benchmark, "proxy", "--engine", benchmark.engine, setup=setup, workers=1)
            )
            contenders[name] = Contender(
                bind_search(10, server.http_client),
                take_queries(WORKER_WARM_UP_COUNT),
                take_queries(TIMED_REQUEST_COUNT),
                prepare=bind_search(9, server.http_client) if name == "cached" else None,
            )
        medians = time_interleaved(contenders)
    print_speed_table(
        format_speed_row(
            f"Proxy by words, documents {name}",
            "OpenSearch returning 100 sources",
            medians["peer"],
            medians[name],
            target,
        )
        for name, target in (("cached", 0.7), ("not cached", 0.2))
    )


def benchmark_speed(benchmark):
    """Time the paths that need no cluster. A row is skipped, with a message, if its peer is not installed."""
    rows = []
    for measure_rows, required_module in (
        (measure_reranking, "sentence_transformers"),
        (measure_all_pairs, "similarities"),
        (measure_clustering, None),
        (measure_labelling, None),
    ):
        if required_module and not importlib.util.find_spec(required_module):
            print(f"Skipped {measure_rows.__name__}: module {required_module!r} is not installed.", file=sys.stderr)
            continue
        for row in measure_rows(benchmark):
            print(*row, sep=" | ", file=sys.stderr)
            rows.append(row)
    print_speed_table(rows)


def measure_reranking(benchmark):
    """Time /v1/rerank against the cross-encoder on `bm25`'s top 100, for the queries that have 100 hits."""
    for name in ("zh-qbqtc", "zh-cmrc2018"):
        index, texts, bodies = benchmark.get_index(name), benchmark.read_texts(name), []
        for judged_query in benchmark.read_test_queries(name):
            if len(ids := search_bm25(index, judged_query.query, 100)) == 100:
                bodies.append({"query": judged_query.query, "documents": [texts[id] for id in ids]})
        peer_seconds = time_calls(
            lambda body: peers.score_with_cross_encoder(body["query"], body["documents"]), bodies[: ROUND_COUNT + 1], 1
        )
        with run_server(benchmark) as server:
            send_request = functools.partial(server.http_client.send_json, "POST", "/v1/rerank")
            synrank_seconds = time_calls(send_request, bodies, 10)
        path = f"Rerank API over HTTP, 100 new texts, {name}"
        yield format_speed_row(path, "The cross-encoder", np.median(peer_seconds), np.median(synrank_seconds), 100)


def measure_all_pairs(benchmark):
    index, method = benchmark.get_index("zh-fudan10").open_generation(), get_similarity("cd_sim")
    documents, context = (
        [
            stored_document
            for batch in index.store.scan_documents([Column.SOURCE, Column.TOKEN_STREAM])
            for stored_document in batch
        ],
        ScoringContext.from_index(index),
    )

    def score_all_pairs(_):
        rows = method.transform_texts(to_token_batch(documents), context)
        assert sum(method.build_block_scorer(rows, context)(rows, lambda _, block: block.size)) == len(documents) ** 2

    keyword_texts = [" ".join(stored_document.keywords) for stored_document in documents]
    pair_batches = [
        (keyword_texts[offset : offset + 300], keyword_texts[-300 - offset : len(keyword_texts) - offset])
        for offset in range(0, 300 * get_cpu_count(), 300)
    ]
    with multiprocessing.Pool(initializer=_load_cilin_peer) as pool:
        peer_seconds = np.median(
            time_calls(lambda _: pool.starmap(_score_peer_pairs, pair_batches), range(ROUND_COUNT + 1), 1)
        ) / (300 * len(pair_batches))
    yield format_speed_row(
        "All-pairs CD_Sim, a pair",
        "`CilinSimilarity`",
        peer_seconds,
        np.median(time_calls(score_all_pairs, range(ROUND_COUNT + 1), 1)) / len(documents) ** 2,
        1000,
    )


@functools.cache
def _load_cilin_peer():
    from similarities.literal_similarity import CilinSimilarity

    return CilinSimilarity()


def _score_peer_pairs(left, right):
    return _load_cilin_peer().similarity(left, right)


def measure_clustering(benchmark):
    index, queries = benchmark.get_index(CORPUS), list(itertools.islice(iterate_titles(benchmark), 25))
    hits = [[hit.document["text"] for hit in index.search(query, size=100).hits] for query in queries]
    peer_seconds = time_calls(
        lambda texts: KMeans(5, random_state=0).fit(create_tfidf_vectorizer().fit_transform(map(jieba.lcut, texts))),
        hits,
        5,
    )
    yield format_speed_row(
        "Clustering 100 hits, with labels",
        "jieba, TF-IDF and K-means",
        np.median(peer_seconds),
        np.median(time_calls(index.cluster, queries, 5)),
        10,
    )


def measure_labelling(benchmark):
    """Both sides start from raw text and fit a model. synrank's time includes indexing the training documents."""
    train, test = split_train_test(benchmark.read_documents(CORPUS))
    texts = [document["text"] for document in test]

    def label_with_peer(_):
        with multiprocessing.Pool() as pool:
            train_tokens, test_tokens = (
                pool.map(peers.tokenize_with_jieba, [document["text"] for document in train], 100),
                pool.map(peers.tokenize_with_jieba, texts, 100),
            )
        vectorizer = create_tfidf_vectorizer()
        model = KNeighborsClassifier(10, metric="cosine", n_jobs=-1).fit(
            vectorizer.fit_transform(train_tokens), [document["label"] for document in train]
        )
        model.predict(vectorizer.transform(test_tokens))

    def label_with_synrank(_):
        index = benchmark.client.index("labelling")
        index.add(train)
        index.classify(texts)
        index.drop()

    yield format_speed_row(
        "Labelling zh-sogou's test part",
        "jieba, TF-IDF and KNN",
        np.median(time_calls(label_with_peer, range(ROUND_COUNT))),
        np.median(time_calls(label_with_synrank, range(ROUND_COUNT))),
        3,
    )
