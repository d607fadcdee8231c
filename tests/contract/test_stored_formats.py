"""Every released format must keep opening. The files in tests/data/formats are never regenerated, only added to:
run `python -m tests.contract.test_stored_formats URL` once when a format is released."""

import json
import shutil
import signal
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import synrank
from synrank.indexer.settings import FORMAT_VERSION
from tests.support.processes import ROOT, send_json
from tests.support.results import search_ids

FORMATS_DIRECTORY = ROOT / "tests" / "data" / "formats"
INDEX_NAME = "synrank-test-stored"
DOCUMENTS = [
    {"_id": "a", "title": "大夫", "text": "韩玉赏鉴和洋柿子", "brand": "Acme", "price": 2.5, "label": "x"},
    {"id": 7, "text": "Running studies at the café", "price": 10, "day": "2026-01-02", "label": "y"},
    *({"id": f"n{n}", "text": f"one{n % 6}x two{n % 6}x same{n % 3}x item{n}x"} for n in range(12)),
]


def assert_index_compatible(index):
    assert sorted(index.export(), key=str) == sorted(DOCUMENTS, key=str)
    assert (
        search_ids(index, "医生")
        == search_ids(index, "番茄")
        == search_ids(index, "韩玉赏鉴")
        == search_ids(index, "acme")
        == ["a"]
    )
    assert search_ids(index, "run cafe", filters={"day": {"gte": "2026-01-01"}}) == ["7"]
    assert search_ids(index, "", sort="-price")[:2] == ["7", "a"]
    assert "precedent" in [
        contribution.signal for contribution in index.search("one1x", explain=True).hits[0].explanation.signals
    ]
    assert "n7" in search_ids(index, "one1x", method="space")
    assert {outcome.result for outcome in index.add(DOCUMENTS)} == {"unchanged"}
    assert (index.status().format, index.status().settings["fields"]) == (FORMAT_VERSION, {"brand": 3})
    assert index.add([{"id": "new", "text": "医生"}])[0].ok
    assert search_ids(index, "医生") == ["new", "a"]
    assert len(index.open_generation().engine.list_generations(index.name)) == 1


def test_every_earlier_format_has_fixtures():
    expected_names = {f"{version}.{suffix}" for version in range(1, FORMAT_VERSION) for suffix in ("zip", "json")}
    assert expected_names <= {path.name for path in FORMATS_DIRECTORY.iterdir()}


def restore_cluster_dump(cluster_url, dump):
    for physical_name, (definition, documents) in json.loads(dump.read_text("utf-8")).items():
        assert send_json("PUT", f"{cluster_url}/{physical_name}", definition)[0] == 200
        for id, source in documents.items():
            assert send_json("PUT", f"{cluster_url}/{physical_name}/_doc/{id}?refresh", source)[0] == 201


@pytest.fixture
def format_1_index(engine, tmp_path):
    client = synrank.Client(engine, home=tmp_path)
    if engine == "embedded":
        shutil.unpack_archive(FORMATS_DIRECTORY / "1.zip", tmp_path / "indexes")
    else:
        restore_cluster_dump(engine, FORMATS_DIRECTORY / "1.json")
    yield client.index(INDEX_NAME)
    client.engine.drop_index(INDEX_NAME)


def test_format_1_is_migrated_once_by_concurrent_clients(format_1_index, engine, tmp_path):
    def open_generation(_):
        return synrank.Client(engine, home=tmp_path).index(INDEX_NAME).open_generation().manifest.generation

    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(open_generation, range(3)))) == 1
    assert_index_compatible(format_1_index)


def test_migrated_index_keeps_utc(format_1_index, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Shanghai")
    assert format_1_index.get_settings().timezone == "UTC"
    assert search_ids(format_1_index, "", filters={"day": "2026-01-02T00:00Z"}) == ["7"]


def test_migration_survives_sigkill(format_1_index, engine, tmp_path):
    script = f"""
import os, signal, synrank
client = synrank.Client({engine!r}, home={str(tmp_path)!r})
client.engine.activate_generation = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
client.index({INDEX_NAME!r}).status()
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGKILL
    assert len(synrank.Client(engine, home=tmp_path).engine.list_generations(INDEX_NAME)) == 2
    assert_index_compatible(format_1_index)


def test_migration_keeps_a_direct_write_that_has_no_text(cluster, cluster_url):
    restore_cluster_dump(cluster_url, FORMATS_DIRECTORY / "1.json")
    try:
        assert send_json("PUT", f"{cluster_url}/{INDEX_NAME}/_doc/raw", {"size": 3})[0] == 201
        assert cluster.index(INDEX_NAME).get("raw").document == {"size": 3}
        assert "raw" not in search_ids(cluster.index(INDEX_NAME), "", filters={"size": {"not": 3}}, size=100)
    finally:
        cluster.engine.drop_index(INDEX_NAME)


def build_index(client, temporary_directory):
    index = client.index(INDEX_NAME, dictionary=["韩玉赏鉴"], fields={"brand": 3})
    index.add(DOCUMENTS)
    index.set_vocabulary(synonyms=["番茄, 洋柿子"])
    client.build_space(INDEX_NAME)
    (temporary_directory / "j.csv").write_text(
        "".join(f"one{n}x{tail},n{n + 6},1\n" for n in (2, 3) for tail in ("", " a", " b", " c", " d")) + "one1x,n7,1\n"
    )
    assert index.tune(temporary_directory / "j.csv").kept


def record_format_fixtures(url):
    with tempfile.TemporaryDirectory() as temporary_directory:
        build_index(synrank.Client("embedded", home=temporary_directory), Path(temporary_directory))
        with zipfile.ZipFile(FORMATS_DIRECTORY / f"{FORMAT_VERSION}.zip", "x", zipfile.ZIP_DEFLATED) as archive:
            for path in Path(temporary_directory, "indexes", INDEX_NAME).rglob("*"):
                archive.write(path, path.relative_to(Path(temporary_directory, "indexes")))
        build_index(client := synrank.Client(url, home=temporary_directory), Path(temporary_directory))
        dump = {}
        for physical_name, definition in send_json("GET", f"{url}/{INDEX_NAME}.synrank-*?expand_wildcards=all")[
            1
        ].items():
            send_json("POST", f"{url}/{physical_name}/_refresh")
            hits = send_json("GET", f"{url}/{physical_name}/_search?size=100")[1]["hits"]["hits"]
            dump[physical_name] = (
                {key: definition[key] for key in ("aliases", "mappings")},
                {hit["_id"]: hit["_source"] for hit in hits},
            )
        client.index(INDEX_NAME).drop()
    with (FORMATS_DIRECTORY / f"{FORMAT_VERSION}.json").open("x", encoding="utf-8") as file:
        json.dump(dump, file, ensure_ascii=False)


if __name__ == "__main__":
    record_format_fixtures(sys.argv[1])
