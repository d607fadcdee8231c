"""The protocols and data types that every storage engine implements."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, Protocol

import msgspec

from synrank.core.byte_rows import ByteRows
from synrank.core.errors import EngineError
from synrank.indexer.documents.columns import Column
from synrank.indexer.documents.doc_values import STRUCTURE_FIELD
from synrank.indexer.documents.field_mapping import Source
from synrank.indexer.engines.write_resolution import WriteRequest, WriteResult
from synrank.indexer.settings import Manifest
from synrank.lexicon.analysis.token_batch import TokenBatch

ANALYSED_FIELDS = {"synrank.keywords": "keywords", "synrank.codes": "codes"}
"""Maps the filter and facet names of the fields that synrank generates to their engine field names."""

ID_FIELD = "_id"
"""The filter field that matches the document id, regardless of the id's source field."""


def get_facet_size(field: str) -> int:
    """Return the number of values in the facet of `field`. That of the field names is for suggesting a near one."""
    return 1_000 if field == STRUCTURE_FIELD else 50


class StaleGenerationError(EngineError):
    """The generation was dropped or is being swapped. Read the manifest again and retry."""


class WriteBlockedError(StaleGenerationError):
    """A rebuild has been blocking writes for `blocked_seconds`. Retry once it has swapped generations."""

    def __init__(self, message: str, blocked_seconds: float) -> None:
        super().__init__(message)
        self.blocked_seconds = blocked_seconds


class Clause(NamedTuple):
    """Matches a document whose `field` contains all `terms`."""

    field: Literal["words", "characters"]
    terms: tuple[str, ...]
    weight: float = 1.0


class Filter(NamedTuple):
    """Matches a value of `field` that has one of `texts`, `terms` or `ranges`, or any value if `texts` is None.

    `match_all` and `match_any` build the filters that combine others.
    """

    field: str
    texts: Sequence[str] | None = None
    negated: bool = False
    terms: Sequence[str] = ()
    ranges: Sequence[tuple[str, str]] = ()
    """Ranges of terms, each with an inclusive lower and an exclusive upper bound."""
    operator: Literal["and", "or"] | None = None
    children: Sequence[Filter] = ()

    def negate(self) -> Filter:
        return self._replace(negated=not self.negated)


def match_all(filters: Sequence[Filter]) -> Filter:
    return filters[0] if len(filters) == 1 else Filter("", operator="and", children=filters)


def match_any(filters: Sequence[Filter]) -> Filter:
    return filters[0] if len(filters) == 1 else Filter("", operator="or", children=filters)


class Sort(NamedTuple):
    """Orders by `field`, with missing values last. If `field` is None, orders by id."""

    field: str | None
    descending: bool = False


@dataclass(frozen=True)
class EngineQuery:
    """A candidate query. A hit matches at least one clause of every group in `groups`."""

    groups: Sequence[Sequence[Clause]] = ()
    filters: Sequence[Filter] = ()
    size: int = 10
    offset: int = 0
    sort: Sequence[Sort] = ()
    """Keys in order of precedence, with remaining ties broken by id. No keys means relevance order."""
    facets: Sequence[str] = ()
    columns: Sequence[Column] = (Column.TOKEN_STREAM,)
    """The derived columns to return for every hit."""
    with_total: bool = True


@dataclass
class Candidates:
    ids: list[str]
    scores: list[float]
    columns: dict[Column, ByteRows]
    total: int
    total_is_exact: bool
    fetch_sources: Callable[[Sequence[int]], list[Source | None]]
    """Returns the sources of the hits at the given indices, with None for a document deleted since the search."""
    facets: dict[str, dict[str, int]] = field(default_factory=dict)

    @classmethod
    def create_empty(cls, engine_query: EngineQuery) -> Candidates:
        columns = dict.fromkeys(engine_query.columns, ByteRows.from_values([]))
        return cls([], [], columns, 0, True, lambda _: [], {field: {} for field in engine_query.facets})

    @cached_property
    def token_batch(self) -> TokenBatch:
        return TokenBatch(self.columns[Column.TOKEN_STREAM])

    def decode_numeric_values(self) -> list[dict[str, float]]:
        return list(map(msgspec.json.decode, self.columns[Column.NUMERIC_VALUES]))


