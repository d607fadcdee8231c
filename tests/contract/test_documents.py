import datetime
import threading

import numpy as np
import pytest

from synrank.core.errors import ConflictError, InvalidInputError, NotFoundError
from synrank.indexer.ingest.operations import Operation
from tests.support.results import search_ids

EDGE_CASE_DOCUMENT = {
    "z": 1,
    "_id": "a/b c?#%",
    "text": "正文",
    "big": 1234567890123456789012,
    "ratio": 0.1,
    "empty": {},
    "none": None,
    "list": [[], [1, "x"]],
    "": 1,
    "a.b": 2,
    "a..b": {"": {".": 3}},
    "synrank": {"packed": 5},
    "_source": "x",
    "long": "x" * 40_000,
}


def test_source_round_trip_preserves_fields_and_order(create_index):
    index = create_index(EDGE_CASE_DOCUMENT)
    for document in (index.get("a/b c?#%").document, index.search("正文").hits[0].document, *index.export()):
        assert list(document.items()) == list(EDGE_CASE_DOCUMENT.items())
    assert index.add([EDGE_CASE_DOCUMENT])[0].result == "unchanged"


def test_keywords_and_codes_are_stored_and_can_be_queried(create_index):
    index = create_index({"id": 1, "text": "医生的建议"}, {"id": 2, "text": " ".join(f"w{n}x" for n in range(40))})
    assert sorted(index.get(1).keywords) == ["医生", "建议"]
    assert "Ae15A01=" in index.get(1).codes
    assert len(index.get(2).keywords) == 15
    assert search_ids(index, "", filters={"synrank.codes": "Ae15A01="}) == ["1"]
    assert index.search("医生", facets=["synrank.keywords"]).facets == {"synrank.keywords": {"医生": 1, "建议": 1}}


def test_add_replace_update_delete(client, name):
    index = client.index(name)
    with pytest.warns(UserWarning, match="later record is kept"):
        outcomes = index.add(
            [{"id": 1, "text": "apple"}, {"id": "1", "text": "pear", "meta": {"a": 1}}, {"text": "plum"}]
        )
    assert [outcome.result for outcome in outcomes] == ["created", "updated", "created"]
    assert index.add([{"text": "plum"}])[0].result == "unchanged"
    assert (search_ids(index, "apple"), search_ids(index, "pear"), index.status().documents) == ([], ["1"], 2)

    index.update(1, {"title": "quince", "meta": {"b": 2}})
    assert index.get(1).document == {"id": "1", "text": "pear", "meta": {"a": 1, "b": 2}, "title": "quince"}
    assert search_ids(index, "quince") == ["1"]
    with pytest.raises(InvalidInputError, match="cannot change the id"):
        index.update(1, {"id": 2})

    assert index.delete(1).result == "deleted"
    assert search_ids(index, "pear") == []
    for action in (index.get, index.delete, lambda id: index.update(id, {})):
        with pytest.raises(NotFoundError, match="no document '1'"):
            action(1)


def test_operations_in_one_batch_apply_in_order(create_index):
    index = create_index("old")
    operations = [
        Operation({"text": "a"}, id="x"),
        Operation({"n": 1}, "update", "x"),
        Operation({"text": "b"}, "create", "x"),
        Operation({"m": 2}, "update", "x"),
        Operation(action="delete", id="old"),
        Operation({"n": 1}, "update", "old"),
        Operation({"n": 1}, "update", "new", upsert={"text": "c"}),
    ]
    results = [outcome.result for _, outcome in index.write_operations(operations)]
    assert results == ["created", "updated", "conflict", "updated", "deleted", "not_found", "created"]
    assert index.get("x").document == {"text": "a", "n": 1, "m": 2}


def test_concurrent_updates_are_not_lost(create_index):
    index = create_index("one")
    threads = [threading.Thread(target=index.update, args=("one", {f"field{n}": n})) for n in range(6)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert index.get("one").document.keys() == {"id", "text", *(f"field{n}" for n in range(6))}


def test_invalid_record_does_not_abort_batch(client, name):
    nested = {}
    for _ in range(40):
        nested = {"a": nested}
    invalid_records = [
        5,
        {"id": 1.5, "text": "x"},
        {"id": "", "text": "x"},
        {"id": "x" * 600, "text": "x"},
        {"id": 2, "text": {"a": 1}},
        {"id": 3, "text": 7},
        {"id": 4},
        {"id": 5, "text": "\ud800"},
        {"id": 6, "text": "x", "a": nested},
        {"text": "x", "b": object()},
    ]
    valid_record = {
        "id": np.int64(7).item(),
        "title": 1984,
        "day": datetime.date(2026, 1, 2),
        "n": np.float32(0.5),
        "nan": float("nan"),
    }
    outcomes = client.index(name).add([{"id": 0, "text": "fine"}, *invalid_records, valid_record])
    assert [outcome.ok for outcome in outcomes] == [True, *[False] * len(invalid_records), True]
    assert client.index(name).get(7).document == {"id": 7, "title": 1984, "day": "2026-01-02", "n": 0.5, "nan": None}


def test_mixed_field_types_and_many_fields(create_index):
    records = [
        {"id": n, "text": "item", "size": size} for n, size in enumerate([42, "42", "XL", 42.0, {"eu": 42}, [41, "42"]])
    ]
    index = create_index(
        *records, *({"id": f"wide{n}", "text": "item", **{f"f{n}_{m}": m for m in range(600)}} for n in range(3))
    )
    assert search_ids(index, "item", filters={"size": 42}) == ["0", "1", "3", "5"]
    assert search_ids(index, "item", filters={"f2_599": {"gte": 599}}) == ["wide2"]


def test_indexes_are_listed_and_dropped(client, name):
    client.index(name, shards=2, replicas=0).create()
    assert name in client.indexes()
    assert client.index(name).search("x").hits == []
    with pytest.raises(ConflictError, match="synrank rebuild"):
        client.index(name, text_field="body").add([{"body": "x"}])
    client.index(name).drop()
    assert name not in client.indexes()
    with pytest.raises(NotFoundError, match="There is no index"):
        client.index(name).search("x")
    assert client.index(name).add([{"text": "again"}])[0].result == "created"


@pytest.mark.parametrize(
    "invalid_name",
    ["", "../x", "a/b", "*", "a,b", "_all", "-a", "News", ".", "a b", "a\n", "x.synrank-state", "x" * 300],
)
def test_invalid_index_name_is_rejected(client, invalid_name):
    with pytest.raises(InvalidInputError, match="not an index name"):
        client.index(invalid_name).drop()


def test_all_default_field_aliases_are_searched(create_index):
    index = create_index({"id": "", "编号": "1", "text": "", "内容": "apple"})
    index.update(1, {"text": "pear"})
    assert search_ids(index, "apple") == search_ids(index, "pear") == ["1"]
    with pytest.raises(InvalidInputError, match="cannot change the id"):
        index.update(1, {"id": "2"})


def test_export_adds_an_id_only_where_the_source_lacks_it(create_index):
    index = create_index({"id": 1, "text": "a"})
    index.write_operation(Operation({"text": "b"}, id="outside"))
    assert sorted(index.export(), key=str) == [{"_id": "outside", "text": "b"}, {"id": 1, "text": "a"}]
