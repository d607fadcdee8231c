"""The input and the result of ingesting one record."""

from collections.abc import Callable
from typing import Any, Literal

import msgspec

from synrank.indexer.engines.write_resolution import WriteStatus

Action = Literal["index", "create", "update", "delete"]
WarningHandler = Callable[[str], object]

INDEX_SCOPE_PREFIX = "index "
"""Starts the `scope` of a record that names its source index, as a bulk action or a search hit can."""


def ignore_warning(message: str) -> None:
    """Discard `message`. This is the default WarningHandler."""


class Operation(msgspec.Struct):
    document: Any = None
    """The record; for an update, the fields to change."""
    action: Action = "index"
    id: str | int | None = None
    """If None, the id is read from the record."""
    location: str | None = None
    """The record's location in the input, such as `news.jsonl:12`."""
    error: str | None = None
    """The read or parse error, if any. `document` then holds the record's raw text."""
    upsert: dict[str, Any] | None = None
    """The source that an update stores if the document does not exist."""
    expected_digest: int | None = None
    """If set, the update applies only if the stored digest equals this value."""
    scope: str | None = None
    """The file, sheet or source index within which ids are unique. A record cannot replace one of another scope."""


class Outcome(msgspec.Struct, omit_defaults=True, gc=False):
    id: str | None
    result: WriteStatus
    error: str | None = None
    where: str | None = None

    @property
    def ok(self) -> bool:
        return self.error is None
