"""Content fingerprints that invalidate a cache when its inputs or the code that builds it change."""

import functools
from pathlib import Path

import xxhash

_PACKAGE_ROOT = Path(__file__).parents[1]


def compute_fingerprint(*contents: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(b"\0".join(contents))


@functools.cache
def fingerprint_packages(*names: str) -> str:
    """Return a fingerprint of the source and text files in the named subpackages of synrank."""
    paths = (path for name in names for pattern in ("*.py", "*.txt") for path in (_PACKAGE_ROOT / name).rglob(pattern))
    return compute_fingerprint(*(path.read_bytes() for path in sorted(paths)))
