"""No reply to a tenant token or a public key contains an id, word or label of a hidden document."""

import json
import os
import random
import re
import time

import jwt
import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from synrank.api.access import SCOPED_PERMISSIONS, Access
from synrank.api.app import ENDPOINTS, create_app
from synrank.api.public_keys import PublicKey, PublicKeys

READ_KEY = "0123456789abcdef0123456789abcdef"
COMMON_WORDS = ["医生", "医院", "手机", "比赛", "train", "timetable", "soup", "recipe"]
PRIVATE_WORDS = {
    "a": ["大夫", "zircon", "quokka"],
    "b": ["郎中", "obsidian", "wombat"],
    "c": ["火锅", "feldspar", "narwhal"],
}
SCOPES = {
    "a": {"tenant": "a"},
    "bc": {"tenant": ["b", "c"]},
    "ac": {"tenant": {"not": "b"}},
    "c": {"rank": {"gte": 2}},
}
"""The filters that select each set of tenants."""
FIELD_SETS = [["title"], ["title", "label"], ["title", "text", "label", "tenant", "rank"]]


def create_documents():
    generator = random.Random(0)
    return [
        {
            "id": f"doc{tenant}{number:02}",
            "tenant": tenant,
            "rank": rank,
            "label": f"class{tenant}{number % 2}",
            "title": " ".join([*generator.sample(COMMON_WORDS, 3), generator.choice(words)]),
            "text": " ".join([*generator.sample(COMMON_WORDS, 4), *generator.sample(words, 2)]),
        }
        for rank, (tenant, words) in enumerate(PRIVATE_WORDS.items())
        for number in range(12)
    ]


DOCUMENTS = create_documents()
ids = st.sampled_from([document["id"] for document in DOCUMENTS])
words = st.sampled_from(COMMON_WORDS + [word for words in PRIVATE_WORDS.values() for word in words])
texts = st.lists(words, max_size=3).map(" ".join)
filters = st.sampled_from([{}, {}, {"tenant": "b"}, {"label": {"exists": True}}, {"rank": {"lt": 2}}])
OPTIONS = {
    **dict.fromkeys(("query", "text", "a", "b"), texts),
    "id": ids,
    "ids": st.lists(ids, min_size=1, max_size=2),
    "texts": st.lists(texts, min_size=1, max_size=2),
    "filters": filters,
    "method": st.sampled_from(["auto", "auto", "bm25", "cd_sim"]),
    "facets": st.lists(st.sampled_from(["label", "tenant", "title", "synrank.keywords", "synrank.codes"]), max_size=2),
    "sort": st.sampled_from(["-rank", "_id", "title"]),
    "explain": st.booleans(),
    "from": st.integers(0, 3),
    "window": st.integers(1, 20),
}
"""The strategy for each request field, by name, so that a new route is exercised through the names that it shares."""


def build_body_strategy(body_type):
    if not (isinstance(body_type, type) and issubclass(body_type, msgspec.Struct)):
        return st.just({})
    fields = [field for field in msgspec.structs.fields(body_type) if field.encode_name in OPTIONS]
    required, optional = (
        {field.encode_name: OPTIONS[field.encode_name] for field in fields if field.required == is_required}
        for is_required in (True, False)
    )
    return st.fixed_dictionaries(required, optional=optional)


@pytest.fixture(scope="module")
def tenant_index(client):
    index = client.index(f"synrank-test-{os.getpid()}-tenants")
    index.add(DOCUMENTS)
    index.classify(["医生"])  # An unscoped model is cached first.
    yield index
    index.drop()


def test_replies_contain_nothing_of_hidden_documents(client, tenant_index):
    name = tenant_index.name
    public_keys = [
        PublicKey(f"{tenants}-{field_set}", [name], fields, ["*"], scope_filters, allow_text=True, show_shared=True)
        for tenants, scope_filters in SCOPES.items()
        for field_set, fields in enumerate(FIELD_SETS)
    ]
    app = create_app(client, Access([READ_KEY], [], PublicKeys(public_keys)))
    service, urls, answered_rules = app.test_client(), app.url_map.bind("localhost"), set()

    @settings(max_examples=40)
    @given(st.data(), st.sampled_from(list(SCOPES)), st.integers(0, len(FIELD_SETS)))
    def check_every_route(data, tenants, field_set):
        hidden_strings = {
            string
            for document in DOCUMENTS
            if document["tenant"] not in tenants
            for string in (document["id"], document["label"], *PRIVATE_WORDS[document["tenant"]])
        }
        claims = {"indexes": [name], "filters": SCOPES[tenants], "fields": [*FIELD_SETS, None][field_set]}
        token = jwt.encode(claims | {"exp": int(time.time()) + 600}, jwt.Key.load(READ_KEY, "HS256"))
        arguments = {"name": name, "expression": name, "id": data.draw(ids), "word": "train", "path": "widget.js"}
        for endpoint_index, endpoint in enumerate(ENDPOINTS):
            body, method = data.draw(build_body_strategy(endpoint.body)), endpoint.methods[0]
            path = urls.build(str(endpoint_index), arguments, method, append_unknown=False)
            parameters = {key: value if isinstance(value, str) else json.dumps(value) for key, value in body.items()}
            options = {"query_string": parameters} if method == "GET" else {"json": body}
            sent_ids = [arguments["id"], body.get("id"), *body.get("ids", ())]
            for credential in (token, f"{tenants}-{field_set % len(FIELD_SETS)}"):
                reply = service.open(path, method=method, headers={"X-API-Key": credential}, **options)
                assert reply.status_code < 500
                text = reply.text
                if reply.status_code == 200:
                    answered_rules.add(endpoint.rule)
                    text = re.sub(r'"query":"[^"]*"', "", text)  # An explanation repeats the query's own words.
                    if endpoint.permission == "public" and "text" in body:  # So does a synonym pair of a given text.
                        text = re.sub(r"\w+ ≈", "", text)
                echoed_strings = sent_ids if reply.status_code == 404 else ()
                assert [string for string in hidden_strings if string in text and string not in echoed_strings] == []

    check_every_route()
    assert answered_rules >= {endpoint.rule for endpoint in ENDPOINTS if endpoint.permission in SCOPED_PERMISSIONS}
