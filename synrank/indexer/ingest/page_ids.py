"""Assignment of ids to pages (text, Markdown and HTML files), so that each file is one document across loads."""

import os
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec
import xxhash

from synrank.indexer.artifacts import Artifact
from synrank.indexer.catalog import Catalog, OpenIndex
from synrank.indexer.files.reader import format_path
from synrank.indexer.ingest.operations import WarningHandler


class _Owner(NamedTuple):
    """The file that a document was loaded from."""

    path: str
    text_hash: int


class PageIdRegistry:
    """Records which file each page id belongs to. An id is always a suffix of the path that it was first loaded from.

    With `replaces_all`, the load is the index's whole content, so files outside `roots` give up their ids.
    """

    def __init__(
        self, catalog: Catalog, name: str, roots: list[Path], on_warning: WarningHandler, *, replaces_all: bool
    ) -> None:
        self._catalog, self._name, self._on_warning = catalog, name, on_warning
        self._retained_roots = [root.resolve() for root in roots] if replaces_all else None
        self._changes: dict[str, _Owner] = {}
        self._ids_by_real_path: dict[str, str] = {}
        self._ids_by_text_hash = defaultdict[int, list[str]](list)

    def resolve_id(self, path: Path, relative_id: str, text: str) -> str:
        """Return the id of the file at `path`, which is `relative_id` unless the file has an id or that is taken."""
        owners, real_path = self._owners, format_path(path.resolve())
        owner = _Owner(format_path(Path(os.path.normpath(path.absolute()))), xxhash.xxh32_intdigest(text.encode()))
        id = self._ids_by_real_path.get(real_path)
        if id is None:
            parts = owner.path.split("/")
            suffixes = ["/".join(parts[-length:]) for length in range(1, len(parts) + 1)]
            candidates = suffixes[relative_id.count("/") :]
            id = self._find_moved_id(owner, suffixes, candidates) or self._find_unowned_id(text, suffixes, candidates)
            id = id or next((candidate for candidate in candidates if candidate not in owners), real_path)
            if id not in owners and relative_id in owners:
                self._on_warning(f"{path} has the id {id!r}: {relative_id!r} belongs to {owners[relative_id].path}.")
            self._ids_by_real_path[real_path] = id
        if owners.get(id) != owner:
            owners[id] = self._changes[id] = owner
        return id

    def save_changes(self) -> None:
        if self._changes and self._catalog.find_index(self._name, fresh=True):
            self._catalog.engine.update_artifact(
                self._name, Artifact.PAGE_OWNERS, lambda data: msgspec.json.encode(_decode_owners(data) | self._changes)
            )

    @cached_property
    def _populated_index(self) -> OpenIndex | None:
        index = self._catalog.find_index(self._name, fresh=True)
        return index if index and index.store.count_documents() else None

    @cached_property
    def _owners(self) -> dict[str, _Owner]:
        owners = _decode_owners(
            self._catalog.engine.read_artifact(self._name, Artifact.PAGE_OWNERS) if self._populated_index else None
        )
        for id, owner in owners.items():
            self._ids_by_real_path[os.path.realpath(owner.path)] = id
            self._ids_by_text_hash[owner.text_hash].append(id)
        return owners

    def _is_vacant(self, id: str) -> bool:
        """Return whether `id` belonged to a file that is gone."""
        if id not in self._owners or id in self._changes:
            return False
        path = Path(self._owners[id].path)
        if self._retained_roots is not None and not any(map(path.resolve().is_relative_to, self._retained_roots)):
            return True
        return not path.exists()

    def _find_moved_id(self, owner: _Owner, suffixes: list[str], candidates: list[str]) -> str | None:
        """Return the id that the file of `owner` had before its directory moved, if any."""
        same_text_ids = [
            id
            for id in self._ids_by_text_hash.get(owner.text_hash, ())
            if id in suffixes or self._owners[id].path.endswith(f"/{candidates[0]}")
        ]

        def score_similarity(id: str) -> tuple[bool, int]:
            old_path = self._owners[id].path
            return id in same_text_ids, sum(old_path.endswith(f"/{suffix}") for suffix in suffixes)

        id = max(filter(self._is_vacant, (*candidates, *same_text_ids)), key=score_similarity, default=None)
        if id and id not in same_text_ids and self._retained_roots is None:
            self._on_warning(f"{owner.path} replaces {id!r}, whose file {self._owners[id].path} no longer exists.")
        return id

    def _find_unowned_id(self, text: str, suffixes: list[str], candidates: list[str]) -> str | None:
        """Return the id of a stored page with no recorded file, such as a restored one, that matches the path."""
        unowned_ids = [id for id in suffixes if id not in self._owners]
        if not self._populated_index or not unowned_ids:
            return None
        documents = list(filter(None, self._populated_index.store.get_documents(unowned_ids)))
        matching_ids = [document.id for document in documents if document.id in candidates]
        same_text_ids = [document.id for document in documents if document.source.get("text") == text]
        # A shorter id with the same text may be another file's, so it is the last choice.
        return next(iter([id for id in matching_ids if id in same_text_ids] + matching_ids + same_text_ids), None)


def _decode_owners(data: bytes | None) -> dict[str, _Owner]:
    return msgspec.json.decode(data or b"{}", type=dict[str, _Owner])
