"""Cross-validation of an index's labels, and storage of predictions for its unlabelled documents."""

from collections import Counter
from collections.abc import Iterator

from synrank.core.errors import InvalidInputError
from synrank.indexer.catalog import Catalog, OpenIndex
from synrank.indexer.documents.columns import Column
from synrank.indexer.documents.field_mapping import DEFAULT_FIELD_ALIASES
from synrank.indexer.engines.interface import to_token_batch
from synrank.indexer.ingest.operations import Operation
from synrank.indexer.ingest.pipeline import ingest_operations
from synrank.offline.labelling.labeller import Labeller, select_documents
from synrank.offline.requests import LabelOptions
from synrank.reranker.results import Result

DEFAULT_PREDICTION_FIELD = "predicted_label"


class LabelReport(Result):
    labelled: int
    unlabelled: int
    accuracy: float
    """Measured by five-fold cross-validation, or with fewer folds if no label has five documents."""
    confusion: dict[str, dict[str, int]]
    written: int | None = None
    skipped: int | None = None
    """The number of documents skipped because they were modified during prediction."""
    warnings: list[str] | None = None


def label_index(catalog: Catalog, name: str, options: LabelOptions, output_field: str | None = None) -> LabelReport:
    """Cross-validate index `name`. If `output_field` is set, write predictions for unlabelled documents to it."""
    index = catalog.open_index(name, fresh=True)
    if output_field is not None:
        _validate_output_field(index, output_field)
    elif options.min_confidence:
        raise InvalidInputError(
            "min_confidence applies only to stored predictions. Add --write (write=True).", "min_confidence"
        )
    labeller = Labeller(index, options)
    confusion = labeller.compute_confusion_matrix()
    correct_count, total_count = (
        sum(row.get(true_label, 0) for true_label, row in confusion.items()),
        sum(sum(row.values()) for row in confusion.values()),
    )
    report = LabelReport(
        labeller.labelled_count,
        index.store.count_documents(select_documents(index, options, labelled=False)),
        round(correct_count / total_count, 4),
        confusion,
    )
    report.warnings = labeller.warnings
    if output_field is not None:
        updates = _generate_predictions(index, labeller, options, output_field)
        counts = Counter(
            (outcome.ok, bool(operation.document[output_field]))
            for operation, outcome in ingest_operations(catalog, name, updates)
        )
        report.written, report.skipped = counts[True, True], counts[False, True] + counts[False, False]
    return report


def _validate_output_field(index: OpenIndex, field: str) -> None:
    """Raise `InvalidInputError` if `field` is blank, is a mapped field or is a default field alias."""
    settings = index.manifest.settings
    reserved = [settings.id_field, settings.title_field, settings.text_field, settings.label_field, *settings.fields]
    reserved += [name for names in DEFAULT_FIELD_ALIASES.values() for name in names]
    if not field.strip() or field.lower() in {name.lower() for name in reserved if name}:
        raise InvalidInputError(
            f"Predictions need a field of their own, such as {DEFAULT_PREDICTION_FIELD}, not {field!r}.", "field"
        )


def _generate_predictions(
    index: OpenIndex, labeller: Labeller, options: LabelOptions, field: str
) -> Iterator[Operation]:
    """Yield updates that are conditional on each document's digest, so concurrent edits are preserved."""
    unlabelled_filter = select_documents(index, options, labelled=False)
    for batch in index.store.scan_documents([Column.SOURCE, Column.TOKEN_STREAM], unlabelled_filter):
        for document, prediction in zip(
            batch,
            labeller.predict_labels(to_token_batch(batch), options.min_confidence),
            strict=True,
        ):
            if prediction.label or document.source.get(field) is not None:
                changes = {
                    field: prediction.label,
                    f"{field}_confidence": prediction.confidence if prediction.label else None,
                }
                yield Operation(changes, "update", document.id, expected_digest=document.digest)
