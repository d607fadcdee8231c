"""Disk space, threads and mapped files are released."""

import errno
import gc
from pathlib import Path

import psutil
import pytest

import synrank
from synrank.core.errors import EngineError
from synrank.indexer.engines.embedded import store as embedded_store
from tests.support.processes import create_synrank_server, send_json, wait_until
from tests.support.results import search_scores


def get_file_sizes(directory):
    return {path.name: path.stat().st_size for path in directory.rglob("*") if path.is_file()}


def fail_with_full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_failed_commit_releases_its_space(tmp_path, sample, monkeypatch):
    index = synrank.Client(home=tmp_path).index("news")
    index.add(sample)
    initial_sizes, initial_scores = get_file_sizes(tmp_path / "indexes/news"), search_scores(index, "医生")
    (directory,), reader_scores = tmp_path.glob("indexes/news/generation-*"), []
    reader = synrank.Client(home=tmp_path).index("news")

    def write_segment_then_fail(*_):
        reader_scores.append(search_scores(reader, "医生"))  # Maps the rows that are about to be rolled back.
        (directory / f"{'ab' * 16}.idx").write_bytes(b"partial segment")
        fail_with_full_disk()

    new_documents = [{"id": n, "text": document["text"]} for n, document in enumerate(sample)]
    with monkeypatch.context() as patch:
        patch.setattr(embedded_store, "build_tantivy_document", write_segment_then_fail)
        with pytest.raises(EngineError, match="No space left"):
            index.add(new_documents)
    assert get_file_sizes(tmp_path / "indexes/news") == initial_sizes
    assert [*reader_scores, search_scores(reader, "医生"), search_scores(index, "医生")] == [initial_scores] * 3
    index.add(new_documents)
    assert (reader.get(5).document, reader.count_documents()) == (new_documents[5], 2 * len(sample))


def test_deletion_uses_the_reserved_space(tmp_path, sample, monkeypatch):
    index = synrank.Client(home=tmp_path).index("news")
    index.add(sample)
    commit_writes, used_bytes = embedded_store.EmbeddedStore._commit_writes, sum(get_file_sizes(tmp_path).values())

    def commit_if_space_is_free(*arguments):
        has_space = sum(get_file_sizes(tmp_path).values()) < used_bytes
        (commit_writes if has_space else fail_with_full_disk)(*arguments)

    monkeypatch.setattr(embedded_store.EmbeddedStore, "_commit_writes", commit_if_space_is_free)
    with pytest.raises(EngineError, match="No space left"):
        index.add([{"text": "apple"}])
    assert index.delete(sample[0]["id"]).result == "deleted"
    index.drop()
    assert not (tmp_path / "indexes/news").exists()


@pytest.mark.parametrize("action", ["drop", "rebuild"])
def test_server_releases_an_index_that_another_process_replaced(home, embedded, name, sample, action):
    index = embedded.index(name)
    index.add(sample)
    with create_synrank_server(home, workers=1) as server:
        (worker,) = server.workers

        def list_resources():
            threads = [path.read_text() for path in Path(f"/proc/{worker.pid}/task").glob("*/comm")]
            files = [mapping.path for mapping in worker.memory_maps() if f"/{name}/" in mapping.path]
            return files + [thread for thread in threads if "tantivy" in thread]

        assert send_json("GET", f"{server.url}/v1/indexes/{name}/search?q=phone")[0] == 200
        assert send_json("POST", f"{server.url}/v1/indexes/{name}/classify", {"texts": ["football"]})[0] == 200
        assert list_resources()
        getattr(index, action)()
        wait_until(lambda: not list_resources(), description="the index to be released")
        assert server.workers == [worker]


def test_unreferenced_client_is_released(tmp_path):
    synrank.Client(home=tmp_path).index("news").add([{"text": "apple"}])

    def is_released():
        gc.collect()
        return not any(str(tmp_path) in mapping.path for mapping in psutil.Process().memory_maps())

    assert wait_until(is_released)
