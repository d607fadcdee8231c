"""Streaming access to files and standard input, with decompression and decoding."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from synrank.core import limits
from synrank.core.decoding import ERROR_HANDLER, detect_encoding
from synrank.core.decoding import UNDECODABLE as UNDECODABLE
from synrank.core.errors import InvalidInputError

STANDARD_INPUT = Path("-")
ENCODING_ERROR = "The input contains bytes that are not valid in the file's encoding."
ENCODING_REMEDY = f"{ENCODING_ERROR} Fix them, or specify the encoding with --encoding."

_BLOCK_BYTES = 1 << 20
_METERED_READ_BYTES = 4096
_HEAD_CHARACTERS = 65_536
_BINARY_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"%PDF", b"PAR1")
_MAX_COMPRESSION_RATIO = 500
"""Applies to gzip data beyond its first two blocks. Text compresses about tenfold, and deflate's limit is 1,032."""


class _BlockStream(io.RawIOBase):
    """A raw stream over an iterable of byte strings."""

    def __init__(self, blocks: Iterable[bytes]) -> None:
        self._blocks, self._block = filter(None, blocks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._block = self._block or memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(self._block))
        buffer[:size], self._block = self._block[:size], self._block[size:]
        return size


class _MeteredReader(io.BufferedReader):
    """Limits each read, so that `byte_count` stays close to what a decompressor has consumed."""

    byte_count = 0

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(min(size or 0, _METERED_READ_BYTES))
        self.byte_count += len(data)
        return data


def get_suffix(path: Path) -> str:
    """Return the lowercase suffix of `path`, ignoring `.gz`: `.csv` for `a.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def open_blocks(path: Path, on_read: Callable[[int], object] = lambda _: None) -> Iterator[Iterator[bytes]]:
    """Open `path` and yield an iterator over its content in blocks, decompressing gzip."""

    def read_blocks(file: IO[bytes]) -> Iterator[bytes]:
        while block := file.read(_BLOCK_BYTES):
            on_read(len(block))
            yield block

    with ExitStack() as stack:
        try:
            blocks = read_blocks(sys.stdin.buffer if path == STANDARD_INPUT else stack.enter_context(path.open("rb")))
            first_block = next(blocks, b"")
        except OSError as error:
            raise InvalidInputError(f"Cannot read {path}: {error.strerror}.") from error
        content = chain([first_block], blocks)
        yield _decompress_blocks(content, path) if first_block.startswith(b"\x1f\x8b") else content


@contextmanager
def open_text(
    path: Path, encoding: str | None = None, on_read: Callable[[int], object] = lambda _: None
) -> Iterator[tuple[IO[str], str]]:
    """Open `path` and yield (text stream, head sample). The encoding is detected if `encoding` is None."""
    with open_blocks(path, on_read) as blocks:
        first_block = next(blocks, b"")
        if first_block.startswith(_BINARY_SIGNATURES):
            raise InvalidInputError(f"{path} is not a text file. Save it as .xlsx, CSV or JSONL.")
        texts = _decode_blocks(chain([first_block], blocks), validate_encoding(encoding), path)
        first_text = next(texts, "").lstrip("\ufeff")
        # The encoding can be detected mid-stream, which TextIOWrapper does not allow, so it is given UTF-8.
        stream = _BlockStream(text.encode("utf-8", "surrogatepass") for text in chain([first_text], texts))
        yield (
            io.TextIOWrapper(io.BufferedReader(stream, _BLOCK_BYTES), "utf-8", "surrogatepass", newline=""),
            first_text[:_HEAD_CHARACTERS],
        )


def require_encoding(sample: bytes, path: Path) -> str:
    """Return the encoding of `sample`, which comes from `path`. Raise InvalidInputError if it is ambiguous."""
    if encoding := detect_encoding(sample):
        return encoding
    raise InvalidInputError(
        f"{path} is not UTF-8, and its encoding cannot be detected reliably. "
        "Specify it with --encoding (such as gb18030, big5 or cp1252), or save the file as UTF-8.",
        "encoding",
    )


def validate_encoding(encoding: str | None) -> str | None:
    try:
        "a".encode(encoding or "ascii")
    except LookupError as error:
        raise InvalidInputError(
            f"Unknown encoding {encoding!r}. Use a name such as utf-8, gb18030 or big5.", "encoding"
        ) from error
    return encoding


def read_bounded_lines(text_stream: IO[str]) -> Iterator[str]:
    """Yield the lines of `text_stream`, truncated to `2 * MAX_DOCUMENT_BYTES` characters.

    Truncation bounds memory use, and the truncated record is rejected later.
    """
    max_line_length = 2 * limits.MAX_DOCUMENT_BYTES
    while line := text_stream.readline(max_line_length):
        chunk = line
        while len(chunk) == max_line_length and not chunk.endswith("\n"):
            chunk = text_stream.readline(max_line_length)
        yield line.removeprefix("\ufeff")


def _decompress_blocks(blocks: Iterable[bytes], path: Path) -> Iterator[bytes]:
    compressed_stream = _MeteredReader(_BlockStream(blocks))
    try:
        with gzip.GzipFile(fileobj=compressed_stream) as file:
            for block in iter(partial(file.read, _BLOCK_BYTES), b""):
                if file.tell() > max(2 * _BLOCK_BYTES, _MAX_COMPRESSION_RATIO * compressed_stream.byte_count):
                    raise InvalidInputError(
                        f"{path} expands to over {_MAX_COMPRESSION_RATIO} times its size. "
                        "If that is expected, decompress it first."
                    )
                yield block
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InvalidInputError(f"{path} is corrupt or cut short: {error}.") from error


def _decode_blocks(blocks: Iterator[bytes], encoding: str | None, path: Path) -> Iterator[str]:
    """Decode `blocks`. Without `encoding`, it is detected where the input stops being ASCII."""
    if encoding is None:
        for block in blocks:
            if not block.isascii() or b"\0" in block:
                lookahead = [block, *islice(blocks, 1)]
                encoding = require_encoding(_select_sample(b"".join(lookahead)), path)
                blocks = chain(lookahead, blocks)
                break
            yield block.decode()
    try:
        yield from codecs.iterdecode(blocks, encoding or "ascii", ERROR_HANDLER)
    except UnicodeError as error:
        raise InvalidInputError(f"{path} is not valid {encoding}: {error}. Check --encoding.") from error


def _select_sample(data: bytes) -> bytes:
    """Return the lines of `data` that are not ASCII, or all of it if it has NUL bytes, as UTF-16 does."""
    return data if b"\0" in data else b"".join(line for line in data.splitlines(keepends=True) if not line.isascii())
