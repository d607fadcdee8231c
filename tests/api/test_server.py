"""Tests of `synrank serve` running as a subprocess."""

import json
import re
import select
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPResponse
from urllib.parse import quote

import pytest

from synrank.api.server import GUNICORN_SETTINGS
from tests.support.processes import SYNRANK, create_synrank_server, find_free_port, http, send_json, wait_until


def send_on_new_connection(method, url, body=None):
    """Send a request with `Connection: close`, so that requests are distributed across workers."""
    return send_json(method, url, body, headers={"Connection": "close"})


def test_workers_reload_synonym_file_and_ignore_invalid_update(server, embedded, name, home, tmp_path):
    embedded.index(name).add([{"id": 1, "text": "洋柿子炒蛋"}])
    rules_path, log_path = tmp_path / "synonyms.txt", tmp_path / "log"
    rules_path.write_text("# none yet\n")

    def get_hit_totals():
        with ThreadPoolExecutor(8) as pool:
            return set(
                pool.map(
                    lambda _: send_on_new_connection(
                        "POST", f"{server.url}/v1/indexes/{name}/search", {"query": "番茄"}
                    )[1]["total"],
                    range(24),
                )
            )

    with log_path.open("w") as output:
        watcher = subprocess.Popen(
            [*SYNRANK, "vocabulary", name, "--synonyms", rules_path, "--watch"],
            env={"SYNRANK_HOME": str(home)},
            stdout=output,
            stderr=output,
        )
    try:
        wait_until(lambda: "0 synonyms" in log_path.read_text())
        assert get_hit_totals() == {0}
        rules_path.write_text("# none yet\n番茄, 洋柿子\n", "utf-8")
        wait_until(lambda: get_hit_totals() == {1})
        rules_path.write_text("# none yet\n\n番茄 =>\n", "utf-8")
        wait_until(lambda: "synonyms.txt:3:" in log_path.read_text())
        assert get_hit_totals() == {1}
    finally:
        watcher.kill()
        watcher.wait()


def test_metrics_are_aggregated_across_workers(server):
    def get_request_count():
        match = re.search(
            r'route="/v1/methods",status="200"} (\S+)', http.request("GET", f"{server.url}/metrics").data.decode()
        )
        return float(match[1]) if match else 0

    initial_count = get_request_count()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: send_on_new_connection("GET", f"{server.url}/v1/methods"), range(40)))
    assert get_request_count() - initial_count == 40


def test_logs_are_json_with_a_request_id_and_no_secret(home, demo):
    with create_synrank_server(home, workers=1, env={"SYNRANK_READ_KEY": "s3cret"}) as server:
        headers = {"Authorization": "Bearer s3cret", "X-Request-Id": "trace-1"}
        reply = http.request("GET", f"{server.url}/v1/indexes/demo/search?q=private&key=s3cret", headers=headers)
        assert (reply.status, reply.headers["X-Request-Id"]) == (200, "trace-1")
        wait_until(lambda: "trace-1" in server.log)  # A request is logged after its response has been sent.
        (line,) = [json.loads(line) for line in server.log.splitlines() if "trace-1" in line]
        assert (line["path"], line["status"]) == ("/v1/indexes/demo/search", 200)
        assert not re.search("s3cret|private", server.log)


def test_sigterm_drains_in_flight_request(home, demo):
    with (
        create_synrank_server(home, workers=1) as server,
        socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2]))) as connection,
    ):
        connection.sendall(
            b'POST /v1/analyze HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 13\r\n\r\n{"text"'
        )
        assert b"100 Continue" in connection.recv(100)
        server.process.send_signal(signal.SIGTERM)
        connection.sendall(b': "x"}')
        assert b"200 OK" in connection.recv(100)
        http.clear()
        connection.close()
        assert server.process.wait(30) == 0


def open_connection(server, data):
    connection = socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2])), timeout=60)
    connection.sendall(data)
    return connection


def read_json_response(connection):
    with connection:
        response = HTTPResponse(connection)
        response.begin()
        return response.status, json.loads(response.read())


def test_malformed_requests_get_json_errors_and_are_not_logged(home, demo):
    search = "GET /v1/indexes/demo/search?key=s3cret&q="
    requests = [
        (f"{search}a b&key=s3cret HTTP/1.1\r\n", 400),
        (f"{search}医生 HTTP/1.1\r\n", 400),
        (f"{search}{quote('医' * 1000)} HTTP/1.1\r\n", 414),
        (f"{search}a HTTP/1.1\r\nAuthorization Bearer s3cret\r\n", 400),
        (f"{search}a HTTP/1.1\r\nAuthorization: Bearer {'s3cret' * 2000}\r\n", 431),
        ("POST /v1/analyze HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\ns3cret\r\n", 400),
    ]
    with create_synrank_server(home, workers=1) as server:
        for head, expected_status in requests:
            status, body = read_json_response(open_connection(server, f"{head}Host: localhost\r\n\r\n".encode()))
            assert (status, set(body["error"])) == (expected_status, {"code", "message", "field"})
        assert "The URL is too long" in server.log
        assert "s3cret" not in server.log


@pytest.mark.parametrize(
    ("command", "path", "health_path"),
    [("serve", "/v1/indexes/stalled/documents", "/healthz"), ("proxy", "/stalled/_search", "/_synrank/healthz")],
)
def test_stalled_requests_time_out(home, command, path, health_path):
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n".encode()
    arguments = ["--engine", f"http://127.0.0.1:{find_free_port()}"] if command == "proxy" else []
    with create_synrank_server(home, *arguments, command=command, workers=1) as server:
        for partial_request in (head + b"\r\n[", head):
            connections = [open_connection(server, partial_request) for _ in range(GUNICORN_SETTINGS["threads"])]
            assert send_on_new_connection("GET", server.url + health_path)[0] == 200
            (timed_out, *_), _, _ = select.select(connections, [], [], 60)
            assert read_json_response(timed_out)[0] == 408
            for connection in connections:
                connection.close()


def test_truncated_upload_stores_nothing(server, embedded, name):
    head = f"POST /v1/indexes/{name}/documents HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n"
    connection = open_connection(server, head.encode() + b'{"text": "tea"}\n')
    connection.shutdown(socket.SHUT_WR)
    assert read_json_response(connection)[0] == 400
    assert not embedded.index(name).exists()


def test_sighup_reloads_public_keys(home, demo, tmp_path):
    path, template = tmp_path / "keys.toml", '[[keys]]\nkey = "{}"\nindexes = ["demo"]\nfields = []\norigins = []\n'
    path.write_text(template.format("old"))
    with create_synrank_server(home, "--public-keys", path, workers=1) as server:

        def reload_and_get_statuses(content):
            old_workers = set(server.workers)
            path.write_text(content)
            server.process.send_signal(signal.SIGHUP)
            wait_until(lambda: old_workers.isdisjoint(server.workers))
            url = f"{server.url}/v1/indexes/demo/similar?id=health-01&key="
            return [send_on_new_connection("GET", url + key)[0] for key in ("old", "new")]

        assert reload_and_get_statuses(template.format("new")) == [401, 200]
        assert reload_and_get_statuses("[[keys]") == [401, 200]
        assert "were not reloaded" in server.log
        assert reload_and_get_statuses("keys = []") == [401, 401]
