"""A load accounts for all its input, through Python, the CLI and HTTP."""

import io
import json
import os
import shutil
from pathlib import Path

import openpyxl
import pytest
import urllib3

from synrank.core.errors import ConflictError
from synrank.indexer.files.writers import write_csv
from synrank.indexer.ingest.id_ledger import IdLedger
from synrank.indexer.ingest.operations import Operation
from tests.support.results import search_ids


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def index(client, name):
    return client.index(name)


def write_files(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)


def load_files(index, *paths, **options):
    """Return (failed outcomes, warnings as one string)."""
    warnings = []
    return index.load(*paths, on_warning=warnings.append, **options), "\n".join(warnings)


def get_texts(index):
    return {str(document["id"]): document["text"] for document in index.export()}


def test_id_shared_by_two_sheets_is_rejected(index):
    write_workbook("a.xlsx", A=[["id", "text"], [1, "apple"]], B=[["id", "text"], [1, "pear"], [2, "plum"]])
    (failure,), _ = load_files(index, "a.xlsx")
    assert failure.where == "a.xlsx[B]:2"
    assert "already used by a.xlsx[A]:2" in failure.error
    assert get_texts(index) == {"1": "apple", "2": "plum"}


def test_id_shared_by_two_bulk_indexes_is_rejected(index):
    lines = [
        *({"index": {"_index": "a", "_id": "1"}}, {"id": 1, "text": "apple"}),
        *({"update": {"_index": "a", "_id": "1"}}, {"doc": {"text": "quince"}}),
        *({"index": {"_index": "b", "_id": "1"}}, {"id": 1, "text": "pear"}),
        {"delete": {"_index": "b", "_id": "1"}},
    ]
    write_files({"a.ndjson": "\n".join(map(json.dumps, lines))})
    failures, _ = load_files(index, "a.ndjson")
    assert [failure.where for failure in failures] == ["a.ndjson:6", "a.ndjson:7"]
    assert get_texts(index) == {"1": "quince"}


def test_id_repeated_in_one_table_names_both_lines(run_cli, engine, index):
    write_files({"a.csv": "id,text\n1,apple\n2,plum\n1,pear\n"})
    report = run_cli("index", index.name, "a.csv", "--engine", engine, "--json")
    assert report["indexed"] == 2
    assert report["warnings"] == ["The id '1' is at both a.csv:2 and a.csv:4. The later record is kept."]
    assert get_texts(index) == {"1": "pear", "2": "plum"}
    with pytest.warns(UserWarning, match="'7' is at both record 1 and record 2"):
        index.add([{"id": 7, "text": "a"}, {"id": 7, "text": "b"}])


def test_ledger_finds_the_first_record_across_chunks():
    ledger, first_locations = IdLedger(), {}
    for chunk_index in range(40):
        ids = [str(chunk_index * number % 211) for number in range(chunk_index % 7 * 5)]
        operations = [Operation(location=f"{chunk_index}:{position}") for position in range(len(ids))]
        expected = {
            position: first_locations[id]
            for position, (id, operation) in enumerate(zip(ids, operations, strict=True))
            if first_locations.setdefault(id, operation.location) != operation.location
        }
        repeats = ledger.add_records(ids, [0] * len(ids), operations)
        assert {position: ledger.get_occurrence(ordinal).location for position, ordinal in repeats.items()} == expected
    assert ledger.find_missing_ids(["0", "x"]) == ["x"]


def test_two_pages_never_share_an_id(index):
    write_files({"a/README.md": "apple", "b/README.md": "pear"})
    load_files(index, "a")
    assert "has the id 'b/README.md'" in load_files(index, "b")[1]
    for paths in (["a", "b"], ["."], ["b/README.md"], [Path("b").absolute(), "b/../b"]):
        assert load_files(index, *paths) == ([], "")
        assert get_texts(index) == {"README.md": "apple", "b/README.md": "pear"}


def test_page_keeps_its_id_when_named_differently_or_moved(index):
    write_files({"old/a/README.md": "apple", "old/b/README.md": "pear"})
    load_files(index, "old/a", "old/b")
    load_files(index, "old/a")
    shutil.move("old", "new")
    shutil.move("new/b", "new/c")
    write_files({"new/a/README.md": "quince"})
    load_files(index, "new/c")
    load_files(index, "new/a")
    assert get_texts(index) == {"a/README.md": "quince", "b/README.md": "pear"}


