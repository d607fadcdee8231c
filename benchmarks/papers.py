"""Reproduces each paper's experiment, averaged over ten samples where the paper used one."""

import csv
import functools

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

from benchmarks.datasets import print_table
from benchmarks.topics import compute_assignments, create_training_index, sample_documents, split_train_test
from synrank.core.sparse_rows import SparseRows
from synrank.lexicon.analysis.analyzer import normalize_term
from synrank.lexicon.analysis.token_batch import TokenBatch, hash_terms
from synrank.offline import semantic_space as space
from synrank.offline.clustering.algorithms import cluster_matrix
from synrank.offline.clustering.metrics import compute_quality
from synrank.offline.labelling import classifiers
from synrank.offline.nearest_neighbors import compute_pairwise_matrix
from synrank.reranker.context import ScoringContext
from synrank.reranker.similarity import get_similarity, lsa
from synrank.reranker.similarity.cosine import compute_tfidf_vectors
from synrank.reranker.similarity.dense_vectors import normalize_rows, to_csr_matrix

SEEDS = range(10)
FUDAN = "zh-fudan10"
CD_SIM_CLASSES = ["环境", "交通", "政治", "教育", "体育"]
SPACE_CLASSES = ["艺术", "教育", "经济", "政治", "军事"]
SMALL_WORLD_EXAMPLE_IDS = ["474", "476", "477", "7117", "7118", "8219", "8221"]


def benchmark_papers(benchmark):
    for experiment in (
        run_cd_sim_experiment,
        run_ccs_experiment,
        run_hownet_expansion_experiment,
        run_small_world_experiment,
        run_semantic_space_experiment,
        run_word_measures_experiment,
    ):
        print(f"### {experiment.__name__.removeprefix('run_').removesuffix('_experiment')}\n")
        experiment(benchmark)


def read_token_batch(index, sample):
    return TokenBatch(
        [
            stored_document.token_stream
            for stored_document in index.open_generation().store.get_documents([document["_id"] for document in sample])
        ]
    )


@functools.cache
def load_fudan_index(benchmark):
    """Return the index and its documents. The rebuild selects keywords by the corpus's IDF, as in the papers."""
    index = benchmark.client.index("papers-fudan")
    if index.name not in benchmark.client.indexes():
        index.load(benchmark.get_corpus_path(FUDAN))
        index.rebuild()
    return index, benchmark.read_documents(FUDAN)


def run_cd_sim_experiment(benchmark):
    """Sample 20 documents from each of five classes. KNN trains on half of each class, averaged over k = 1 to 10."""
    index, documents = load_fudan_index(benchmark)
    context, classes = ScoringContext.from_index(index.open_generation()), np.repeat(np.arange(5), 20)
    train_indices, test_indices = np.arange(0, 100, 2), np.arange(1, 100, 2)

    def compute_metrics(similarities):
        results = [cluster_matrix(algorithm, similarities, 5) for algorithm in ("affinity", "spectral", "kmeans")]
        cluster_metrics = [
            value
            for quality in (compute_quality(classes, assignments) for assignments in results)
            for value in (quality.entropy, quality.purity)
        ]
        nearest = classes[train_indices][
            np.argsort(-similarities[np.ix_(test_indices, train_indices)], axis=1, kind="stable")
        ]
        votes = [[np.bincount(row[:k], 1 - np.arange(k) * 1e-3).argmax() for row in nearest] for k in range(1, 11)]
        return [len(set(results[0])), *cluster_metrics, np.mean(votes == classes[test_indices])]

    def evaluate_method(name, sample):
        method = get_similarity(name)
        rows = method.transform_texts(read_token_batch(index, sample), context)
        if name == "lsa":  # As in the paper, use the rank with the highest KNN accuracy.
            return max(
                (compute_metrics(lsa.build_scorer(rows, context, rank)(rows)) for rank in range(10, 101, 10)),
                key=lambda values: values[-1],
            )
        results = compute_metrics(compute_pairwise_matrix(rows, method, context))
        if name == "auto":  # Use synrank's classifier instead of a majority vote.
            models = (
                classifiers.fit_classifier(
                    rows.take_rows(train_indices), classes[train_indices], 5, "knn", method, context, k
                )
                for k in range(1, 11)
            )
            results[-1] = np.mean(
                [
                    model.predict_proba(rows.take_rows(test_indices)).probabilities.argmax(axis=1)
                    == classes[test_indices]
                    for model in models
                ]
            )
        return results

    samples = [sample_documents(documents, seed, CD_SIM_CLASSES) for seed in SEEDS]
    rows = [
        [
            f"`{name}`",
            *(f"{value:.2f}" for value in np.mean([evaluate_method(name, sample) for sample in samples], axis=0)),
        ]
        for name in ("cd_sim", "lsa", "cl_sim", "zw_sim", "cosine", "auto")
    ]
    print_table(
        [
            "Method",
            "AP clusters",
            "AP entropy",
            "AP purity",
            "Spectral entropy",
            "Spectral purity",
            "K-means entropy",
            "K-means purity",
            "KNN",
        ],
        rows,
    )
    default_purity = np.mean(
        [compute_quality(classes, compute_assignments(index, sample)).purity for sample in samples]
    )
    print(f"Purity of the default clustering, not told k: {default_purity:.2f}\n")


