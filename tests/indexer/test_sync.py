import json

import opensearchpy
import pytest
from opensearchpy import helpers
from werkzeug import Response

from synrank.core.errors import ConflictError, EngineError, InvalidInputError, NotFoundError
from synrank.indexer.artifacts import Artifact
from tests.support.results import search_ids
from tests.support.shim import forward_request, serve_handler


@pytest.fixture
def source(cluster_url, name):
    es = opensearchpy.OpenSearch(cluster_url)
    es.name = f"{name}-source"
    documents = ({"_id": n, "headline": f"大夫 {n}", "changed": f"2026-01-{1 + n:02}"} for n in range(20))
    helpers.bulk(es, documents, index=es.name, refresh=True)
    yield es
    for source_name in es.indices.get(index=f"{es.name}*"):
        if ".synrank" not in source_name:
            es.indices.delete(index=source_name)


@pytest.fixture
def run_sync(client, name, source, cluster_url):
    """Return a function that syncs index `name` and returns the result of each changed id."""

    def sync_copy(source_name=source.name, engine=cluster_url, on_warning=lambda _: None, **options):
        results = client.index(name).copy_from(source_name, engine=engine, on_warning=on_warning, **options)
        return {outcome.id: outcome.result for _, outcome in results}

    return sync_copy


def replace_source(source, documents, mappings=None, suffix=""):
    source.indices.delete(index=source.name + suffix, ignore_unavailable=True)
    source.indices.create(index=source.name + suffix, body={"mappings": mappings or {}})
    helpers.bulk(source, documents, index=source.name + suffix, refresh=True)


@pytest.mark.parametrize("since_field", [None, "changed"])
def test_sync_applies_changes_and_only_reads_source(client, name, source, cluster_url, since_field):
    index, requests = client.index(name), set()

    def record_request(request):
        requests.add((request.method, request.path.rpartition("/")[2]))
        return forward_request(cluster_url, request)

    with serve_handler(record_request) as url:

        def run_sync():
            results = index.copy_from(source.name, engine=url, since_field=since_field)
            return sorted((outcome.id, outcome.result) for _, outcome in results if outcome.result != "unchanged")

        assert len(run_sync()) == index.search("医生").total == 20
        assert run_sync() == []
        source.index(index=source.name, id=3, body={"headline": "天气", "changed": "2026-02-01"})
        source.index(index=source.name, id="undated", body={"headline": "天气"})
        source.delete(index=source.name, id=4)
        source.delete(index=source.name, id=5, refresh=True)
        assert run_sync() == [("3", "updated"), ("4", "deleted"), ("5", "deleted"), ("undated", "created")]
    assert sorted(search_ids(index, "天气")) == ["3", "undated"]
    assert requests == {("POST", "_search"), ("GET", "_mapping"), ("DELETE", "scroll")}


def test_sync_does_not_delete_foreign_documents(create_index, source, cluster_url):
    index = create_index("mine")
    with pytest.raises(ConflictError, match="could overwrite them"):
        list(index.copy_from(source.name, engine=cluster_url))
    with pytest.raises(NotFoundError, match="no index"):
        list(index.copy_from("synrank-test-absent", engine=cluster_url))
    assert search_ids(index, "") == ["mine"]


def test_sync_rejects_same_name_source_on_other_cluster(client, name, source, cluster_url):
    index = client.index(name)
    list(index.copy_from(source.name, engine=cluster_url))

    def simulate_other_cluster(request):
        reply = forward_request(cluster_url, request)
        reply.data = reply.data.replace(b"headline", b"summary")
        return reply

    with serve_handler(simulate_other_cluster) as url, pytest.raises(ConflictError, match="could overwrite them"):
        list(index.copy_from(source.name, engine=url))
    with serve_handler(lambda request: forward_request(cluster_url, request)) as new_url:
        assert list(index.copy_from(source.name, engine=new_url)) == []


def test_unmanaged_index_is_not_modified(cluster, source):
    initial_definition = source.indices.get(index=source.name)
    with pytest.raises(ConflictError, match="did not create"):
        cluster.index(source.name).add([{"text": "x"}])
    with pytest.raises(NotFoundError):
        cluster.index(source.name).drop()
    assert (source.indices.get(index=source.name), source.count(index=source.name)["count"]) == (initial_definition, 20)
    assert source.name not in cluster.indexes()


