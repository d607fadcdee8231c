"""Deletion over HTTP, input that must not be ignored, and the limits on work."""

import gzip

import pytest

from synrank.api.access import Access
from synrank.api.app import create_app
from synrank.offline.comparison_limits import MAX_COSTLY_DOCUMENTS, MAX_COSTLY_TERMS


@pytest.fixture
def service(client):
    return create_app(client, Access()).test_client()


def test_delete_by_ids_or_filters(create_index, service, name):
    index = create_index(*({"id": id, "text": "tea", "tenant": "ab"[id % 2]} for id in range(6)))
    path = f"/v1/indexes/{name}/delete"
    for body in ({}, {"filters": {}}, {"ids": [1], "filters": {"tenant": "a"}}):
        assert service.post(path, json=body).status_code == 400
    assert service.post(path, json={"ids": [1, "missing"]}).json == {"deleted": 1}
    assert service.post(path, json={"filters": {"tenant": "a"}}).json == {"deleted": 3}
    assert [hit.id for hit in index.search("").hits] == ["3", "5"]


def test_highlights_cover_only_the_requested_fields(create_index):
    index = create_index(
        {"id": 1, "标题": "refund policy", "internal_note": "refund fraud", "meta": {"hint": "refund form"}},
        fields={"*": 1},
    )
    highlighted_fields = [
        set(index.search("refund", fields=fields).hits[0].highlight) for fields in (None, ["title"], ["meta"], [])
    ]
    assert highlighted_fields == [{"标题", "internal_note", "meta.hint"}, {"标题"}, {"meta.hint"}, set()]


@pytest.mark.parametrize(
    ("method", "path", "body", "expected_message"),
    [
        ("DELETE", "/v1/indexes/NAME?dry_run=true", None, "dry_run"),
        ("DELETE", "/v1/indexes/NAME", {"ids": [1]}, "no body"),
        ("DELETE", "/v1/indexes/NAME/documents/1?dry_run=true", None, "dry_run"),
        ("POST", "/v1/indexes/NAME/delete?dry_run=true", {"ids": [1]}, "dry_run"),
        ("POST", "/v1/indexes/NAME/documents?dry_run=true", [{"id": 2, "text": "x"}], "dry_run"),
        ("POST", "/v1/indexes/NAME/search?size=1", {"query": "x"}, "size"),
        ("GET", "/v1/indexes/NAME/search?q=x&dry_run=true", None, "dry_run"),
        ("GET", "/v1/indexes/NAME/search?q=x&filters={}&filters={}", None, "repeated"),
        ("GET", "/v1/indexes/NAME/search?q=x", {"filters": {"tenant": "a"}}, "no body"),
        ("GET", "/v1/indexes/NAME/documents/1?fields=title", None, "fields"),
        ("DELETE", "/NAME?dry_run=true", None, "dry_run"),
        ("PUT", "/NAME/_doc/2?require_alias=true", {"text": "x"}, "require_alias"),
        ("PUT", "/NAME/_doc/2?op_type=update", {"text": "x"}, "op_type"),
        ("POST", "/NAME/_bulk?require_data_stream=true", None, "require_data_stream"),
        ("GET", "/NAME/_count?min_score=1", None, "min_score"),
    ],
)
def test_unused_input_is_refused(api, embedded, name, method, path, body, expected_message):
    embedded.index(name).add([{"id": 1, "text": "tea"}])
    reply = api.open(path.replace("NAME", name), method=method, json=body)
    assert (reply.status_code, expected_message in reply.text) == (400, True)
    assert embedded.index(name).count_documents() == 1


def test_neutral_parameters_and_repeated_lists_are_accepted(api, name):
    reply = api.put(f"/{name}/_doc/1?refresh=wait_for&timeout=1m&require_alias=false", json={"text": "tea", "a": 1})
    assert reply.status_code == 201
    (hit,) = api.get(f"/v1/indexes/{name}/search?q=tea&fields=text&fields=a").json["hits"]
    assert hit["document"] == {"text": "tea", "a": 1}


def test_costly_comparisons_are_refused_over_http(create_index, service, name):
    document_count = MAX_COSTLY_DOCUMENTS + 1
    index = create_index(*({"id": id, "text": f"tea w{id}", "label": id % 2} for id in range(document_count)))
    path = f"/v1/indexes/{name}"
    for action, body in (
        ("clusters", {"method": "lcs"}),
        ("clusters", {"method": "cd_sim", "query": "tea", "size": 1000}),
        ("clusters", {"algorithm": "greedy"}),
        ("classify", {"method": "lcs", "texts": ["tea"] * document_count}),
    ):
        reply = service.post(f"{path}/{action}", json=body)
        assert (reply.status_code, "Over HTTP" in reply.text) == (400, True)
    for body in ({}, {"method": "lcs", "filters": {"label": 1}}):
        assert service.post(f"{path}/clusters", json=body).status_code == 200
    assert sum(len(cluster.ids) for cluster in index.cluster(method="lcs").clusters) == document_count


def test_long_texts_are_refused_for_lcs_clusters_over_http(create_index, service, name):
    text = " ".join(f"word{number}" for number in range(1_000))
    create_index(*({"id": id, "text": text} for id in range(MAX_COSTLY_TERMS // 1_000 + 1)))
    reply = service.post(f"/v1/indexes/{name}/clusters", json={"method": "lcs"})
    assert (reply.status_code, reply.json["error"]["field"]) == (400, "method")


@pytest.mark.parametrize("path", ["/bounded/_bulk", "/v1/indexes/bounded/documents", "/rerank"])
def test_a_body_with_millions_of_objects_is_refused_before_parsing(api, path):
    line = b'{"index": {}}\n{"text": "a", "items": [' + b"{}," * 150_000 + b"{}]}\n"
    reply = api.post(path, data=gzip.compress(line * 20), headers={"Content-Encoding": "gzip"})
    assert (reply.status_code, "objects and arrays" in reply.text) == (413, True)


def test_lcs_refuses_two_very_long_texts(api):
    reply = api.post("/v1/similarity", json={"a": "b c " * 100_000, "b": "c b " * 100_000, "method": "lcs"})
    assert (reply.status_code, reply.json["error"]["field"]) == (413, "method")
