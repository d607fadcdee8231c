"""Helpers that start server subprocesses and send HTTP requests."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest
import urllib3

ROOT = Path(__file__).parents[2]
SYNRANK = [sys.executable, "-m", "synrank"]
http = urllib3.PoolManager(retries=False, timeout=60, maxsize=32)


def skip_or_fail(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, timeout_seconds=30, description="the condition"):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Waited {timeout_seconds} s for {description}."
        time.sleep(0.05)
    return result


def is_responding(url):
    try:
        return http.request("GET", url, timeout=5).status == 200
    except urllib3.exceptions.HTTPError:
        return False


def send_json(method, url, body=None, **options):
    """Send `body` as JSON and return the status code and the decoded response body."""
    reply = http.request(method, url, json=body, **options)
    return reply.status, json.loads(reply.data or b"null")


class ServerProcess:
    """A server subprocess in a new process group, with stdout and stderr captured in a temporary file."""

    def __init__(self, command, url, ready_path, env=None, timeout_seconds=180):
        self.url, self.command, self._ready_path, self._env, self._timeout_seconds = (
            url,
            command,
            ready_path,
            env or {},
            timeout_seconds,
        )
        self._log = tempfile.TemporaryFile()  # noqa: SIM115

    def spawn_process(self):
        environment = {**os.environ, **self._env}
        self.process = subprocess.Popen(
            self.command, stdout=self._log, stderr=self._log, env=environment, start_new_session=True
        )

    def start_server(self):
        self.spawn_process()
        wait_until(
            lambda: self.process.poll() is not None or is_responding(self.url + self._ready_path),
            self._timeout_seconds,
            self.url,
        )
        assert self.process.poll() is None, self.log
        return self

    def stop_server(self, signal_number=signal.SIGTERM):
        self.process.send_signal(signal_number)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(2 if signal_number == signal.SIGINT else 0 if signal_number == signal.SIGKILL else 30)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    @property
    def workers(self):
        return psutil.Process(self.process.pid).children()

    @property
    def log(self):
        return os.pread(self._log.fileno(), 1 << 24, 0).decode()

    def __enter__(self):
        return self.start_server()

    def __exit__(self, *_):
        self.stop_server(signal.SIGINT)


def create_synrank_server(home, *arguments, command="serve", workers=2, env=None):
    port = find_free_port()
    return ServerProcess(
        [*SYNRANK, command, "--port", str(port), "--workers", str(workers), *map(str, arguments)],
        f"http://127.0.0.1:{port}",
        "/_synrank/healthz" if command == "proxy" else "/healthz",
        {"SYNRANK_HOME": str(home), **(env or {})},
    )


def create_cluster_server(product, node_directory, env=None):
    """`product` is opensearch or elasticsearch. SYNRANK_TEST_<PRODUCT> overrides the script's default version."""
    port, version = find_free_port(), os.environ.get(f"SYNRANK_TEST_{product.upper()}", "")
    command = [str(ROOT / "scripts" / f"start-{product}"), str(port), version, str(node_directory)]
    return ServerProcess(command, f"http://127.0.0.1:{port}", "/_cluster/health?wait_for_status=yellow", env, 900)