@pytest.mark.parametrize("since_field", [None, "changed"])
@pytest.mark.parametrize("remaining_count", [0, 5])
def test_mass_deletion_needs_consent(client, name, source, run_sync, since_field, remaining_count):
    run_sync(since_field=since_field)
    client.index(name).add([{"id": "local", "text": "added by hand"}])
    deletions = ({"_op_type": "delete", "_id": n} for n in range(remaining_count, 20))
    helpers.bulk(source, deletions, index=source.name, refresh=True)
    with pytest.raises(ConflictError, match="--yes"):
        run_sync(since_field=since_field)
    assert client.index(name).count_documents() == 21
    run_sync(since_field=since_field, allow_mass_deletion=True)
    assert sorted(search_ids(client.index(name), "")) == [*map(str, range(remaining_count)), "local"]


def test_empty_source_needs_consent_among_many_local_documents(client, name, source, run_sync):
    run_sync()
    client.index(name).add({"id": f"local-{n}", "text": "x"} for n in range(30))
    replace_source(source, [])
    with pytest.raises(ConflictError, match="is empty"):
        run_sync()
    assert client.index(name).count_documents() == 50


@pytest.mark.parametrize(
    "marker",
    [
        {"_clusters": {"total": 2, "successful": 1, "skipped": 1}},
        {"_clusters": {"total": 2, "successful": 2, "partial": 1}},
        {"_clusters": {"total": 2, "successful": 1, "failed": 1}},
        {"terminated_early": True},
        {"timed_out": True},
    ],
)
def test_partial_reply_is_an_error(client, name, cluster_url, run_sync, marker):
    def truncate_reply(request):
        reply = forward_request(cluster_url, request)
        if request.path.endswith("/_search"):
            hits = {"total": {"value": 15, "relation": "eq"}, "hits": reply.json["hits"]["hits"][:15]}
            reply.data = json.dumps(reply.json | marker | {"hits": hits})
        return reply

    run_sync()
    with serve_handler(truncate_reply) as url, pytest.raises(EngineError, match="partial result"):
        run_sync(engine=url, allow_mass_deletion=True)
    assert client.index(name).count_documents() == 20


def test_source_of_several_pages(source, run_sync):
    replace_source(source, ({"_id": n, "text": f"apple {n}"} for n in range(1200)))
    assert (len(run_sync()), run_sync()) == (1200, {})


def test_documents_of_an_interrupted_run_are_deleted_later(client, name, source, cluster_url, run_sync):
    results = client.index(name).copy_from(source.name, engine=cluster_url, on_warning=lambda _: None)
    next(results)
    results.close()
    source.delete(index=source.name, id=4, refresh=True)
    assert run_sync() == {"4": "deleted"}


def test_copy_with_format_1_state_keeps_syncing(client, name, source, cluster_url, run_sync):
    index = client.index(name, fields={"*": 1})
    index.add({"_id": n, "headline": "大夫"} for n in range(20))
    state = {"source": source.name, "since_field": "changed", "since": {"gte": 1}, "rejected": False}
    client.engine.write_artifact(name, Artifact.SYNC_STATE, json.dumps(state | {"url": cluster_url}).encode())
    source.delete(index=source.name, id=4, refresh=True)
    assert run_sync(since_field="changed")["4"] == "deleted"
    index.add([{"id": "local", "text": "x"}])
    source.delete(index=source.name, id=5, refresh=True)
    assert run_sync(since_field="changed") == {"5": "deleted"}


def test_ids_shared_between_indices_are_refused(client, name, source, run_sync):
    replace_source(source, [{"_id": 7, "headline": "other"}], suffix="-2")
    with pytest.raises(ConflictError, match=f"{source.name}-2/7 and {source.name}/7"):
        run_sync(f"{source.name}*")
    assert name not in client.indexes()


def test_hits_without_source_are_refused(client, name, source, run_sync):
    replace_source(source, [{"_id": 1, "text": "x"}], {"_source": {"enabled": False}})
    with pytest.raises(InvalidInputError, match="/1 has no _source"):
        run_sync()
    assert name not in client.indexes()


