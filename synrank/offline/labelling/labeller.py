"""Label prediction for an index. The model is fitted on demand and refitted when the labels change."""

import threading
import time
import warnings
from collections import Counter
from collections.abc import Iterator

import msgspec
import numpy as np
from cachetools import LRUCache

from synrank.core.errors import ConflictError
from synrank.core.kernels import I64
from synrank.core.sparse_rows import SparseRows
from synrank.indexer.artifacts import Artifact
from synrank.indexer.catalog import OpenIndex, cache_per_index
from synrank.indexer.documents.columns import Column
from synrank.indexer.documents.parsed_document import get_epoch_milliseconds
from synrank.indexer.engines.interface import Filter, ScanFilter, to_token_batch
from synrank.indexer.statistics import create_sample_filter
from synrank.lexicon.analysis.token_batch import TokenBatch
from synrank.offline.comparison_limits import check_comparison_cost
from synrank.offline.labelling import classifiers
from synrank.offline.labelling.classifiers import Classifier
from synrank.offline.requests import ClassifyRequest, LabelOptions
from synrank.offline.results import Classification, Neighbour, Prediction
from synrank.reranker.context import ScoringContext
from synrank.reranker.query.filters import parse_filters
from synrank.reranker.similarity import get_similarity

SAMPLE_SIZE = 20_000
"""Above this many labelled documents, the model is fitted on a deterministic sample of about this size."""
_DEFAULT_NEIGHBOR_COUNT = 10
_MAX_REPORTED_NEIGHBORS = 5
_MAX_CACHED_MODELS = 64
_MAX_CACHED_DOCUMENTS = 2 * SAMPLE_SIZE
"""The total over an index's cached models."""
_FOLD_COUNT = 5
_FAST_FIT_SECONDS = 1.0
_REFIT_INTERVAL_FACTOR = 10
"""A model slower to fit than `_FAST_FIT_SECONDS` is reused for at least this multiple of its fit time."""


def select_documents(index: OpenIndex, options: LabelOptions, *, labelled: bool) -> ScanFilter:
    """Return the scan filter for the documents that match `options.filters` and have, or lack, a label."""
    label_filter = Filter(index.manifest.settings.label_field or "label", negated=not labelled)
    return ScanFilter(filters=[label_filter, *parse_filters(options.filters, index, strict=True)])


