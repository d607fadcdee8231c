"""Tenant tokens and the access scope, on every engine."""

import time

import jwt
import pytest

from synrank.api.access import Access
from synrank.api.app import ENDPOINTS, create_app
from synrank.api.public_keys import PublicKey, PublicKeys
from synrank.core.errors import EngineError

READ_KEY = "0123456789abcdef0123456789abcdef"
WRITE_KEY = "fedcba9876543210fedcba9876543210"
DOCUMENTS = [
    {"id": "a1", "tenant": "a", "label": "rail", "title": "train timetable changes", "text": "platform zircon"},
    {"id": "a2", "tenant": "a", "label": "rail", "title": "train timetable delays", "text": "semaphore zircon"},
    {"id": "a3", "tenant": "a", "label": "food", "title": "tomato soup recipe", "text": "basil", "price": 3},
    {"id": "b1", "tenant": "b", "label": "merger", "title": "train timetable buyout", "price": "confidential"},
    {"id": "b2", "tenant": "b", "label": "layoffs", "title": "tomato soup factory closure"},
]


def sign_headers(name, key=READ_KEY, algorithm="HS256", **overrides):
    claims = {"indexes": [name], "filters": {"tenant": "a"}, "exp": int(time.time()) + 600} | overrides
    claims = {claim: value for claim, value in claims.items() if value is not None}
    return {"Authorization": f"Bearer {jwt.encode(claims, key and jwt.Key.load(key, algorithm), algorithm)}"}


@pytest.fixture
def index(create_index):
    return create_index(*DOCUMENTS)


@pytest.fixture
def service(client):
    return create_app(client, Access(["rotated" * 5, READ_KEY], [WRITE_KEY])).test_client()


@pytest.fixture
def post(service, name):
    """Return a function that posts `body` to an action of the index, with a token that has `claims`."""
    return lambda action, body, **claims: service.post(
        f"/v1/indexes/{name}/{action}", json=body, headers=sign_headers(name, **claims)
    )


def test_token_binds_search_facets_and_warnings(index, post):
    body = {"query": "timetable", "facets": ["label", "tenant"]}
    result = post("search", body).json
    assert ({hit["id"] for hit in result["hits"]}, result["total"]) == ({"a1", "a2"}, 2)
    assert result["facets"] == {"label": {"rail": 2}, "tenant": {"a": 2}}
    assert post("search", {"query": "", "filters": {"tenant": "b"}}).json["total"] == 0
    price_filters = {"price": {"gt": 1}}
    assert "warnings" not in post("search", {"query": "", "filters": price_filters}).json
    assert index.search("", filters=price_filters).warnings  # The scope's cached result does not suppress it.


def test_hidden_document_is_indistinguishable_from_a_missing_one(index, service, post, name):
    requests = (
        lambda id: service.get(f"/v1/indexes/{name}/documents/{id}", headers=sign_headers(name)),
        lambda id: post("similar", {"id": id}),
        lambda id: post("clusters", {"ids": ["a1", id]}),
    )
    for send_request in requests:
        hidden, missing = send_request("b1"), send_request("b9")
        assert (hidden.status_code, hidden.text) == (404, missing.text.replace("b9", "b1"))
        assert send_request("a2").status_code == 200
    assert [hit["id"] for hit in post("similar", {"id": "a1"}).json["hits"]] == ["a2"]


def test_document_that_leaves_the_scope_during_a_search_is_not_returned(index, post, monkeypatch):
    store = index.open_generation().store
    retrieve_candidates = store.retrieve_candidates

    def retrieve_then_reassign(engine_query):
        candidates = retrieve_candidates(engine_query)
        index.update("a1", {"tenant": "b", "text": "buyout"})
        return candidates

    monkeypatch.setattr(store, "retrieve_candidates", retrieve_then_reassign)
    assert [hit["id"] for hit in post("search", {"query": "timetable"}).json["hits"]] == ["a2"]


def test_each_tenant_has_its_own_classifier(index, post):
    body = {"texts": ["train timetable"]}
    index.classify(body["texts"])
    for tenant, expected_label in (("a", "rail"), ("b", "merger"), ("a", "rail")):
        (result,) = post("classify", body, filters={"tenant": tenant}).json["results"]
        assert (result["label"], {neighbour["id"][0] for neighbour in result["neighbours"]}) == (
            expected_label,
            {tenant},
        )
    index.update("a1", {"tenant": "b"})
    assert '"a1"' not in post("classify", body).text


