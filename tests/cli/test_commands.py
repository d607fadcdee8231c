import gzip
import json
import subprocess
import sys

import pytest

from tests.support.processes import find_free_port


def test_rejected_records_report_line_and_can_be_reloaded(run_cli, client, engine, name, tmp_path):
    lines = [json.dumps({"id": n, "text": f"document {n}"}) for n in range(1000)]
    lines[9], lines[499] = '{"id": 9, "text": ', '{"id": 499, "text": {"a": 1}}'
    (tmp_path / "in.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    result = run_cli("index", name, "in.jsonl.gz", "--engine", engine, status=1)
    assert [line.partition(": ")[0] for line in result.stderr.splitlines()] == ["in.jsonl.gz:10", "in.jsonl.gz:500"]
    assert f"Indexed 998 documents into '{name}' in {client.engine.description}" in result.stdout

    rejected = tmp_path / f"{name}.rejected.jsonl"
    rejected.write_text(rejected.read_text().replace('"text": \n', '"text": "nine"}\n').replace('{"a": 1}', '"fixed"'))
    assert run_cli("--engine", engine, "index", name, rejected, "--json")["created"] == 2
    assert client.index(name).status().documents == 1000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["search", "absent", "x"], "There is no index 'absent'"),
        (["search", "demo", "x", "--method", "magic"], "Unknown method 'magic'. Use: auto, bm25"),
        (
            ["search", "demo", "x", "--engine", f"http://user:s3cret@127.0.0.1:{find_free_port()}"],
            "Cannot reach the cluster at http://127.0.0.1:",
        ),
        (["search", "demo", "x", "--engine", "user:s3cret@localhost"], "must be a URL"),
        (["search", "demo", "x", "--size", "-1"], "size: "),
        (["index", "news", "absent.jsonl"], "There is no file or folder absent.jsonl"),
        (["index", "news", "-", "--encoding", "klingon"], "Unknown encoding"),
        (["export", "demo", "-o", "no/such/folder.jsonl"], "No such file"),
    ],
)
def test_error_is_single_line_without_credentials(run_cli, demo, arguments, message):
    (line,) = run_cli(*arguments, status=1).output.splitlines()
    assert message in line
    assert "s3cret" not in line


@pytest.mark.parametrize(
    ("csv_text", "flags", "expected_hint"),
    [
        (
            "article_id,title,text\n7,a,b\n",
            ["--id-field", "Article_ID"],
            "fields are: article_id, title, text. Use --id-field article_id",
        ),
        ("id,story\n7,b\n", ["--text-field", "story"], "fields are: id, story. Name it with --text-field"),
        ("id,title,story\n7,a,b is the point of this\n", ["--text-field", "story"], "--text-field"),
    ],
)
def test_ambiguous_field_error_lists_fields_and_flag(run_cli, embedded, name, csv_text, flags, expected_hint):
    assert expected_hint in run_cli("index", name, "-", input=csv_text, status=1).output
    assert name not in embedded.indexes()
    run_cli("index", name, "-", *flags, input=csv_text)
    assert run_cli("search", name, "b", "--json")["hits"][0]["id"] == "7"


def test_malformed_row_is_rejected_on_reload(run_cli, name):
    run_cli("index", name, "-", "--rejected", "bad.jsonl", input="id,text,price\n1,a,5\n2,b, c,6\n", status=1)
    assert run_cli("index", name, "bad.jsonl", "--json", status=1)["rejected"] == 1


def test_chinese_headers_and_no_id_column(run_cli, name):
    for expected in ("2 created", "2 unchanged"):
        assert expected in run_cli("index", name, "-", input="标题,内容,类别\n大夫,看病,健康\n足球,比赛,体育\n").output
    assert run_cli("search", name, "医生", "--facet", "label", "--json")["facets"] == {"label": {"健康": 1}}


