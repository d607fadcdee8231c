"""Public keys, which give anonymous browsers restricted access to similar documents."""

import mmap
import multiprocessing
import re
import sys
import time
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
import xxhash
from msgspec import Meta

from synrank.client.access_scope import AccessScope
from synrank.client.client import Client
from synrank.core.decoding import read_text
from synrank.core.errors import (
    ConflictError,
    EngineError,
    ForbiddenError,
    InvalidInputError,
    NotFoundError,
    RateLimitError,
)
from synrank.core.parsing import convert_value
from synrank.indexer.settings import validate_index_name
from synrank.reranker.query.filters import validate_filters
from synrank.reranker.requests import Filters, MethodName, SimilarRequest
from synrank.reranker.results import Hit, SearchResult
from synrank.reranker.similarity import get_similarity

_MAX_TEXT_CHARACTERS = 10_000
_BUCKET_COUNT = 65_536
_ORIGIN = re.compile(
    r"[a-z][a-z0-9+.-]*://([a-z0-9_.-]+|\[[0-9a-f:.]+\])(:[0-9]+)?/?|\*|null", re.IGNORECASE | re.ASCII
)
_DEFAULT_PORT = re.compile(r"(http://.*:80|https://.*:443)/?", re.IGNORECASE)


class PublicKey(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    key: Annotated[str, Meta(min_length=1, description="Any string. It is not a secret: it appears in your page.")]
    indexes: Annotated[list[str], Meta(min_length=1, description="The indexes that it can access.")]
    fields: Annotated[list[str], Meta(description="The fields that it returns and may filter on.")]
    origins: Annotated[list[str], Meta(description='The sites that may use it, such as ["https://example.com"].')]
    filters: Filters = {}
    method: MethodName = "auto"
    max_size: Annotated[int, Meta(ge=1, le=100)] = 10
    requests_per_minute: Annotated[int, Meta(ge=1)] = 600
    cache_seconds: Annotated[int, Meta(ge=0)] = 300
    allow_text: bool = False
    show_shared: bool = False
    """Off by default, because shared keywords come from the full text, including fields outside `fields`."""

    def allows_origin(self, origin: str) -> bool:
        return (
            origin.lower() in (allowed_origin.lower().rstrip("/") for allowed_origin in self.origins)
            or "*" in self.origins
        )

    @property
    def scope(self) -> AccessScope:
        return AccessScope(indexes=self.indexes, filters=self.filters, fields=self.fields)

    def validate_options(self) -> None:
        """Raise InvalidInputError if an index name, an origin, the filters or the method can never work."""
        for name in self.indexes:
            validate_index_name(name)
        for origin in self.origins:
            if not _ORIGIN.fullmatch(origin) or _DEFAULT_PORT.fullmatch(origin):
                raise InvalidInputError(
                    f"origins: no browser sends {origin!r}. Write a scheme and an ASCII host, with no path, wildcard "
                    "or default port, such as https://www.example.com."
                )
        validate_filters(self.filters)
        get_similarity(self.method)

    def describe_missing_resource(self, client: Client) -> str | None:
        """Return how to install what `method` needs, or None if nothing is missing."""
        method = get_similarity(self.method)
        if method.uses_hownet and not client.lexicons.hownet:
            return "Run 'synrank lexicon install hownet' first."
        if method.name == "space" and not client.lexicons.space_file.exists():
            for name in self.indexes:
                # The server's master process must not open an index, which is not fork-safe.
                process = multiprocessing.get_context("fork").Process(target=_exit_if_no_space, args=(client, name))
                process.start()
                process.join()
                if process.exitcode:
                    return f"Run 'synrank space {name}' first."
        return None

    def restrict_request(self, request: SimilarRequest) -> SimilarRequest:
        """Return `request` with this key's size limit and method. `scope` restricts its documents and fields."""
        if request.text is not None and not (self.allow_text and len(request.text) <= _MAX_TEXT_CHARACTERS):
            raise ForbiddenError(
                f"This key takes an id, or with allow_text up to {_MAX_TEXT_CHARACTERS} characters of text.", "text"
            )
        if request.method not in ("auto", self.method):
            raise ForbiddenError(f"This key uses only the method {self.method}.", "method")
        return msgspec.structs.replace(request, size=min(request.size, self.max_size), method=self.method)

    def redact_result(self, result: SearchResult) -> SearchResult:
        hits = [
            Hit(hit.id, hit.score, {}, hit.document, shared=hit.shared if self.show_shared else None)
            for hit in result.hits
        ]
        return SearchResult(result.total, result.total_is_exact, result.took_ms, hits)


def _exit_if_no_space(client: Client, index_name: str) -> None:
    try:
        client.compare("", "", "space", index=index_name)
    except ConflictError, NotFoundError:
        sys.exit(1)
    except EngineError:  # An outage must not prevent the service from starting.
        return


class _KeyFile(msgspec.Struct, forbid_unknown_fields=True):
    keys: Annotated[list[PublicKey], Meta(description="One [[keys]] table for each key.")]


class PublicKeys:
    def __init__(self, keys: Sequence[PublicKey] = (), path: Path | None = None) -> None:
        self.path = path
        self._keys = {key.key: key for key in keys}
        # Shared memory, allocated before the fork, so that the limit applies across workers. It is lock-free: a race
        # admits one extra request, whereas a lock held by a killed worker would block all workers.
        self._refill_times = np.frombuffer(mmap.mmap(-1, 8 * _BUCKET_COUNT), np.float64)

    @classmethod
    def from_file(cls, path: Path) -> PublicKeys:
        try:
            keys = convert_value(tomllib.loads(read_text(path)), _KeyFile).keys
            for key_index, key in enumerate(keys):
                key.validate_options()
                if any(key.key == earlier_key.key for earlier_key in keys[:key_index]):
                    raise InvalidInputError(f"Two keys are named {key.key!r}. Rename or remove one.")
        except (OSError, tomllib.TOMLDecodeError, InvalidInputError) as error:
            raise InvalidInputError(f"{path}: {error}") from error
        return cls(keys, path)

    def __bool__(self) -> bool:
        """A file counts even if it is empty, so that revoking its last key does not open the service."""
        return bool(self._keys or self.path)

    def __iter__(self) -> Iterator[PublicKey]:
        return iter(self._keys.values())

    def find_key(self, key: str) -> PublicKey | None:
        return self._keys.get(key)

    def allows_origin(self, origin: str) -> bool:
        return any(key.allows_origin(origin) for key in self._keys.values())

    def count_request(self, key: PublicKey, address: str) -> None:
        """Count a request from `address`, or raise RateLimitError.

        This is a token bucket with a capacity of `key.requests_per_minute` and a constant refill rate.
        """
        bucket, now = xxhash.xxh3_64_intdigest(f"{key.key} {address}".encode()) % _BUCKET_COUNT, time.monotonic()
        refill_time = max(self._refill_times[bucket], now) + 60 / key.requests_per_minute
        if refill_time > now + 60.001:
            raise RateLimitError(f"This key allows each visitor {key.requests_per_minute} requests a minute.")
        self._refill_times[bucket] = refill_time