@pytest.mark.parametrize(
    ("action", "body"),
    [
        ("search", {"query": "timetable zircon", "explain": True}),
        ("search", {"query": "timetable", "explain": True, "method": "cd_sim"}),
        ("similar", {"id": "a1"}),
        ("clusters", {}),
        ("clusters", {"query": "timetable"}),
        ("clusters", {"ids": ["a1", "a2"]}),
    ],
)
def test_hidden_fields_contribute_no_value_or_word(index, post, action, body):
    reply = post(action, body, fields=["title"])
    assert reply.status_code == 200
    assert '"a2"' in reply.text
    assert [
        word for word in ("zircon", "semaphore", "platform", "rail", "tenant", "purity") if word in reply.text
    ] == []


def test_get_returns_keywords_of_visible_fields(index, service, name):
    reply = service.get(f"/v1/indexes/{name}/documents/a1", headers=sign_headers(name, fields=["title"])).json
    assert reply["document"] == {"title": "train timetable changes"}
    assert set(reply["keywords"]) == {"train", "timetable", "changes"}


def test_reasons_remain_when_every_searched_field_is_visible(index, post):
    fields = ["title", "text", "label"]
    assert "zircon" in post("similar", {"id": "a1"}, fields=fields).json["hits"][0]["shared"]
    assert post("search", {"query": "zircon", "explain": True}, fields=fields).json["hits"][0]["explanation"]["matches"]
    assert post("classify", {"texts": ["soup"]}, fields=fields).json["results"][0]["label"] == "food"


def test_visible_fields_follow_aliases_and_dotted_paths(create_index, service, post, name):
    document = {
        "id": 1,
        "tenant": "a",
        "标题": "地铁时刻",
        "正文": "地铁机密",
        "meta": {"city": "地铁站", "note": "地铁内情"},
    }
    create_index(document, fields={"*": 1})
    fields = ["title", "meta.city"]
    (hit,) = post("search", {"query": "地铁"}, fields=fields).json["hits"]
    assert hit["document"] == {"title": "地铁时刻", "meta.city": "地铁站"}
    assert set(hit["highlight"]) == {"标题", "meta.city"}
    reply = service.get(f"/v1/indexes/{name}/documents/1", headers=sign_headers(name, fields=fields))
    assert reply.json["document"] == hit["document"]
    assert not any(word in reply.text for word in ("机密", "内情"))
    assert post("search", {"query": "", "fields": ["meta"]}, fields=fields).status_code == 403
    assert post("search", {"query": "", "facets": ["meta.note"]}, fields=["meta"]).status_code == 200


def test_hidden_fields_are_refused_in_every_option(index, post):
    search_options = [
        *({"fields": [field]} for field in ("text", "Text", "正文", "label")),
        *({"facets": [field]} for field in ("label", "synrank.keywords", "synrank.codes")),
        {"filters": {"price": 3}},
        {"filters": {"$or": [{"title": "x"}, {"$not": {"price": 3}}]}},
        {"sort": "-price"},
        {"sort": ["title", "price:desc"]},
        {"boost": [{"field": "price"}]},
    ]
    requests = [
        *(("search", {"query": "soup", **options}) for options in search_options),
        ("similar", {"id": "a1", "filters": {"label": "rail"}}),
        ("clusters", {"filters": {"label": "rail"}}),
        ("classify", {"texts": ["soup"]}),
    ]
    assert [body for action, body in requests if post(action, body, fields=["title"]).status_code != 403] == []


def test_token_with_an_unknown_filter_field_is_refused(index, post):
    assert post("search", {"query": ""}, filters={"Tenant": {"not": "b"}}).status_code == 400


def test_token_is_limited_to_its_indexes(index, post):
    assert post("search", {"query": ""}, indexes=["other"]).status_code == 403


