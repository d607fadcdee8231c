"""Parsing of relevance judgments from a BEIR directory or a table of query, document id and grade."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from synrank.core.errors import InvalidInputError
from synrank.indexer.files import table_reader
from synrank.indexer.files.reader import FileReader
from synrank.indexer.files.streams import ENCODING_ERROR, UNDECODABLE, open_text, read_bounded_lines

_COLUMN_ALIASES = (
    ("query", "query-id", "query_id", "queryid", "qid", "question", "查询", "查询词", "问题", "搜索词"),
    ("id", "_id", "doc", "doc_id", "docid", "doc-id", "doc id", "document", "document_id", "document id", "corpus-id",
     "corpus_id", "文档", "文档id", "文档编号", "编号"),
    ("grade", "score", "relevance", "rel", "label", "rating", "相关度", "相关性", "评分", "等级"),
)  # fmt: skip
_KNOWN_HEADERS = frozenset(chain.from_iterable(_COLUMN_ALIASES))
_GRADE_PATTERN = re.compile(r"-?[0-9]{1,6}([.,][0-9]{1,2}0*)?([eE][-+]?0?[0-2])?")


@dataclass(frozen=True)
class JudgedQuery:
    id: str
    query: str
    grades: dict[str, float]


def read_judgments(path: Path, limit: int | None = None) -> list[JudgedQuery]:
    """Return the queries that have a grade above 0, in file order, sampled evenly down to `limit`."""
    if path.is_dir():
        grades = _read_grades(
            _find_file(path, "qrels.tsv", "qrels/test.tsv", "qrels/dev.tsv", "qrels/train.tsv", "qrels.csv")
        )
        texts = dict(_read_queries(_find_file(path, "queries.jsonl")))
        queries = [JudgedQuery(id, text, grades[id]) for id, text in texts.items() if id in grades]
    else:
        queries = [
            JudgedQuery(f"q{ordinal}", query, query_grades)
            for ordinal, (query, query_grades) in enumerate(_read_grades(path).items(), 1)
        ]
    queries = [judged_query for judged_query in queries if max(judged_query.grades.values()) > 0]
    if not queries:
        raise InvalidInputError(f"{path} has no query with a grade above 0.")
    return sample_evenly(queries, limit)


def sample_evenly(queries: list[JudgedQuery], limit: int | None) -> list[JudgedQuery]:
    return (
        [queries[index * len(queries) // limit] for index in range(limit)]
        if limit and len(queries) > limit
        else queries
    )


def find_corpus_file(directory: Path) -> Path:
    return _find_file(directory, "corpus.jsonl")


def _find_file(directory: Path, *names: str) -> Path:
    """Return the first of `names` that exists in `directory`, optionally with a .gz suffix."""
    for path in (directory / (name + suffix) for name in names for suffix in ("", ".gz")):
        if path.exists():
            return path
    raise InvalidInputError(
        f"{directory} has no {names[0]}. A BEIR directory contains corpus.jsonl, queries.jsonl and qrels/test.tsv."
    )


def _read_queries(path: Path) -> Iterator[tuple[str, str]]:
    """Yield (id, text) for each query in `path`."""
    for operation in FileReader([path]).read_operations():
        record = operation.document
        if operation.error or not isinstance(record, dict) or not isinstance(record.get("text"), str):
            raise InvalidInputError(
                f"{operation.location}: {operation.error or 'a query requires the fields _id and text.'}"
            )
        yield str(record.get("_id", record.get("id"))), record["text"]


def _read_grades(path: Path) -> dict[str, dict[str, float]]:
    """Return grades by query, then by document id. Without a grade column, every grade is 1."""
    if not path.exists():
        raise InvalidInputError(f"Judgments path {path} does not exist.")
    if path.suffix.lower() == ".xlsx":
        rows = [row for sheet in table_reader.read_workbook(path) for row in sheet]
    else:
        with open_text(path) as (stream, head_sample):
            rows = list(table_reader.read_delimited(read_bounded_lines(stream), head_sample, str(path), _KNOWN_HEADERS))
    header, data_rows = table_reader.split_header(rows, _KNOWN_HEADERS)
    if header is None:
        return {}
    names = [cell.strip().lower() for cell in header.cells]
    columns = [next((names.index(name) for name in aliases if name in names), None) for aliases in _COLUMN_ALIASES]
    if None in columns[:2] or (columns[2] is None and sum(map(bool, names)) > 2):
        nonempty_indices = [index for index, name in enumerate(names) if name]
        if len(nonempty_indices) != 3 or any(
            index is not None and index != expected_index
            for index, expected_index in zip(columns, nonempty_indices, strict=True)
        ):
            raise InvalidInputError(
                f"{header.location}: name the columns query, id and grade. Found: {', '.join(names)}."
            )
        columns = [*nonempty_indices]
        if _GRADE_PATTERN.fullmatch(names[nonempty_indices[2]]):  # No header: the first row is a judgment.
            data_rows = (row for row in rows if sum(bool(cell.strip()) for cell in row.cells) > 1)
    grades: dict[str, dict[str, float]] = defaultdict(dict)
    for row in data_rows:
        query, id, grade = (
            "1" if index is None else "".join(row.cells[index : index + 1]).strip() for index in columns
        )
        if UNDECODABLE in query + id:
            raise InvalidInputError(f"{row.location}: {ENCODING_ERROR} Save the file as UTF-8.")
        if row.error or not (query and id and _GRADE_PATTERN.fullmatch(grade)):
            raise InvalidInputError(
                f"{row.location}: expected a query, a document id and a numeric grade, got {row.cells!r:.100}."
            )
        grades[query][id] = float(grade.replace(",", "."))
    return grades
