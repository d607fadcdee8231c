"""Recovery from a full disk: removal of a failed commit's files, and reserved space for deletions."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

_RESERVED_BYTES = 4_000_000
_SEGMENT_FILE_PATTERN = re.compile(r"(?P<segment_id>[0-9a-f]{32})\.(?:(?P<opstamp>[0-9]+)\.del|.+)")


class SpaceReserve:
    """A file that is deleted when the disk is full, because even a deletion writes a few small files."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def allocate_space(self) -> None:
        with suppress(OSError), self._path.open("xb", buffering=0) as file:
            file.write(bytes(_RESERVED_BYTES))

    def run_with_reserve(self, write: Callable[[], object]) -> None:
        """Call `write`. If it fails, release the reserved space and call it once more."""
        try:
            write()
        except OSError, ValueError:  # tantivy reports every failure as a ValueError.
            self._path.unlink(missing_ok=True)
            write()


def delete_uncommitted_files(directory: Path) -> None:
    """Delete the tantivy files in `directory` that its last commit does not use. The caller holds the write lock.

    tantivy collects them only after a successful commit, which a full disk prevents.
    """
    opstamps = {
        segment["segment_id"].replace("-", ""): str((segment.get("deletes") or {}).get("opstamp"))
        for segment in msgspec.json.decode((directory / "meta.json").read_bytes())["segments"]
    }
    for path in directory.iterdir():
        if match := _SEGMENT_FILE_PATTERN.fullmatch(path.name):
            segment_id = match["segment_id"]
            if segment_id not in opstamps or match["opstamp"] not in (None, opstamps[segment_id]):
                path.unlink()
        elif path.name.startswith(".tmp"):
            path.unlink()
