"""Commands that cluster, label and build the semantic space."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from synrank.cli import common
from synrank.cli.common import (
    common_options,
    create_client,
    drop_unset,
    format_table,
    print_result,
    read_argument,
    sanitize_text,
)

if TYPE_CHECKING:
    from synrank.client.index import Index
    from synrank.offline.results import Clustering

_MAX_MATRIX_COLUMNS = 25
_label_options = common.combine_options(
    common.filter_option,
    common.method_option,
    click.option("--algorithm", type=click.Choice(["knn", "bayes", "bayes_expanded"]), help="[default: knn]"),
    click.option("-k", "--k", type=int, help="Neighbours that vote [default: 10]."),
    click.option("--min-confidence", type=float, help="Abstain below this, 0 to 1."),
)


@click.command("cluster")
@click.argument("name")
@click.option("--query", "-q", help="Cluster this query's results [default: the whole index].")
@click.option("--id", "ids", multiple=True, help="Or these documents.")
@click.option("--size", "-n", type=int, help="Results of the query to cluster [default: 100].")
@common.filter_option
@common.method_option
@click.option(
    "--algorithm",
    type=click.Choice(["modularity", "greedy", "affinity", "spectral", "kmeans"]),
    help="[default: modularity]",
)
@click.option("-k", "--k", type=int, help="Clusters, for spectral and kmeans.")
@click.option("--threshold", type=float, help="The similarity that makes a link, for greedy [default: 0.18].")
@click.option("--output", "-o", type=click.Path(dir_okay=False), help="Also write a .json, .csv or .html file.")
@common_options
def cluster_documents(name: str, output: str | None, **options: Any) -> None:
    """Group documents by subject."""
    if output and not output.lower().endswith((".json", ".csv", ".html", ".htm")):
        raise click.UsageError("--output must end in .json, .csv or .html.")
    index = create_client().index(name)
    clustering = index.cluster(**drop_unset(**options))
    if output:
        _write_clusters(index, clustering, options["method"], output)
    print_result(clustering, _format_clusters(index, clustering))


@click.command("label")
@click.argument("name")
@_label_options
@click.option("--write", is_flag=True, help="Store a prediction for each document that has no label.")
@click.option("--field", help="The field for predictions [default: predicted_label].")
@common_options
def label_documents(name: str, **options: Any) -> None:
    """Learn categories from the labelled documents, and report the accuracy."""
    if options["field"] is not None and not options["write"]:
        raise click.UsageError("--field names the field that --write stores. Add --write.")
    report = create_client().index(name).label(**drop_unset(**options))
    columns = list(dict.fromkeys([*report.confusion, *(name for row in report.confusion.values() for name in row)]))
    if len(columns) <= _MAX_MATRIX_COLUMNS:
        rows = [[true_label, *(row.get(name, 0) for name in columns)] for true_label, row in report.confusion.items()]
        lines = format_table(["true \\ predicted", *(name or "(none)" for name in columns)], rows)
    else:
        lines = format_table(
            ["label", "documents", "right"],
            [(true_label, sum(row.values()), row.get(true_label, 0)) for true_label, row in report.confusion.items()],
        )
    lines.append(f"Cross-validated accuracy: {report.accuracy:.3f} on {report.labelled:,} labelled documents.")
    if report.written is not None:
        lines.append(
            f"Stored {report.written:,} predictions; skipped {report.skipped:,} documents that were edited meanwhile."
        )
    elif report.unlabelled:
        lines.append(f"Documents with no label: {report.unlabelled:,}. Add --write to store predictions for them.")
    print_result(report, lines)


@click.command("classify")
@click.argument("name")
@click.argument("texts", nargs=-1, required=True, metavar="TEXT...")
@_label_options
@common_options
def classify_texts(name: str, texts: Sequence[str], **options: Any) -> None:
    """Label some texts from an index's labelled documents."""
    classification = create_client().index(name).classify(list(map(read_argument, texts)), **drop_unset(**options))
    rows = [
        (prediction.label or "-", prediction.confidence, " ".join(neighbour.id for neighbour in prediction.neighbours))
        for prediction in classification.results
    ]
    print_result(classification, format_table(["label", "confidence", "neighbours"], rows))


@click.command("space")
@click.argument("name", required=False)
@click.option(
    "--definitions", type=click.Path(), help="Rows of a word and its definition [default: the index's documents]."
)
@click.option("--headwords", type=click.IntRange(10, 20_000), help="[default: 8000]")
@click.option("--eigenvectors", type=click.IntRange(1, 500), help="[default: 100; the paper takes 2]")
@common_options
def build_space(name: str | None, definitions: str | None, **options: Any) -> None:
    """Build the semantic space for the space method: for one index, or without NAME for this machine."""
    if not (name or definitions):
        raise click.UsageError("Give an index's NAME, --definitions, or both.")
    word_count = create_client().build_space(name, definitions, **drop_unset(**options))
    print_result({"words": word_count}, [f"Built a space of {word_count:,} words. Use it with --method space."])


def _format_clusters(index: Index, clustering: Clustering) -> Iterator[str]:
    field_mapping = index.get_field_mapping()
    for cluster in clustering.clusters:
        yield f"{click.style(sanitize_text(cluster.label), bold=True)}  ({len(cluster.ids):,})"
        yield "    keywords: " + sanitize_text(", ".join(cluster.keywords))
        headline = field_mapping.get_headline(index.get(cluster.typical).document)
        yield "    typical: " + sanitize_text(f"{cluster.typical}  {headline}")
    document_count = sum(len(cluster.ids) for cluster in clustering.clusters)
    yield f"{len(clustering.clusters)} clusters of {document_count:,} documents"
    if clustering.quality:
        yield "Against their labels: entropy {entropy:.3f}, purity {purity:.3f}, NMI {nmi:.3f}".format(
            **clustering.quality.to_dict()
        )


def _write_clusters(index: Index, clustering: Clustering, method: str, path: str) -> None:
    import io

    from synrank.cli.output import open_output
    from synrank.indexer.documents.doc_values import encode_json
    from synrank.indexer.files.writers import write_csv

    with open_output(path) as file:
        if path.lower().endswith(".csv"):
            rows = (
                {"id": id, "cluster": cluster_id, "label": cluster.label, "typical": id == cluster.typical}
                for cluster_id, cluster in enumerate(clustering.clusters, 1)
                for id in cluster.ids
            )
            with io.TextIOWrapper(file, "utf-8-sig", newline="") as text:
                write_csv(text, ["id", "cluster", "label", "typical"], rows)
        else:
            file.write(
                encode_json(clustering)
                if path.lower().endswith(".json")
                else index.render_cluster_report(clustering, method).encode()
            )
