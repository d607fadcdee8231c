import contextlib
import json
import os
import re

import elasticsearch
import opensearchpy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from opensearchpy import helpers
from werkzeug import Response

from synrank.api.proxy import reranking
from synrank.api.proxy.app import create_proxy
from synrank.api.proxy.queries import extract_text_clauses
from synrank.api.proxy.reranking import Reranker
from synrank.api.proxy.upstream import Upstream
from tests.support.processes import create_synrank_server, find_free_port, http, send_json
from tests.support.shim import forward_request, serve_handler

INDEX = f"synrank-test-plain-{os.getpid()}"
PATH = f"/{INDEX}/_search"
MATCH = {"match": {"title": "医生的建议"}}
# The cluster ranks by character overlap; the reranker ranks the synonym match first.
CLUSTER_TOP_HIT, RERANKED_TOP_HIT = "议建的", "一位大夫的建议"


@pytest.fixture(scope="module")
def direct_client(cluster_url):
    es = opensearchpy.OpenSearch(cluster_url)
    title = {"type": "text", "fields": {"chars": {"type": "text"}}}
    es.indices.create(index=INDEX, body={"mappings": {"properties": {"title": title, "group": {"type": "keyword"}}}})
    titles = [
        CLUSTER_TOP_HIT,
        RERANKED_TOP_HIT,
        "医学和很多别的话题",
        *(f"第{n}条 议论{'很' * n}长" for n in range(32)),
    ]
    documents = (
        {"_id": title, "title": title, "group": f"g{n % 9}", "price": n + 1, "big": 2**62 + n}
        for n, title in enumerate(titles)
    )
    helpers.bulk(es, documents, index=INDEX, refresh=True)
    yield es
    es.indices.delete(index=INDEX)


@pytest.fixture(scope="module")
def proxy_server(home, direct_client, cluster_url):
    """`synrank proxy`, directly in front of the cluster if it accepts the `elasticsearch` client's media types.

    Otherwise (OpenSearch, older Elasticsearch) a shim between the two translates the headers.
    """
    media_type = f"application/vnd.elasticsearch+json; compatible-with={elasticsearch.__version__[0]}"
    probe = http.request(
        "POST", cluster_url + PATH, body="{}", headers={"accept": media_type, "content-type": media_type}
    )
    is_compatible = probe.status == 200 and "X-Elastic-Product" in probe.headers
    with (
        contextlib.nullcontext(cluster_url)
        if is_compatible
        else serve_handler(lambda request: forward_request(cluster_url, request)) as url,
        create_synrank_server(home, "--engine", url, command="proxy") as proxy,
    ):
        yield proxy


@pytest.fixture(scope="module")
def proxy(context, direct_client, cluster_url):
    return create_proxy(Upstream(cluster_url), Reranker(context, 30)).test_client()


def get_hit_ids(reply):
    return [hit["_id"] for hit in reply["hits"]["hits"]]


def get_reranked_count(server):
    metrics = http.request("GET", server.url + "/_synrank/metrics").data.decode()
    match = re.search(r'synrank_proxy_searches_total{outcome="reranked"} (\S+)', metrics)
    return float(match[1]) if match else 0


def test_official_clients_receive_reranked_hits(proxy_server, direct_client):
    initial_count = get_reranked_count(proxy_server)
    assert get_hit_ids(direct_client.search(index=INDEX, body={"query": MATCH}))[0] == CLUSTER_TOP_HIT
    reply = elasticsearch.Elasticsearch(proxy_server.url, http_compress=True).search(index=INDEX, query=MATCH, size=3)
    assert (get_hit_ids(reply)[0], len(get_hit_ids(reply)), reply.meta.headers["X-Synrank"]) == (
        RERANKED_TOP_HIT,
        3,
        "reranked",
    )
    assert reply.meta.headers["X-Elastic-Product"] == "Elasticsearch"
    opensearch_client = opensearchpy.OpenSearch(proxy_server.url)
    assert (
        get_hit_ids(opensearch_client.search(index=INDEX, body={"query": MATCH}, from_=1, size=2))
        == get_hit_ids(reply)[1:]
    )
    assert get_hit_ids(opensearch_client.search(index=INDEX, q="title:医生的建议"))[0] == RERANKED_TOP_HIT
    versioned = {"Accept": "application/vnd.elasticsearch+json; compatible-with=8"}
    assert (
        http.request("GET", f"{proxy_server.url}{PATH}?q=title:x", headers=versioned).headers["X-Synrank"] == "reranked"
    )
    assert get_reranked_count(proxy_server) == initial_count + 4