def test_export_round_trip(run_cli, demo, name, sample):
    run_cli("export", "demo", "-o", "all.jsonl.gz")
    run_cli("index", name, "all.jsonl.gz")
    exported = [json.loads(line) for line in run_cli("export", name).stdout.splitlines()]
    assert sorted(exported, key=lambda d: d["id"]) == sorted(sample, key=lambda d: d["id"])
    run_cli("export", "demo", "-o", "all.csv")
    assert run_cli("index", f"{name}-csv", "all.csv", "--json")["created"] == len(sample)


def test_document_management_commands(run_cli, name):
    run_cli("index", name, "-", "--field", "brand^3", input='{"id": 1, "text": "x\\u001b[2J", "brand": "acme"}')
    assert run_cli("update", name, 1, '{"price": 9}').stdout == "1: updated\n"
    assert "price: 9" in run_cli("get", name, 1).stdout
    assert "\x1b" not in run_cli("get", name, 1).stdout + run_cli("search", name, "acme").stdout
    assert run_cli("rebuild", name, "--keywords", "small_world", "--json")["settings"]["fields"] == {"brand": 3}
    assert run_cli("delete", name, 1, 2, status=1).stdout == "1: deleted\n2: not_found\n"
    assert name in run_cli("indexes").stdout
    assert "documents: 0" in run_cli("status", name).stdout
    run_cli("drop", name, "--yes")
    assert name not in run_cli("indexes").stdout


@pytest.mark.parametrize(
    ("arguments", "expected_output"),
    [
        (["search", "demo", "医生", "--explain", "-n", 30], "医生 → 大夫 (synonym Ae15A01=)"),
        (
            [
                "search",
                "demo",
                "",
                "--filter",
                "price > 0",
                "--filter",
                "lang=zh",
                "--sort",
                "price:desc",
                "--facet",
                "label",
            ],
            "label: shopping",
        ),
        (["search", "demo", "手机", "--all-words", "--boost", "views^2", "--recent", "date:7", "--explain"], "boost"),
        (["similar", "demo", "health-02"], "copies: health-18"),
        (["compare", "男装", "女装", "-m", "cd_sim"], "0.8"),
        (["compare", "a", "b", "-m", "all"], "zw_sim"),
        (["keywords", "医生的建议"], "Ae15A01="),
        (["analyze", "医生"], "cure|医治"),
        (["rerank", "医生", "天气", "大夫"], "大夫\n0.000  天气"),
        (["cluster", "demo", "--query", "手机"], "typical: "),
        (["label", "demo"], "Documents with no label: 16"),
        (["classify", "demo", "番茄炒蛋"], "food"),
        (["lexicon", "lookup", "醫生"], "HowNet human|人"),
    ],
)
def test_every_command_prints_text_or_json(run_cli, demo, arguments, expected_output):
    assert expected_output in run_cli(*arguments).stdout
    assert run_cli(*arguments, "--json")


def test_vocabulary_edits(run_cli, embedded, name):
    embedded.index(name).create()
    run_cli("vocabulary", name, "--add", "a, b", "--add", "c => d", "--protect", "苹果", "--disable", "hownet")
    vocabulary = run_cli("vocabulary", name, "--remove", "a, b", "--enable", "hownet", "--json")
    assert vocabulary == {"synonyms": ["c => d"], "forbidden": [], "protected": ["苹果"], "disabled": []}


def test_doctor_deletes_its_temporary_index(run_cli, client, engine):
    initial_indexes = client.indexes()
    report = run_cli("doctor", "--engine", engine, "--json")
    assert (report["ok"], report["checks"][-1]["name"], client.indexes()) == (True, "delete", initial_indexes)
    assert "failed" in run_cli("doctor", "--engine", f"http://127.0.0.1:{find_free_port()}", status=1).stdout


def test_help_does_not_import_numpy_flask_or_msgspec():
    script = "import sys; from synrank.cli.main import cli; cli(['--help'], standalone_mode=False); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "synrank.cli.serving" in modules
    assert not {"numpy", "flask", "msgspec"} & set(modules)