def read_table(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def run_ccs_experiment(benchmark):
    """Select the threshold on MSRP's training pairs, and compute precision, recall and F1 on its test pairs."""
    pairs, context, rows = (
        read_table(benchmark.data_directory / "pairs/en-msrp/pairs.tsv")[1:],
        ScoringContext.from_lexicons(benchmark.client.lexicons),
        [],
    )
    expected_labels, training_count = np.array([pair[2] == "1" for pair in pairs]), 4076
    left, right = (context.mapper.analyze_texts([pair[side] for pair in pairs]).token_streams for side in (0, 1))
    for name in ("ccs", "cosine", "overlap", "hownet", "lcs"):
        blocks = (
            (TokenBatch(left[offset : offset + 50]), TokenBatch(right[offset : offset + 50]))
            for offset in range(0, len(pairs), 50)
        )
        scores = np.concatenate([get_similarity(name).compute_matrix(a, b, context).diagonal() for a, b in blocks])

        def compute_metrics(threshold, pair_slice, scores=scores):
            return precision_recall_fscore_support(
                expected_labels[pair_slice], scores[pair_slice] >= threshold, average="binary", zero_division=0
            )[:3]

        best_threshold = max(
            np.arange(0.05, 1, 0.05), key=lambda threshold: compute_metrics(threshold, slice(training_count))[2]
        )
        rows.append(
            [
                f"`{name}`",
                float(scores[expected_labels].mean()),
                f"{best_threshold:.2f}",
                *compute_metrics(best_threshold, slice(training_count, None)),
                roc_auc_score(expected_labels, scores),
            ]
        )
    print_table(["Method", "Mean over paraphrases", "Threshold", "Precision", "Recall", "F", "AUC"], rows)


def run_hownet_expansion_experiment(benchmark):
    """Measure naive Bayes accuracy, with 70% of the documents used for training."""
    rows = []
    for name in ("en-20newsgroups", "en-reuters21578", FUDAN, "zh-thucnews-titles"):
        test, index = split_train_test(benchmark.read_documents(name))[1], create_training_index(benchmark, name)
        predictions_by_algorithm = (
            index.classify([document["text"] for document in test], algorithm=algorithm).results
            for algorithm in ("bayes", "bayes_expanded")
        )
        rows.append(
            [
                name,
                *(
                    float(
                        np.mean(
                            [
                                prediction.label == document["label"]
                                for prediction, document in zip(predictions, test, strict=True)
                            ]
                        )
                    )
                    for predictions in predictions_by_algorithm
                ),
            ]
        )
    print_table(["Set", "Without expansion", "With expansion"], rows)


def run_small_world_experiment(benchmark):
    documents, rows = benchmark.read_documents(FUDAN), []
    samples = [sample_documents(documents, seed, CD_SIM_CLASSES) for seed in SEEDS]
    sampled_ids = {document["_id"] for sample in samples for document in sample} | set(SMALL_WORLD_EXAMPLE_IDS)
    for keywords in ("small_world", "tfidf"):
        index = benchmark.client.index(f"papers-{keywords}", keywords=keywords)
        index.add(document for document in documents if document["_id"] in sampled_ids)
        options = {"method": "keyword_match", "algorithm": "greedy"}
        clusterings = [index.cluster(ids=[document["_id"] for document in sample], **options) for sample in samples]
        example_clusters = " ".join(
            "{" + ", ".join(sorted(cluster.ids)) + "}"
            for cluster in index.cluster(ids=SMALL_WORLD_EXAMPLE_IDS, **options).clusters
        )
        rows.append(
            [
                f"`{keywords}`",
                *np.mean(
                    [
                        [len(clustering.clusters), clustering.quality.purity, clustering.quality.nmi]
                        for clustering in clusterings
                    ],
                    axis=0,
                ).tolist(),
                example_clusters,
            ]
        )
    print_table(["Keywords", "Clusters", "Purity", "NMI", "The paper's seven documents"], rows)


@functools.cache
def build_definition_space(benchmark, eigenvectors):
    definitions = space.read_definitions(benchmark.data_directory / "lexicons/definitions/zh.tsv.gz")
    return space.build_from_definitions(
        definitions, ScoringContext.from_lexicons(benchmark.client.lexicons), eigenvectors=eigenvectors
    )


def run_semantic_space_experiment(benchmark):
    """Sample 40 documents from each of five classes. A text matches a reference at a similarity above 0.25."""
    index, documents = load_fudan_index(benchmark)
    context, classes, rows = ScoringContext.from_index(index.open_generation()), np.repeat(np.arange(5), 40), []
    spaces = {
        f"Definitions, {count} eigenvectors": build_definition_space(benchmark, count)
        for count in (2, 20, space.EIGENVECTORS)
    }
    for name, semantic_space in (
        spaces | {"The corpus's own documents": space.build_from_documents(index.open_generation())}
    ).items():
        sample_metrics = []
        for seed in SEEDS:
            vectors = normalize_rows(
                to_csr_matrix(
                    compute_tfidf_vectors(
                        read_token_batch(index, sample_documents(documents, seed, SPACE_CLASSES, 40)), context
                    ),
                    semantic_space.words,
                )
                @ semantic_space.vectors
            )
            scores, is_same_class = vectors[::40] @ vectors.T, classes == np.arange(5)[:, None]
            recalls = ((scores > 0.25) & is_same_class).sum(axis=1) / 40
            sample_metrics.append(
                [*recalls, is_same_class[scores > 0.25].mean(), (scores.argmax(axis=0) == classes).mean()]
            )
        rows.append([name, *(f"{value:.2f}" for value in np.mean(sample_metrics, axis=0))])
    print_table(["Space", *SPACE_CLASSES, "Precision", "Nearest reference is right"], rows)


def run_word_measures_experiment(benchmark):
    """Compute Spearman's correlation with human ratings over all pairs. An out-of-vocabulary word scores 0."""
    context, semantic_space = (
        ScoringContext.from_lexicons(benchmark.client.lexicons),
        build_definition_space(benchmark, space.EIGENVECTORS),
    )

    def compute_space_similarity(left, right, _):
        a, b = (
            to_csr_matrix(SparseRows.from_single_keys(words), semantic_space.words) @ semantic_space.vectors
            for words in (left, right)
        )
        return a @ b.T

    measures = {name: get_similarity(name).term_similarity for name in ("cd_sim", "cl_sim", "zw_sim", "hownet")} | {
        "space": compute_space_similarity
    }
    rows = []
    for path in sorted((benchmark.data_directory / "lexicons/gold").glob("*.tsv")):
        pairs = read_table(path)
        left, right = (hash_terms(normalize_term(pair[side]) for pair in pairs) for side in (0, 1))
        scores = (measure(left, right, context).diagonal() for measure in measures.values())
        rows.append(
            [
                path.stem,
                *(
                    f"{spearmanr(measure_scores, [float(pair[2]) for pair in pairs])[0]:.2f}"
                    if np.ptp(measure_scores)
                    else "-"
                    for measure_scores in scores
                ),
            ]
        )
    print_table(["Set", *(f"`{name}`" for name in measures)], rows)
