"""Differential tests: the proxy's response equals the cluster's response, apart from order and scores."""

import json
import os

import opensearchpy
import pytest
from werkzeug import Response

from synrank.api.proxy.app import create_proxy
from synrank.api.proxy.filter_path import apply_filter_path
from synrank.api.proxy.reranking import Reranker
from synrank.api.proxy.upstream import Upstream
from tests.support.processes import http
from tests.support.shim import forward_request, serve_handler

ALIAS = f"synrank-test-fields-{os.getpid()}"
QUERY = {"multi_match": {"query": "医生的建议", "fields": ["title.ik^2", "body", "meta.note"]}}
SYNONYM_TITLE = "一位大夫的建议"
TITLES = ["议建的", SYNONYM_TITLE, "医学和很多别的话题", "第一条 议论很长"]
PROPERTIES = {
    "title": {"type": "text", "store": True, "fields": {"ik": {"type": "text"}}},
    "body": {"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 4}}},
    "headline": {"type": "alias", "path": "title"},
    "user": {"type": "nested", "properties": {"first": {"type": "keyword"}, "last": {"type": "keyword"}}},
    "meta": {"properties": {"note": {"type": "text"}, "views": {"type": "long"}}},
    "created": {"type": "date"},
    "location": {"type": "geo_point"},
    "price": {"type": "integer"},
    "group": {"type": "keyword"},
    "extra": {"type": "object", "enabled": False},
}
SOURCE_OPTIONS = [
    {},
    {"_source": False},
    {"_source": ["price", "user.last"]},
    {"_source": ["title", "body", "meta"]},
    {"_source": {"excludes": ["body", "*.note"]}},
    {"_source": {"includes": ["t*", "meta.*"], "excludes": ["meta.note"]}},
    {"stored_fields": ["title"]},
]
FETCH_OPTIONS = [
    {},
    {"fields": ["user.first"]},
    {"fields": ["price", "body.keyword"]},
    {"fields": ["*"]},
    {"fields": ["*.keyword", "headline", "meta.v*"]},
    {"fields": [{"field": "created", "format": "yyyy/MM"}, {"field": "location", "format": "wkt"}]},
    {"docvalue_fields": ["group", {"field": "created", "format": "epoch_millis"}], "version": True},
    {"highlight": {"fields": {"title.ik": {}, "body": {}}}, "seq_no_primary_term": True},
    {"collapse": {"field": "group", "inner_hits": {"name": "rest", "_source": ["price"]}}},
]


@pytest.fixture(scope="module")
def alias(cluster_url):
    """Two indices with the same ids for different titles. The second uses custom routing."""
    client = opensearchpy.OpenSearch(cluster_url)
    indices = [f"{ALIAS}-a", f"{ALIAS}-b"]
    for index, titles in zip(indices, (TITLES, [TITLES[3], TITLES[2], TITLES[0]]), strict=True):
        client.indices.create(index=index, body={"mappings": {"properties": PROPERTIES}, "aliases": {ALIAS: {}}})
        for doc_id, title in enumerate(titles):
            document = {
                "title": title,
                "body": "正文" * (doc_id + 1),
                "user": [{"first": "Ann", "last": "Li"}, {"first": f"Bo{doc_id}"}],
                "meta": {"note": "备注", "views": 2**62 + doc_id},
                "created": f"2024-0{doc_id + 1}-02",
                "location": {"lat": 30.5, "lon": 120},
                "price": doc_id,
                "group": f"{index}-{doc_id}",
                "extra": {"a.b": 1, "a": {"b": 2}, "x?": 3, "xy": 4, "[x]": 5, "list": [], "map": {}, "null": None},
            }
            client.index(
                index=index, id=str(doc_id), body=document, params={"routing": "r"} if index == indices[1] else {}
            )
    client.indices.refresh(index=ALIAS)
    yield ALIAS
    client.indices.delete(index=",".join(indices))


@pytest.fixture(scope="module")
def proxy(context, cluster_url, alias):
    return create_proxy(Upstream(cluster_url), Reranker(context, 30)).test_client()


@pytest.fixture(scope="module")
def expected_ranking(proxy):
    response = proxy.post(f"/{ALIAS}/_search", json={"query": QUERY}).json
    assert response["hits"]["hits"][0]["_source"]["title"] == SYNONYM_TITLE
    return get_ranking(response)


def get_ranking(response):
    return [(hit["_index"], hit["_id"], hit["_score"]) for hit in response["hits"]["hits"]]


def normalize_response(response):
    """Masks timings and scores without removing their keys, and sorts the hits."""
    if "took" in response:
        response["took"] = 0
    section = response.get("hits", {})
    if "max_score" in section:
        section["max_score"] = 0
    for hit in section.get("hits", []):
        if "_score" in hit:
            hit["_score"] = 0
    section.get("hits", []).sort(key=lambda hit: json.dumps(hit, sort_keys=True))
    return response


def assert_same_response(proxy, cluster_url, body, parameters=None):
    """Returns the proxy's response."""
    expected = opensearchpy.OpenSearch(cluster_url).transport.perform_request(
        "POST", f"/{ALIAS}/_search", params=dict(parameters or {}), body=body
    )
    reply = proxy.post(f"/{ALIAS}/_search", json=body, query_string=parameters)
    assert reply.headers["X-Synrank"] == "reranked"
    assert normalize_response(json.loads(reply.data)) == normalize_response(expected)
    return reply.json


@pytest.mark.parametrize("source_options", SOURCE_OPTIONS, ids=json.dumps)
@pytest.mark.parametrize("fetch_options", FETCH_OPTIONS, ids=json.dumps)
def test_body_options_match_cluster(proxy, cluster_url, expected_ranking, source_options, fetch_options):
    response = assert_same_response(proxy, cluster_url, {"query": QUERY} | source_options | fetch_options)
    assert get_ranking(response) == expected_ranking


@pytest.mark.parametrize(
    "parameters",
    [
        {"_source": "false"},
        {"_source": "true"},
        {"_source": "price,user"},
        {"_source_includes": "meta.*"},
        {"_source_excludes": "title"},
        {"_source_excludes": "extra"},
        {"stored_fields": "title", "docvalue_fields": "group"},
        {"_source": "false", "preference": "abc", "rest_total_hits_as_int": "true", "typed_keys": "true"},
    ],
    ids=json.dumps,
)
@pytest.mark.parametrize("options", [{}, {"_source": ["group"], "fields": ["user.first"]}], ids=json.dumps)
def test_url_parameters_match_cluster(proxy, cluster_url, expected_ranking, parameters, options):
    assert get_ranking(assert_same_response(proxy, cluster_url, {"query": QUERY} | options, parameters)) == (
        expected_ranking
    )


@pytest.mark.parametrize("query", [{"multi_match": {"query": "医生的建议"}}, {"match": {"title": "absent"}}], ids=str)
def test_wildcard_query_and_empty_result_match_cluster(proxy, cluster_url, query):
    response = assert_same_response(proxy, cluster_url, {"query": query, "_source": False, "fields": ["group"]})
    assert get_ranking(response) == get_ranking(proxy.post(f"/{ALIAS}/_search", json={"query": query}).json)


@pytest.mark.parametrize(
    "expression",
    [
        r"hits.hits.highlight.title\.ik",
        r"highlight.title\.ik",
        r"**.title\.ik",
        r"**.*\.ik,hits.hits._id",
        r"hits.hits.fields.body\.keyword",
        "hits.hits.highlight.title.ik",
        r"**.extra.a\.b",
        "**.extra.a.b",
        "**.extra.x?",
        "**.extra.[x]",
        "**.extra.list,**.extra.map,**.null",
        "hits.hits._source.extra.*",
        "hits.hits._source.extra.**",
        "hits.hits.fields.user.first",
        "hits.*.*_id,hits.total",
        "took.absent",
        "*",
        "**",
        "-hits",
        r"-hits.hits.fields.body\.keyword",
        "-hits.hits._source.user.first",
        "-hits.hits._source.meta.*",
        "-**.first",
        "-**.absent",
        "-hits.hits._source.extra.*.b",
        r"-hits.hits.highlight.title\.ik",
        "hits.hits._source,-hits.hits._source.extra",
        "hits.hits._source.user,-**.first",
    ],
)
def test_filter_path_matches_cluster(proxy, cluster_url, expression):
    body = {"query": QUERY, "fields": ["user.first", "body.keyword"], "highlight": {"fields": {"title.ik": {}}}}
    assert_same_response(proxy, cluster_url, body, {"filter_path": expression})


def test_filter_path_preserves_number_notation():
    source = b'{"a":[1.10,1e400,0.12345678901234567890123]}'
    assert apply_filter_path(source[:-1] + b',"b":1}', "a") == source


def encode_msearch(bodies):
    return "".join(json.dumps(line) + "\n" for body in bodies for line in ({"index": ALIAS}, body))


def test_msearch_matches_cluster(proxy, cluster_url, expected_ranking):
    data = encode_msearch({"query": QUERY, "fields": ["user.first", "price"]} | options for options in SOURCE_OPTIONS)
    headers = {"content-type": "application/x-ndjson"}
    expected = http.request("POST", f"{cluster_url}/_msearch", body=data, headers=headers).json()["responses"]
    responses = proxy.post("/_msearch", data=data, headers=headers).json["responses"]
    assert [get_ranking(response) for response in responses] == [expected_ranking] * len(SOURCE_OPTIONS)
    assert list(map(normalize_response, responses)) == list(map(normalize_response, expected))


def test_msearch_filter_path_matches_cluster(context, cluster_url, alias):
    proxy = create_proxy(Upstream(cluster_url), Reranker(context, 30)).test_client()
    data = encode_msearch([{"query": QUERY}, {"query": {"match": {"title": "absent"}}}])
    path, headers = "/_msearch?filter_path=-**.took,-**.first", {"content-type": "application/x-ndjson"}
    expected = http.request("POST", cluster_url + path, body=data, headers=headers).json()["responses"]
    responses = proxy.post(path, data=data, headers=headers).json["responses"]
    assert list(map(normalize_response, responses)) == list(map(normalize_response, expected))


@pytest.fixture
def recording_proxy(context, cluster_url, alias):
    """A proxy, its upstream request paths, and canned responses by 1-based request count."""
    paths, canned_responses = [], {}

    def handle_request(request):
        paths.append(request.path)
        return canned_responses.get(len(paths)) or forward_request(cluster_url, request)

    with serve_handler(handle_request) as url:
        yield create_proxy(Upstream(url), Reranker(context, 30)).test_client(), paths, canned_responses


@pytest.mark.parametrize(
    ("source", "request_count"),
    [(True, 1), ({"excludes": ["extra"]}, 1), (["t*", "body", "meta"], 1), (["title"], 2), (False, 2)],
)
def test_source_request_is_sent_only_if_text_is_filtered(recording_proxy, source, request_count):
    proxy, paths, _ = recording_proxy
    body = {"query": QUERY, "_source": source}
    proxy.post(f"/{ALIAS}/_search", json=body)
    proxy.post("/_msearch", data=encode_msearch([body] * 3), content_type="application/x-ndjson")
    assert paths == [f"/{ALIAS}/_search"] * request_count + ["/_msearch"] * request_count


@pytest.mark.parametrize(
    ("status", "payload"), [(429, {"error": "rejected"}), (200, {"timed_out": True, "hits": {"hits": []}})]
)
def test_failed_source_request_returns_cluster_page(recording_proxy, cluster_url, status, payload):
    proxy, _, canned_responses = recording_proxy
    canned_responses[2] = canned_responses[4] = Response(json.dumps(payload), status)
    if status == 200:
        canned_responses[4] = Response(json.dumps({"responses": [payload]}))
    body = {"query": QUERY, "_source": False, "size": 3}
    expected = opensearchpy.OpenSearch(cluster_url).search(index=ALIAS, body=body)["hits"]
    single = proxy.post(f"/{ALIAS}/_search", json=body)
    multiple = proxy.post("/_msearch", data=encode_msearch([body]), content_type="application/x-ndjson")
    assert single.json["hits"] == multiple.json["responses"][0]["hits"] == expected
    assert single.headers["X-Synrank"] == multiple.headers["X-Synrank"] == "not reranked: reranking failed"