class Labeller:
    def __init__(self, index: OpenIndex, options: LabelOptions) -> None:
        options.check_options()
        start_time, self._scan_timestamp = time.monotonic(), get_epoch_milliseconds()
        self._options, self._method, self._context = (
            options,
            get_similarity(options.method),
            ScoringContext.from_index(index),
        )
        scan_filter = select_documents(index, options, labelled=True)
        self.labelled_count = index.store.count_documents(scan_filter)
        self._sample_range = create_sample_filter(self.labelled_count, SAMPLE_SIZE).sample_range
        self._scanned_ids = set[str]()
        ids, labels, rows = list[str](), list[str](), list[SparseRows]()
        for batch in index.store.scan_documents(
            [Column.SOURCE, Column.TOKEN_STREAM], ScanFilter(self._sample_range, scan_filter.filters)
        ):
            self._scanned_ids.update(document.id for document in batch)
            batch = [document for document in batch if index.mapper.field_mapping.get_label(document.source)]
            ids += [document.id for document in batch]
            labels += [index.mapper.field_mapping.get_label(document.source) or "" for document in batch]
            rows.append(self._transform_texts(to_token_batch(batch)))
        self.class_names = sorted(set(labels))
        if len(self.class_names) < 2:
            summary = f"only the label {self.class_names[0]!r}" if self.class_names else "no labelled document"
            summary += " within the filters" if options.filters else ""
            raise ConflictError(
                f"Index {index.name!r} has {summary}; labelling requires at least two labels. "
                f"Label some documents, or set the label field with 'synrank rebuild {index.name} --label-field F'."
            )
        order = np.argsort(ids)  # Make the model independent of the scan order.
        self._ids, self._rows = [ids[row_index] for row_index in order], SparseRows.stack_rows(rows).take_rows(order)
        self._classes: I64 = np.searchsorted(self.class_names, labels)[order]
        self._classifier = self._fit_classifier(self._rows, self._classes)
        self._fit_end_time = time.monotonic()
        self._fit_seconds = self._fit_end_time - start_time

    def is_current(self, index: OpenIndex, *, is_filtered: bool) -> bool:
        """Return whether the labelled documents are unchanged, or refitting is still throttled.

        With `is_filtered` there is no throttle and the ids are compared, because a stale model would reveal documents
        that have left the filters, which a condition on `now` can cause without a write.
        """
        if (
            not is_filtered
            and self._fit_seconds > _FAST_FIT_SECONDS
            and time.monotonic() - self._fit_end_time < _REFIT_INTERVAL_FACTOR * self._fit_seconds
        ):
            return True
        store, filters = index.store, select_documents(index, self._options, labelled=True).filters
        if (
            store.count_documents(ScanFilter(filters=filters, stored_since=self._scan_timestamp))
            or store.count_documents(ScanFilter(filters=filters)) != self.labelled_count
        ):
            return False
        return not is_filtered or self._scanned_ids == {
            document.id
            for batch in store.scan_documents((), ScanFilter(self._sample_range, filters))
            for document in batch
        }

    def check_cost(self, text_count: int, character_count: int) -> None:
        """Raise InvalidInputError if comparing that many texts with the labelled documents exceeds the HTTP limits."""
        check_comparison_cost(self._method, text_count * len(self._ids), character_count // 2 * len(self._rows.keys))

    def predict_labels(self, texts: TokenBatch, min_confidence: float) -> Iterator[Prediction]:
        """Yield a prediction per text. Its label is None if its confidence is 0 or below `min_confidence`."""
        if not len(texts):
            return
        predictions = self._classifier.predict_proba(self._transform_texts(texts))
        for probabilities, neighbours, scores in zip(
            predictions.probabilities, predictions.neighbours.tolist(), predictions.similarities.tolist(), strict=True
        ):
            confidence = round(float(probabilities.max()), 4)
            reported_neighbors = [
                Neighbour(self._ids[row_index], self.class_names[self._classes[row_index]], round(score, 4))
                for row_index, score in zip(neighbours[:_MAX_REPORTED_NEIGHBORS], scores, strict=False)
                if score > 0 and confidence
            ]
            is_confident = confidence > 0 and confidence >= min_confidence
            yield Prediction(
                self.class_names[probabilities.argmax()] if is_confident else None, confidence, reported_neighbors
            )

    def compute_confusion_matrix(self) -> dict[str, dict[str, int]]:
        """Return cross-validated counts by true label, then predicted label ('' for no prediction)."""
        counts = {name: Counter[str]() for name in self.class_names}
        for train_indices, test_indices in _split_folds(self._classes):
            predictions = self._fit_classifier(
                self._rows.take_rows(train_indices), self._classes[train_indices]
            ).predict_proba(self._rows.take_rows(test_indices))
            for true_class, probabilities in zip(self._classes[test_indices], predictions.probabilities, strict=True):
                counts[self.class_names[true_class]][
                    self.class_names[probabilities.argmax()] if probabilities.any() else ""
                ] += 1
        return {name: dict(sorted(predicted_counts.items())) for name, predicted_counts in counts.items()}

    @property
    def warnings(self) -> list[str] | None:
        expanded = self._options.algorithm == "bayes_expanded"
        return (
            self._context.lexicons.get_hownet_warnings() if expanded else self._method.get_warnings(self._context)
        ) or None

    def _transform_texts(self, texts: TokenBatch) -> SparseRows:
        return classifiers.transform_texts(texts, self._options.algorithm, self._method, self._context)

    def _fit_classifier(self, rows: SparseRows, classes: I64) -> Classifier:
        options = self._options
        return classifiers.fit_classifier(
            rows,
            classes,
            len(self.class_names),
            options.algorithm,
            self._method,
            self._context,
            options.k or _DEFAULT_NEIGHBOR_COUNT,
        )


def _split_folds(classes: I64) -> list[tuple[I64, I64]]:
    """Return (train, test) row indices for up to `_FOLD_COUNT` folds, stratified by `classes`."""
    from sklearn.model_selection import KFold, StratifiedKFold

    # StratifiedKFold requires at least 2 folds, and one class with a member in every fold.
    max_class_size = int(np.bincount(classes).max())
    if max_class_size == 1:
        return list(KFold(min(_FOLD_COUNT, len(classes))).split(classes))
    splitter = StratifiedKFold(min(_FOLD_COUNT, max_class_size), shuffle=True, random_state=0)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # A class may be smaller than the fold count.
        return list(splitter.split(classes, classes))


_fit_lock = threading.Lock()


def get_labeller(index: OpenIndex, options: LabelOptions, scope_key: bytes = b"") -> Labeller:
    """Return the cached `Labeller` for `options`, and for the access scope of `index` that `scope_key` identifies.

    Refit it if the vocabulary or space version, or the labelled documents, changed.
    """
    key = (scope_key, msgspec.json.encode([options.method, options.algorithm, options.k, options.filters]))
    labellers = _get_cached_labellers(index)
    with _fit_lock:
        labeller = labellers.get(key)
        if labeller is None or not labeller.is_current(index, is_filtered=bool(scope_key or options.filters)):
            labellers.pop(key, None)
            labeller = labellers[key] = Labeller(index, options)
        return labeller


@cache_per_index(Artifact.VOCABULARY, Artifact.SPACE)
def _get_cached_labellers(index: OpenIndex) -> LRUCache[tuple[bytes, bytes], Labeller]:
    """Return the mutable cache of fitted labellers, which all access scopes share."""
    min_size = _MAX_CACHED_DOCUMENTS // _MAX_CACHED_MODELS
    return LRUCache(_MAX_CACHED_DOCUMENTS, lambda labeller: min(max(labeller.labelled_count, min_size), SAMPLE_SIZE))


def classify_texts(
    index: OpenIndex, request: ClassifyRequest, *, bounded: bool = False, scope_key: bytes = b""
) -> Classification:
    """Label `request.texts`. `bounded` applies the work limits of an HTTP request."""
    labeller, texts = get_labeller(index, request, scope_key), request.texts
    if bounded:
        labeller.check_cost(len(texts), sum(map(len, texts)))
    batches = (index.mapper.analyze_texts(texts[start : start + 1_000]) for start in range(0, len(texts), 1_000))
    return Classification(
        [prediction for batch in batches for prediction in labeller.predict_labels(batch, request.min_confidence)],
        labeller.warnings,
    )
