"""File readers on irregular input: headers, quotes, spreadsheet cells, encodings, wrappers and oversized data."""

import contextlib
import gzip
import io
import json
import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from synrank.core.errors import InvalidInputError
from synrank.indexer.files.reader import FileReader
from synrank.indexer.files.writers import RejectedRecordWriter


def read_file(path, content=None, **options):
    """Return (operations, warnings as one string), first writing `content` if it is given."""
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    warnings = []
    return list(FileReader([path], on_warning=warnings.append, **options).read_operations()), "\n".join(warnings)


def get_column(operations, name):
    return [operation.document[name] for operation in operations]


@pytest.mark.parametrize("preamble", ["", "Description\n", "Title,Tags of a page\n\n", "By,me,today\n"])
def test_data_row_is_not_taken_for_the_header(tmp_path, preamble):
    rows = "text,kind,where\none,a,b\ntwo,a,b\nthe title tag,title,body\nfour,a,b\n"
    operations, warnings = read_file(tmp_path / "a.csv", preamble + rows)
    assert get_column(operations, "text") == ["one", "two", "the title tag", "four"]
    assert ("a.csv:1" in warnings) == bool(preamble)


@pytest.mark.parametrize("delimiter", "\t,")
def test_stray_quotes_do_not_join_rows(tmp_path, delimiter):
    content = 'id|text\n1|one\n2|"two\n3|three\n4|a nail of 4"\n'.replace("|", delimiter)
    operations, warnings = read_file(tmp_path / "a.csv", content)
    assert get_column(operations, "text") == ["one", '"two', "three", 'a nail of 4"']
    assert "a.csv:3" in warnings


@pytest.mark.parametrize("items", [[{"q": "Why?", "a": "Because."}], ["First answer", "Second answer"]])
def test_unrecognized_items_of_a_sole_object_are_reported(tmp_path, items):
    operations, warnings = read_file(tmp_path / "a.json", json.dumps({"title": "FAQ", "items": items}))
    assert (len(operations), "the items of 'items'" in warnings) == (1, True)


def test_merged_cells_formulas_and_serial_dates(tmp_path):
    workbook = openpyxl.Workbook()
    rows = [["id", "label", "text", "date"], [1, "fruit", "a", 46024], [2, None, "b", 46024.5], [3, None, "=C2"]]
    for row in (*rows, [4, None, "#REF!"]):
        workbook.active.append(row)
    workbook.active.merge_cells("B2:B4")
    workbook.save(tmp_path / "a.xlsx")
    operations, warnings = read_file(tmp_path / "a.xlsx")
    assert get_column(operations, "label") == ["fruit", "fruit", "fruit", ""]
    assert get_column(operations, "date") == ["2026-01-02", "2026-01-02T12:00:00", "", ""]
    assert [bool(operation.error) for operation in operations] == [False, False, True, False]
    assert "Cell C4" in operations[2].error
    assert "cell C5" in warnings


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Größe für Männer und Frauen, schöne Grüße aus München", "cp1252"),
        ("안녕하세요 반갑습니다", "cp949"),
        ("こんにちは世界、今日は良い天気です", "shift_jis"),
        ("华为手机的续航很长", "gbk"),
    ],
)
@pytest.mark.parametrize("ascii_row_count", [0, 3_000])
def test_encoding_is_detected_after_any_amount_of_ascii(tmp_path, text, encoding, ascii_row_count):
    content = "id\ttext\n" + f"1\t{'x' * 500}\n" * ascii_row_count + f"2\t{text}\n"
    assert read_file(tmp_path / "a.tsv", content.encode(encoding))[0][-1].document["text"] == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("We don’t accept", "cp1252"),
        ("鞋", "gbk"),
        ("学校", "gbk"),
        ("Café crème", "mac_roman"),
        ("Zażółć gęślą jaźń", "cp1250"),
        ("Dear sir,\u3000\u3000I write — again — to apply…\u3000\u3000Yours", "gbk"),
    ],
)
def test_uncertain_encoding_is_never_misread(tmp_path, text, encoding):
    content = f"id\ttext\n1\t{text}\n".encode(encoding)
    try:
        assert get_column(read_file(tmp_path / "a.tsv", content)[0], "text") == [text]
    except InvalidInputError as error:
        assert "--encoding" in str(error)
    assert get_column(read_file(tmp_path / "a.tsv", encoding=encoding)[0], "text") == [text]


