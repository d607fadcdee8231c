"""Commands that run a service or check an installation."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

import click

from synrank.cli import common
from synrank.cli.common import create_client, engine_option, get_engine_option, print_result, print_warning

if TYPE_CHECKING:
    from flask import Flask

    from synrank.client.client import Client

DEMO_INDEX = "demo"


def _create_server_options(default_port: int) -> common.Decorator:
    return common.combine_options(
        click.option("--host", default="127.0.0.1", envvar="SYNRANK_HOST", show_default=True),
        click.option(
            "--port", type=click.IntRange(0, 65535), default=default_port, envvar="SYNRANK_PORT", show_default=True
        ),
        click.option(
            "--workers", type=click.IntRange(1), envvar="SYNRANK_WORKERS", help="[default: one for each core, up to 8]"
        ),
    )


@click.command("demo")
@_create_server_options(8700)
@click.option(
    "--open/--no-open", "open_browser", default=None, help="Open the console in a browser [default: on a desktop]."
)
@engine_option
def run_demo(host: str, port: int, workers: int | None, open_browser: bool | None) -> None:
    """Index a bundled sample and serve it."""
    import subprocess
    from importlib.resources import files

    click.echo(
        "Indexing the sample. The first run also compiles code and lexicons, which takes about a minute.", err=True
    )
    # Index in a subprocess, because an open index is not fork-safe and the server forks.
    engine_arguments = ["--engine", url] if (url := get_engine_option()) else []
    sample_path = str(files("synrank").joinpath("sample/documents.jsonl"))
    if exit_code := subprocess.run(
        [sys.executable, "-m", "synrank", "index", DEMO_INDEX, sample_path, *engine_arguments], check=False
    ).returncode:
        sys.exit(exit_code)
    is_desktop = sys.stdout.isatty() and (
        sys.platform == "darwin" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())
    )
    _start_service(host, port, workers, None, open_browser=is_desktop if open_browser is None else open_browser)


@click.command("serve")
@_create_server_options(8700)
@click.option(
    "--public-keys", type=click.Path(exists=True, dir_okay=False), help="A TOML file [default: SYNRANK_PUBLIC_KEYS]."
)
@engine_option
def serve_api(host: str, port: int, workers: int | None, public_keys: str | None) -> None:
    """Run the HTTP service and the console."""
    _start_service(host, port, workers, public_keys)


@click.command("proxy")
@_create_server_options(9201)
@common.method_option
@click.option("--window", type=int, default=100, show_default=True, help="Hits to rerank.")
@click.option(
    "--budget-ms",
    type=click.FloatRange(0),
    default=500,
    show_default=True,
    help="After this, hits keep the cluster's order.",
)
@engine_option
def serve_proxy(host: str, port: int, workers: int | None, method: str, window: int, budget_ms: float) -> None:
    """Run a reverse proxy that reranks searches on a cluster's own indices."""
    _enable_multiprocess_metrics()
    from synrank.api.proxy.app import create_proxy
    from synrank.api.proxy.plan import Options, pop_options
    from synrank.api.proxy.reranking import Reranker
    from synrank.api.proxy.upstream import Upstream
    from synrank.client.client import EMBEDDED, Client
    from synrank.reranker.context import ScoringContext

    upstream = Upstream(
        get_engine_option() or os.environ.get("SYNRANK_ENGINE", ""), os.environ.get("SYNRANK_ENGINE_CA_FILE")
    )
    defaults, client = pop_options({"synrank": {"method": method, "window": window}}, Options()), Client(EMBEDDED)
    app = create_proxy(upstream, Reranker(ScoringContext.from_lexicons(client.lexicons), budget_ms / 1000), defaults)
    _run_app(app, client, host, port, workers, f"Reranking searches for {upstream.url} at ", offline=False)


@click.command("doctor")
@common.common_options
def run_doctor() -> None:
    """Check the engine on a temporary index, and the lexicons."""
    from synrank.client.doctor import run_checks

    checks = run_checks(create_client())
    print_result(
        {"ok": all(check.state != "failed" for check in checks), "checks": checks},
        common.format_table(["check", "state", ""], [(check.name, check.state, check.detail) for check in checks]),
    )
    sys.exit(any(check.state == "failed" for check in checks))


def _start_service(
    host: str, port: int, workers: int | None, public_keys: str | None, *, open_browser: bool = False
) -> None:
    from pathlib import Path

    from synrank.api.access import Access, is_loopback

    access = Access.from_environment(Path(public_keys) if public_keys else None)
    if not (access.has_keys or is_loopback(host)):
        raise click.ClickException(f"Listening on {host} needs a key. Set SYNRANK_WRITE_KEY, SYNRANK_READ_KEY or both.")
    _enable_multiprocess_metrics()
    from synrank.api.app import create_app

    client = create_client()
    if not client.lexicons.hownet_directory.exists():
        print_warning("HowNet is not installed, so some methods are off. 'synrank lexicon install hownet' adds it.")
    _run_app(
        create_app(client, access),
        client,
        host,
        port,
        workers,
        f"Serving {client.engine.description} at ",
        open_browser=open_browser,
    )


def _run_app(
    app: Flask,
    client: Client,
    host: str,
    port: int,
    workers: int | None,
    ready_message: str,
    *,
    offline: bool = True,
    open_browser: bool = False,
) -> None:
    from synrank.api.server import run_server, warm_up
    from synrank.core.parallel import get_cpu_count

    def on_ready(url: str) -> None:
        click.echo(ready_message + url)
        if open_browser:
            click.launch(url)

    warm_up(client.lexicons, offline=offline)
    run_server(app, host, port, workers or min(get_cpu_count(), 8), on_ready)


def _enable_multiprocess_metrics() -> None:
    """Set PROMETHEUS_MULTIPROC_DIR, which aggregates workers' metrics. Call this before importing prometheus_client."""
    import atexit
    import shutil
    import tempfile

    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        metrics_directory = os.environ["PROMETHEUS_MULTIPROC_DIR"] = tempfile.mkdtemp(prefix="synrank-metrics-")
        parent_pid = os.getpid()
        atexit.register(
            lambda: shutil.rmtree(metrics_directory, ignore_errors=True) if os.getpid() == parent_pid else None
        )
