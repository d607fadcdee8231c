"""Crash recovery, resource limits and concurrency across processes."""

import gzip
import json
import os
import resource
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import urllib3

from tests.support.processes import SYNRANK, create_synrank_server, http, send_json, wait_until
from tests.support.results import search_scores


def start_cli(home, *arguments, **options):
    environment = {**os.environ, "SYNRANK_HOME": str(home)}
    return subprocess.Popen(
        [*SYNRANK, *map(str, arguments)], env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
    )


def generate_jsonl(sample, document_count):
    """Return `document_count` JSONL documents with distinct texts, to avoid score ties."""
    return b"".join(
        json.dumps({"id": n, "text": f"{sample[n % 199]['text']} {sample[n // 199 % 199]['title']}"}).encode() + b"\n"
        for n in range(document_count)
    )


def test_acknowledged_write_survives_sigkill(home, client, engine, name):
    acknowledged = []
    with create_synrank_server(home, "--engine", engine) as server, ThreadPoolExecutor(3) as pool:

        def write_documents(writer):
            for n in range(10_000):
                status, reply = send_json(
                    "POST", f"{server.url}/v1/indexes/{name}/documents", [{"id": f"{writer}-{n}", "text": "x"}]
                )
                assert status == 200, reply
                acknowledged.append(reply["results"][0]["id"])

        writers = [pool.submit(write_documents, writer) for writer in range(3)]
        wait_until(lambda: len(acknowledged) > 30)
        os.killpg(server.process.pid, signal.SIGKILL)
        assert not any(isinstance(writer.exception(), AssertionError) for writer in writers)
    index = client.index(name)
    assert [index.get(id).id for id in acknowledged] == acknowledged
    assert index.add([{"text": "and no lock is left behind"}])[0].ok


def test_a_killed_load_leaves_a_readable_index_and_can_be_run_again(
    home, client, engine, name, sample, embedded, tmp_path
):
    lines, index = generate_jsonl(sample, 12_000), client.index(name)
    load_process = start_cli(home, "index", name, "-", "--engine", engine, stdin=subprocess.PIPE)
    # The input never ends, so the load is always killed midway.
    wait_until(lambda: load_process.stdin.write(lines) and name in client.indexes() and index.status().documents, 120)
    workers = psutil.Process(load_process.pid).children()
    load_process.kill()
    load_process.communicate()
    wait_until(lambda: not any(worker.is_running() and worker.status() != "zombie" for worker in workers))
    assert index.search("医生").hits

    (tmp_path / "all.jsonl").write_bytes(lines)
    reference_index = embedded.index(f"{name}-clean")
    assert index.load(tmp_path / "all.jsonl") == reference_index.load(tmp_path / "all.jsonl") == []
    assert index.status().documents == 12_000
    for query in ("感冒 红烧肉", "血压 股票"):
        assert list(search_scores(index, query, size=10, window=1000).values()) == pytest.approx(
            list(search_scores(reference_index, query, size=10, window=1000).values()), abs=1e-5
        )
    reference_index.drop()


def test_concurrent_requests_load_and_rebuild(home, client, engine, name, sample, tmp_path):
    (tmp_path / "load.jsonl").write_bytes(generate_jsonl(sample, 3_000))
    client.index(name).add(sample)
    with create_synrank_server(home, "--engine", engine) as server, ThreadPoolExecutor(5) as pool:
        processes = [
            start_cli(home, "index", name, tmp_path / "load.jsonl", "--engine", engine),
            start_cli(home, "rebuild", name, "--engine", engine),
        ]

        def repeat_request(request):
            statuses = []
            while any(process.poll() is None for process in processes):
                statuses.append(request(len(statuses)))
            return statuses

        def write_documents(writer):
            # A write block that lasts longer than two seconds is answered with 503 and Retry-After.
            retries = urllib3.Retry(total=30, status_forcelist=[503])
            url = f"{server.url}/v1/indexes/{name}/documents/w{writer}"
            return repeat_request(lambda n: send_json("PUT", f"{url}-{n}", {"text": "x"}, retries=retries)[0])

        writers = [pool.submit(write_documents, writer) for writer in range(3)]
        searches = [
            pool.submit(
                repeat_request,
                lambda _: send_json("POST", f"{server.url}/v1/indexes/{name}/search", {"query": "医生"})[0],
            )
            for _ in range(2)
        ]
        assert {status for future in writers + searches for status in future.result()} == {200}
    assert [process.returncode for process in processes] == [0, 0], [process.communicate()[0] for process in processes]
    assert client.index(name).status().documents == len(sample) + 3_000 + sum(
        len(future.result()) for future in writers
    )


def test_full_disk_reports_error_without_data_loss(home, embedded, name, sample, tmp_path):
    index = embedded.index(name)
    index.add(sample)
    initial_scores = search_scores(index, "医生")
    (tmp_path / "big.jsonl").write_bytes(generate_jsonl(sample, 5_000))
    initial_sizes = {path: path.stat().st_size for path in (home / "indexes" / name).rglob("*.*")}
    # A limit on file size makes writes fail part-way, as a full disk does, and needs no privileges.
    load_process = start_cli(
        home,
        "index",
        name,
        tmp_path / "big.jsonl",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)),
    )
    (line,) = load_process.communicate()[0].decode().splitlines()
    assert (load_process.returncode, "Check its free space" in line) == (1, True)
    assert {path: path.stat().st_size for path in (home / "indexes" / name).rglob("*.*")} == initial_sizes
    assert search_scores(index, "医生") == initial_scores
    assert index.load(tmp_path / "big.jsonl") == []


def test_oversized_bodies_are_rejected_under_memory_limit(home, demo):
    with create_synrank_server(home, workers=1) as server:
        (worker,) = server.workers
        assert send_json("GET", f"{server.url}/v1/indexes/demo/search?q=x")[0] == 200
        memory_limit = worker.memory_info().data + (700 << 20)
        worker.rlimit(psutil.RLIMIT_DATA, (memory_limit, memory_limit))
        oversized_body = gzip.compress(b"0" * (50 << 20), 1) * 40
        for path, body, status in (
            ("/_bulk", oversized_body, 413),
            ("/v1/indexes/demo/documents", oversized_body, 413),
            ("/v1/indexes/demo/documents", gzip.compress(b"[" + b"{}," * 30_000_000, 1), 413),
            ("/v1/indexes/demo/documents", gzip.compress(b'[{"text": "x", "a": [' + b"[]," * 30_000_000, 1), 413),
            ("/v1/indexes/demo/search", gzip.compress(b"[" * 15_000_000, 1), 413),
            ("/v1/indexes/demo/search", gzip.compress(b"[" * 1_000_000, 1), 400),
        ):
            assert http.request("POST", server.url + path, body, headers={"Content-Encoding": "gzip"}).status == status
        assert server.workers == [worker]
