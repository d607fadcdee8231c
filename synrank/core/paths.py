"""Data and cache directories, and atomic file writes."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import platformdirs


def get_home_directory(override: str | os.PathLike[str] | None = None) -> Path:
    """Return the directory of embedded indexes and installed lexicons: `override`, SYNRANK_HOME or the default."""
    return Path(override or os.environ.get("SYNRANK_HOME") or platformdirs.user_data_dir("synrank")).expanduser()


def get_cache_directory() -> Path:
    """Return the directory of compiled lexicons, which is safe to delete."""
    return Path(os.environ.get("SYNRANK_CACHE") or platformdirs.user_cache_dir("synrank")).expanduser()


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path that atomically replaces `path` if the block raises no exception.

    Readers see either the old or the new content, and a crash leaves one of the two.
    """
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as temporary_directory:
        temporary_path = Path(temporary_directory, path.name)
        yield temporary_path
        with temporary_path.open("ab") as file:
            os.fsync(file.fileno())
        temporary_path.replace(path)


@contextmanager
def open_output_file(path: Path, *, mode: int | None = None) -> Iterator[IO[bytes]]:
    """Open the user's `path` for an atomic write that keeps its symlink, owner and mode. A new file gets `mode`."""
    if path.absolute().parent in (Path("/dev"), Path("/dev/fd")) or (path.exists() and not path.is_file()):
        with path.open("ab") as file:  # A pipe or a device must be written to, not replaced.
            yield file
        return
    target_path = path.resolve()
    if target_path.exists() and not os.access(target_path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    if not target_path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    with atomic_write(target_path) as temporary_path, temporary_path.open("wb") as file:
        yield file
        if target_path.exists():
            target_stat = target_path.stat()
            for owner_id in (-1, target_stat.st_uid):  # Only root may change the owner, but a member may set the group.
                with suppress(OSError):
                    os.chown(temporary_path, owner_id, target_stat.st_gid)
            shutil.copymode(target_path, temporary_path)
        elif mode is not None:
            temporary_path.chmod(mode)


def write_atomically(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as temporary_path:
        temporary_path.write_bytes(data)
