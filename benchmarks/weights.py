"""Fits the default weights, on all design sets or on a subset for cross-validation."""

import functools
import json

import msgspec
import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.datasets import DESIGN_SETS
from synrank.offline.relevance.fitting import RankingDataset, fit_general
from synrank.reranker.context import ScoringContext
from synrank.reranker.query.preparation import prepare_query
from synrank.reranker.scoring.match_features import MatchFeatures
from synrank.reranker.scoring.weights import DEFAULT_WEIGHTS_FILE, get_profile_name, list_usable_signals

RERANK_DEPTH = 30
RANDOM_NEGATIVE_COUNT = 10


@functools.cache
def build_search_dataset(benchmark, name):
    return RankingDataset.from_searches(
        benchmark.get_index(name).open_generation(), benchmark.read_training_queries(name)
    )


def search_ids(index, query, size=10, **options):
    return [hit.id for hit in index.search(query, size=size, highlight=False, fields=[], **options).hits]


def search_bm25(index, query, size=RERANK_DEPTH):
    return search_ids(index, query, size, method="bm25")


@functools.cache
def build_text_dataset(benchmark, name):
    """Simulate rerank API requests: BM25's top hits, up to three relevant texts and random negatives."""
    context, texts = ScoringContext.from_lexicons(benchmark.client.lexicons), benchmark.read_texts(name)
    index, ids, rng = benchmark.get_index(name), sorted(texts), np.random.default_rng(0)

    def build_candidates(judged_query):
        relevant_ids = [id for id, grade in judged_query.grades.items() if grade > 0 and id in texts]
        negative_indices = rng.choice(len(ids), RANDOM_NEGATIVE_COUNT, replace=False)
        candidate_ids = sorted(
            {
                *search_bm25(index, judged_query.query),
                *relevant_ids[:3],
                *(ids[position] for position in negative_indices),
            }
        )
        query = prepare_query(judged_query.query, context)
        return (
            judged_query,
            candidate_ids,
            MatchFeatures(query, context.mapper.analyze_texts([texts[id] for id in candidate_ids]), [1.0])
            if query
            else None,
        )

    return RankingDataset.from_candidates(
        list_usable_signals(context, pointwise=True),
        map(build_candidates, benchmark.read_training_queries(name, 400)),
        1,
    )


def fit_search_weights(benchmark, names=DESIGN_SETS):
    return fit_general([build_search_dataset(benchmark, name) for name in names])


def fit_text_weights(benchmark, names=DESIGN_SETS):
    """Fit the pointwise weights, and calibrate them with relevant and irrelevant texts weighted equally in each set."""
    datasets = [build_text_dataset(benchmark, name) for name in names]
    weights = fit_general(datasets, by_length=False)
    sums, relevant, sample_weights = [], [], []
    for dataset in datasets:
        sums.append((dataset.signals @ dataset.to_weight_vector(weights.short))[dataset.present])
        relevant.append(dataset.grades[dataset.present] > 0)
        sample_weights.append(np.where(relevant[-1], 1 / relevant[-1].sum(), 1 / (~relevant[-1]).sum()))
    calibration = LogisticRegression(C=1e6).fit(
        np.concatenate(sums)[:, None], np.concatenate(relevant), np.concatenate(sample_weights)
    )
    slope = float(calibration.coef_[0, 0])
    return msgspec.structs.replace(
        weights, slope=round(slope, 3), midpoint=round(-float(calibration.intercept_[0]) / slope, 3)
    )


def refit_default_weights(benchmark):
    """Rewrite weights.json from the design sets. The profiles with vectors are refitted only with --vectors."""
    profiles = json.loads(DEFAULT_WEIGHTS_FILE.read_text("utf-8"))
    for variant in [benchmark, *([benchmark.create_vector_context()] if benchmark.vectors else [])]:
        context = ScoringContext.from_lexicons(variant.client.lexicons)
        profiles[get_profile_name(context)] = msgspec.to_builtins(fit_search_weights(variant))
        profiles[get_profile_name(context, pointwise=True)] = msgspec.to_builtins(fit_text_weights(variant))
    DEFAULT_WEIGHTS_FILE.write_text(json.dumps(profiles, indent=2) + "\n", "utf-8")
    print(f"Wrote {DEFAULT_WEIGHTS_FILE}")
