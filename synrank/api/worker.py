"""gunicorn's threaded worker, with a read timeout and with JSON errors that never log the request."""

import socket
import struct
import time
from http import HTTPStatus
from typing import Any

import msgspec
from gunicorn import util
from gunicorn.http import errors
from gunicorn.workers.gthread import ThreadWorker

from synrank.api.errors import HttpError, format_native_error
from synrank.api.observability import log

READ_TIMEOUT_SECONDS = 20.0
SATURATED_READ_TIMEOUT_SECONDS = 2.0
"""Applies while other requests wait for a thread."""
MIN_BYTES_PER_SECOND = 1_000
"""Time spent below this rate counts towards the timeout, so that a trickle cannot hold a thread either."""

_POLL_INTERVAL = struct.pack("ll", 0, 500_000)  # A struct timeval.
_PARSE_ERRORS = {
    errors.LimitRequestLine: (414, "too_large", "The URL is too long. Send the request with POST and a JSON body."),
    errors.LimitRequestHeaders: (431, "too_large", "The request has too many headers, or one that is too long."),
    errors.InvalidRequestLine: (
        400,
        "invalid_input",
        "The request line is invalid. Percent-encode spaces and non-ASCII characters in the URL, or use POST.",
    ),
    errors.ExpectationFailed: (417, "invalid_input", "The Expect header supports only 100-continue."),
    errors.UnsupportedTransferCoding: (501, "invalid_input", "Transfer-Encoding supports only chunked."),
}


class _ClientSocket(socket.socket):
    """A socket whose blocking reads time out. gunicorn resets `settimeout`, so this polls with SO_RCVTIMEO."""

    def __init__(self, accepted: socket.socket, worker: Worker) -> None:
        super().__init__(accepted.family, accepted.type, accepted.proto, accepted.detach())
        self.setblocking(False)
        self.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, _POLL_INTERVAL)
        self._worker, self._has_timed_out = worker, False
        self.stalled_seconds = 0.0

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        while not self._has_timed_out:
            if self.stalled_seconds > self._worker.get_read_timeout():
                self._has_timed_out = True  # The rest of the body must never be parsed as another request.
                self.shutdown(socket.SHUT_RD)
                raise HttpError(408, "request_timeout", "The request stalled before it was complete. Send it again.")
            started_at = time.monotonic()
            try:
                data = super().recv(size, flags)
            except BlockingIOError:
                if not self.getblocking():
                    raise
                self.stalled_seconds += time.monotonic() - started_at
            else:
                delay_seconds = time.monotonic() - started_at - len(data) / MIN_BYTES_PER_SECOND
                self.stalled_seconds = max(0.0, self.stalled_seconds + delay_seconds)
                return data
        return b""


class Worker(ThreadWorker):  # type: ignore[misc]
    _request_count = 0
    """The requests that are running or queued. Only the main thread changes it."""

    def get_read_timeout(self) -> float:
        return SATURATED_READ_TIMEOUT_SECONDS if self._request_count > self.cfg.threads else READ_TIMEOUT_SECONDS

    def enqueue_req(self, conn: Any) -> None:
        if isinstance(conn.sock, _ClientSocket):
            conn.sock.stalled_seconds = 0.0
        elif not self.cfg.is_ssl:  # An SSL socket reads the descriptor directly.
            conn.sock = _ClientSocket(conn.sock, self)
        self._request_count += 1
        super().enqueue_req(conn)

    def finish_request(self, conn: Any, fs: Any) -> None:
        self._request_count -= 1
        super().finish_request(conn, fs)

    def handle_error(self, req: Any, client: socket.socket, addr: Any, exc: BaseException) -> None:
        """Reply in the application's error format. gunicorn's message quotes the request, which may contain a key."""
        if isinstance(exc, HttpError):
            error = exc
        elif isinstance(exc, errors.ParseException):
            default = (400, "invalid_input", f"The request is not valid HTTP ({type(exc).__name__}).")
            error = HttpError(*_PARSE_ERRORS.get(type(exc), default))
        else:
            error = HttpError(500, "error", "An unexpected error, which is in the log.")
        log.warning(str(error), exc_info=error.status == 500, extra={"fields": {"status": error.status}})
        body = msgspec.json.encode(self.wsgi.extensions.get("synrank.format_error", format_native_error)(error))
        head = (
            f"HTTP/1.1 {error.status} {HTTPStatus(error.status).phrase}\r\nConnection: close\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        try:
            util.write_nonblock(client, head.encode() + body)
        except OSError:
            log.debug("The client disconnected before the error was sent.")
