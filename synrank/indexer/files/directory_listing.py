"""Listing of the files that a load reads from a directory, and of those that it skips."""

import re
from collections import defaultdict
from pathlib import Path

from synrank.core.errors import InvalidInputError
from synrank.indexer.files.format_detection import FORMATS_BY_SUFFIX
from synrank.indexer.files.streams import STANDARD_INPUT, get_suffix
from synrank.indexer.ingest.operations import WarningHandler

_HIDDEN_PREFIXES = (".", "~$", "__MACOSX")
_REJECTED_FILE_PATTERN = re.compile(r".+\.rejected(-\d+)?\.jsonl")
_MAX_LISTED_NAMES = 50
_OVERRIDE_REMEDY = "To load one, name it as a path."


def list_input_files(root: Path, on_warning: WarningHandler) -> list[Path]:
    """Return `[root]` for a file, or the sorted input files under the directory `root`, reporting all others."""
    if root != STANDARD_INPUT and not root.exists():
        raise InvalidInputError(f"There is no file or folder {root}.")
    if not root.is_dir():
        return [root]

    def raise_listing_error(error: OSError) -> None:
        raise InvalidInputError(f"Cannot list {error.filename}: {error.strerror}.") from error

    files, skipped_paths = list[Path](), defaultdict[str, list[Path]](list)
    for directory, subdirectory_names, file_names in root.walk(on_error=raise_listing_error):
        hidden_names = [name for name in subdirectory_names if name.startswith(_HIDDEN_PREFIXES)]
        subdirectory_names[:] = set(subdirectory_names).difference(hidden_names)
        for path in map(directory.joinpath, (*hidden_names, *file_names)):
            (skipped_paths[reason] if (reason := _get_skip_reason(path)) else files).append(path)
    if not files:
        raise InvalidInputError(f"Directory {root} contains no file ending in {', '.join(FORMATS_BY_SUFFIX)}.")
    for reason, paths in sorted(skipped_paths.items()):
        names = ", ".join(map(str, sorted(paths)[:_MAX_LISTED_NAMES]))
        remainder = f" and {len(paths) - _MAX_LISTED_NAMES:,} more" if len(paths) > _MAX_LISTED_NAMES else ""
        on_warning(f"Skipped {names}{remainder}: {reason}")
    return sorted(files)


def _get_skip_reason(path: Path) -> str | None:
    if path.name.startswith(_HIDDEN_PREFIXES):
        return f"hidden files and directories are not read. {_OVERRIDE_REMEDY}"
    if path.is_dir():
        return f"links to directories are not followed. {_OVERRIDE_REMEDY}"
    if _REJECTED_FILE_PATTERN.fullmatch(path.name):
        return f"files of rejected records are not read. {_OVERRIDE_REMEDY}"
    if (suffix := get_suffix(path)) not in FORMATS_BY_SUFFIX:
        return f"the file type {suffix!r} is not supported. Convert documents to .txt, .md or .html."
    return "pipes and devices are not read." if path.exists() and not path.is_file() else None
