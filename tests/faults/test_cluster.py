"""Cluster faults: authentication, HTTP 429, timeouts, shard failures and restarts."""

import json
import signal
import ssl
import time

import pytest
import trustme
from werkzeug import Response

import synrank
from synrank.client.access_scope import AccessScope
from synrank.client.doctor import run_checks
from synrank.client.scoped_reader import ScopedReader
from synrank.core.errors import EngineError, InvalidInputError, NotFoundError
from synrank.indexer.engines.cluster import connection, state_index
from synrank.indexer.engines.cluster import store as cluster_store
from synrank.indexer.engines.cluster.connection import Connection, ConnectionConfig
from synrank.indexer.ingest.operations import Operation
from tests.support.processes import create_synrank_server, send_json, wait_until
from tests.support.results import search_ids
from tests.support.shim import forward_request, serve_handler


@pytest.fixture
def fault_injection(cluster, cluster_url, home, name, monkeypatch):
    """Yield an index behind a proxy, and `faults`: queues of mock handlers keyed by the last path segment."""
    for module in (connection, cluster_store):
        monkeypatch.setattr(module, "WRITE_BACKOFF_SECONDS", (0.01,) * 3)
    cluster.index(name).add([{"id": 1, "text": "apple"}])
    faults = {}

    def handle_request(request):
        pending_faults = faults.get(request.path.rpartition("/")[2])
        return pending_faults.pop(0)(request) if pending_faults else forward_request(cluster_url, request)

    with serve_handler(handle_request) as url:
        yield synrank.Client(url, home=home, timeout=1).index(name), faults


def create_responder(body, status=200):
    return lambda _: Response(json.dumps(body), status, content_type="application/json")


RESPOND_429 = create_responder({"error": {"type": "rejected_execution_exception", "reason": "busy"}}, 429)


def test_http_429_retries_are_bounded(fault_injection):
    index, faults = fault_injection
    faults |= {"_search": [RESPOND_429] * 2, "_bulk": [RESPOND_429] * 3}
    assert (search_ids(index, "apple"), index.add([{"text": "pear"}])[0].ok) == (["1"], True)
    faults["_search"] = [RESPOND_429] * 10
    with pytest.raises(EngineError, match="429"):
        index.search("apple")
    assert len(faults["_search"]) == 7


