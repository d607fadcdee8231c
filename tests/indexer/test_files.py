"""File readers: format and encoding detection, and malformed input."""

import csv
import datetime
import gzip
import io
import json

import openpyxl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from synrank.core.errors import InvalidInputError
from synrank.indexer.files.reader import FileReader
from synrank.indexer.files.writers import RejectedRecordWriter, write_csv

RECORDS = [
    {
        "id": "007",
        "title": "今天的天氣很好",
        "text": '我們一起去公園散步，看到許多人在運動, he said "hi";\n第二行也是正文',
    },
    {"id": "1234567890123456789", "title": "", "text": "這是第二篇文章，內容關於醫生和病人的故事"},
]


def format_csv(delimiter=",", records=RECORDS):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([records[0].keys(), *(record.values() for record in records)])
    return text.getvalue()


def format_jsonl(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def write_and_read(path, content, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return list(FileReader([path], **options).read_operations())


FILE_CONTENTS = {
    "lines.jsonl": format_jsonl(*RECORDS),
    "blank-lines.txt": "\r\n" + format_jsonl(*RECORDS).replace("}\n", "}\r\n\r\n"),
    "array.json": json.dumps(RECORDS, ensure_ascii=False),
    "indented.jsonl": json.dumps(RECORDS, ensure_ascii=False, indent=2),
    "wrapped.json": json.dumps({"data": RECORDS}, ensure_ascii=False),
    "bulk.ndjson": format_jsonl(*(line for record in RECORDS for line in ({"index": {"_index": "x"}}, record))),
    "hits.json": format_jsonl(*({"_id": record["id"], "_source": record} for record in RECORDS)),
    "commas.csv": format_csv(),
    "semicolons.CSV": "sep=;\r\n" + format_csv(";"),
    "tabs.csv": format_csv("\t"),
    "unicode-text.txt": format_csv("\t"),
    "titled.csv": "文章列表,,\r\n,,\r\n" + format_csv().replace("id,title,text", " id , title,text") + ",,\r\n\r\n",
    "totals.csv": "```csv\n" + format_csv() + "Total,,\n```\n",
    "no-ending": format_csv("|"),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gb18030", "big5", "gzip"])
@pytest.mark.parametrize("file_name", FILE_CONTENTS)
def test_every_format_in_every_encoding(tmp_path, file_name, encoding):
    content = (
        gzip.compress(FILE_CONTENTS[file_name].encode())
        if encoding == "gzip"
        else FILE_CONTENTS[file_name].encode(encoding)
    )
    operations = write_and_read(tmp_path / (file_name + ".gz" * (encoding == "gzip")), content)
    assert [(operation.document, operation.error) for operation in operations] == [(record, None) for record in RECORDS]


cell = st.text(st.sampled_from('ab中,;"\t\n '), max_size=8).map(str.strip)


@given(rows=st.lists(st.tuples(cell, cell), min_size=1, max_size=5), delimiter=st.sampled_from(",;\t"))
def test_csv_round_trip(tmp_path_factory, rows, delimiter):
    assume(not any("\n" in "".join(row) and delimiter in "".join(row) for row in rows) or delimiter != "\t")
    records = [{"id": str(row_index), "title": title, "text": text} for row_index, (title, text) in enumerate(rows)]
    operations = write_and_read(tmp_path_factory.getbasetemp() / "any.csv", format_csv(delimiter, records))
    assert [operation.document for operation in operations] == records


def test_totals_row_is_skipped_only_at_end(tmp_path):
    operations = write_and_read(tmp_path / "a.csv", "id,title\ntotal,1984\nb,Emma\n合计,2\nnote,\n")
    assert [operation.document["id"] for operation in operations] == ["total", "b", "note"]


def test_xlsx_preserves_formatted_cell_values(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes on this workbook"])
    sheet = workbook.create_sheet("Data")
    for row in (
        ["文章"],
        [],
        ["编号", "正文", "日期"],
        [7, 1984, datetime.datetime(2026, 1, 2)],
        [1.2345678901234568e18, "x"],
    ):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    workbook.save(tmp_path / "book.xlsx")
    valid, rounded = FileReader([tmp_path / "book.xlsx"]).read_operations()
    assert valid.document == {"编号": "007", "正文": "1984", "日期": "2026-01-02"}
    assert rounded.location.endswith("book.xlsx[Data]:5")
    assert "rounded this id" in rounded.error


@pytest.mark.parametrize(
    ("file", "content", "expected_error"),
    [
        ("a.csv", b'id,text\n1,ok\n2,"never closed\n3,ok\n', "quotes do not pair up"),
        ("a.csv", b"id,text\n1,ok\n2,one, two\n3,ok\n", "more cells"),
        (
            "a.csv",
            "id,text\n1,今天的天气很好，我们去公园\n2,caf\udce9\n3,ok\n".encode("utf-8", "surrogateescape"),
            "--encoding",
        ),
        ("a.jsonl", b'\n{"id": 1, "n": NaN}\n{"id": 2,\n{"id": 3}\n', "not valid"),
    ],
)
def test_invalid_row_does_not_affect_other_rows(tmp_path, file, content, expected_error):
    first, invalid, last = write_and_read(tmp_path / file, content)
    assert (first.error, last.error, str(last.document["id"])) == (None, None, "3")
    assert invalid.location.endswith(f"{file}:3")
    assert expected_error in invalid.error


def test_tsv_quotes_and_single_column_commas_are_literal(tmp_path):
    assert write_and_read(tmp_path / "a.tsv", 'id\ttext\n1\t"Hi," he said\n')[0].document["text"] == '"Hi," he said'
    assert [
        operation.document for operation in write_and_read(tmp_path / "a.csv", "text\none, two\nthree; four，五\n")
    ] == [
        {"text": "one, two"},
        {"text": "three; four，五"},
    ]


@pytest.mark.parametrize(
    ("file", "content", "expected_error"),
    [
        ("a.csv", b"id,text,text\n1,a,b\n", "two columns are named 'text'"),
        ("a.jsonl.gz", gzip.compress(b'{"text": "x"}\n' * 999)[:-20], "cut short"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "Save it as"),
        ("a.xlsx", b"id,text\n", "not an .xlsx workbook"),
    ],
)
def test_unreadable_file_error_reports_cause(tmp_path, file, content, expected_error):
    with pytest.raises(InvalidInputError, match=expected_error):
        write_and_read(tmp_path / file, content)


def test_directory_of_text_files(tmp_path):
    text = "今天的比赛非常精彩，观众们都很满意。"
    files = {
        "体育/1.txt": text.encode("gbk") + b"\r\n" + b"\0" * 999,
        "notes/plan.md": b"# The plan\n\nStep one.",
        "page.HTML": b"<title>A &amp; B</title><script>x()</script><p>One <b>bo</b>ld</p><p>Two",
        ".git/config.txt": b"hidden",
        "photo.png": b"\x89PNG",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    assert [operation.document for operation in FileReader([tmp_path], folder_labels=True).read_operations()] == [
        {"id": "notes/plan.md", "title": "The plan", "text": "# The plan\n\nStep one.", "label": "notes"},
        {"id": "page.HTML", "title": "A & B", "text": "One bold\nTwo"},
        {"id": "体育/1.txt", "title": "", "text": text, "label": "体育"},
    ]


@pytest.mark.parametrize("pattern", ["*/docs", "*/docs/*"])
def test_same_name_gzip_files_get_distinct_ids(tmp_path, pattern):
    for site in "ab":
        (tmp_path / site / "docs").mkdir(parents=True)
        (tmp_path / site / "docs" / "index.md.gz").write_bytes(gzip.compress(f"Site {site}".encode()))
    assert [operation.document for operation in FileReader(sorted(tmp_path.glob(pattern))).read_operations()] == [
        {"id": f"{site}/docs/index.md.gz", "title": "index", "text": f"Site {site}"} for site in "ab"
    ]


@pytest.mark.parametrize("prose", ["通知\n正文\n明天放假。\n后天上班。", "Notes\nTitle, author and year\nGo first."])
def test_prose_with_a_line_like_a_header_is_one_document(tmp_path, prose):
    assert [operation.document["text"] for operation in write_and_read(tmp_path / "a.txt", prose)] == [prose]


def test_text_file_ids_are_stable_and_corruption_is_isolated(tmp_path):
    (directory := tmp_path / "site" / "docs").mkdir(parents=True)
    (directory / "a.md.gz").write_bytes(gzip.compress(b"cut short" * 99)[:-9])
    (directory / "b.md").write_text("whole")
    (tmp_path / "c.jsonl").write_text("")
    for paths in ([directory], [directory, tmp_path / "c.jsonl"]):
        assert [(operation.id, bool(operation.error)) for operation in FileReader(paths).read_operations()] == [
            (None, True),
            ("b.md", False),
        ]


def test_a_text_file_whose_first_row_is_a_header(tmp_path):
    assert len(write_and_read(tmp_path / "a.txt", "\nsku\ttext\n1\tfirst\n2\tsecond\n")) == 2


def test_rejected_delete_is_rejected_on_reload(tmp_path):
    (rejected,) = write_and_read(tmp_path / "a.jsonl", format_jsonl({"delete": {"_id": "a", "if_seq_no": 3}}))
    RejectedRecordWriter(buffer := io.BytesIO()).write_operation(rejected)
    assert write_and_read(tmp_path / "b.jsonl", buffer.getvalue())[0].error


def test_rejected_bulk_lines_keep_their_actions(tmp_path):
    malformed_lines = '{"text": NO}\n{"update": {"_id": "a"}}\n{"doc": {"text": NO}}\n{"index": {}}\n{"text": NO}\n'
    rejected = RejectedRecordWriter(buffer := io.BytesIO())
    for operation in write_and_read(tmp_path / "a.jsonl", malformed_lines):
        rejected.write_operation(operation)
    reloaded = write_and_read(tmp_path / "b.jsonl", buffer.getvalue().replace(b"NO", b'"yes"'))
    assert [(operation.action, operation.id, operation.document, operation.error) for operation in reloaded] == [
        (action, id, {"text": "yes"}, None) for action, id in (("index", None), ("update", "a"), ("index", None))
    ]


def test_csv_export_escapes_formulas():
    text = io.StringIO()
    write_csv(text, ["=a"], ({"=a": value} for value in ["=1+1", " @SUM(A1)", "-2+3", "\t=x", -2.5, "a=b"]))
    assert [cell for (cell,) in csv.reader(io.StringIO(text.getvalue()))] == [
        "'=a",
        "'=1+1",
        "' @SUM(A1)",
        "'-2+3",
        "'\t=x",
        "-2.5",
        "a=b",
    ]
