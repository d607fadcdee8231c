"""Ranking quality: nDCG@10 through the public API. Each set is scored with weights fitted without it."""

import contextlib
import dataclasses
import functools
import json
import random
import tempfile
from pathlib import Path
from unittest import mock

import msgspec
import numpy as np

import synrank
from benchmarks import peers
from benchmarks.datasets import (
    CHINESE_DESIGN_SETS,
    CROSS_LINGUAL_SET,
    DESIGN_SETS,
    REPORT_ONLY_SETS,
    append_mean_row,
    get_corpus_language,
    group_into_folds,
    print_table,
)
from benchmarks.serving import run_server
from benchmarks.weights import (
    RERANK_DEPTH,
    build_search_dataset,
    fit_search_weights,
    fit_text_weights,
    search_bm25,
    search_ids,
)
from synrank.offline.relevance.fitting import RankingDataset, fit_general
from synrank.offline.relevance.judgments import sample_evenly
from synrank.offline.relevance.metrics import compute_ndcg
from synrank.offline.relevance.tuning import tune_weights
from synrank.reranker.context import ScoringContext
from synrank.reranker.scoring import weights as scoring_weights
from synrank.reranker.similarity import load_similarities


def iterate_held_out_sets(benchmark, names=DESIGN_SETS, *, pointwise=False):
    """Yield each of `names` while the default weights are patched with weights fitted without that set.

    A design set gets weights from the other folds. Any other set gets weights from all design sets.
    """
    context = ScoringContext.from_lexicons(benchmark.client.lexicons)
    profile = scoring_weights.get_profile_name(context, pointwise=pointwise)
    fit_weights = functools.cache(fit_text_weights if pointwise else fit_search_weights)
    for name in names:
        training_sets = tuple(other for fold in group_into_folds() if name not in fold for other in fold)
        with mock.patch.dict(scoring_weights.load_default_weights(), {profile: fit_weights(benchmark, training_sets)}):
            yield name


def split_by_language(values):
    """Split `values`, which has one item per design set, into the Chinese and the English sets' items."""
    return values[: len(CHINESE_DESIGN_SETS)], values[len(CHINESE_DESIGN_SETS) :]


def compute_mean_ndcg(queries, rank_documents):
    return float(
        np.mean([compute_ndcg(rank_documents(judged_query.query), judged_query.grades) for judged_query in queries])
    )


def score_search(benchmark, name, index, **options):
    """Return the mean nDCG@10 of `index.search` with `options` on the test queries of the set `name`."""
    return compute_mean_ndcg(benchmark.read_test_queries(name), functools.partial(search_ids, index, **options))


def benchmark_ranking(benchmark):
    """Score `bm25` and `auto`. --engine adds a column for Stock, and --vectors a column with word vectors."""
    names = (*DESIGN_SETS, *REPORT_ONLY_SETS, CROSS_LINGUAL_SET)
    scores = {name: {} for name in names}
    for name in iterate_held_out_sets(benchmark, names):
        if benchmark.engine:
            with peers.StockIndex(benchmark.engine, benchmark.read_texts(name), get_corpus_language(name)) as stock:
                scores[name]["Stock"] = compute_mean_ndcg(benchmark.read_test_queries(name), stock.search_ids)
        for method in ("bm25", "auto"):
            scores[name][f"`{method}`"] = score_search(benchmark, name, benchmark.get_index(name), method=method)
    if benchmark.vectors:
        vector_benchmark = benchmark.create_vector_context()
        for name in iterate_held_out_sets(vector_benchmark, names):
            scores[name]["With vectors"] = score_search(benchmark, name, vector_benchmark.get_index(name))

    columns = list(scores[CROSS_LINGUAL_SET])
    design_rows = [[name, *scores[name].values()] for name in DESIGN_SETS]
    report_only_rows = [[f"{name} †", *scores[name].values()] for name in REPORT_ONLY_SETS]
    overall_means = append_mean_row(design_rows + report_only_rows)[-1][1:]
    print_table(["Design set", *columns], append_mean_row(design_rows))
    print_table(["Report-only set", *columns], append_mean_row(report_only_rows))
    print_table(
        ["Set", *columns],
        [
            ["Mean of the design and † sets", *overall_means],
            [f"{CROSS_LINGUAL_SET}, across languages", *scores[CROSS_LINGUAL_SET].values()],
        ],
    )