def test_only_rejected_bulk_items_are_retried(fault_injection, cluster_url):
    index, faults = fault_injection
    batch_sizes = []

    def reject_last_item(request):
        lines = request.get_data().splitlines(keepends=True)
        batch_sizes.append(len(lines) // 2)
        items = forward_request(cluster_url, request, b"".join(lines[:-2])).json["items"] if len(lines) > 2 else []
        rejected_item = {
            "_id": json.loads(lines[-2])["index"]["_id"],
            "status": 429,
            "error": {"type": "busy", "reason": "busy"},
        }
        return create_responder({"errors": True, "items": [*items, {"index": rejected_item}]})(request)

    faults["_bulk"] = [reject_last_item] * 2
    assert all(outcome.ok for outcome in index.add({"id": n, "text": "pear"} for n in "abc"))
    assert (batch_sizes, search_ids(index, "pear")) == ([3, 1], ["a", "b", "c"])
    faults["_bulk"] = [reject_last_item] * 10
    with pytest.raises(EngineError, match="keeps refusing"):
        index.add([{"text": "plum"}])


@pytest.mark.parametrize(
    "partial_failure", [{"timed_out": True}, {"_shards": {"total": 3, "successful": 2, "failed": 1}}]
)
def test_partial_result_raises_engine_error(fault_injection, cluster_url, partial_failure):
    index, faults = fault_injection
    for action in (lambda: index.search("apple"), lambda: list(index.export())):
        faults["_search"] = [
            lambda request: create_responder(forward_request(cluster_url, request).json | partial_failure)(request)
        ]
        with pytest.raises(EngineError, match="partial result"):
            action()
    assert search_ids(index, "apple") == ["1"]


def test_rebuild_requires_write_block_and_clears_stale_block(fault_injection, cluster_url):
    index, faults = fault_injection
    faults["write"] = [
        create_responder({"acknowledged": False, "indices": [{"name": "x", "failed_shards": [{"id": 0}]}]})
    ]
    with pytest.raises(EngineError, match="could not hold back writes"):
        index.rebuild()
    send_json("PUT", f"{cluster_url}/{index.name}/_block/write")
    index.rebuild()
    assert index.add([{"text": "pear"}])[0].ok


def test_an_account_needs_no_cluster_privilege(fault_injection):
    index, faults = fault_injection
    faults[""] = [create_responder({"error": {"type": "security_exception", "reason": "cluster:monitor/main"}}, 403)]
    assert "monitor" in index.open_generation().engine.check_health()


def test_name_matching_data_stream_template_is_rejected(cluster, cluster_url, name):
    template = f"{cluster_url}/_index_template/{name}"
    if send_json("PUT", template, {"index_patterns": [f"{name}.*"], "data_stream": {}})[0] != 200:
        assert cluster.engine.check_health().startswith("Elasticsearch 7."), "only that test build lacks data streams"
        return
    try:
        with pytest.raises(InvalidInputError, match="Choose another name"):
            cluster.index(name).create()
    finally:
        send_json("DELETE", template)


def test_retry_after_lost_response_does_not_conflict(fault_injection, cluster_url):
    index, faults = fault_injection

    def apply_then_fail(request):
        forward_request(cluster_url, request)
        return Response("", 504)

    faults["_bulk"] = [apply_then_fail]
    create = Operation({"text": "pear"}, "create", "2")
    assert [outcome.result for _ in range(2) for _, outcome in index.write_operations([create])] == [
        "created",
        "conflict",
    ]


def test_requests_stay_below_the_clusters_size_limit(cluster, cluster_url, home, name, monkeypatch):
    monkeypatch.setattr(state_index, "CHUNK_BYTES", 20_000)

    def limit_size(request):
        too_large = create_responder({"Message": "Request size exceeded 40000 bytes"}, 413)
        return too_large(request) if (request.content_length or 0) > 40_000 else forward_request(cluster_url, request)

    with serve_handler(limit_size) as url:
        index = synrank.Client(url, home=home).index(name)
        texts = ["apple " * 200] * 30 + ["apple " * 9000]
        outcomes = index.add({"id": n, "text": text} for n, text in enumerate(texts))
        assert [outcome.result for outcome in outcomes] == ["created"] * 30 + ["rejected"]
        for rule_count in (5000, 6000):
            index.set_vocabulary(synonyms=(rules := [f"pear{n}x, apple" for n in range(rule_count)]))
    assert cluster.index(name).vocabulary().synonyms == rules
    send_json("POST", f"{cluster_url}/{name}.synrank-state/_refresh")
    hits = send_json("GET", f"{cluster_url}/{name}.synrank-state/_search?size=99&_source=false")[1]["hits"]["hits"]
    assert len({hit["_id"].split(".")[1] for hit in hits if hit["_id"].count(".") == 2}) == 1, "old chunks remain"


def test_gateway_404_raises_engine_error(fault_injection):
    index, faults = fault_injection
    faults["vocabulary"] = [create_responder({"ok": False, "message": "Unknown resource."}, 404)]
    with pytest.raises(EngineError, match="Unknown resource"):
        index.vocabulary()


def test_opensearch_in_compatibility_mode_is_not_reported_as_elasticsearch(fault_injection):
    index, faults = fault_injection
    faults[""] = [create_responder({"version": {"number": "7.10.2"}, "tagline": "The OpenSearch Project"})]
    assert index.open_generation().engine.check_health().startswith("OpenSearch")


def test_clearing_a_scroll_is_best_effort(fault_injection):
    index, faults = fault_injection
    faults["scroll"] = [create_responder({"error": {"type": "security_exception", "reason": "scroll/clear"}}, 403)]
    assert (len(list(index.export())), faults["scroll"]) == (1, [])


def test_a_write_that_races_a_drop_does_not_recreate_the_index(cluster, cluster_url, home, name):
    def drop_before_manifest_write(request):
        if request.method == "PUT" and request.path.endswith("/manifest"):
            cluster.engine.drop_index(name)
        return forward_request(cluster_url, request)

    with serve_handler(drop_before_manifest_write) as url, pytest.raises(NotFoundError):
        synrank.Client(url, home=home).index(name).create()
    assert send_json("GET", f"{cluster_url}/{name}.*?expand_wildcards=all") == (200, {})


def test_settings_from_a_template_are_honoured(cluster, cluster_url, home, name):
    is_opensearch = cluster.engine.check_health().startswith("OpenSearch")
    settings = {"number_of_shards": 5} | ({"replication.type": "SEGMENT"} if is_opensearch else {})
    template_url, requests = f"{cluster_url}/_index_template/{name}", []
    assert (
        send_json("PUT", template_url, {"index_patterns": [f"{name}.*"], "template": {"settings": settings}})[0] == 200
    )
    try:
        with serve_handler(
            lambda request: requests.append(request.args) or forward_request(cluster_url, request)
        ) as url:
            index = synrank.Client(url, home=home).index(name)
            index.add([{"id": 1, "text": "apple"}])
            index.rebuild()
            assert search_ids(index, "apple") == ["1"]
    finally:
        send_json("DELETE", template_url)
    assert "dfs_query_then_fetch" in [parameters.get("search_type") for parameters in requests]
    scan_preferences = {parameters.get("preference") for parameters in requests if "scroll" in parameters}
    assert scan_preferences == {"_primary" if is_opensearch else None}


def test_doctor_names_the_setting_that_forbids_nested_queries(cluster, cluster_url):
    send_json("PUT", f"{cluster_url}/_cluster/settings", {"persistent": {"search.allow_expensive_queries": False}})
    try:
        (failure,) = [check for check in run_checks(cluster) if check.state == "failed"]
    finally:
        send_json("PUT", f"{cluster_url}/_cluster/settings", {"persistent": {"search.allow_expensive_queries": None}})
    assert "Set search.allow_expensive_queries to true" in failure.detail


def test_sync_source_401_names_source_variables(embedded, name):
    with serve_handler(lambda _: Response("", 401)) as url, pytest.raises(EngineError, match="SYNRANK_SOURCE_API_KEY"):
        list(embedded.index(name).copy_from("articles", engine=url))


def test_search_timeout_raises_engine_error(fault_injection):
    index, faults = fault_injection
    faults["_search"] = [lambda request: time.sleep(1.3) or RESPOND_429(request)] * 3
    with pytest.raises(EngineError, match="timed out"):
        index.search("apple")
    assert search_ids(index, "apple") == ["1"]


def test_flood_stage_block_reports_disk_usage(cluster, cluster_url, name):
    """This is the block that a cluster sets itself at its flood-stage watermark."""
    index = cluster.index(name)
    index.add([{"id": 1, "text": "apple"}])
    send_json("PUT", f"{cluster_url}/{name}/_settings", {"index.blocks.read_only_allow_delete": True})
    with pytest.raises(EngineError, match="disk usage"):
        index.add([{"text": "pear"}])
    send_json("PUT", f"{cluster_url}/{name}/_settings", {"index.blocks.read_only_allow_delete": None})
    assert search_ids(index, "") == ["1"]


@pytest.mark.parametrize(
    ("userinfo", "options", "header"),
    [
        ("", {"api_key": "k3y"}, "ApiKey k3y"),
        ("", {"user": "me", "password": "p@ss"}, "Basic bWU6cEBzcw=="),
        ("me:p%40ss@", {}, "Basic bWU6cEBzcw=="),
    ],
)
def test_credentials_and_a_private_ca(cluster, cluster_url, home, name, tmp_path, userinfo, options, header):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(ca_file := str(tmp_path / "ca.pem"))

    def require_authorization(request):
        return (
            forward_request(cluster_url, request)
            if request.headers.get("authorization") == header
            else Response("", 401)
        )

    with serve_handler(require_authorization, tls) as url:
        index = synrank.Client(url.replace("//", "//" + userinfo), home=home, ca_file=ca_file, **options).index(name)
        index.add([{"id": 1, "text": "apple"}])
        assert search_ids(index, "apple") == ["1"]
        with pytest.raises(EngineError, match="refused the credentials"):
            synrank.Client(url, home=home, ca_file=ca_file).indexes()
        with pytest.raises(EngineError, match=r"certificate verify failed.*SYNRANK_ENGINE_CA_FILE"):
            synrank.Client(url, home=home, **options).indexes()


def test_cloud_id_is_decoded_to_url():
    assert (
        Connection(ConnectionConfig(cloud_id="name:ZXhhbXBsZS50ZXN0OjkyNDMkYWJjJGRlZg==")).url
        == "https://abc.example.test:9243"
    )


def test_service_recovers_after_cluster_restart(get_cluster_server, cluster_product, cluster, home, name):
    if cluster_product == "external":
        pytest.skip("SYNRANK_TEST_ENGINE names an external cluster, which tests cannot restart.")
    node = get_cluster_server(cluster_product)
    with create_synrank_server(home, "--engine", node.url, workers=1) as server:
        index_url = f"{server.url}/v1/indexes/{name}"
        assert send_json("POST", f"{index_url}/documents", [{"id": 1, "text": "apple"}])[0] == 200
        node.stop_server(signal.SIGKILL)
        try:
            assert [
                send_json("GET", url)[0]
                for url in (f"{index_url}/search?q=apple", f"{server.url}/readyz", f"{server.url}/healthz")
            ] == [503, 503, 200]
        finally:
            node.start_server()
        responses = []
        wait_until(
            lambda: responses.append(send_json("GET", f"{index_url}/search?q=apple")) or responses[-1][0] == 200, 90
        )
        assert {status for status, _ in responses} <= {200, 503}
        assert responses[-1][1]["total"] == 1


def test_a_scoped_search_opens_no_scroll(cluster, cluster_url, home, name):
    cluster.index(name).add({"id": tenant, "text": "apple", "tenant": tenant} for tenant in "ab")
    requests = []
    with serve_handler(lambda request: requests.append(request.args) or forward_request(cluster_url, request)) as url:
        scope = AccessScope(indexes=[name], filters={"tenant": "a"})
        reader = ScopedReader(synrank.Client(url, home=home).index(name), scope)
        assert (search_ids(reader, "apple"), reader.get("a").id) == (["a"], "a")
    assert [parameters for parameters in requests if "scroll" in parameters] == []