@dataclass
class StoredDocument:
    """A document with the columns that were read."""

    id: str
    digest: int
    """0 if the source was written or changed directly on a cluster, without analysis."""
    fingerprints: tuple[str, ...] = ()
    source: Source = field(default_factory=dict)
    columns: dict[Column, bytes] = field(default_factory=dict)


def to_token_batch(documents: Iterable[StoredDocument]) -> TokenBatch:
    return TokenBatch([document.columns[Column.TOKEN_STREAM] for document in documents])


@dataclass(frozen=True)
class ScanFilter:
    """Selects the documents to count or scan."""

    sample_range: tuple[float, float] = (0.0, 1.0)
    filters: Sequence[Filter] = ()
    stored_since: int | None = None
    current_fingerprints: tuple[str, ...] = ()
    """If set, selects the documents that lack any of these, and so have an outdated column."""
    analysed: bool = True
    """False selects the documents that were written directly to a cluster without a `synrank` object."""

    def count_selected_ids(self) -> int | None:
        """Return the number of ids that `filters` restrict the scan to, or None if they name none."""
        id_filters = (item for item in self.filters if self.analysed and item.field == ID_FIELD and not item.negated)
        return min((len(item.texts) for item in id_filters if item.texts is not None), default=None)


ALL_DOCUMENTS = ScanFilter()


class Store(Protocol):
    """The documents of one generation of one index."""

    batch_bytes: int
    """The target size of the sources in one `write_documents` call."""

    def write_documents(self, requests: Sequence[WriteRequest]) -> list[WriteResult]:
        """Apply `requests` in order. They are durable on return, and searchable after `refresh_index`."""

    def refresh_index(self) -> None: ...

    def get_documents(self, ids: Sequence[str]) -> list[StoredDocument | None]: ...

    def retrieve_candidates(self, engine_query: EngineQuery) -> Candidates: ...

    def count_documents(self, scan_filter: ScanFilter = ALL_DOCUMENTS) -> int: ...

    def scan_documents(
        self, columns: Collection[Column], scan_filter: ScanFilter = ALL_DOCUMENTS
    ) -> Iterator[list[StoredDocument]]:
        """Yield the matching documents in batches of bounded size, from a point-in-time snapshot."""

    def scan_format_1_sources(self) -> Iterator[tuple[str, Source]]:
        """Yield the id and source of every document of a generation in format 1."""

    def block_writes(self, next_generation: str) -> AbstractContextManager[None]:
        """Block writers, so that `next_generation` can be reconciled with this one and activated."""

    def describe_write_block(self) -> str | None:
        """Return why writes are being refused, or None if they are not."""


class Engine(Protocol):
    description: str
    """A human-readable description that never contains credentials."""
    staleness_seconds: float
    """How long a process may cache the result of `get_artifact_versions`."""

    def check_health(self) -> str:
        """Return the server's name and version, or raise if it is unavailable."""

    def list_indexes(self) -> list[str]: ...

    def get_artifact_versions(self, name: str) -> dict[str, str]:
        """Return a version token for each existing artifact. The token changes whenever the artifact does."""

    def read_artifact(self, name: str, artifact: str) -> bytes | None: ...

    def write_artifact(self, name: str, artifact: str, data: bytes | None) -> None:
        """Store `data` as `artifact`, or delete the artifact if `data` is None."""

    def update_artifact(self, name: str, artifact: str, transform: Callable[[bytes | None], bytes]) -> bytes:
        """Atomically store and return `transform(current data)`, so that no concurrent update is lost."""

    def create_generation(self, name: str, manifest: Manifest) -> Store:
        """Create an empty, inactive generation and return its store."""

    def activate_generation(self, name: str, manifest: Manifest, replacing: str | None) -> bool:
        """Make `manifest.generation` live and return True, or return False if `replacing` is no longer live."""

    def open_store(self, name: str, manifest: Manifest) -> Store: ...

    def delete_generation(self, name: str, generation: str) -> None: ...

    def list_generations(self, name: str) -> list[str]: ...

    def drop_index(self, name: str) -> None: ...
