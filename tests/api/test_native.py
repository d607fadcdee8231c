import gzip
import json

import pytest

from synrank.core import limits

SEARCH = "/v1/indexes/demo/search"


def test_search_by_post_and_get(api):
    body = {
        "size": 3,
        "facets": ["label", "lang"],
        "filters": {"views": {"gt": 0}},
        "fields": ["title"],
        "explain": True,
    }
    post_result = api.post(SEARCH, json={"query": "医生", **body}).json
    query = {**body, "q": "医生", "facets": "label,lang", "filters": json.dumps(body["filters"]), "explain": "true"}
    assert api.get(SEARCH, query_string=query).json | {"took_ms": 0} == post_result | {"took_ms": 0}
    assert list(post_result["hits"][0]) == ["id", "score", "highlight", "document", "explanation"]
    assert list(post_result["hits"][0]["document"]) == ["title"]
    assert post_result["facets"]["lang"] == {"zh": post_result["total"]}


@pytest.mark.parametrize(
    ("body", "field", "expected_hint"),
    [
        ({}, "query", "Plain text"),
        ({"query": "x", "size": "ten"}, "size", "0 to 1000"),
        ({"query": "x", "window": 5000}, "window", "1 to 1000"),
        ({"query": "x", "from": 9999}, "from", "filters"),
        ({"query": "x", "method": "magic"}, "method", "cd_sim"),
        ({"query": "x", "limit": 5}, "limit", "size"),
        ({"query": "x" * 20_001}, "query", "20000 characters"),
        ({"query": "x", "filters": {"a": {"between": 1}}}, "filters.a", "gte"),
        ({"query": "x", "boost": [{}]}, "boost[0]", "half_life_days"),
    ],
)
def test_validation_error_includes_field_and_hint(api, body, field, expected_hint):
    reply = api.post(SEARCH, json=body)
    assert (reply.status_code, reply.json["error"]["field"]) == (400, field)
    assert expected_hint in reply.json["error"]["message"]


def test_routing_and_parsing_errors_are_json(api):
    replies = [
        api.get("/v1/indexes/absent/search?q=x"),
        api.get("/nowhere"),
        api.delete(SEARCH),
        api.post(SEARCH, data=b"\xff{"),
    ]
    assert [(reply.status_code, reply.json["error"]["code"]) for reply in replies] == [
        (404, "not_found"), (404, "not_found"), (405, "method_not_allowed"), (400, "invalid_input"),
    ]  # fmt: skip


def test_document_lifecycle(api, name):
    index_path = f"/v1/indexes/{name}"
    assert api.put(index_path, json={"text_field": "story"}).json["settings"]["text_field"] == "story"
    lines = '{"id": "a/b", "story": "first"}\n\n{broken\n{"id": 2, "story": "second"}'
    load_result = api.post(
        f"{index_path}/documents", data=gzip.compress(lines.encode()), headers={"Content-Encoding": "gzip"}
    ).json
    assert [(result["result"], result["where"]) for result in load_result["results"]] == [
        ("created", "line:1"),
        ("rejected", "line:3"),
        ("created", "line:4"),
    ]
    assert load_result["errors"] == 1
    assert api.post(f"{index_path}/documents", json=[{"id": 2, "story": "other"}, 5]).json["errors"] == 1
    assert api.post(f"{index_path}/documents", json=[]).json["results"] == []
    assert api.post(f"{index_path}/documents", data='[{"id": 9, "story": "x"}, {').status_code == 400

    assert api.patch(f"{index_path}/documents/a%2Fb", json={"n": 1}).json["result"] == "updated"
    assert api.get(f"{index_path}/documents/a/b").json["document"] == {"id": "a/b", "story": "first", "n": 1}
    assert api.put(f"{index_path}/documents/c", json={"story": "third"}).json["result"] == "created"
    assert [api.delete(f"{index_path}/documents/2").status_code for _ in range(2)] == [200, 404]
    assert api.get(index_path).json["documents"] == 2
    assert api.patch(f"{index_path}/vocabulary", json={"synonyms": ["first, premier"]}).status_code == 200
    assert api.patch(f"{index_path}/vocabulary", json={"protected": ["x"]}).json["synonyms"] == ["first, premier"]
    assert api.get(f"{index_path}/search?q=premier").json["total"] == 1
    assert api.delete(index_path).json == {"dropped": name}


def test_similarity_analyze_cluster_and_classify_routes(api):
    assert api.post("/v1/similarity", json={"a": "医生", "b": "大夫", "method": "cd_sim"}).json["score"] == 1
    assert list(api.post("/v1/analyze", json={"text": "医生"}).json) == ["words", "keywords", "codes", "sememes"]
    assert "大夫" in api.get("/v1/words/医生").json["thesaurus"][0]["words"]
    assert api.post("/v1/indexes/demo/clusters", json={"ids": []}).json == {"clusters": []}
    assert len(api.post("/v1/indexes/demo/clusters", json={"query": "医生"}).json["clusters"]) > 1
    (result,) = api.post("/v1/indexes/demo/classify", json={"texts": ["孩子发烧要看大夫"]}).json["results"]
    assert result["label"] == result["neighbours"][0]["label"] == "health"
    assert api.get("/v1/indexes/demo/similar?id=health-01&size=2").json["total"] == 2


def test_request_limits(api, name):
    documents_path = f"/v1/indexes/{name}/documents"
    oversized_request = {
        "data": gzip.compress(b" " * (limits.MAX_QUERY_BODY_BYTES + 1)),
        "headers": {"Content-Encoding": "gzip"},
    }
    assert api.post(SEARCH, **oversized_request).status_code == 413
    assert api.post(documents_path, data=b"{}\n" * (limits.MAX_DOCUMENTS_PER_REQUEST + 1)).status_code == 413
    assert (
        api.post("/rerank", json={"query": "x", "texts": [""] * (limits.MAX_TEXTS_PER_REQUEST + 1)}).status_code == 413
    )
    nested = b'{"a":' * 100_000 + b"1" + b"}" * 100_000
    for path, body in ((documents_path, nested), ("/rerank", b'{"query": "x", "documents": [%s]}' % nested)):
        assert api.post(path, data=body).status_code == 400
    assert api.get(f"/v1/indexes/{name}").status_code == 404


def test_readiness_reports_lexicon_mismatch(embedded, demo, tmp_path):
    import synrank
    from synrank.api.access import Access
    from synrank.api.app import create_app

    (tmp_path / "indexes").symlink_to(embedded.home / "indexes")
    report = create_app(synrank.Client(home=tmp_path), Access()).test_client().get("/readyz").json
    assert report["status"] == "degraded"
    assert any("'demo' was built with a different hownet" in warning for warning in report["warnings"])


def test_a_wrapped_array_is_loaded_with_warnings(api, embedded, name):
    records = [{"id": 1, "text": "first version"}, {"id": 1, "text": "second version"}, {"id": 2, "text": "other"}]
    reply = api.post(f"/v1/indexes/{name}/documents", json={"code": 0, "data": records}).json
    assert [result["id"] for result in reply["results"]] == ["1", "1", "2"]
    assert any("'1'" in warning for warning in reply["warnings"])
    embedded.index(name).drop()
