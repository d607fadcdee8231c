"""An access scope, and the view of an open index that contains only what the scope permits."""

import copy
import functools
from collections import UserDict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, cast

import msgspec
from msgspec import Meta

from synrank.core.errors import ForbiddenError
from synrank.indexer.catalog import OpenIndex, cache_per_index
from synrank.indexer.documents.columns import Column
from synrank.indexer.documents.field_mapping import Source
from synrank.indexer.engines.interface import (
    ALL_DOCUMENTS,
    ID_FIELD,
    Candidates,
    EngineQuery,
    Filter,
    ScanFilter,
    Store,
    StoredDocument,
)
from synrank.reranker.query.filters import parse_filters
from synrank.reranker.requests import FieldNames, Filters
from synrank.reranker.response.field_selection import is_path_selected

_MAX_CACHED_SCOPES = 256
_INDEX_WIDE_MODULES = frozenset(
    {
        "synrank.indexer.catalog",
        "synrank.reranker.context",
        "synrank.reranker.scoring.weights",
        "synrank.offline.labelling.labeller",
    }
)
"""The modules whose `cache_per_index` values all scopes share. They read only artifacts, or key entries by scope."""


class AccessScope(msgspec.Struct, frozen=True, kw_only=True):
    indexes: Annotated[list[str], Meta(min_length=1, description="A list of index names.")]
    filters: Filters
    """A document that does not match behaves as if it did not exist."""
    fields: FieldNames | None = None
    """The visible fields, each with its subfields. None makes every field visible."""

    def check_fields(self, names: Iterable[str], parameter: str) -> None:
        """Raise ForbiddenError if one of `names`, from the request's `parameter`, is not visible."""
        for name in names:
            if self.fields is not None and name != ID_FIELD and not is_path_selected(name, self.fields):
                raise ForbiddenError(f"{parameter}: this key or token cannot use the field {name[:80]!r}.", parameter)

    def has_hidden_text(self, index: OpenIndex, source: Source) -> bool:
        """Return whether `source` has a searched field that is not visible."""
        if self.fields is None:
            return False
        field_mapping = index.mapper.field_mapping
        paths = field_mapping.resolve_paths(source, self.fields)
        sections = field_mapping.get_field_texts(source)
        return not all(is_path_selected(path, paths) for section in sections for path in section)

    def get_cache_key(self) -> bytes:
        return msgspec.json.encode([self.filters, self.fields])

    def restrict_index(self, index: OpenIndex) -> OpenIndex:
        """Return a read-only view of `index` whose store and cached values hold only the documents in this scope."""
        view = copy.copy(index)
        view.store = cast(Store, _ScopedStore(index, self))
        scope_values = _get_scope_value_cache(index)(self.get_cache_key())
        view.derived_values = cast(dict[Any, Any], _ScopedValues(index.derived_values, scope_values))
        return view


class _ScopedStore:
    """The read methods of `Store`. Nothing else is delegated, so an unscoped method fails instead of leaking."""

    def __init__(self, index: OpenIndex, scope: AccessScope) -> None:
        self._index, self._scope = index, scope
        self._filters = parse_filters(scope.filters, index, strict=True)

    def retrieve_candidates(self, engine_query: EngineQuery) -> Candidates:
        """Candidates keep their hidden fields, which ranking uses. `ScopedReader` redacts the hits."""
        candidates = self._index.store.retrieve_candidates(self._add_filters(engine_query))

        def fetch_sources(rows: Sequence[int]) -> list[Source | None]:
            """Apply the filters again: a cluster returns the latest source, which may have left the scope."""
            ids = [candidates.ids[row] for row in rows]
            batches = self._index.store.scan_documents([Column.SOURCE], self._add_filters(self._select_ids(ids)))
            sources = {document.id: document.source for batch in batches for document in batch} if ids else {}
            return [sources.get(id) for id in ids]

        return replace(candidates, fetch_sources=fetch_sources)

    def count_documents(self, scan_filter: ScanFilter = ALL_DOCUMENTS) -> int:
        return self._index.store.count_documents(self._add_filters(scan_filter))

    def scan_documents(
        self, columns: Collection[Column], scan_filter: ScanFilter = ALL_DOCUMENTS
    ) -> Iterator[list[StoredDocument]]:
        fields = self._scope.fields if columns else None
        columns = columns if fields is None else list(dict.fromkeys([Column.SOURCE, *columns]))
        for batch in self._index.store.scan_documents(columns, self._add_filters(scan_filter)):
            yield batch if fields is None else [self._redact_document(document, fields) for document in batch]

    def get_documents(self, ids: Sequence[str]) -> list[StoredDocument | None]:
        """Read by a scan, so that the filters and the returned document come from one snapshot."""
        batches = self.scan_documents(list(Column), self._select_ids(ids))
        documents = {document.id: document for batch in batches for document in batch}
        return [documents.get(id) for id in ids]

    def _select_ids(self, ids: Sequence[str]) -> ScanFilter:
        return ScanFilter(filters=[Filter(ID_FIELD, ids)])

    def _add_filters[T: (EngineQuery, ScanFilter)](self, selection: T) -> T:
        return replace(selection, filters=[*self._filters, *selection.filters])

    def _redact_document(self, document: StoredDocument, fields: Sequence[str]) -> StoredDocument:
        """Return `document` with only `fields` in its source, and with tokens and codes from only those fields."""
        mapper = self._index.mapper
        paths = mapper.field_mapping.resolve_paths(document.source, fields)
        columns = dict(document.columns)
        columns.pop(Column.NUMERIC_VALUES, None)
        columns.pop(Column.SOURCE, None)
        if columns and self._scope.has_hidden_text(self._index, document.source):
            texts = [
                "\n".join(text for path, text in section.items() if is_path_selected(path, paths))
                for section in mapper.field_mapping.get_field_texts(document.source)
            ]
            batch = mapper.analyze_fields([texts])
            codes = " ".join(mapper.lexicons.thesaurus.get_codes(batch.keywords)[0]).encode()
            columns = {Column.TOKEN_STREAM: batch.token_streams[0], Column.CODES: codes}
        return replace(document, source=mapper.field_mapping.project_source(document.source, paths), columns=columns)


class _ScopedValues(UserDict[Any, Any]):
    """The storage of `cache_per_index` for a scoped view. A value is private to the scope unless it is index-wide."""

    def __init__(self, index_values: dict[Any, Any], scope_values: dict[Any, Any]) -> None:
        self._index_values, self.data = index_values, scope_values

    def __contains__(self, compute: Any) -> bool:
        return compute in self._select_storage(compute)

    def __getitem__(self, compute: Any) -> Any:
        return self._select_storage(compute)[compute]

    def __setitem__(self, compute: Any, value: Any) -> None:
        self._select_storage(compute)[compute] = value

    def _select_storage(self, compute: Any) -> dict[Any, Any]:
        return self._index_values if compute.__module__ in _INDEX_WIDE_MODULES else self.data


@cache_per_index()
def _get_scope_value_cache(index: OpenIndex) -> Callable[[bytes], dict[Any, Any]]:
    """Return a function that maps a scope's cache key to its mutable storage of derived values."""
    return functools.lru_cache(_MAX_CACHED_SCOPES)(lambda cache_key: {})
