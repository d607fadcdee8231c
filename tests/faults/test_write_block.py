"""The write block of a rebuild on a cluster, when that rebuild is interrupted or loses a race."""

import contextlib
import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import synrank
from synrank.core.errors import ConflictError
from synrank.indexer.engines.cluster import write_block
from tests.support.processes import SYNRANK, create_synrank_server, send_json, wait_until
from tests.support.results import search_ids
from tests.support.shim import forward_request, serve_handler


@pytest.fixture
def index(cluster, name):
    index = cluster.index(name)
    index.add([{"id": 1, "text": "apple"}])
    return index


@contextlib.contextmanager
def stall_after_block(cluster_url):
    """Yield a proxy's URL and two events. It sets `blocked` at the first refresh under a block and awaits `resumed`."""
    block_requested, blocked, resumed = threading.Event(), threading.Event(), threading.Event()

    def handle_request(request):
        if request.path.endswith("_block/write"):
            block_requested.set()
        elif request.path.endswith("_refresh") and block_requested.is_set() and not blocked.is_set():
            blocked.set()
            resumed.wait(90)
        return forward_request(cluster_url, request)

    with serve_handler(handle_request) as url:
        try:
            yield url, blocked, resumed
        finally:
            resumed.set()


@contextlib.contextmanager
def start_stalled_rebuild(cluster_url, home, name):
    with stall_after_block(cluster_url) as (url, blocked, _):
        environment = os.environ | {"SYNRANK_HOME": str(home)}
        with subprocess.Popen([*SYNRANK, "rebuild", name, "--engine", url], env=environment) as process:
            assert blocked.wait(60)
            yield process


def is_blocked(cluster_url, name):
    (settings,) = send_json("GET", f"{cluster_url}/{name}/_settings?flat_settings=true")[1].values()
    return settings["settings"].get("index.blocks.write") == "true"


def test_sigterm_releases_block_and_deletes_staging_index(index, cluster, cluster_url, home, name):
    with start_stalled_rebuild(cluster_url, home, name) as process:
        assert is_blocked(cluster_url, name)
        process.terminate()
        assert process.wait(30) == 128 + signal.SIGTERM
    assert not is_blocked(cluster_url, name)
    assert (index.status().warnings, len(cluster.engine.list_generations(name))) == (None, 1)


def test_after_sigkill_writes_get_503_until_the_block_expires(index, cluster_url, home, name):
    with create_synrank_server(home, "--engine", cluster_url, workers=1) as server, ThreadPoolExecutor(20) as pool:
        index_url = f"{server.url}/v1/indexes/{name}"

        def put_document(id):
            return send_json("PUT", f"{index_url}/documents/{id}", {"text": "pear"})

        with start_stalled_rebuild(cluster_url, home, name) as process:
            process.kill()
        replies = list(pool.map(put_document, range(100, 120)))
        assert {(status, "rebuild has blocked" in body["error"]["message"]) for status, body in replies} == {
            (503, True)
        }
        assert "rebuild" in send_json("GET", index_url)[1]["warnings"][0]
        wait_until(lambda: put_document(2)[0] == 200)
    assert (search_ids(index, "pear"), index.status().warnings) == (["2"], None)


def test_a_rebuild_that_lost_its_lease_does_not_swap(index, cluster_url, home, name, monkeypatch):
    monkeypatch.setattr(write_block, "LEASE_SECONDS", 0.2)
    monkeypatch.setattr(write_block, "_RENEWALS_PER_LEASE", 0.001)
    generation = index.open_generation().manifest.generation
    with ThreadPoolExecutor(1) as pool, stall_after_block(cluster_url) as (url, blocked, resumed):
        rebuild = pool.submit(synrank.Client(url, home=home).index(name).rebuild)
        assert blocked.wait(60)
        assert index.add([{"id": 2, "text": "pear"}])[0].ok
        resumed.set()
        with pytest.raises(ConflictError, match="write block expired"):
            rebuild.result()
    assert (index.open_generation().manifest.generation, search_ids(index, "pear")) == (generation, ["2"])


def test_superseded_rebuild_does_not_release_newer_block(index, cluster_url, home, name, monkeypatch):
    monkeypatch.setattr(write_block, "LEASE_SECONDS", 2.0)
    with ThreadPoolExecutor(1) as pool, stall_after_block(cluster_url) as (url, blocked, resumed):
        winners = []

        def start_winner(_):
            winners.append(pool.submit(synrank.Client(url, home=home).index(name).rebuild, stop_words=["x"]))
            assert blocked.wait(60)

        with pytest.raises(ConflictError, match="later rebuild"):
            index.rebuild(progress=start_winner)
        time.sleep(2.5)  # The winner must renew its lease to keep the block.
        assert is_blocked(cluster_url, name)
        assert "has blocked" in index.status().warnings[0]
        resumed.set()
        winners[0].result()
    assert (index.status().settings["stop_words"], index.add([{"text": "pear"}])[0].ok) == (1, True)
