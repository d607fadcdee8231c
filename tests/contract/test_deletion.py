import pytest

from synrank.core.errors import InvalidInputError
from tests.support.processes import send_json
from tests.support.results import search_ids

DOCUMENTS = [{"id": n, "text": "apple", "status": "draft" if n < 3 else "published"} for n in range(4)]


def test_delete_by_filter(run_cli, create_index, engine, name):
    index = create_index(*DOCUMENTS)
    assert "either" in run_cli("delete", name, "--engine", engine, status=2).output
    assert "either" in run_cli("delete", name, 1, "--filter", "status=draft", "--engine", engine, status=2).output
    assert "'Status'" in run_cli("delete", name, "--filter", "Status!=draft", "--engine", engine, status=1).output
    assert run_cli("delete", name, "--filter", "status=draft", "--engine", engine, "--json") == {"deleted": 3}
    assert search_ids(index, "apple") == ["3"]


@pytest.mark.parametrize(
    "arguments", [{}, {"filters": {}}, {"filters": {"status": {}}}, {"filters": {"$and": []}}, {"ids": ["1", ""]}]
)
def test_invalid_deletion_deletes_nothing(create_index, arguments):
    index = create_index(*DOCUMENTS)
    with pytest.raises(InvalidInputError):
        index.delete_documents(**arguments)
    assert index.count_documents() == 4


def test_document_edited_after_the_scan_is_tested_again(create_index, monkeypatch):
    index = create_index(*DOCUMENTS)
    store = index.open_generation().store

    def edit_then_write(requests):
        monkeypatch.undo()
        index.update(0, {"status": "published"})
        index.update(1, {"text": "still a draft"})
        return store.write_documents(requests)

    monkeypatch.setattr(store, "write_documents", edit_then_write)
    assert index.delete_documents(filters={"status": "draft"}) == 2
    assert sorted(search_ids(index, "")) == ["0", "3"]


def test_filter_applies_to_direct_writes(cluster, cluster_url, name):
    index = cluster.index(name)
    index.add(DOCUMENTS)
    for status in ("draft", "published"):
        send_json("PUT", f"{cluster_url}/{name}/_doc/{status}", {"text": "apple", "status": status})
    document_url = f"{cluster_url}/{name}/_doc/0"
    send_json("PUT", document_url, send_json("GET", document_url)[1]["_source"] | {"status": "published"})
    assert index.delete_documents(filters={"status": "draft"}) == 3
    assert sorted(search_ids(index, "")) == ["0", "3", "published"]
