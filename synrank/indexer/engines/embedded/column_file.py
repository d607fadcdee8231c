"""Append-only, memory-mapped storage of each document's columns, so that a search copies only the bytes it scores.

`columns-EPOCH.data` holds values, each after its uint32 length, written column by column for each batch.
`columns.rows` is an int64 table: a header row, then for each document version its row id and the offset of each value.
Row ids ascend and are never reused, and tantivy holds the live ones. Rows are immutable, so a reader needs no lock.
Compaction writes the next epoch's data file and replaces the table. The caller serializes writers.
"""

import mmap
import os
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from synrank.core.byte_rows import ByteRows
from synrank.core.kernels import I64, U8, compile_kernel
from synrank.core.paths import atomic_write
from synrank.indexer.documents.columns import Column

ID_SLOT, VERSION_SLOT = "id", "version"
SLOTS = (ID_SLOT, VERSION_SLOT, *Column)

type Row = Sequence[bytes | int]
"""For each of `SLOTS`, a new value or the offset of a stored one."""

_ROW_WIDTH = 1 + len(SLOTS)
_ROW_BYTES = 8 * _ROW_WIDTH
_TABLE_INDICES = {slot: 1 + index for index, slot in enumerate(SLOTS)}
_LENGTH = struct.Struct("<I")
_MIN_COMPACTION_BYTES = 1 << 20
_COMPACTION_BATCH_BYTES = 32_000_000


class _Header(NamedTuple):
    """The committed state. Bytes beyond `row_count` and `data_size` are the remains of a failed write."""

    epoch: int = 0
    row_count: int = 0
    next_row_id: int = 0
    data_size: int = 0
    live_size: int = 0
    """The size of the live values when it was last measured."""

    @classmethod
    def from_file(cls, table_file: BinaryIO) -> _Header:
        return cls(*np.frombuffer(os.pread(table_file.fileno(), 8 * len(cls._fields), 0), np.int64).tolist())

    def to_bytes(self) -> bytes:
        return np.array(self, np.int64).tobytes().ljust(_ROW_BYTES, b"\0")


class ColumnReader:
    """A snapshot of the rows that were committed when it was opened."""

    def __init__(self, directory: Path) -> None:
        while True:
            with _get_table_path(directory).open("rb") as table_file:
                self.header = _Header.from_file(table_file)
                table_size = _ROW_BYTES * (1 + self.header.row_count)
                self.table = _map_file(table_file, table_size)[_ROW_BYTES:].view(np.int64)
                try:
                    with _get_data_path(directory, self.header.epoch).open("rb") as data_file:
                        self._data = _map_file(data_file, self.header.data_size)
                    return
                except FileNotFoundError, ValueError:
                    is_replaced = not os.fstat(table_file.fileno()).st_nlink
                    if not is_replaced and _Header.from_file(table_file) == self.header:
                        raise  # Otherwise a compaction or a rollback has just changed the data file.

    def find_rows(self, row_ids: Sequence[int] | I64) -> I64:
        """Return the table rows of `row_ids`, with shape (len(row_ids), 1 + len(SLOTS))."""
        return _find_rows(self.table, np.asarray(row_ids, np.int64)).reshape(-1, _ROW_WIDTH)

    def read_values(self, rows: I64, slot: str) -> ByteRows:
        return ByteRows(*_gather_values(self._data, rows.ravel(), _TABLE_INDICES[slot]))

    def measure_rows(self, rows: I64) -> I64:
        """Return the number of data bytes in each of `rows`."""
        return _measure_rows(self._data, rows.ravel())

    def split_rows(self, rows: I64, batch_bytes: int) -> list[I64]:
        """Split `rows` into consecutive batches of about `batch_bytes`."""
        batch_numbers = self.measure_rows(rows).cumsum() // batch_bytes
        return np.split(rows, np.flatnonzero(np.diff(batch_numbers)) + 1) if len(rows) else []


def create_column_files(directory: Path) -> None:
    _get_data_path(directory, 0).touch()
    with atomic_write(_get_table_path(directory)) as path:
        path.write_bytes(_Header().to_bytes())


def append_rows(directory: Path, rows: Sequence[Row]) -> range:
    """Durably append `rows`, and return their row ids. On failure, the space that they took is released."""
    with _get_table_path(directory).open("r+b") as table_file:
        header = _Header.from_file(table_file)
        data_path, table_size = _get_data_path(directory, header.epoch), _ROW_BYTES * (1 + header.row_count)
        row_ids = range(header.next_row_id, header.next_row_id + len(rows))
        try:
            with data_path.open("r+b", buffering=1 << 20) as data_file:
                data_file.seek(header.data_size)
                table = _write_values(data_file, row_ids, rows)
                data_size = data_file.truncate()
                _sync_file(data_file)
            with _get_table_path(directory).open("r+b") as rows_file:
                rows_file.seek(table_size)
                rows_file.write(table.data)
                _sync_file(rows_file)
        except OSError:
            os.truncate(data_path, header.data_size)
            table_file.truncate(table_size)
            raise
        row_count = header.row_count + len(rows)
        _write_header(table_file, header._replace(row_count=row_count, next_row_id=row_ids.stop, data_size=data_size))
    return row_ids