def test_elasticsearch_client_with_filtered_source(proxy_server):
    client = elasticsearch.Elasticsearch(proxy_server.url, http_compress=True)
    reply = client.search(index=INDEX, query=MATCH, size=1, source=False, fields=["price"], filter_path="-**._index")
    (hit,) = reply["hits"]["hits"]
    assert (hit["_id"], hit["fields"], {"_index", "_source"} & hit.keys()) == (RERANKED_TOP_HIT, {"price": [2]}, set())
    searches = [{}, {"query": MATCH, "size": 1}, {}, {"query": MATCH, "size": 1, "_source": ["price"]}]
    reply = client.msearch(index=INDEX, searches=searches)
    assert reply.meta.headers["X-Synrank"] == "reranked, reranked"
    assert [get_hit_ids(response) for response in reply["responses"]] == [[RERANKED_TOP_HIT], [RERANKED_TOP_HIT]]
    assert reply["responses"][1]["hits"]["hits"][0]["_source"] == {"price": 2}
    assert client.count(index=INDEX)["count"] == 35
    with pytest.raises(elasticsearch.NotFoundError):
        client.search(index="synrank-test-absent", query=MATCH)


def test_non_search_requests_are_streamed_upstream(home, direct_client, cluster_url, name):
    with create_synrank_server(home, "--engine", cluster_url, command="proxy", workers=1) as proxy:
        es = opensearchpy.OpenSearch(proxy.url, http_compress=True)
        assert es.indices.get(index=INDEX) == direct_client.indices.get(index=INDEX)
        assert not es.indices.exists(index=name)
        es.index(index=name, id="a/b 医", body={"n": 1})
        lines = (b'{"index": {}}\n{"n": 2}\n' for _ in range(50))  # Chunked transfer encoding.
        http.request(
            "POST", f"{proxy.url}/{name}/_bulk?refresh", body=lines, headers={"content-type": "application/x-ndjson"}
        )
        assert (es.get(index=name, id="a/b 医")["_source"], es.count(index=name)["count"]) == ({"n": 1}, 51)
        assert es.indices.exists(index=name)
        es.indices.delete(index=name)
        assert send_json("POST", f"{proxy.url}/{name}/_search", {"query": MATCH})[0] == 404


@pytest.mark.parametrize(
    ("body", "expected_outcome"),
    [
        (
            {
                "query": {
                    "bool": {
                        "must": [
                            {"bool": {"should": {"multi_match": {"query": "医生的建议", "fields": ["title.chars^2"]}}}}
                        ]
                    }
                }
            },
            "reranked",
        ),
        ({"query": {"function_score": {"query": {"dis_max": {"queries": [MATCH]}}}}, "sort": ["_score"]}, "reranked"),
        ({"query": {"simple_query_string": {"query": "医生的建议 -天气", "fields": ["t*"]}}}, "reranked"),
        ({"query": {"match_all": {}}, "size": 50, "synrank": {"query": "医生的建议", "fields": ["title"]}}, "reranked"),
        ({"query": {"match_all": {}}}, "no query text"),
        ({"query": {"bool": {"filter": MATCH}}}, "no query text"),
        ({"query": MATCH, "sort": "price"}, "sort is not by score"),
        ({"query": MATCH, "size": 0}, "size is 0"),
        ({"query": MATCH, "synrank": False}, "turned off for this search"),
        ({"query": MATCH, "from": 5, "synrank": {"window": 5}}, "the page is beyond the window"),
        ({"query": MATCH, "synrank": {"fields": ["absent"]}}, "the hits have no text in the searched fields"),
    ],
)
def test_response_header_reports_outcome(proxy, direct_client, body, expected_outcome):
    reply = proxy.post(PATH, json=body)
    if expected_outcome == "reranked":
        assert (reply.headers["X-Synrank"], get_hit_ids(reply.json)[0]) == (expected_outcome, RERANKED_TOP_HIT)
    else:
        assert reply.headers["X-Synrank"] == f"not reranked: {expected_outcome}"
        assert (
            reply.json["hits"]
            == direct_client.search(index=INDEX, body={k: v for k, v in body.items() if k != "synrank"})["hits"]
        )


@pytest.mark.parametrize(
    ("extra", "parameters"),
    [
        ({"_source": False}, {}),
        ({}, {"_source": "price"}),
        ({"_source": {"excludes": ["title"]}, "fields": ["price"], "docvalue_fields": ["group"]}, {}),
        ({"_source": False, "fields": ["title"]}, {"rest_total_hits_as_int": "true"}),
        (
            {"highlight": {"fields": {"title": {}}}, "aggs": {"groups": {"terms": {"field": "group"}}}},
            {"typed_keys": "true"},
        ),
        ({"collapse": {"field": "group", "inner_hits": {"name": "rest", "size": 2}}, "_source": False}, {}),
        ({}, {"filter_path": "hits.hits._id,hits.total,**.pri*"}),
        ({}, {"filter_path": "-_shards,-hits.hits._source.big,-hits.hits._score"}),
    ],
)
def test_reranking_preserves_other_response_fields(proxy, direct_client, extra, parameters):
    def normalize_response(reply):
        hits = {hit["_id"]: {k: v for k, v in hit.items() if k != "_score"} for hit in reply["hits"]["hits"]}
        return {**reply, "took": 0, "hits": {**reply["hits"], "max_score": 0, "hits": hits}}

    body = {"query": MATCH, "size": 50, **extra}
    reply = proxy.post(PATH, json=body, query_string=parameters).json
    assert get_hit_ids(reply)[0] == RERANKED_TOP_HIT
    assert normalize_response(reply) == normalize_response(
        direct_client.transport.perform_request("POST", PATH, params=dict(parameters), body=body)
    )


