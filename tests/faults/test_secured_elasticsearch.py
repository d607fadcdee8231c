"""Elasticsearch with security on: its own certificate authority, an API key, and the role in docs/indexing.md."""

import json
import re
import shutil
import signal
import tempfile

import pytest
import urllib3

import synrank
from synrank.client.doctor import run_checks
from synrank.core.errors import EngineError
from synrank.core.tls import create_ssl_context
from tests.support.processes import (
    ROOT,
    create_cluster_server,
    create_synrank_server,
    send_json,
    skip_or_fail,
    wait_until,
)
from tests.support.results import search_ids

PASSWORD = "test-password"


@pytest.fixture(scope="module")
def credentials():
    """The keyword arguments of `synrank.Client` for a key that has only the documented role."""
    if not (shutil.which("micromamba") and shutil.which("mvn")):
        skip_or_fail("Elasticsearch needs micromamba and mvn on PATH.")
    (role,) = re.findall(r'```json\n(\{"indices.*?)```', (ROOT / "docs/indexing.md").read_text("utf-8"), re.DOTALL)
    with tempfile.TemporaryDirectory(prefix="synrank-secured-") as node_directory:
        server = create_cluster_server("elasticsearch", node_directory, {"ELASTIC_PASSWORD": PASSWORD})
        server.spawn_process()
        try:
            wait_until(lambda: server.process.poll() is not None or re.search(r"\] started", server.log), 900)
            assert server.process.poll() is None, server.log
            url, ca_file = server.url.replace("http:", "https:"), f"{node_directory}/config/ca/ca.crt"
            admin = urllib3.PoolManager(ssl_context=create_ssl_context(ca_file))
            headers = urllib3.make_headers(basic_auth=f"elastic:{PASSWORD}")
            body = {"name": "synrank", "role_descriptors": {"synrank": json.loads(role)}}

            def create_api_key():
                return admin.request("POST", f"{url}/_security/api_key", json=body, headers=headers).json()

            api_key = wait_until(lambda: create_api_key().get("encoded"))
            yield {"engine": url, "ca_file": ca_file, "api_key": api_key}
        finally:
            server.stop_server(signal.SIGKILL)


def test_documented_role_has_sufficient_privileges(credentials, home, sample):
    client = synrank.Client(home=home, **credentials)
    assert [check for check in run_checks(client) if check.state == "failed"] == []
    index = client.index("shop")
    index.add(sample)
    index.rebuild()
    assert (client.indexes(), len(list(index.export()))) == (["shop"], len(sample))
    assert search_ids(index, "医生")
    index.drop()
    with pytest.raises(EngineError, match=r"security_exception.*role"):
        client.index("other").create()


def test_an_untrusted_certificate_is_reported_with_its_reason(credentials, home):
    with pytest.raises(EngineError, match=r"certificate verify failed.*SYNRANK_ENGINE_CA_FILE"):
        synrank.Client(credentials["engine"], home=home).indexes()


def test_proxy_uses_ca_file_and_forwards_api_key(credentials, home):
    headers = {"authorization": f"ApiKey {credentials['api_key']}"}
    environment = {"SYNRANK_ENGINE_CA_FILE": credentials["ca_file"]}
    with create_synrank_server(
        home, "--engine", credentials["engine"], command="proxy", workers=1, env=environment
    ) as proxy:
        assert send_json("PUT", f"{proxy.url}/shop-raw/_doc/1?refresh", {"text": "apple"}, headers=headers)[0] == 201
        search_url = f"{proxy.url}/shop-raw/_search?q=apple"
        assert send_json("GET", search_url, headers=headers)[1]["hits"]["hits"][0]["_id"] == "1"
        assert send_json("GET", search_url)[0] == 401
    with create_synrank_server(home, "--engine", credentials["engine"], command="proxy", workers=1) as proxy:
        status, body = send_json("GET", f"{proxy.url}/shop-raw/_search?q=apple", headers=headers)
        assert (status, "certificate verify failed" in body["error"]["reason"]) == (502, True)
