"""Labelling, clustering and similar-document quality on the topic sets, compared with scikit-learn and OpenSearch."""

import functools
import multiprocessing
import random
import warnings

import numpy as np
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_mutual_info_score, normalized_mutual_info_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from benchmarks import peers
from benchmarks.datasets import TOPIC_SETS, append_mean_row, print_table

SAMPLE_COUNT = 20
SOURCE_DOCUMENT_COUNT = 500


def split_train_test(documents):
    """Split `documents` 70:30 into training and test documents by line number."""
    train = [document for position, document in enumerate(documents) if position % 10 < 7]
    test = [document for position, document in enumerate(documents) if position % 10 >= 7]
    return train, test


def sample_documents(documents, seed, classes=5, class_size=20):
    """Sample `class_size` documents per class. `classes` is a list of labels or the number of labels to sample."""
    rng, by_label = random.Random(seed), {}
    for document in documents:
        by_label.setdefault(document["label"], []).append(document)
    labels = rng.sample(sorted(by_label), classes) if isinstance(classes, int) else classes
    return [document for label in labels for document in rng.sample(by_label[label], class_size)]


@functools.cache
def tokenize_corpus(benchmark, name):
    documents = benchmark.read_documents(name)
    with multiprocessing.Pool() as pool:
        token_lists = pool.map(peers.tokenize_plain, [document["text"] for document in documents], 100)
    return {document["_id"]: tokens for document, tokens in zip(documents, token_lists, strict=True)}


def create_tfidf_vectorizer():
    return TfidfVectorizer(analyzer=list, sublinear_tf=True)


def create_training_index(benchmark, name):
    index = benchmark.client.index(f"{name}-train")
    if index.name not in benchmark.client.indexes():
        index.add(split_train_test(benchmark.read_documents(name))[0])
    return index


def benchmark_labelling(benchmark):
    rows = []
    for name in TOPIC_SETS:
        (train, test), tokens_by_id = split_train_test(benchmark.read_documents(name)), tokenize_corpus(benchmark, name)
        vectorizer, expected_labels = create_tfidf_vectorizer(), np.array([document["label"] for document in test])
        train_vectors = vectorizer.fit_transform([tokens_by_id[document["_id"]] for document in train])
        test_vectors = vectorizer.transform([tokens_by_id[document["_id"]] for document in test])
        models = (KNeighborsClassifier(10, metric="cosine"), LinearSVC())
        peer_accuracies = [
            float(
                model.fit(train_vectors, [document["label"] for document in train]).score(test_vectors, expected_labels)
            )
            for model in models
        ]
        predictions = create_training_index(benchmark, name).classify([document["text"] for document in test]).results
        is_correct, is_confident = (
            np.array([prediction.label for prediction in predictions]) == expected_labels,
            np.array([prediction.confidence >= 0.8 for prediction in predictions]),
        )
        rows.append(
            [
                name,
                *peer_accuracies,
                float(is_correct.mean()),
                float(is_confident.mean()),
                float(is_correct[is_confident].mean()),
            ]
        )
    print_table(
        ["Set", "KNN, k = 10", "LinearSVC", "synrank", "Share with confidence ≥ 0.8", "Their accuracy"],
        append_mean_row(rows),
    )


def compute_assignments(index, sample, **options):
    clusters = index.cluster(ids=[document["_id"] for document in sample], **options).clusters
    cluster_indices = {id: cluster_index for cluster_index, cluster in enumerate(clusters) for id in cluster.ids}
    return [cluster_indices[document["_id"]] for document in sample]


def benchmark_clustering(benchmark):
    rows = []
    for name in TOPIC_SETS:
        documents, tokens_by_id, index, scores = (
            benchmark.read_documents(name),
            tokenize_corpus(benchmark, name),
            benchmark.get_index(name),
            [],
        )
        for seed in range(SAMPLE_COUNT):
            sample = sample_documents(documents, seed)
            expected_labels, vectors = (
                [document["label"] for document in sample],
                create_tfidf_vectorizer().fit_transform([tokens_by_id[document["_id"]] for document in sample]),
            )
            with warnings.catch_warnings(action="ignore"):
                kmeans = KMeans(5, n_init=10, random_state=0).fit_predict(vectors)
                spectral = SpectralClustering(5, affinity="cosine", random_state=0).fit_predict(vectors)
            assignments = compute_assignments(index, sample)
            nmi = [
                normalized_mutual_info_score(expected_labels, predicted)
                for predicted in (kmeans, spectral, assignments)
            ]
            scores.append([*nmi, adjusted_mutual_info_score(expected_labels, assignments), len(set(assignments))])
        rows.append([name, *np.mean(scores, axis=0).tolist()])
    print_table(
        ["Set", "K-means, told k", "Spectral, told k", "synrank, not told", "Its AMI", "Its clusters"],
        append_mean_row(rows),
    )


def benchmark_similar_documents(benchmark):
    """Measure precision@10, where a hit is correct if it has the source's class. A missing hit counts as incorrect."""
    rows = []
    for name in ("zh-fudan10", "zh-sogou"):
        documents, tokens_by_id = benchmark.read_documents(name), tokenize_corpus(benchmark, name)
        labels_by_id = {document["_id"]: document["label"] for document in documents}
        ids, vectors = list(labels_by_id), create_tfidf_vectorizer().fit_transform(list(tokens_by_id.values()))
        index, precisions = benchmark.get_index(name), []
        sources = {id: {"text": " ".join(tokens)} for id, tokens in tokens_by_id.items()}
        with peers.PeerIndex(benchmark.engine, sources, {"text": peers.build_text_mapping("whitespace")}) as peer_index:
            for position in range(0, len(ids), len(ids) // SOURCE_DOCUMENT_COUNT):
                nearest = np.argsort(-(vectors @ vectors[position].T).toarray().ravel())[:11]
                rankings = (
                    [hit["_id"] for hit in peer_index.find_similar(ids[position])],
                    [ids[other] for other in nearest if other != position][:10],
                    [hit.id for hit in index.similar(ids[position]).hits],
                )
                precisions.append(
                    [
                        sum(labels_by_id[id] == labels_by_id[ids[position]] for id in ranking) / 10
                        for ranking in rankings
                    ]
                )
        rows.append([name, *np.mean(precisions, axis=0).tolist()])
    print_table(["Set", "more_like_this", "TF-IDF cosine", "synrank"], rows)
