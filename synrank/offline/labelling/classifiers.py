"""Classifiers that are fitted on rows with class ids and predict a probability per class."""

from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from synrank.core.kernels import F32, I64
from synrank.core.ordinal_map import OrdinalMap
from synrank.core.sparse_rows import SparseRows
from synrank.lexicon.analysis.token_batch import TokenBatch
from synrank.offline.labelling.linear_svm import LinearSvm
from synrank.offline.nearest_neighbors import select_top_columns
from synrank.reranker.context import ScoringContext
from synrank.reranker.similarity.dense_vectors import normalize_rows, to_csr_matrix
from synrank.reranker.similarity.interface import Similarity

Algorithm = Literal["knn", "bayes", "bayes_expanded"]

_KNN_FEATURES = 64
_TEXT_WEIGHT = 0.75
_SOFTMAX_SCALE = 4.0
_MAX_SVM_CLASSES = 100


@dataclass
class Predictions:
    probabilities: F32
    """Shape (texts, classes). A row is all zeros if its text shares no feature with the training set."""
    neighbours: I64
    similarities: F32


class Classifier(Protocol):
    def predict_proba(self, rows: SparseRows) -> Predictions: ...


def transform_texts(texts: TokenBatch, algorithm: Algorithm, method: Similarity, context: ScoringContext) -> SparseRows:
    """Return the feature rows for `algorithm`: `method`'s vectors for knn, otherwise TF-IDF."""
    if algorithm == "knn":
        return method.transform_texts(texts, context)
    term_counts, _ = context.mapper.stop_words.count_content_terms(texts)
    return term_counts.with_values(
        term_counts.values * np.log(context.statistics.words.compute_inverse_frequency(term_counts.keys) + 0.01)
    )


def fit_classifier(
    rows: SparseRows,
    classes: I64,
    class_count: int,
    algorithm: Algorithm,
    method: Similarity,
    context: ScoringContext,
    k: int,
) -> Classifier:
    """Fit a classifier. `classes` holds each row's id in range(`class_count`); a class may have no rows."""
    if algorithm != "knn":
        return NaiveBayes(rows, classes, class_count, context, expanded=algorithm == "bayes_expanded")
    if method.name == "auto" and 1 < len(set(classes.tolist())) <= _MAX_SVM_CLASSES and len(rows.keys):
        return MarginKnn(rows, classes, class_count, method, context, k)
    return Knn(rows, classes, class_count, method, context, k)


class Knn:
    """Similarity-weighted voting among the `k` nearest labelled texts."""

    _vote_exponent = 2

    def __init__(
        self, rows: SparseRows, classes: I64, class_count: int, method: Similarity, context: ScoringContext, k: int
    ) -> None:
        self._score_blocks = method.build_block_scorer(rows, context)
        self._classes, self._class_count, self._k = classes, class_count, k

    def predict_proba(self, rows: SparseRows) -> Predictions:
        blocks = list(self._score_blocks(rows, lambda _, scores: select_top_columns(scores, self._k)))
        return self._aggregate_votes(*map(np.concatenate, zip(*blocks, strict=True)))

    def _aggregate_votes(self, neighbours: I64, similarities: F32) -> Predictions:
        votes = np.zeros((len(neighbours), self._class_count), np.float32)
        np.add.at(
            votes,
            (np.arange(len(neighbours))[:, None], self._classes[neighbours]),
            similarities.clip(min=0).astype(float) ** self._vote_exponent,
        )
        return Predictions(votes / np.maximum(votes.sum(axis=1, keepdims=True), 1e-12), neighbours, similarities)


class MarginKnn(Knn):
    """KNN on text vectors concatenated with a linear SVM's decision values.

    Texts are then near when they share discriminative terms. It is more accurate than plain KNN and than the SVM alone.
    """

    _vote_exponent = 8  # Margins raise all similarities, so a higher exponent is needed to separate the nearest.

    def __init__(
        self, rows: SparseRows, classes: I64, class_count: int, method: Similarity, context: ScoringContext, k: int
    ) -> None:
        super().__init__(_prune_features(rows), classes, class_count, method, context, k)
        self._svm = LinearSvm(rows, classes)
        self._directions = _normalize_margins(self._svm.decision_function(rows)[0])

    def predict_proba(self, rows: SparseRows) -> Predictions:
        margins, has_known_features = self._svm.decision_function(rows)
        directions = _normalize_margins(margins)

        def select_neighbors(row_indices: I64, scores: F32) -> tuple[I64, F32]:
            scores *= _TEXT_WEIGHT
            scores += np.einsum(
                "ic,jc->ij", directions[row_indices] * (1 - _TEXT_WEIGHT), self._directions, optimize=True
            )
            return select_top_columns(scores, self._k)

        predictions = self._aggregate_votes(
            *map(np.concatenate, zip(*self._score_blocks(_prune_features(rows), select_neighbors), strict=True))
        )
        # Neighbours selected by margin are overconfident, so blend their votes with the margins' softmax.
        svm_probabilities = np.zeros_like(predictions.probabilities)
        svm_probabilities[:, self._svm.classes] = np.exp(
            _SOFTMAX_SCALE * (margins - margins.max(axis=1, keepdims=True))
        )
        svm_probabilities /= svm_probabilities.sum(axis=1, keepdims=True)
        geometric_mean = np.sqrt((0.999 * predictions.probabilities + 0.001) * svm_probabilities)
        predictions.probabilities = geometric_mean * has_known_features[:, None]
        return predictions


class NaiveBayes:
    """The HowNet paper's classifier. With `expanded`, inputs are extended with related sememes' names."""

    def __init__(
        self, rows: SparseRows, classes: I64, class_count: int, context: ScoringContext, *, expanded: bool
    ) -> None:
        from sklearn.naive_bayes import MultinomialNB

        self._hownet = context.lexicons.require_hownet() if expanded else None
        self._terms, self._class_count = OrdinalMap.from_keys(np.append(rows.keys, 0)), class_count
        self._model = MultinomialNB().fit(to_csr_matrix(rows, self._terms), classes)

    def predict_proba(self, rows: SparseRows) -> Predictions:
        if self._hownet:
            sememes = self._hownet.expand_terms(rows)
            rows = SparseRows.concatenate_columns(
                [rows, sememes.expand_entries(self._hownet.name_words.take_rows(sememes.keys))]
            ).sum_duplicates()[0]
        matrix = to_csr_matrix(rows, self._terms)
        probabilities = np.zeros((len(rows), self._class_count), np.float32)
        probabilities[:, self._model.classes_] = (
            self._model.predict_proba(matrix) * (matrix.getnnz(axis=1) > 0)[:, None]
        )
        return Predictions(probabilities, np.zeros((len(rows), 0), np.int64), np.zeros((len(rows), 0), np.float32))


def _prune_features(rows: SparseRows) -> SparseRows:
    """Return each row's `_KNN_FEATURES` largest entries, L2-normalized."""
    return rows.select_entries(*rows.select_top_k(_KNN_FEATURES)).normalize_l2()


def _normalize_margins(margins: F32) -> F32:
    """Return `margins` with each row mean-centred and L2-normalized."""
    return normalize_rows(margins - margins.mean(axis=1, keepdims=True))
