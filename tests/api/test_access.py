import base64

import pytest

import synrank
from synrank.api.access import Access
from synrank.api.app import create_app
from synrank.api.public_keys import PublicKey, PublicKeys
from synrank.core.errors import InvalidInputError

SITE = "https://www.example.com"
SIMILAR = "/v1/indexes/site/similar"
KEYS = f"""
[[keys]]
key = "public"
indexes = ["site"]
fields = ["title", "section"]
origins = ["{SITE}/"]
filters = {{ status = "published" }}
max_size = 2

[[keys]]
key = "slow"
indexes = ["site"]
fields = ["title"]
origins = []
requests_per_minute = 3
allow_text = true
"""
TOPICS = {"a": "开通仪式", "b": "票价方案", "c": "站点规划", "d": "末班时间", "draft": "内部消息"}


@pytest.fixture(scope="module")
def secured_api(embedded, tmp_path_factory):
    embedded.index("site").add(
        {
            "id": id,
            "title": f"地铁新线 {topic}",
            "secret": 1,
            "section": id,
            "status": "draft" if id == "draft" else "published",
        }
        for id, topic in TOPICS.items()
    )
    path = tmp_path_factory.mktemp("keys") / "public.toml"
    path.write_text(KEYS)
    return create_app(embedded, Access(["reader"], ["old", "writer"], PublicKeys.from_file(path))).test_client()


@pytest.mark.parametrize(
    ("authorization", "read_status", "write_status"),
    [
        ("", 401, 401),
        ("Bearer wrong", 401, 401),
        ("Bearer public", 403, 403),
        ("bearer reader", 200, 403),
        ("reader", 200, 403),
        ("ApiKey writer", 200, 200),
        ("Basic " + base64.b64encode(b"anyone:old").decode(), 200, 200),
    ],
)
def test_read_and_write_keys(secured_api, authorization, read_status, write_status):
    headers = {"Authorization": authorization}
    for path in ("/v1/indexes/site/search?q=x", "/v1/indexes/site/documents/a", "/metrics", "/info"):
        assert secured_api.get(path, headers=headers).status_code == read_status
    for path in ("/v1/indexes/site/documents", "/_bulk"):
        assert secured_api.post(path, headers=headers).status_code == write_status


def test_readiness_probe_needs_no_key_and_omits_details(secured_api):
    assert secured_api.get("/readyz").json == {"status": "ready"}
    assert secured_api.get(f"{SIMILAR}?id=a").status_code == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": SITE},
        {"Origin": "null"},
        {"Origin": "http://localhost:3000"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "rebound.example.com"},
    ],
)
def test_keyless_server_rejects_cross_origin_requests(api, headers):
    assert api.get("/v1/indexes/demo/search?q=x", headers=headers).status_code == 403
    assert api.post("/v1/indexes/demo/documents", data="[]", headers=headers).status_code == 403
    assert api.post("/v1/indexes/demo/documents", data="[]", headers={"Origin": "http://localhost"}).status_code == 200


def test_keyless_server_is_restricted_to_loopback(api, run_cli):
    assert api.get("/v1/indexes", environ_base={"REMOTE_ADDR": "192.0.2.1"}).status_code == 403
    assert "needs a key" in run_cli("serve", "--host", "0.0.0.0", status=1).output


def test_public_key_returns_only_allowed_fields_and_documents(secured_api):
    reply = secured_api.get(f"{SIMILAR}?key=public&id=a&size=50", headers={"Origin": SITE})
    assert [(list(hit), list(hit["document"])) for hit in reply.json["hits"]] == [
        (["id", "score", "highlight", "document"], ["title", "section"])
    ] * 2
    assert (reply.access_control_allow_origin, reply.headers["Vary"]) == (SITE, "Origin")
    assert reply.headers["Cache-Control"] == "public, max-age=300"
    assert (
        secured_api.post(f"{SIMILAR}?key=public", json={"id": "a", "filters": {"section": ["draft"]}}).json["hits"]
        == []
    )
    hidden, absent = (secured_api.get(f"{SIMILAR}?key=public&id={id}") for id in ("draft", "dream"))
    assert (hidden.status_code, hidden.text) == (404, absent.text.replace("dream", "draft"))