def roll_back_rows(directory: Path, earlier_reader: ColumnReader) -> None:
    """Release the space of the rows appended since `earlier_reader` was opened. None of them may be live."""
    table_path, earlier_header = _get_table_path(directory), earlier_reader.header
    with table_path.open("r+b") as table_file:
        header = _Header.from_file(table_file)
        if header == earlier_header:
            return
        _write_header(table_file, header._replace(data_size=earlier_header.data_size))
        os.truncate(_get_data_path(directory, header.epoch), earlier_header.data_size)
    # A reader may have mapped the appended rows and reads the last one, so the table is replaced, not truncated.
    with atomic_write(table_path) as temporary_path, temporary_path.open("wb") as table_file:
        table_file.write(earlier_header._replace(next_row_id=header.next_row_id).to_bytes())
        table_file.write(earlier_reader.table.data)


def is_compaction_due(reader: ColumnReader, live_row_count: int) -> bool:
    """Return whether half of the rows are dead, or some are and the data has doubled since it was last measured."""
    header = reader.header
    if header.row_count == live_row_count or header.data_size < _MIN_COMPACTION_BYTES:
        return False
    return header.row_count > 2 * live_row_count or header.data_size > 2 * header.live_size


def compact_rows(directory: Path, reader: ColumnReader, live_row_ids: I64) -> None:
    """Rewrite the files with only `live_row_ids` (ascending), unless that would save less than a quarter."""
    live_rows = reader.find_rows(live_row_ids)
    header = reader.header._replace(live_size=int(reader.measure_rows(live_rows).sum()))
    if 4 * header.live_size > 3 * header.data_size and header.row_count <= 2 * len(live_rows):
        with _get_table_path(directory).open("r+b") as table_file:
            _write_header(table_file, header)
        return
    header = header._replace(epoch=header.epoch + 1, row_count=len(live_rows), data_size=header.live_size)
    try:
        with (
            atomic_write(_get_table_path(directory)) as table_path,
            table_path.open("wb") as table_file,
            _get_data_path(directory, header.epoch).open("wb") as data_file,
        ):
            table_file.write(header.to_bytes())
            for batch in reader.split_rows(live_rows, _COMPACTION_BATCH_BYTES):
                values = list(zip(*(reader.read_values(batch, slot) for slot in SLOTS), strict=True))
                table_file.write(_write_values(data_file, batch[:, 0].tolist(), values).data)
            _sync_file(data_file)
    finally:
        live_path = _get_data_path(directory, ColumnReader(directory).header.epoch)
        for path in set(directory.glob("columns-*.data")) - {live_path}:
            path.unlink()


def _write_values(data_file: BinaryIO, row_ids: Sequence[int], rows: Sequence[Row]) -> I64:
    """Write the new values of `rows` column by column, and return their table rows."""
    table = np.empty((len(rows), _ROW_WIDTH), np.int64)
    table[:, 0], position = row_ids, data_file.tell()
    for table_index, values in enumerate(zip(*rows, strict=True), 1):
        offsets = []
        for value in values:
            if isinstance(value, int):
                offsets.append(value)
            else:
                offsets.append(position)
                position += data_file.write(_LENGTH.pack(len(value))) + data_file.write(value)
        table[:, table_index] = offsets
    return table


def _write_header(table_file: BinaryIO, header: _Header) -> None:
    table_file.seek(0)
    table_file.write(header.to_bytes())  # Within one sector, so it is atomic.
    _sync_file(table_file)


def _sync_file(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def _map_file(file: BinaryIO, size: int) -> U8:
    return np.frombuffer(
        mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ, trackfd=False) if size else b"", np.uint8
    )


def _get_table_path(directory: Path) -> Path:
    return directory / "columns.rows"


def _get_data_path(directory: Path, epoch: int) -> Path:
    return directory / f"columns-{epoch}.data"


@compile_kernel
def _find_rows(table: I64, row_ids: I64) -> I64:
    row_count = len(table) // _ROW_WIDTH
    rows = np.empty(len(row_ids) * _ROW_WIDTH, np.int64)
    for index, row_id in enumerate(row_ids):
        # Ids are consecutive except where a compaction removed some, which bounds the search on both sides.
        low = max(0, row_count - 1 - (table[(row_count - 1) * _ROW_WIDTH] - row_id))
        high = min(row_count - 1, row_id)
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if table[middle * _ROW_WIDTH] < row_id else (low, middle)
        if low >= row_count or table[low * _ROW_WIDTH] != row_id:
            raise ValueError("a row is missing from columns.rows")
        for slot in range(_ROW_WIDTH):
            rows[index * _ROW_WIDTH + slot] = table[low * _ROW_WIDTH + slot]
    return rows


@compile_kernel
def _measure_rows(data: U8, rows: I64) -> I64:
    sizes = np.zeros(len(rows) // _ROW_WIDTH, np.int64)
    for index, offset in enumerate(rows):
        if index % _ROW_WIDTH:
            sizes[index // _ROW_WIDTH] += 4 + data[offset : offset + 4].view(np.uint32)[0]
    return sizes


@compile_kernel
def _gather_values(data: U8, rows: I64, table_index: int) -> tuple[U8, I64]:
    starts = rows[table_index::_ROW_WIDTH]
    offsets = np.zeros(len(starts) + 1, np.int64)
    for row, start in enumerate(starts):
        offsets[row + 1] = offsets[row] + data[start : start + 4].view(np.uint32)[0]
    values = np.empty(offsets[-1], np.uint8)
    for row, start in enumerate(starts):
        source, target = data[start + 4 :], values[offsets[row] : offsets[row + 1]]
        for index in range(len(target)):  # Unlike a slice assignment, this compiles to a vectorized copy.
            target[index] = source[index]
    return values, offsets
