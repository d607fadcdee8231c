"""The hidden index NAME.synrank-state, which holds the manifest and the artifacts of one index."""

import random
import secrets
import time
from collections.abc import Callable
from typing import Any

import pybase64

from synrank.core.errors import ConflictError, EngineError
from synrank.indexer.artifacts import Artifact
from synrank.indexer.engines.cluster.connection import ApiError, Connection, escape_path_segment, parse_error

STATE_SUFFIX = "state"
MAX_UPDATE_ATTEMPTS = 30
CHUNK_BYTES = 6_000_000
"""As base64, a chunk stays below the 10 MiB request limit of small hosted nodes."""

type Json = dict[str, Any]


def get_physical_name(name: str, generation: str) -> str:
    return f"{name}.synrank-{generation}"


def get_write_alias(name: str, generation: str) -> str:
    """Return the alias for writes. They use it with `require_alias`, so they can never recreate a dropped index."""
    return f"{get_physical_name(name, generation)}-write"


class StateIndex:
    """Stores each artifact as a head document with the first chunk, one document per further chunk, and a token."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection = connection
        self._name = name
        self._read_path = f"/{escape_path_segment(get_physical_name(name, STATE_SUFFIX))}"
        self._write_path = f"/{escape_path_segment(get_write_alias(name, STATE_SUFFIX))}"

    def get_versions(self) -> dict[str, str]:
        """Return the version token of each artifact that exists."""
        # Tokens are separate documents, because even a filtered get would read a large artifact from disk.
        ids = {f"{artifact}.version": artifact for artifact in Artifact if artifact != Artifact.MANIFEST} | {
            Artifact.MANIFEST: Artifact.MANIFEST
        }
        response = self._connection.send_request(
            "POST", f"{self._read_path}/_mget?_source_includes=token", {"ids": list(ids)}
        )
        for document in response["docs"]:
            if "error" in document and (error := parse_error(document["error"]))[0] != "index_not_found_exception":
                raise EngineError(f"Cannot read the state of {self._name!r} from {self._connection.url}: {error[1]}")
        return {ids[hit["_id"]]: hit["_source"]["token"] for hit in response["docs"] if hit.get("found")}

    def read_artifact(self, artifact: str) -> bytes | None:
        return self._read_with_head(artifact)[1]

    def write_artifact(self, artifact: str, data: bytes) -> None:
        self._retry_on_conflict(artifact, lambda: self._replace_artifact(artifact, self._get_document(artifact), data))

    def update_artifact(self, artifact: str, transform: Callable[[bytes | None], bytes]) -> bytes:
        """Store and return `transform(current data)`, retrying if another writer changes the artifact first."""

        def attempt_update() -> bytes:
            head, current_data = self._read_with_head(artifact)
            self._replace_artifact(artifact, head, data := transform(current_data))
            return data

        return self._retry_on_conflict(artifact, attempt_update)

    def delete_artifact(self, artifact: str) -> None:
        self._delete_documents([f"{artifact}.version", artifact, *_get_chunk_ids(self._get_document(artifact))])

    def get_manifest_document(self) -> Json:
        """Return the manifest's source (`token`, `data` and any write block `lease`), or {} if there is none."""
        return (self._get_document(Artifact.MANIFEST) or {}).get("_source", {})

    def update_manifest_document(self, transform: Callable[[Json], Json | None]) -> Json:
        """Replace the manifest's source by `transform(source)` atomically, unless that is None. Return the result.

        A resent request conflicts with its own first attempt, so `transform` may be given its own output.
        """

        def attempt_update() -> Json:
            head = self._get_document(Artifact.MANIFEST)
            source = head["_source"] if head else {}
            if (new_source := transform(source)) is None:
                return source
            self._put_document(Artifact.MANIFEST, new_source, _format_precondition(head))
            return new_source

        try:
            return self._retry_on_conflict(Artifact.MANIFEST, attempt_update)
        except ApiError as error:
            if not error.is_missing:
                raise
            return {}  # The index was dropped concurrently.

    def _read_with_head(self, artifact: str) -> tuple[Json | None, bytes | None]:
        for _ in range(MAX_UPDATE_ATTEMPTS):
            if (head := self._get_document(artifact)) is None:
                return None, None
            chunk_ids = _get_chunk_ids(head)
            chunks = list(filter(None, map(self._get_document, chunk_ids)))
            if len(chunks) == len(chunk_ids):  # Otherwise a writer has just replaced the artifact.
                return head, b"".join(pybase64.b64decode(chunk["_source"]["data"]) for chunk in (head, *chunks))
        raise EngineError(f"Artifact {artifact!r} of index {self._name!r} has missing chunks. Store it again.")

    def _replace_artifact(self, artifact: str, head: Json | None, data: bytes) -> None:
        prefix = f"{artifact}.{secrets.token_hex(4)}"
        offsets = range(CHUNK_BYTES, len(data), CHUNK_BYTES)
        chunks = {f"{prefix}.{offset}": data[offset : offset + CHUNK_BYTES] for offset in offsets}
        for chunk_id, chunk in chunks.items():
            self._put_document(chunk_id, {"data": chunk})
        try:
            response = self._put_document(
                artifact, {"data": data[:CHUNK_BYTES], "chunks": [*chunks]}, _format_precondition(head)
            )
        except ApiError:
            live_chunk_ids = _get_chunk_ids(self._get_document(artifact))
            self._delete_documents([id for id in (*chunks, *_get_chunk_ids(head)) if id not in live_chunk_ids])
            raise
        self._put_document(f"{artifact}.version", {"token": f"{response['_primary_term']}-{response['_seq_no']}"})
        self._delete_documents(_get_chunk_ids(head))

    def _retry_on_conflict[T](self, artifact: str, attempt: Callable[[], T]) -> T:
        for attempt_index in range(MAX_UPDATE_ATTEMPTS):
            try:
                return attempt()
            except ApiError as error:
                if error.status_code != 409:
                    raise
            time.sleep(random.uniform(0, 0.01 * attempt_index))
        raise ConflictError(
            f"Updating artifact {artifact!r} of index {self._name!r} failed after {MAX_UPDATE_ATTEMPTS} version "
            "conflicts (HTTP 409). Retry the request."
        )

    def _get_document(self, id: str) -> Json | None:
        return self._connection.send_request_or_none("GET", f"{self._read_path}/_doc/{id}")

    def _put_document(self, id: str, source: Json, precondition: str = "op_type=index") -> Json:
        path = f"{self._write_path}/_doc/{id}?require_alias=true&{precondition}"
        return self._connection.send_request("PUT", path, source, retry_longer=True)

    def _delete_documents(self, ids: list[str]) -> None:
        for id in ids:
            self._connection.send_request_or_none("DELETE", f"{self._write_path}/_doc/{id}")


def _get_chunk_ids(head: Json | None) -> list[str]:
    return head["_source"].get("chunks", []) if head else []


def _format_precondition(head: Json | None) -> str:
    return f"if_seq_no={head['_seq_no']}&if_primary_term={head['_primary_term']}" if head else "op_type=create"
