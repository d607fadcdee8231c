"""The embedded engine's column file, alone and under a store."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import synrank
from synrank.indexer.documents.columns import Column
from synrank.indexer.engines.embedded import column_file
from synrank.indexer.engines.embedded.column_file import SLOTS, ColumnReader

ROWS = st.lists(st.lists(st.binary(max_size=40), min_size=len(SLOTS), max_size=len(SLOTS)), min_size=1, max_size=6)


def read_rows(reader, row_ids):
    rows = reader.find_rows(row_ids)
    return [list(values) for values in zip(*(reader.read_values(rows, slot) for slot in SLOTS), strict=True)]


def measure_data_files(index):
    return sum(path.stat().st_size for path in index.open_generation().store._directory.glob("columns-*.data"))


@given(st.lists(st.tuples(ROWS, st.sets(st.integers(0, 30))), max_size=5))
def test_rows_survive_appends_and_compactions(steps):
    with tempfile.TemporaryDirectory() as path:
        column_file.create_column_files(directory := Path(path))
        expected = {}
        for rows, deleted_ids in steps:
            expected |= zip(column_file.append_rows(directory, rows), rows, strict=True)
            old_reader, old_expected = ColumnReader(directory), dict(expected)
            expected = {row_id: row for row_id, row in expected.items() if row_id not in deleted_ids}
            column_file.compact_rows(directory, old_reader, np.array(list(expected), np.int64))
            assert read_rows(ColumnReader(directory), list(expected)) == list(expected.values())
            assert read_rows(old_reader, list(old_expected)) == list(old_expected.values())


def test_the_remains_of_a_failed_write_are_overwritten(tmp_path):
    column_file.create_column_files(tmp_path)
    rows = [[bytes([number])] * len(SLOTS) for number in range(2)]
    column_file.append_rows(tmp_path, rows[:1])
    for path in tmp_path.iterdir():
        with path.open("ab") as file:
            file.write(b"\xff" * 1001)
    column_file.append_rows(tmp_path, rows[1:])
    assert read_rows(ColumnReader(tmp_path), [0, 1]) == rows
    with pytest.raises(ValueError, match="missing"):
        ColumnReader(tmp_path).find_rows([2])


def test_space_is_reclaimed_while_another_reader_scans(home, embedded, name):
    index = embedded.index(name)
    index.add({"id": number, "text": "apple"} for number in range(200))
    scan = synrank.Client(home=home).index(name).open_generation().store.scan_documents([Column.SOURCE])
    first_batch = next(scan)
    for version in range(20):
        index.add([{"id": "large", "text": "pear", "blob": str(version).ljust(500_000, "x")}])
    assert measure_data_files(index) < 2_500_000
    assert len(first_batch) + sum(map(len, scan)) == 200
    assert (index.get("large").document["blob"][:3], index.search("apple").total) == ("19x", 200)
