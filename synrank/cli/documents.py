"""Commands that manage indexes and their documents."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import IO, Any

import click

from synrank.cli.common import (
    common_options,
    create_client,
    filter_option,
    format_table,
    print_result,
    sanitize_text,
)
from synrank.cli.settings import build_settings, settings_options
from synrank.cli.signals import exit_on_sigterm


@click.command("indexes")
@common_options
def list_indexes() -> None:
    """List the indexes."""
    client = create_client()
    statuses = [client.index(name).status() for name in client.indexes()]
    rows = format_table(["index", "documents"], [(status.name, status.documents) for status in statuses])
    print_result({"indexes": statuses}, rows if statuses else [f"There are no indexes in {client.engine.description}."])


@click.command("status")
@click.argument("name")
@common_options
def show_status(name: str) -> None:
    """Show an index's size and settings."""
    status = create_client().index(name).status()
    properties = {
        **status.to_dict(),
        **{key: value for key, value in status.settings.items() if value not in (None, {})},
    }
    lines = [
        f"{key}: {sanitize_text(value)}" for key, value in properties.items() if key not in ("settings", "warnings")
    ]
    if status.unanalysed:
        lines.append(f"Run 'synrank catch-up {name}' to make the unanalysed documents searchable.")
    print_result(status, lines)


@click.command("get")
@click.argument("name")
@click.argument("id")
@common_options
def get_document(name: str, id: str) -> None:
    """Print a document with its keywords and codes."""
    document = create_client().index(name).get(id)
    properties = {**document.document, "(keywords)": " ".join(document.keywords), "(codes)": " ".join(document.codes)}
    print_result(document, (f"{sanitize_text(key)}: {sanitize_text(value)}" for key, value in properties.items()))


@click.command("update")
@click.argument("name")
@click.argument("id")
@click.argument("changes")
@common_options
def update_document(name: str, id: str, changes: str) -> None:
    """Change some fields of a document. CHANGES is JSON, such as '{"price": 9}'."""
    from synrank.core.parsing import convert_value, parse_json

    outcome = create_client().index(name).update(id, convert_value(parse_json(changes, "CHANGES"), dict[str, Any]))
    print_result(outcome, [f"{sanitize_text(id)}: {outcome.result}"])


@click.command("delete")
@click.argument("name")
@click.argument("ids", nargs=-1, metavar="[ID]...")
@filter_option
@common_options
def delete_documents(name: str, ids: Sequence[str], filters: dict[str, Any]) -> None:
    """Delete documents by id, or all that match every --filter."""
    from synrank.indexer.ingest.operations import Operation

    if bool(ids) == bool(filters):
        raise click.UsageError("Give either ID... or --filter.")
    if filters:
        deleted_count = create_client().index(name).delete_documents(filters=filters)
        print_result({"deleted": deleted_count}, [f"Deleted {deleted_count:,} documents from {name!r}."])
        return
    results = (
        create_client().index(name).write_operations((Operation(action="delete", id=id) for id in ids), create=False)
    )
    outcomes = [outcome for _, outcome in results]
    print_result(
        {"results": outcomes},
        (sanitize_text(f"{outcome.id}: {outcome.error or outcome.result}") for outcome in outcomes),
    )
    sys.exit(any(outcome.result != "deleted" for outcome in outcomes))


@click.command("export")
@click.argument("name")
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False),
    help="A .jsonl, .jsonl.gz or .csv file [default: standard output].",
)
@click.option("--format", "output_format", type=click.Choice(["jsonl", "csv"]), help="[default: by the file extension]")
@common_options
def export_documents(name: str, output: str | None, output_format: str | None) -> None:
    """Export every document with all its fields."""
    import io

    from synrank.cli.output import open_output
    from synrank.indexer.documents.doc_values import encode_json
    from synrank.indexer.files.writers import write_csv

    if (output or "").lower().endswith((".xlsx", ".xls", ".tsv")):
        raise click.UsageError("--output must be a JSONL or CSV file.")
    index = create_client().index(name)
    documents = index.export()
    file: IO[bytes]
    with open_output(output) as file:
        if output_format == "csv" or (
            output_format is None and (output or "").lower().removesuffix(".gz").endswith(".csv")
        ):
            columns = list({key: None for document in documents for key in document})
            text = io.TextIOWrapper(file, "utf-8-sig", newline="")  # Excel needs the BOM to read Chinese.
            write_csv(text, columns, index.export())
            text.detach()
        else:
            file.writelines(encode_json(document) + b"\n" for document in documents)


@click.command("rebuild")
@click.argument("name")
@settings_options
@common_options
def rebuild_index(name: str, **settings: Any) -> None:
    """Analyse every document again, with new settings, while the index continues to serve requests.

    Omitted settings are unchanged. --field 'F^0' stops searching a field, and --text-field '' restores the default
    field names.
    """
    from synrank.cli.loading import create_progress_bar

    exit_on_sigterm()
    index = create_client().index(name)
    with create_progress_bar(total=index.status().documents, unit=" documents") as progress_bar:
        index.rebuild(progress=progress_bar.update, **build_settings(**settings))
    status = index.status()
    print_result(status, [f"Rebuilt {name!r}: {status.documents:,} documents."])


@click.command("catch-up")
@click.argument("name")
@click.option("--thorough", is_flag=True, help="Read every document, to find those edited in place as well.")
@common_options
def catch_up_index(name: str, thorough: bool) -> None:
    """Analyse documents that were written directly to the cluster."""
    outcomes = create_client().index(name).catch_up(thorough=thorough)
    failed = [outcome for outcome in outcomes if not outcome.ok]
    lines = [
        *(sanitize_text(f"{outcome.id}: {outcome.error}") for outcome in failed),
        f"Analysed {len(outcomes) - len(failed):,} documents.",
    ]
    print_result({"analysed": len(outcomes) - len(failed), "errors": failed}, lines)
    sys.exit(bool(failed))


@click.command("drop")
@click.argument("name")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@common_options
def drop_index(name: str, yes: bool) -> None:
    """Delete an index and all its documents."""
    client = create_client()
    if not yes:
        if not sys.stdin.isatty():
            raise click.ClickException(f"{name!r} was not dropped: standard input is not a terminal. Add --yes.")
        click.confirm(f"Drop {name!r} from {client.engine.description}?", abort=True)
    client.index(name).drop()
    print_result({"dropped": name}, [f"Dropped {name!r} from {client.engine.description}."])