def benchmark_first_stage(benchmark):
    """Score the first stage and `auto` on the design sets. --engine adds a column for `auto` on the cluster."""
    header, rows = ["Set", "First stage", "`auto`", *(["`auto` on OpenSearch"] if benchmark.engine else [])], []
    for name in iterate_held_out_sets(benchmark):
        index = benchmark.get_index(name)
        row = [name, score_search(benchmark, name, index, blend=1), score_search(benchmark, name, index)]
        if benchmark.engine:
            cluster_client = synrank.Client(benchmark.engine, home=benchmark.home)
            with benchmark.create_temporary_index(name, cluster_client) as cluster_index:
                row.append(score_search(benchmark, name, cluster_index))
        rows.append(row)
    print_table(header, append_mean_row(rows))


def benchmark_cross_encoder(benchmark):
    """Score 100 queries per set. Requires sentence-transformers; the scores are cached in `benchmark.home`."""
    cache_path = benchmark.home / "cross-encoder-scores.json"
    score_cache, rows = json.loads(cache_path.read_text()) if cache_path.exists() else {}, []
    for name in iterate_held_out_sets(benchmark):
        texts, index, queries = (
            benchmark.read_texts(name),
            benchmark.get_index(name),
            benchmark.read_test_queries(name, 100),
        )
        bm25 = functools.partial(search_bm25, index)

        def rerank_ids(query, ids, name=name, texts=texts):
            scores = score_cache.setdefault(name, {}).setdefault(query, {})
            uncached_ids = [id for id in ids if id not in scores]
            scores.update(
                zip(
                    uncached_ids,
                    map(float, peers.score_with_cross_encoder(query, [texts[id] for id in uncached_ids])),
                    strict=True,
                )
            )
            return sorted(ids, key=lambda id: -scores[id])

        rankers = (
            bm25,
            lambda query, bm25=bm25: rerank_ids(query, bm25(query)),
            lambda query, index=index: search_ids(index, query),
            lambda query, index=index: rerank_ids(query, search_ids(index, query, RERANK_DEPTH)),
        )
        rows.append([name, *(compute_mean_ndcg(queries, rank_documents) for rank_documents in rankers)])
        cache_path.write_text(json.dumps(score_cache))
    print_table(["Set", "`bm25`", "`bm25` + cross-encoder", "`auto`", "`auto` + cross-encoder"], append_mean_row(rows))


