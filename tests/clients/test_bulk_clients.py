"""The official Node and Java clients, and elasticdump, against `synrank serve`."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.results import search_ids

SOURCE_DIRECTORY = Path(__file__).parent


def run_command(*command, **environment):
    result = subprocess.run(
        command, env={**os.environ, **environment}, capture_output=True, text=True, timeout=120, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def restore_dump(node_modules, server_url, write_key, tmp_path):
    def run_elasticdump(dump_type, records, index_name):
        input_path = tmp_path / f"{dump_type}.json"
        input_path.write_text("".join(json.dumps(record) + "\n" for record in records))
        run_command(
            "node",
            node_modules / "elasticdump" / "bin" / "elasticdump",
            f"--input={input_path}",
            f"--output={server_url}/{index_name}",
            f"--type={dump_type}",
            f"--output-headers={json.dumps({'Authorization': f'Bearer {write_key}'})}",
        )

    return run_elasticdump


def test_node_client_loads_documents(node_modules, server_url, write_key, embedded, name):
    script_path = SOURCE_DIRECTORY / "bulk_load.cjs"
    output = run_command("node", script_path, server_url, write_key, name, NODE_PATH=str(node_modules))
    assert json.loads(output) == {
        "health": "green",
        "acknowledged": True,
        "successful": 50,
        "refreshAllFailures": 0,
        "refreshListShards": 2,
        "settingsErrorStatus": 400,
    }
    assert len(search_ids(embedded.index(name), "医生")) == 50


def test_java_client_parses_every_response(java_classpath, server_url, write_key, embedded, name):
    output = run_command("java", "-cp", java_classpath, SOURCE_DIRECTORY / "BulkLoad.java", server_url, write_key, name)
    assert dict(line.split("=", 1) for line in output.splitlines()) == {
        "ping": "true",
        "version": "8.19.0",
        "health": "green",
        "index": "created",
        "create": "created",
        "bulk": "[201, 409, 200, 200, 404]",
        "count": "2",
        "error": "index_not_found_exception",
    }
    assert sorted(search_ids(embedded.index(name), "医生")) == ["1", "3"]


def test_elasticdump_restores_data_to_the_indexes_named_in_the_dump(restore_dump, embedded, name):
    restore_dump("data", [{"_index": name, "_id": str(id), "_source": {"text": "大夫"}} for id in range(3)], "")
    assert sorted(search_ids(embedded.index(name), "医生")) == ["0", "1", "2"]


def test_elasticdump_restores_settings_mapping_and_data(restore_dump, embedded, name):
    settings = {"number_of_shards": "2", "number_of_replicas": "0", "uuid": "abc", "provided_name": "source"}
    properties = {"headline": {"type": "text", "analyzer": "ik_smart"}, "code": {"type": "keyword"}}
    # elasticdump writes a settings dump as a JSON-encoded string.
    restore_dump("settings", [json.dumps({"source": {"settings": {"index": settings}}})], name)
    restore_dump("mapping", [{"source": {"mappings": {"dynamic": "strict", "properties": properties}}}], name)
    restore_dump("data", [{"_index": "source", "_id": "1", "_source": {"headline": "大夫", "code": "secret"}}], name)
    index = embedded.index(name)
    assert (search_ids(index, "医生"), search_ids(index, "secret")) == (["1"], [])
    assert index.open_generation().manifest.settings.shards == 2