@pytest.mark.parametrize(("stored_id", "paths"), [("a/README.md", ["a"]), ("README.md", ["a", "b"])])
def test_page_stored_with_no_record_of_its_file_keeps_its_id(index, stored_id, paths):
    write_files({"a/README.md": "apple", "b/other.md": "pear"})
    index.add([{"id": stored_id, "title": "README", "text": "apple"}])
    load_files(index, *paths)
    assert [id for id, text in get_texts(index).items() if text == "apple"] == [stored_id]


def test_sync_of_a_copied_directory_keeps_page_ids(index):
    write_files({"v1/a.md": "apple", "v1/b.md": "plum", "v2/a.md": "pear"})
    load_files(index, "v1")
    load_files(index, "v2", sync=True)
    assert get_texts(index) == {"a.md": "pear"}


def test_every_file_and_sheet_is_indexed_or_named(index):
    skipped_files = ["d/a.pdf", "d/b.rst", "d/.env", "d/x.rejected.jsonl", "d/empty.csv"]
    write_files({"d/claim.rejected.md": "apple", "d/bad.xlsx": "x"} | dict.fromkeys(skipped_files, ""))
    write_workbook("d/z.xlsx", A=[["Stock"], ["id", "text"], [1, "pear"]], B=[["foo", "bar"], [1, 2]])
    (failure,), warnings = load_files(index, "d")
    assert failure.where == "d/bad.xlsx"
    assert [name for name in (*skipped_files, "z.xlsx[B]", "z.xlsx[A]:1") if name not in warnings] == []
    assert get_texts(index) == {"claim.rejected.md": "apple", "1": "pear"}


@pytest.mark.parametrize(
    ("record", "settings"),
    [
        ({"问题": "apple", "答案": "pear"}, {"text_field": "答案"}),
        ({"问题": "apple", "答案": "pear"}, {}),
        ({"title": "apple", "Description": "pear"}, {}),
        ({"name": "apple", "page_content": "pear"}, {}),
        ({"title": "x", "subject": "apple", "text": "y", "brand": "pear"}, {"fields": {"brand": 3}}),
    ],
)
def test_obvious_text_columns_are_searched(client, name, record, settings):
    for expected_result in ("created", "unchanged"):
        index = client.index(name, **settings)
        assert index.add([{"id": 1, **record}])[0].result == expected_result
    assert search_ids(index, "apple") == search_ids(index, "pear") == ["1"]


def test_unsearched_prose_is_named_and_settings_stay(client, name):
    index, warnings = client.index(name, fields={"summary": 0}), []
    index.add([{"id": 1, "text": "apple", "summary": "pear"}], on_warning=warnings.append)
    record = {"id": 2, "text": "plum", "description": "pear", "meta": {"note": "kept in the cold store"}, "size": "XL"}
    index.add([record], on_warning=warnings.append)
    assert [warning.split("'")[1] for warning in warnings] == ["description", "meta.note"]
    assert search_ids(index, "pear") == []


def test_wildcard_field_excludes_labels_and_predictions(create_index):
    index = create_index(
        {"id": 1, "note": "apple", "category": "pear", "guess": "plum", "guess_confidence": 0.9}, fields={"*": 1}
    )
    assert [search_ids(index, query) for query in ("apple", "pear", "plum")] == [["1"], [], []]


def test_id_written_as_a_float_is_the_same_document(index):
    write_files({"a.csv": "id,text\n1,apple\n", "b.csv": "id,text\n1.0,pear\n", "c.csv": "id,text\n1.0,a\n1.1,b\n"})
    for path in ("a.csv", "b.csv", "c.csv"):
        load_files(index, path)
    assert get_texts(index) == {"1": "pear", "1.0": "a", "1.1": "b"}
    assert index.add([{"id": 1.0, "text": "plum"}])[0].result == "updated"