def test_errors_do_not_name_the_directory_or_cluster(client, post, name, monkeypatch):
    reply = post("search", {"query": ""})
    assert (reply.status_code, reply.json["error"]["message"]) == (404, f"There is no index {name!r}.")
    public_key = PublicKey("site", [name], ["title"], ["*"])
    public_service = create_app(client, Access(public_keys=PublicKeys([public_key]))).test_client()
    assert public_service.get(f"/v1/indexes/{name}/similar?key=site&id=1").json == reply.json

    def fail_to_read(index_name):
        raise EngineError(f"{client.engine.description} failed.")

    with monkeypatch.context() as patch:
        patch.setattr(client.engine, "get_artifact_versions", fail_to_read)
        reply = post("search", {"query": ""})
    assert (reply.status_code, client.engine.description in reply.text) == (503, False)


@pytest.fixture(scope="module")
def demo_service(embedded, demo):
    return create_app(embedded, Access([READ_KEY], [WRITE_KEY])).test_client()


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"exp": 1}, "expired"),
        ({"exp": None}, "exp"),
        ({"key": WRITE_KEY}, "not signed"),
        ({"key": None, "algorithm": "none"}, "alg"),
        ({"filters": None}, "filters"),
        ({"filters": {}}, "at least one field"),
        ({"filters": {"lang": None}}, "filters"),
        ({"field": ["title"]}, "Unknown field 'field'"),
        ({"indexes": "demo"}, "indexes"),
    ],
)
def test_invalid_token_is_unauthorized(demo_service, overrides, expected_message):
    reply = demo_service.get("/v1/indexes/demo/search?q=x", headers=sign_headers("demo", **overrides))
    assert (reply.status_code, reply.access_control_allow_origin) == (401, "*")
    assert expected_message in reply.json["error"]["message"]


def test_keyless_service_refuses_a_token(api):
    assert api.get("/v1/indexes/demo/search?q=x", headers=sign_headers("demo")).status_code == 401


def test_only_scoped_routes_accept_a_token(demo_service):
    urls = demo_service.application.url_map.bind("localhost")
    arguments, accepted_rules = {"name": "demo", "expression": "demo", "id": "missing", "word": "x"}, set()
    for endpoint_index, endpoint in enumerate(ENDPOINTS):
        for method in endpoint.methods if endpoint.permission != "none" else ():
            path = urls.build(str(endpoint_index), arguments, method, append_unknown=False)
            if demo_service.open(path, method=method, headers=sign_headers("demo")).status_code != 403:
                accepted_rules.add(endpoint.rule.removeprefix("/v1/indexes/<name>/"))
    assert accepted_rules == {"search", "similar", "clusters", "classify", "documents/<id:id>"}


def test_token_works_across_origins_and_is_never_cached(demo_service):
    origin = {"Origin": "https://app.example.com"}
    for path in ("/v1/indexes/demo/similar?id=health-01", "/v1/indexes/demo/documents/health-01"):
        preflight = demo_service.options(path, headers=origin)
        assert preflight.access_control_allow_origin == origin["Origin"]
        assert "Authorization" in preflight.access_control_allow_headers
        reply = demo_service.get(path, headers=origin | sign_headers("demo", filters={"lang": "zh"}, sub=7))
        assert (reply.status_code, reply.access_control_allow_origin) == (200, "*")
        assert reply.headers["Cache-Control"] == "no-store"
        assert demo_service.get(path, headers=origin | {"X-API-Key": READ_KEY}).access_control_allow_origin is None


def test_token_command(demo_service, run_cli, monkeypatch):
    def search_with_token(*options):
        token = run_cli("token", "--index", "demo", *options).stdout.strip()
        return demo_service.get("/v1/indexes/demo/search?q=", headers={"Authorization": f"Bearer {token}"}).json

    assert "SYNRANK_READ_KEY" in run_cli("token", "--index", "demo", "--filter", "lang=en", status=1).output
    monkeypatch.setenv("SYNRANK_READ_KEY", f"{READ_KEY},older")
    hits = search_with_token("--filter", "lang=en", "--field", "lang", "--expires", "5m")["hits"]
    assert [hit["document"] for hit in hits] == [{"lang": "en"}] * 10
    assert search_with_token("--filter", "_id!=")["total"] > 100
    assert "--filter" in run_cli("token", "--index", "demo", status=2).output
    assert "duration" in run_cli("token", "--index", "demo", "--filter", "a=b", "--expires", "soon", status=2).output
    monkeypatch.setenv("SYNRANK_READ_KEY", "short")
    assert "fewer than 32 bytes" in run_cli("token", "--index", "demo", "--filter", "a=b").stderr
