"""Opening the file that a command writes to."""

import gzip
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO

from synrank.core.paths import open_output_file


@contextmanager
def open_output(path: str | None) -> Iterator[IO[bytes]]:
    """Open `path` for an atomic write, or standard output if `path` is None or `-`."""
    if path in (None, "-"):
        yield sys.stdout.buffer
        return
    output_path = Path(path or "")
    with (
        open_output_file(output_path) as file,
        gzip.open(file, "wb") if output_path.suffix == ".gz" else nullcontext(file) as stream,
    ):
        yield stream  # type: ignore[misc]
