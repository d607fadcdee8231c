"""The command that loads documents."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from synrank.cli.common import (
    common_options,
    create_client,
)
from synrank.cli.settings import build_settings, settings_options


@click.command("index")
@click.argument("name")
@click.argument("paths", nargs=-1, metavar="PATH...")
@settings_options
@click.option("--encoding", help="Such as gb18030, big5 or cp1252 [default: detected].")
@click.option("--folder-labels", is_flag=True, help="Label each file of a directory by its subdirectory.")
@click.option(
    "--rejected", type=click.Path(dir_okay=False), help="The file for rejected records [default: NAME.rejected.jsonl]."
)
@click.option("--sync", is_flag=True, help="Also delete the documents that PATH... lacks.")
@click.option("--yes", "-y", is_flag=True, help="Let --sync or --from-index delete over half of the index.")
@click.option("--from-index", metavar="SOURCE", help="Copy a cluster's ordinary index, or sync an earlier copy.")
@click.option("--from-engine", metavar="URL", help="The cluster that holds SOURCE [default: --engine].")
@click.option("--since-field", metavar="F", help="With --from-index, read only what changed by this date or number.")
@common_options
def index_documents(
    name: str, paths: Sequence[str], encoding: str | None, folder_labels: bool, rejected: str | None,
    sync: bool, yes: bool, from_index: str | None, from_engine: str | None, since_field: str | None, **settings: Any,
) -> None:  # fmt: skip
    """Add documents from JSONL, JSON, CSV, TSV, xlsx, .gz, a directory, or - for standard input."""
    from synrank.cli.loading import LoadReport, create_progress_bar

    if bool(paths) == bool(from_index) or (not from_index and (from_engine or since_field)):
        raise click.UsageError(
            "Give either PATH... or --from-index. --from-engine and --since-field go with the second."
        )
    if from_index and (encoding or folder_labels):
        raise click.UsageError("--encoding and --folder-labels apply to files, not to --from-index.")
    client = create_client()
    index = client.index(name, **build_settings(**settings))
    report = LoadReport(name, client.engine.description, rejected)
    if from_index:
        results = index.copy_from(
            from_index,
            engine=from_engine,
            since_field=since_field,
            allow_mass_deletion=yes,
            on_warning=report.add_warning,
        )
        with create_progress_bar(unit=" documents") as progress_bar:
            report.consume_results(results, progress_bar)
        report.print_summary()
        return
    file_load = index.create_file_load(
        paths,
        encoding=encoding,
        folder_labels=folder_labels,
        sync=sync,
        allow_mass_deletion=yes,
        on_warning=report.add_warning,
    )
    if rejected and file_load.reader.has_input(Path(rejected)):
        raise click.UsageError(f"--rejected would overwrite {rejected}, which is an input. Name another file.")
    with create_progress_bar(total=file_load.reader.total_bytes, unit="B", unit_scale=True) as progress_bar:
        report.consume_results(file_load.write_files(progress_bar.update), progress_bar)
    report.print_summary(file_load.audit.repeat_count)