@pytest.mark.parametrize(
    ("old", "recent", "future"), [("2020-01-01", "2026-01-01", "2090-01-01"), (1577836800, 1767225600, 3786912000)]
)
def test_incremental_run_finds_every_change(source, run_sync, old, recent, future):
    replace_source(source, ({"_id": n, "text": "x", "changed": future if n == 0 else old} for n in range(6)))
    run_sync(since_field="changed")
    source.index(index=source.name, id=1, body={"text": "edited", "changed": recent})
    source.index(index=source.name, id=2, body={"text": "edited", "changed": old})
    source.index(index=source.name, id="backdated", body={"text": "x", "changed": old})
    source.delete(index=source.name, id=3, refresh=True)
    assert run_sync(since_field="changed") == {"1": "updated", "2": "updated", "backdated": "created", "3": "deleted"}
    assert run_sync(since_field="changed") == {}


@pytest.mark.parametrize("field", ["predicted_label", "guess"])
def test_sync_keeps_predictions(client, name, source, run_sync, field):
    texts = {"sport": "football match goal", "food": "tomato soup recipe"}
    labelled = [{"_id": f"{label}{n}", "text": text, "label": label} for label, text in texts.items() for n in range(6)]
    own_pair = {"mood": "calm", "mood_confidence": 0.5}
    replace_source(source, [*labelled, *({"_id": id, "text": texts["sport"], **own_pair} for id in "abc")])
    run_sync()
    index = client.index(name)
    assert index.label(write=True, field=field).written == 3
    assert run_sync() == {}
    source.index(index=source.name, id="b", body={"text": texts["sport"], "views": 2})
    source.index(index=source.name, id="c", body={"text": texts["food"]}, refresh=True)
    assert run_sync() == {"b": "updated", "c": "updated"}
    assert [index.get(id).document.get(field) for id in "abc"] == ["sport", "sport", None]
    assert index.get("b").document.keys() == {"text", "views", field, f"{field}_confidence"}


@pytest.mark.parametrize("can_read_mapping", [True, False])
@pytest.mark.parametrize("body_field", ["text", "story"])
def test_copy_follows_the_source_mapping(client, name, source, cluster_url, run_sync, body_field, can_read_mapping):
    properties = {
        body_field: {"type": "text"},
        "subject": {"type": "text"},
        "author": {"properties": {"bio": {"type": "keyword", "fields": {"words": {"type": "text"}}}}},
        "internal_note": {"type": "text", "index": False},
    }
    document = {body_field: "apple", "subject": "banana", "author": {"bio": "cherry"}, "internal_note": "walrus"}
    replace_source(source, [{"_id": 1, **document}], {"properties": properties})

    def deny_mapping(request):
        if request.path.endswith("/_mapping") and not can_read_mapping:
            return Response('{"error": {"type": "security_exception", "reason": "denied"}}', 403)
        return forward_request(cluster_url, request)

    index = client.index(name)
    with serve_handler(deny_mapping) as url:
        run_sync(engine=url)
        assert [index.search(word).total for word in ("apple", "banana", "cherry", "walrus")] == [1, 1, 1, 0]
        source.index(index=source.name, id=2, body={body_field: "x", "remarks": "durian"}, refresh=True)
        run_sync(engine=url)
    assert (search_ids(index, "durian"), index.get(1).document) == (["2"], document)


def test_copy_that_shares_a_wildcard_with_its_source(cluster, name, source):
    warnings = []
    copy = cluster.index(f"{source.name}-copy")
    with pytest.raises(InvalidInputError, match="matches the copy itself"):
        list(copy.copy_from(f"{source.name}*"))
    assert not copy.exists()
    try:
        list(copy.copy_from(source.name, on_warning=warnings.append))
        assert ["'synrank*' matches both" in warning for warning in warnings] == [True]
    finally:
        copy.drop()


@pytest.mark.parametrize("field", ["title", "body", "content"])
def test_unindexed_field_with_a_default_name_is_not_searched(client, name, source, run_sync, field):
    properties = {"story": {"type": "text"}, field: {"type": "text", "index": False}}
    replace_source(source, [{"_id": 1, "story": "apple", field: "walrus"}], {"properties": properties})
    run_sync()
    index = client.index(name)
    generation = index.open_generation().manifest.generation
    assert [index.search(word).total for word in ("apple", "walrus")] == [1, 0]
    assert (run_sync(), index.open_generation().manifest.generation) == ({}, generation)