@pytest.mark.parametrize(
    ("text", "charset"), [("Café", "windows-1252"), ("Zażółć", "iso-8859-2"), ("鞋子", "gb2312"), ("東京", "shift_jis")]
)
def test_page_is_decoded_with_its_declared_charset(tmp_path, text, charset):
    operations, _ = read_file(tmp_path / "a.html", f'<meta charset="{charset}"><p>{text}'.encode(charset))
    assert get_column(operations, "text") == [text]


@pytest.mark.parametrize(
    ("name", "content"), [("a.jsonl", b'{"text": "caf\xe9 \xff"}'), ("a.csv", b"text\ncaf\xe9 \xff")]
)
def test_rejected_record_keeps_its_bytes(tmp_path, name, content):
    (operation,), _ = read_file(tmp_path / name, content, encoding="utf-8")
    RejectedRecordWriter(buffer := io.BytesIO()).write_operation(operation)
    assert buffer.getvalue().endswith(b'{"text": "caf\xe9 \xff"}\n')


RECORDS = [{"id": 1, "question": "apple"}, {"id": 2, "question": "pear"}]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "wrapper",
    [
        {"code": 0, "total": 2, "data": RECORDS},
        {"msg": "ok", "data": {"page": 1, "list": RECORDS}},
        {"title": "FAQ", "items": RECORDS},
        {"count": 2, "faqs": RECORDS},
        {"took": 1, "hits": {"hits": [{"_id": str(record["id"]), "_source": record} for record in RECORDS]}},
    ],
)
def test_wrapped_array_is_loaded(tmp_path, wrapper, indent):
    operations, warnings = read_file(tmp_path / "a.json", json.dumps(wrapper, indent=indent))
    assert [operation.document for operation in operations] == RECORDS
    assert f"not indexed ({next(iter(wrapper))}" in warnings


@pytest.mark.parametrize(
    "record", [{"id": 1, "items": RECORDS}, {"sku": "a", "variants": RECORDS}, {"title": "a", "items": [{"n": 1}]}]
)
def test_record_with_an_array_is_not_unwrapped(tmp_path, record):
    assert [operation.document for operation in read_file(tmp_path / "a.json", json.dumps(record))[0]] == [record]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_millions_of_objects_in_one_record_are_rejected_unparsed(tmp_path, name):
    (operation,), _ = read_file(tmp_path / name, '{"id": 1, "a": [' + "{}," * 3_000_000 + "{}]}")
    assert "at most 2,000,000 objects" in operation.error


def test_gzip_bomb_is_refused(tmp_path):
    with pytest.raises(InvalidInputError, match="decompress it first"):
        read_file(tmp_path / "a.jsonl.gz", gzip.compress(b"\n" * 5_000_000))


@pytest.mark.parametrize("compression", [zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED])
def test_oversized_cell_is_refused_before_parsing(tmp_path, compression):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", compression) as archive:
        archive.writestr("xl/sharedStrings.xml", b"<t>" + b"x" * 25_000_000 + b"</t>")
    with pytest.raises(InvalidInputError, match="too large"):
        read_file(tmp_path / "a.xlsx")


FRAGMENTS = [
    *(text.encode() for text in ("id", "text", "date", "total", "1.0", "45000", "中", "'-", "---\n", "a: ", "NaN")),
    *(b'"data":', b'{"index":{}}', b'{"update":{"_id":[]}}', b'"_source":', b'"_id":', b'"\\ud800"', b"\xff\xfe"),
    *(bytes([byte]) for byte in b',;\t"\r\n\n{}[]: \0\xe9'),
]


@settings(max_examples=500)
@given(
    content=st.lists(st.sampled_from(FRAGMENTS), max_size=30).map(b"".join),
    suffix=st.sampled_from([".csv", ".tsv", ".json", ".jsonl", ".txt", ".md", ""]),
)
def test_arbitrary_input_gives_records_or_clear_errors(tmp_path_factory, content, suffix):
    with contextlib.suppress(InvalidInputError):
        for operation in read_file(tmp_path_factory.getbasetemp() / f"fuzz{suffix}", content)[0]:
            assert f"fuzz{suffix}" in operation.location
            if operation.error:
                RejectedRecordWriter(buffer := io.BytesIO()).write_operation(operation)
                assert buffer.getvalue().endswith(b"\n")
