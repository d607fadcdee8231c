"""Size-limited reading of request bodies, and JSON responses."""

import functools
import gzip
import io
import zlib
from collections.abc import Callable
from typing import Any

import msgspec
from flask import Request, Response
from gunicorn.http.errors import ParseException

from synrank.core.errors import InvalidInputError, TooLargeError
from synrank.core.parsing import JSON_COMPLEXITY_LIMITS, is_too_complex


def read_body(request: Request, max_bytes: int) -> bytes:
    """Return the decompressed body of `request`. Raise TooLargeError as soon as it exceeds `max_bytes`."""
    size_error = TooLargeError(
        f"The body may have at most {max_bytes:,} bytes, after decompression. Split the request."
    )
    content_length = request.content_length or 0
    if content_length > max_bytes:
        raise size_error
    data = _read_bounded(functools.partial(read_body_chunk, request), max_bytes + 1)
    if len(data) < content_length:
        raise InvalidInputError(f"The body ended after {len(data):,} of {content_length:,} bytes. Send it again.")
    if len(data) <= max_bytes:
        data = decompress_body(data, request.headers.get("content-encoding"), max_bytes + 1)
    if len(data) > max_bytes:
        raise size_error
    if is_too_complex(data):
        raise TooLargeError(f"The body may have at most {JSON_COMPLEXITY_LIMITS}. Split the request.")
    return data


def read_body_chunk(request: Request, max_bytes: int) -> bytes:
    """Return the next `max_bytes` of the raw body of `request`, or fewer at its end."""
    try:
        return request.stream.read(max_bytes)
    except (OSError, ParseException) as error:  # The message quotes the body, which must not be logged.
        raise InvalidInputError(f"The body could not be read ({type(error).__name__}). Send it again.") from None


def decompress_body(data: bytes, encoding: str | None, max_bytes: int) -> bytes:
    """Return `data` decoded from the Content-Encoding `encoding`, decompressing at most `max_bytes`."""
    encoding = (encoding or "identity").lower()
    try:
        if encoding == "identity" or not data:
            return data
        if encoding == "gzip":
            return _read_bounded(gzip.GzipFile(fileobj=io.BytesIO(data)).read, max_bytes)
        if encoding == "deflate":
            return zlib.decompressobj().decompress(data, max_bytes)
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInputError(f"The body is not valid {encoding}: {error}.") from error
    raise InvalidInputError(f"Content-Encoding {encoding[:40]!r} is not supported. Use gzip, or none.")


def create_json_response(value: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, content_type="application/json")


def _read_bounded(read: Callable[[int], bytes], max_bytes: int) -> bytes:
    chunks = []
    while max_bytes and (chunk := read(min(max_bytes, 1 << 20))):
        chunks.append(chunk)
        max_bytes -= len(chunk)
    return b"".join(chunks)