def test_sync_removes_the_old_version_of_a_row_with_no_id(run_cli, engine, index):
    for price in (5, 6):
        write_files({"a.csv": f"text,price\napple,{price}\npear,9\n"})
        run_cli("index", index.name, "a.csv", "--sync", "--engine", engine)
    assert sorted(document["price"] for document in index.export()) == ["6", "9"]


@pytest.mark.parametrize("content", ["id,text\n1,a\n2,b,c\n3,d\n", b"\x1f\x8b\x08cut short"])
def test_sync_deletes_nothing_after_a_rejection(index, content):
    index.add({"id": id, "text": "x"} for id in (1, 2, 3))
    write_files({"d/a.csv": content})
    failures, warnings = load_files(index, "d", sync=True, allow_mass_deletion=True)
    assert (len(failures), index.count_documents()) == (1, 3)
    assert "did not delete" in warnings


def test_sync_needs_consent_to_delete_most_documents(run_cli, engine, index):
    index.add({"id": id, "text": "x"} for id in (1, 2, 3))
    write_files({"a.csv": "id,text\n1,a\n"})
    with pytest.raises(ConflictError, match="delete 2 of the 3"):
        load_files(index, "a.csv", sync=True)
    assert index.count_documents() == 3
    assert run_cli("index", index.name, "a.csv", "--sync", "--yes", "--engine", engine, "--json")["deleted"] == 2
    assert get_texts(index) == {"1": "a"}


def test_rejected_file_cannot_be_an_input(run_cli):
    write_files({"d/a.jsonl": "{broken\n"})
    Path("link").symlink_to("d/a.jsonl")
    assert "is an input" in run_cli("index", "unused", "d", "--rejected", "link", status=2).output
    assert Path("d/a.jsonl").read_text() == "{broken\n"


def test_front_matter_becomes_fields(index):
    write_files(
        {
            "d/a.md": "---\r\ntitle: Flu\r\ndraft: true\r\nurl: /flu\r\ntags: [a, no]\r\nid: 007\r\n---\r\napple",
            "d/b.md": "+++\ndraft = false\ndate = 2026-01-02\n+++\napple",
            "d/c.md": "---\ndraft: true\ntitle: [\n---\napple",
        }
    )
    (failure,), _ = load_files(index, "d")
    assert (failure.where, "front matter" in failure.error) == ("d/c.md", True)
    assert index.get("a.md").document == {
        **{"id": "a.md", "title": "Flu", "text": "apple"},
        **{"draft": True, "url": "/flu", "tags": ["a", "no"], "front_matter_id": "007"},
    }
    assert search_ids(index, "apple", filters={"draft": {"not": True}}) == ["b.md"]


def test_exported_csv_loads_back_unchanged(index):
    texts = {"-a1": "=1+1", "'-a1": "'-' is a dash", "@b": "'tis"}
    write_csv(text := io.StringIO(), ["id", "text"], ({"id": id, "text": text} for id, text in texts.items()))
    write_files({"a.csv": text.getvalue()})
    load_files(index, "a.csv")
    assert get_texts(index) == texts


@pytest.mark.parametrize("indent", [None, 2])
def test_http_loads_a_wrapped_array(api, embedded, name, indent):
    body = {"code": 0, "total": 2, "data": [{"id": 1, "question": "apple"}, {"id": 2, "question": "pear"}]}
    api.post(f"/v1/indexes/{name}/documents", data=json.dumps(body, indent=indent), content_type="application/json")
    assert search_ids(embedded.index(name), "pear") == ["2"]
    embedded.index(name).drop()


def test_copy_from_an_emptied_source_needs_yes(run_cli, cluster_url):
    source_name = f"plain-source-{os.getpid()}"
    source_url = f"{cluster_url}/{source_name}"
    arguments = ("index", source_name, "--from-index", source_name, "--from-engine", cluster_url)
    try:
        urllib3.request("PUT", f"{source_url}/_doc/1?refresh=true", json={"text": "apple"})
        assert run_cli(*arguments, "--json")["created"] == 1
        urllib3.request("DELETE", f"{source_url}/_doc/1?refresh=true")
        assert "--yes" in run_cli(*arguments, status=1).output
        assert run_cli(*arguments, "--yes", "--json")["deleted"] == 1
    finally:
        urllib3.request("DELETE", source_url)
    run_cli("drop", source_name, "--yes")
