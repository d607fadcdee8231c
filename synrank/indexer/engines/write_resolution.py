"""Version checks and deduplication for a batch of writes, shared by both engines."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec

from synrank.indexer.documents.columns import Column, get_fingerprint_column
from synrank.indexer.documents.parsed_document import ParsedDocument

ABSENT_DIGEST = -1
"""The sentinel digest of a document that does not exist."""

WriteStatus = Literal["created", "updated", "unchanged", "deleted", "not_found", "conflict", "rejected"]


class Version(NamedTuple):
    """What a stored document was made from: its source's digest and its columns' fingerprints."""

    digest: int
    fingerprints: tuple[str, ...]


_ABSENT = Version(ABSENT_DIGEST, ())


class WriteRequest(msgspec.Struct, gc=False):
    id: str
    document: ParsedDocument | None
    """None deletes the document."""
    expected_digest: int | None = None
    """If set, the write applies only if the stored digest equals this value."""

    @property
    def version(self) -> Version:
        return Version(self.document.digest, self.document.fingerprints) if self.document else _ABSENT


class WriteResult(NamedTuple):
    result: WriteStatus
    error: str | None = None


def resolve_writes(
    requests: Sequence[WriteRequest], stored_versions: dict[str, Version]
) -> tuple[list[WriteResult], dict[str, WriteRequest]]:
    """Return the result of each request, and the final write for each id.

    An unchanged document is not written, because engines count a replaced one in BM25 until segments merge.
    """
    versions = dict(stored_versions)
    results, writes = [], dict[str, WriteRequest]()
    for request in requests:
        old_version, new_version = versions.get(request.id, _ABSENT), request.version
        if request.expected_digest not in (None, old_version.digest):
            results.append(WriteResult("conflict"))
        elif old_version == new_version:
            results.append(WriteResult("unchanged" if request.document else "not_found"))
        else:
            status: WriteStatus = "created" if old_version == _ABSENT else "updated"
            results.append(WriteResult(status if request.document else "deleted"))
            versions[request.id] = new_version
            if previous_write := writes.get(request.id):
                request = WriteRequest(request.id, request.document, previous_write.expected_digest)
            writes[request.id] = request
    return results, writes


def find_unchanged_columns(old_version: Version, new_version: Version) -> set[Column]:
    """Return the columns whose stored values remain valid when `new_version` replaces `old_version`."""
    if old_version.digest != new_version.digest:
        return set()
    shared_fingerprints = set(old_version.fingerprints) & set(new_version.fingerprints)
    return {Column.SOURCE, *map(get_fingerprint_column, shared_fingerprints)}
