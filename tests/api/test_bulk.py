"""Compatibility of the bulk API with the official Elasticsearch and OpenSearch Python clients."""

import elasticsearch
import elasticsearch.helpers
import opensearchpy
import pytest
from opensearchpy import helpers

from tests.support.results import search_ids


@pytest.mark.parametrize(
    ("client_class", "bulk"),
    [(elasticsearch.Elasticsearch, elasticsearch.helpers.bulk), (opensearchpy.OpenSearch, helpers.bulk)],
)
def test_official_client_bulk_load(server, embedded, name, client_class, bulk):
    es = client_class(server.url, http_compress=True)
    assert es.ping()
    assert es.info()["name"] == "synrank"
    assert not es.indices.exists(index=name)
    es.indices.create(
        index=name,
        body={"settings": {"number_of_shards": 1}, "mappings": {"properties": {"headline": {"type": "text"}}}},
    )
    assert bulk(es, ({"_index": name, "_id": n, "headline": f"大夫 {n}", "code": "secret"} for n in range(700))) == (
        700,
        [],
    )
    es.index(index=name, id="one", body={"headline": "医生"})
    es.indices.refresh(index=name)
    assert es.count(index=name)["count"] == 701
    assert (embedded.index(name).search("医生").total, search_ids(embedded.index(name), "secret")) == (701, [])
    es.indices.delete(index=name)


def test_bulk_returns_status_per_item(server, embedded, name):
    actions = [
        {"_id": 1, "summary": "first"},
        {"_id": 1, "_op_type": "create", "summary": "again"},
        {"_id": 1, "_op_type": "update", "doc": {"n": 1}},
        {"_id": 2, "_op_type": "update", "doc": {"n": 1}},
        {"_id": 2, "_op_type": "update", "doc": {"summary": "second"}, "doc_as_upsert": True},
        {"_id": 2, "_op_type": "update", "script": "ctx.op = 'delete'"},
        {"_id": 3, "_op_type": "delete"},
        {"_id": 2, "_op_type": "delete"},
        {"_index": "Bad Name", "summary": "x"},
        {"summary": "no id"},
    ]
    results = elasticsearch.helpers.streaming_bulk(
        elasticsearch.Elasticsearch(server.url), actions, index=name, raise_on_error=False
    )
    assert [item["status"] for _, entry in results for item in entry.values()] == [
        201,
        409,
        200,
        404,
        201,
        400,
        404,
        200,
        400,
        201,
    ]
    assert embedded.index(name).search("first").hits[0].document == {"summary": "first", "n": 1}


def test_malformed_action_fails_request_and_malformed_source_fails_item(api, name):
    valid_lines = '{"index": {"_id": 1}}\n{"text": "x"}\n'
    assert (
        api.post(f"/{name}/_bulk", data=valid_lines + "{nope}\n").json["error"]["type"] == "illegal_argument_exception"
    )
    reply = api.post(f"/{name}/_bulk", data='{"index": {}}\n{nope}\n' + valid_lines).json
    assert [entry["index"]["status"] for entry in reply["items"]] == [400, 201]
    assert reply["errors"] is True


def test_conditional_write_is_rejected(api, name):
    api.put(f"/{name}/_doc/1", json={"text": "first"})
    reply = api.put(f"/{name}/_doc/1?if_seq_no=9&if_primary_term=1", json={"text": "second"})
    assert (reply.status_code, "if_seq_no is not supported" in reply.text) == (400, True)
    assert api.get(f"/v1/indexes/{name}/documents/1").json["document"] == {"text": "first"}


def test_annotate_and_catch_up_direct_cluster_writes(cluster, cluster_url, name):
    es, index = opensearchpy.OpenSearch(cluster_url), cluster.index(name)
    actions = [
        {"_id": 1, "text": "大夫"},
        {"_index": name, "_source": {"id": 2, "text": "医生"}},
        {"_id": 3, "text": "医师"},
    ]
    helpers.bulk(es, index.annotate(actions), refresh=True)
    assert sorted(search_ids(index, "医生")) == ["1", "2", "3"]
    buckets = es.search(index=name, body={"size": 0, "aggs": {"codes": {"terms": {"field": "synrank.codes"}}}})
    assert buckets["aggregations"]["codes"]["buckets"] == [{"key": "Ae15A01=", "doc_count": 3}]

    helpers.bulk(es, index.annotate([{"_op_type": "update", "_id": 1, "doc": {"text": "天气"}}]))
    helpers.bulk(es, [{"_index": name, "_id": 4, "text": "郎中"}], refresh=True)
    assert (index.status().unanalysed, len(list(index.export()))) == (2, 4)
    assert len(index.catch_up()) == 2
    assert (sorted(search_ids(index, "医生")), index.status().unanalysed) == (["2", "3", "4"], 0)

    es.update(index=name, id=2, body={"doc": {"text": "下雨"}}, refresh=True)
    assert [outcome.id for outcome in index.catch_up(thorough=True)] == ["2"]
    assert search_ids(index, "下雨") == ["2"]