def benchmark_ablation(benchmark):
    """Refit the weights without each signal, on the same candidates, and print the change in nDCG@10."""
    test_datasets = {
        name: RankingDataset.from_searches(
            benchmark.get_index(name).open_generation(), benchmark.read_test_queries(name)
        )
        for name in DESIGN_SETS
    }
    names = test_datasets[DESIGN_SETS[0]].names

    def drop_signals(dataset, dropped):
        signal_indices = [position for position, name in enumerate(names) if name not in dropped]
        return dataclasses.replace(
            dataset,
            names=[names[position] for position in signal_indices],
            signals=dataset.signals[:, :, signal_indices],
        )

    def compute_scores(dropped):
        scores = {}
        for fold in group_into_folds():
            weights = fit_general(
                [
                    drop_signals(build_search_dataset(benchmark, name), dropped)
                    for name in DESIGN_SETS
                    if name not in fold
                ]
            )
            for name, dataset in ((name, drop_signals(test_datasets[name], dropped)) for name in fold):
                scores[name] = dataset.compute_ndcg(
                    dataset.to_weight_vector(weights.interpolate_weights(dataset.length_factor))
                ).mean()
        return np.array([scores[name] for name in DESIGN_SETS])

    baseline_scores, rows = compute_scores([]), []
    for dropped in [[name] for name in names] + [["feedback", "likeness"]]:
        deltas = compute_scores(dropped) - baseline_scores
        rows.append(
            [
                ", ".join(f"`{name}`" for name in dropped),
                *(f"{group_deltas.mean():+.4f}" for group_deltas in (*split_by_language(deltas), deltas)),
            ]
        )
    # Disabling a lexicon also changes the candidates.
    for disabled in (["thesaurus"], ["hownet"], ["thesaurus", "hownet"]):
        deltas = []
        for name in iterate_held_out_sets(benchmark):
            index, queries = benchmark.get_index(name), benchmark.read_test_queries(name)
            baseline_ndcg = compute_mean_ndcg(queries, lambda query, index=index: search_ids(index, query))
            index.set_vocabulary(disabled=disabled)
            deltas.append(
                compute_mean_ndcg(queries, lambda query, index=index: search_ids(index, query)) - baseline_ndcg
            )
            index.set_vocabulary(disabled=[])
        rows.append(
            [
                f"The {' and '.join(disabled)}, turned off",
                *(f"{np.mean(group_deltas):+.4f}" for group_deltas in (*split_by_language(deltas), deltas)),
            ]
        )
    print_table(["Without", "Chinese sets", "English sets", "Mean"], rows)


def benchmark_blends(benchmark):
    """Score each method at blend 0 and at its default, and find the minimum blend that matches `bm25`'s mean."""
    queries = {name: sample_evenly(benchmark.read_training_queries(name), 100) for name in DESIGN_SETS}
    for name in DESIGN_SETS:
        if "space" not in benchmark.get_index(name).open_generation().versions:
            benchmark.client.build_space(name)

    def compute_score(**options):
        return np.mean(
            [
                compute_mean_ndcg(
                    set_queries, lambda query, index=benchmark.get_index(name): search_ids(index, query, **options)
                )
                for name, set_queries in queries.items()
            ]
        )

    baseline, rows = compute_score(method="bm25"), []
    for name, method in load_similarities().items():
        if name not in ("auto", "bm25"):
            min_blend = next(
                step / 10 for step in range(11) if step == 10 or compute_score(method=name, blend=step / 10) >= baseline
            )
            rows.append(
                [
                    f"`{name}`",
                    float(compute_score(method=name, blend=0)),
                    f"{min_blend:g}",
                    f"{method.blend:g}",
                    float(compute_score(method=name)),
                ]
            )
    print_table(["Method", "Alone", "Least blend", "Default blend", f"At the default (`bm25`: {baseline:.3f})"], rows)


def benchmark_tuning(benchmark):
    """Tune on up to 2,000 training queries. A set without training queries is cross-validated on its test queries."""
    rows = []
    for name in iterate_held_out_sets(benchmark):
        index, test_queries, training_queries = (
            benchmark.get_index(name),
            benchmark.read_test_queries(name),
            benchmark.read_training_queries(name, 2000),
        )
        before = compute_mean_ndcg(test_queries, lambda query, index=index: search_ids(index, query))
        if training_queries == test_queries:
            after = tune_weights(index.open_generation(), test_queries, save=False).after
        else:
            tune_weights(index.open_generation(), training_queries)
            after = compute_mean_ndcg(test_queries, lambda query, index=index: search_ids(index, query))
            index.reset_weights()
        rows.append([name, before, after, after - before])
    print_table(["Set", "Before", "Tuned", "Gain"], append_mean_row(rows))


