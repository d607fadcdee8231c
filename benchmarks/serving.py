"""Runs synrank in subprocesses, as a CLI command or a server."""

import contextlib
import os
import subprocess

from benchmarks.peers import HttpClient
from tests.support.processes import SYNRANK, create_synrank_server


def start_command(benchmark, *arguments):
    environment = {**os.environ, "SYNRANK_HOME": str(benchmark.home), "SYNRANK_ENGINE": ""}
    return subprocess.Popen([*SYNRANK, *map(str, arguments)], env=environment, stdout=subprocess.DEVNULL)


def run_command(benchmark, *arguments):
    assert start_command(benchmark, *arguments).wait() == 0


@contextlib.contextmanager
def run_server(benchmark, command="serve", *arguments, setup=None, workers=2):
    """Run the server `command`. `setup` is Python source that the process executes before it starts."""
    server = create_synrank_server(
        benchmark.home, *arguments, command=command, workers=workers, env={"SYNRANK_ENGINE": ""}
    )
    if setup:
        server.command[1:3] = ["-c", f"{setup}; from synrank.cli.main import main; main()"]
    with server:
        server.http_client = HttpClient(server.url)
        yield server