def test_identical_create_actions_without_id_store_separate_documents(api, name):
    items = api.post(f"/{name}/_bulk", data='{"create": {}}\n{"text": "x"}\n' * 2).json["items"]
    assert [item["create"]["status"] for item in items] == [201, 201]
    assert [api.post(f"/{name}/_doc?op_type=create", json={"text": "x"}).status_code for _ in range(2)] == [201, 201]
    assert api.get(f"/{name}/_count").json["count"] == 4


def test_identical_index_actions_without_id_store_one_document(api, name):
    assert api.post(f"/{name}/_bulk", data='{"index": {}}\n{"text": "x"}\n' * 2).json["errors"] is False
    assert api.get(f"/{name}/_count").json["count"] == 1


def test_python_client_health_settings_and_refresh(server, name):
    client = elasticsearch.Elasticsearch(server.url)
    assert client.cluster.health(wait_for_status="yellow")["status"] == "green"
    assert client.create(index=name, id="1", document={"text": "x"})["result"] == "created"
    with pytest.raises(elasticsearch.ConflictError):
        client.create(index=name, id="1", document={"text": "y"})
    assert client.indices.put_settings(index=name, settings={"index": {"refresh_interval": "-1"}})["acknowledged"]
    assert client.indices.refresh()["_shards"]["total"] >= 2
    assert client.indices.refresh(index=[name, "dem*", "demo"])["_shards"]["total"] == 2
    assert client.indices.refresh(index=[name, "missing"], ignore_unavailable=True)["_shards"]["total"] == 1
    with pytest.raises(elasticsearch.NotFoundError):
        client.indices.refresh(index=[name, "missing"])
    assert client.options(ignore_status=408).cluster.health(index="missing")["status"] == "red"


@pytest.mark.parametrize(
    "body",
    [
        {"index.number_of_replicas": 0},
        {"settings": {"index": {"translog": {"durability": "async"}}}},
        {"blocks": {"write": False}, "default_pipeline": "_none", "max_result_window": None},
    ],
)
def test_put_settings_accepts_load_tuning_and_resets(api, body):
    assert api.put("/demo/_settings", json=body).json == {"acknowledged": True}


@pytest.mark.parametrize(
    ("body", "expected_reason"),
    [
        ({"refresh_interval": "1s", "blocks": {"write": True}}, "index.blocks.write is not supported"),
        ({"index": {"default_pipeline": "clean"}}, "index.default_pipeline is not supported"),
        ({}, "no settings"),
    ],
)
def test_put_settings_rejects_settings_that_would_be_ignored(api, body, expected_reason):
    response = api.put("/_settings", json=body)
    assert response.status_code == 400
    assert expected_reason in response.json["error"]["reason"]


def test_create_index_rejects_a_default_pipeline(api, name):
    assert api.put(f"/{name}", json={"settings": {"index.default_pipeline": "clean"}}).status_code == 400
    assert api.head(f"/{name}").status_code == 404


def test_put_mapping_adds_text_fields_only_while_the_index_is_empty(api, embedded, name):
    def put_text_field(field):
        return api.put(f"/{name}/_mapping", json={"properties": {field: {"type": "text"}}})

    api.put(f"/{name}")
    assert [put_text_field(field).status_code for field in ("headline", "summary")] == [200, 200]
    api.put(f"/{name}/_doc/1", json={"headline": "apple", "summary": "river", "notes": "violin"})
    assert [search_ids(embedded.index(name), query) for query in ("apple", "river", "violin")] == [["1"], ["1"], []]
    assert put_text_field("summary").status_code == 200
    assert "does not search the field 'notes'" in put_text_field("notes").json["error"]["reason"]


def test_put_mapping_with_too_many_text_fields_searches_every_string(api, embedded, name):
    api.put(f"/{name}")
    properties = {f"field_{index}": {"type": "text"} for index in range(40)}
    assert api.put(f"/{name}/_mapping", json={"properties": properties}).status_code == 200
    api.put(f"/{name}/_doc/1", json={"field_39": "apple"})
    assert search_ids(embedded.index(name), "apple") == ["1"]