def test_paging_across_the_window(proxy):
    pages = [
        proxy.post(PATH, json={"query": MATCH, "from": start, "size": 8, "synrank": {"window": 20}}).json
        for start in range(0, 40, 8)
    ]
    hits = [hit for page in pages for hit in page["hits"]["hits"]]
    assert [len(get_hit_ids(page)) for page in pages] == [8, 8, 8, 8, 3]
    assert len({hit["_id"] for hit in hits}) == 35
    assert [hit["_score"] for hit in hits] == sorted((hit["_score"] for hit in hits), reverse=True)
    assert get_hit_ids(proxy.post(PATH, json={"query": {"match": {"title": "absent"}}}).json) == []


def test_function_score_boost_multiplies_score(proxy):
    def get_scores(query):
        return {
            hit["_id"]: hit["_score"]
            for hit in proxy.post(PATH, json={"query": query, "size": 50}).json["hits"]["hits"]
        }

    boosted = {"function_score": {"query": MATCH, "functions": [{"filter": {"term": {"price": 3}}, "weight": 50}]}}
    assert get_scores(boosted)["医学和很多别的话题"] == pytest.approx(
        50 * get_scores(MATCH)["医学和很多别的话题"], rel=1e-4
    )


def test_msearch(proxy):
    searches = [
        ({}, {"query": MATCH, "size": 1}),
        ({"index": "synrank-test-absent"}, {"query": MATCH}),
        ({}, {"query": MATCH, "sort": "price"}),
    ]
    lines = "".join(json.dumps(line) + "\n" for pair in searches for line in pair)
    reply = proxy.post(f"/{INDEX}/_msearch", data=lines, content_type="application/x-ndjson")
    first, second, third = reply.json["responses"]
    assert (get_hit_ids(first), second["status"], get_hit_ids(third)[0]) == ([RERANKED_TOP_HIT], 404, CLUSTER_TOP_HIT)
    assert [part.partition(":")[0] for part in reply.headers["X-Synrank"].split(", ")] == [
        "reranked",
        "not reranked",
        "not reranked",
    ]


def test_failure_or_timeout_falls_back_to_cluster_result(context, direct_client, cluster_url, proxy, monkeypatch):
    expected_hits = direct_client.search(index=INDEX, body={"query": MATCH})["hits"]
    over_budget = (
        create_proxy(Upstream(cluster_url), Reranker(context, 0)).test_client().post(PATH, json={"query": MATCH})
    )
    monkeypatch.setattr(reranking, "score_texts", None)
    failed = proxy.post(PATH, json={"query": MATCH})
    assert [(reply.json["hits"], reply.headers["X-Synrank"]) for reply in (over_budget, failed)] == [
        (expected_hits, "not reranked: over the time budget"), (expected_hits, "not reranked: reranking failed"),
    ]  # fmt: skip
    assert b'outcome="over_budget"' in proxy.get("/_synrank/metrics").data


def test_caller_credentials_are_forwarded(context, direct_client, cluster_url):
    def require_api_key(request):
        return (
            forward_request(cluster_url, request)
            if request.headers.get("authorization") == "ApiKey good"
            else Response("{}", 401)
        )

    with serve_handler(require_api_key) as url:
        proxy = create_proxy(Upstream(url), Reranker(context, 30)).test_client()
        replies = [
            proxy.post(PATH, json={"query": MATCH}, headers={"Authorization": f"ApiKey {key}"})
            for key in ("good", "bad")
        ]
    assert [(reply.status_code, RERANKED_TOP_HIT in reply.text) for reply in replies] == [(200, True), (401, False)]


def test_proxy_errors_use_elasticsearch_format(context, proxy):
    unreachable = create_proxy(Upstream(f"http://127.0.0.1:{find_free_port()}"), Reranker(context, 30)).test_client()
    for reply, status in ((proxy.post(PATH, json={"synrank": {"method": "magic"}}), 400), (unreachable.get("/"), 502)):
        assert reply.status_code == reply.json["status"] == status
        assert reply.json["error"]["root_cause"][0]["reason"]


def test_query_string_syntax_is_stripped():
    ((text, fields),) = extract_text_clauses(
        {"query_string": {"query": 'title:(red OR "blue sky")^2 AND NOT cheap -tag:old price:[1 TO 5] shoe*'}}
    )
    assert "".join(c for c in text if c.isalnum() or c == " ").split() == ["red", "blue", "sky", "shoe"]
    assert fields == {"title": 1, "*": 1}


KEYS = st.sampled_from(
    ["bool", "must", "match", "multi_match", "query_string", "query", "fields", "boost", "default_field"]
)


@given(
    st.recursive(
        st.none() | st.integers() | st.text(max_size=5), lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner)
    )
)
def test_extract_text_clauses_accepts_arbitrary_query(query):
    for text, fields in extract_text_clauses(query):
        assert isinstance(text, str)
        assert all(weight > 0 for weight in fields.values())