def benchmark_rerank_api(benchmark):
    """Rerank BM25's shuffled top 30, and measure the fractions of relevant and random texts that score at least 0.2."""
    rows = []
    for name in iterate_held_out_sets(benchmark, pointwise=True):
        texts, queries, rng = benchmark.read_texts(name), benchmark.read_test_queries(name), random.Random(0)
        bm25, all_texts = functools.partial(search_bm25, benchmark.get_index(name)), list(texts.values())

        def rank_documents(query, bm25=bm25, texts=texts, rng=rng):
            ids = rng.sample(ids := bm25(query), len(ids))
            return [ids[result.index] for result in benchmark.client.rerank(query, [texts[id] for id in ids])]

        def compute_pass_rate(select_texts, queries=queries):
            return float(
                np.mean(
                    [
                        np.mean(
                            [
                                result.score >= 0.2
                                for result in benchmark.client.rerank(judged_query.query, select_texts(judged_query))
                            ]
                        )
                        for judged_query in queries
                    ]
                )
            )

        relevant_pass_rate = compute_pass_rate(
            lambda judged_query, texts=texts: [texts[id] for id, grade in judged_query.grades.items() if grade > 0][:10]
        )
        random_pass_rate = compute_pass_rate(lambda _, pool=all_texts, rng=rng: rng.sample(pool, 10))
        rows.append(
            [
                name,
                compute_mean_ndcg(queries, bm25),
                compute_mean_ndcg(queries, rank_documents),
                relevant_pass_rate,
                random_pass_rate,
            ]
        )
    means = [
        [f"{language} mean", *append_mean_row(language_rows)[-1][1:]]
        for language, language_rows in zip(("Chinese", "English"), split_by_language(rows), strict=True)
    ]
    print_table(["Set", "`bm25`'s order", "Rerank API", "Relevant texts ≥ 0.2", "Random texts ≥ 0.2"], rows + means)


def benchmark_proxy_quality(benchmark):
    """Score the proxy on indexes with the `standard` analyzer and with pre-tokenized text, which simulates IK."""
    rows = []
    for name in iterate_held_out_sets(benchmark, CHINESE_DESIGN_SETS, pointwise=True):
        documents, queries, row = benchmark.read_documents(name), benchmark.read_test_queries(name), [name]
        with _run_proxy(benchmark) as proxy_client:
            for analyzer, tokenize_text in (
                ("standard", str),
                ("whitespace", lambda text: " ".join(peers.tokenize_plain(text))),
            ):
                sources = {
                    document["_id"]: {
                        "text": f"{document['title']}\n{document['text']}",
                        "terms": tokenize_text(f"{document['title']}\n{document['text']}"),
                    }
                    for document in documents
                }
                field_mappings = {"terms": peers.build_text_mapping(analyzer)}
                with peers.PeerIndex(benchmark.engine, sources, field_mappings) as peer_index:
                    # As with IK, the cluster matches the tokenized text and the proxy reads the original text.
                    def rank_documents(query, proxied, peer_index=peer_index, tokenize_text=tokenize_text):
                        body = {"query": {"match": {"terms": tokenize_text(query)}}}
                        hits = (
                            peer_index.run_search(
                                body | {"synrank": {"query": query, "fields": ["text"]}}, proxy_client
                            )
                            if proxied
                            else peer_index.run_search(body)
                        )
                        return [hit["_id"] for hit in hits]

                    row += [
                        compute_mean_ndcg(queries, lambda query, proxied=proxied: rank_documents(query, proxied))
                        for proxied in (False, True)
                    ]
        rows.append(row)
    print_table(
        ["Set", "Default analyzer", "Through the proxy", "Cut into words", "Through the proxy"], append_mean_row(rows)
    )


@contextlib.contextmanager
def _run_proxy(benchmark):
    """Run a proxy process with this process's current default weights."""
    with tempfile.TemporaryDirectory() as directory:
        weights_path = Path(directory, "weights.json")
        weights_path.write_bytes(msgspec.json.encode(scoring_weights.load_default_weights()))
        setup = (
            "import pathlib; from synrank.reranker.scoring import weights; "
            f"weights.DEFAULT_WEIGHTS_FILE = pathlib.Path({str(weights_path)!r})"
        )
        with run_server(benchmark, "proxy", "--engine", benchmark.engine, setup=setup) as server:
            yield server.http_client
