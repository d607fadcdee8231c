"""The commands that back up and restore an index."""

import click

from synrank.cli.common import common_options, create_client, print_result
from synrank.cli.signals import exit_on_sigterm


@click.command("backup")
@click.argument("name")
@click.argument("file", type=click.Path(dir_okay=False, readable=False))
@common_options
def back_up_index(name: str, file: str) -> None:
    """Write an index's documents, settings, synonyms and tuning to one file."""
    exit_on_sigterm()
    document_count = create_client().index(name).backup(file)
    print_result(
        {"index": name, "documents": document_count, "file": file},
        [f"Backed up {name!r} to {file}: {document_count:,} documents."],
    )


@click.command("restore")
@click.argument("file", type=click.Path(dir_okay=False))
@click.argument("name", required=False)
@click.option("--yes", "-y", is_flag=True, help="Replace an existing index of that name.")
@common_options
def restore_index(file: str, name: str | None, yes: bool) -> None:
    """Restore a backup on any engine, as NAME or under its original name."""
    from synrank.cli.loading import create_progress_bar

    exit_on_sigterm()
    client = create_client()
    with create_progress_bar(unit=" documents") as progress_bar:
        status = client.restore(file, name, replace=yes, progress=progress_bar.update).status()
    print_result(status, [f"Restored {status.name!r} in {client.engine.description}: {status.documents:,} documents."])