@pytest.mark.parametrize(
    "body",
    [
        {"text": "地铁"},
        {"id": "a", "filters": {"secret": 1}},
        {"id": "a", "filters": {"status": "draft"}},
        {"id": "a", "filters": {"synrank.keywords": "内部"}},
        {"id": "a", "boost": [{"field": "secret"}]},
        {"id": "a", "fields": ["secret"]},
        {"id": "a", "method": "zw_sim"},
    ],
)
def test_public_key_rejects_disallowed_options(secured_api, body):
    assert secured_api.post(f"{SIMILAR}?key=public", json=body).status_code == 403


def test_public_key_is_restricted_to_indexes_and_origins(secured_api, embedded):
    assert secured_api.get("/v1/indexes/demo/similar?key=public&id=health-01").status_code == 403
    foreign_origin = {"Origin": SITE + ".evil.test"}
    response = secured_api.get(f"{SIMILAR}?key=public&id=a", headers=foreign_origin)
    assert (response.status_code, response.access_control_allow_origin) == (403, None)
    public_keys = secured_api.application.extensions["synrank.access"].public_keys
    service = create_app(embedded, Access(public_keys=public_keys)).test_client()  # No read key, and so no tokens.
    preflights = [service.options(SIMILAR, headers=headers) for headers in (foreign_origin, {"Origin": SITE})]
    assert [preflight.access_control_allow_origin for preflight in preflights] == [None, SITE]


def test_rate_limit_is_per_client_address(secured_api):
    def get_similar_status(address):
        return secured_api.post(
            f"{SIMILAR}?key=slow", json={"text": "地铁"}, environ_base={"REMOTE_ADDR": address}
        ).status_code

    assert [get_similar_status("192.0.2.1") for _ in range(4)] + [get_similar_status("192.0.2.2")] == [
        200,
        200,
        200,
        429,
        200,
    ]


def test_public_key_file_rejects_unknown_option(tmp_path):
    (tmp_path / "keys.toml").write_text(KEYS.replace("filters =", "filter ="))
    with pytest.raises(InvalidInputError, match="unknown field `filter`"):
        PublicKeys.from_file(tmp_path / "keys.toml")


@pytest.mark.parametrize(
    ("original", "replacement", "expected_message"),
    [
        ('key = "slow"', 'key = "public"', "Two keys are named 'public'"),
        (f"{SITE}/", "www.example.com", "no browser sends"),
        (f"{SITE}/", f"{SITE}/blog", "no browser sends"),
        (f"{SITE}/", f"{SITE}:443", "no browser sends"),
        (f"{SITE}/", "https://*.example.com", "no browser sends"),
        ('["site"]', '["site*"]', "not an index name"),
        ('key = "slow"', 'key = "writer"', "equals a read or write key"),
        ("max_size = 2", 'method = "zw_sim"', "synrank lexicon install hownet"),
        ("max_size = 2", 'method = "space"', "synrank space site"),
    ],
)
def test_service_refuses_to_start_with_an_unusable_public_key(tmp_path, original, replacement, expected_message):
    (tmp_path / "keys.toml").write_text(KEYS.replace(original, replacement))
    with pytest.raises(InvalidInputError, match=expected_message):
        create_app(synrank.Client(home=tmp_path), Access([], ["writer"], PublicKeys.from_file(tmp_path / "keys.toml")))


def test_public_key_uses_the_space_of_its_index(embedded, sample, name):
    embedded.index(name).add(sample)
    access = Access(public_keys=PublicKeys([PublicKey("site", [name], ["title"], [], method="space")]))
    with pytest.raises(InvalidInputError, match=f"synrank space {name}"):
        create_app(embedded, access)
    embedded.build_space(name)
    assert (
        create_app(embedded, access).test_client().get(f"/v1/indexes/{name}/similar?key=site&id=health-01").json["hits"]
    )


def test_key_with_spaces_is_one_key(embedded, monkeypatch):
    monkeypatch.setenv("SYNRANK_WRITE_KEY", "correct horse a staple, second")
    service = create_app(embedded, Access.from_environment()).test_client()
    statuses = [
        service.post("/_bulk", headers={"Authorization": authorization}).status_code
        for authorization in ("Bearer a", "Bearer staple", "Bearer correct horse a staple", "Bearer second")
    ]
    assert statuses == [401, 401, 200, 200]


@pytest.mark.parametrize("header", ["X-Forwarded-For", "Forwarded", "X-Real-IP", "X-Forwarded-Host", "Via"])
def test_keyless_server_rejects_forwarded_requests(api, embedded, name, header):
    index = embedded.index(name).create()
    assert api.delete(f"/v1/indexes/{name}", headers={header: "127.0.0.1"}).status_code == 403
    assert index.exists()
