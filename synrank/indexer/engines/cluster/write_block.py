"""The write block that a rebuild holds on a cluster index while it reconciles and swaps generations.

The block is guarded by a lease in the manifest document. Only the lease owner sets or releases the block, and the swap
is a conditional write of that same document, so a rebuild that has lost its lease can never swap. A writer that finds
an expired lease acquires it and releases the block.
"""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from synrank.core.errors import EngineError
from synrank.indexer.engines.cluster.connection import Connection, escape_path_segment
from synrank.indexer.engines.cluster.state_index import Json, StateIndex, get_physical_name
from synrank.indexer.engines.interface import StaleGenerationError, WriteBlockedError

LEASE_SECONDS = 12.0
_RENEWALS_PER_LEASE = 4
_POLL_SECONDS = 0.1


def get_lease_owner(manifest_document: Json) -> str | None:
    return manifest_document.get("lease", {}).get("owner")


class WriteBlock:
    def __init__(self, connection: Connection, name: str, generation: str) -> None:
        self._connection = connection
        self._name = name
        self._generation = generation
        self._state_index = StateIndex(connection, name)
        self._index_path = f"/{escape_path_segment(get_physical_name(name, generation))}"

    @contextmanager
    def hold_block(self, owner: str) -> Iterator[None]:
        """Block writes, waiting first for any other owner. After a swap, the replaced generation stays blocked."""
        try:
            while not self._acquire_lease(owner):
                time.sleep(_POLL_SECONDS)
            with self._renew_in_background(owner):
                # Unlike the index setting, this API waits for in-flight writes. It reports failure only in the body.
                response = self._connection.send_request("PUT", f"{self._index_path}/_block/write", retry_longer=True)
                if not (response["acknowledged"] and all(index.get("blocked") for index in response["indices"])):
                    raise EngineError(f"The cluster could not hold back writes to {self._name!r}. Check its health.")
                yield
        finally:
            self._release_block(owner)

    def create_error(self, reason: str) -> StaleGenerationError:
        """Return the error for a write that the cluster rejected with `reason`. Release an expired block."""
        document = self._state_index.get_manifest_document()
        if document.get("token") != self._generation:
            return self._create_stale_error()
        if (lease := document.get("lease")) is None:
            remedy = f"If you did not set that block, run 'synrank rebuild {self._name}' to remove it."
            return StaleGenerationError(f"{reason} {remedy}")
        if self._acquire_lease(owner := f"recovery-{secrets.token_hex(4)}"):
            self._release_block(owner)
            return StaleGenerationError(
                f"An expired write block on index {self._name!r} was released. Retry the write."
            )
        return WriteBlockedError(self._describe_lease(lease), time.time() - lease["started_at"])

    def describe_state(self) -> str | None:
        """Return why writes are blocked, or None if no rebuild blocks them."""
        lease = self._state_index.get_manifest_document().get("lease")
        return self._describe_lease(lease) if lease else None

    def _describe_lease(self, lease: Json) -> str:
        if lease["expires_at"] < time.time():
            return f"An interrupted rebuild left a write block on index {self._name!r}. The next write releases it."
        return (
            f"A rebuild has blocked writes to index {self._name!r} for {time.time() - lease['started_at']:.0f} s. "
            f"Retry shortly. If the rebuild was killed, the block expires within {LEASE_SECONDS:.0f} s."
        )

    def _acquire_lease(self, owner: str) -> bool:
        def set_owner(document: Json) -> Json | None:
            if document.get("token") != self._generation:
                raise self._create_stale_error()
            now = time.time()
            if document.get("lease", {}).get("expires_at", 0) > now:
                return None
            return document | {"lease": {"owner": owner, "started_at": now, "expires_at": now + LEASE_SECONDS}}

        return get_lease_owner(self._state_index.update_manifest_document(set_owner)) == owner

    def _renew_lease(self, owner: str) -> bool:
        def extend_expiry(document: Json) -> Json | None:
            if get_lease_owner(document) != owner:
                return None
            return document | {"lease": document["lease"] | {"expires_at": time.time() + LEASE_SECONDS}}

        return get_lease_owner(self._state_index.update_manifest_document(extend_expiry)) == owner

    @contextmanager
    def _renew_in_background(self, owner: str) -> Iterator[None]:
        stopped = threading.Event()

        def renew_until_stopped() -> None:
            while not stopped.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE):
                with suppress(EngineError):  # If the lease is lost as a result, the swap is refused.
                    self._renew_lease(owner)

        threading.Thread(target=renew_until_stopped, daemon=True).start()
        try:
            yield
        finally:
            stopped.set()

    def _release_block(self, owner: str) -> None:
        def remove_lease(document: Json) -> Json | None:
            is_owner = get_lease_owner(document) == owner
            return {key: value for key, value in document.items() if key != "lease"} if is_owner else None

        if self._renew_lease(owner):
            self._connection.send_request(
                "PUT", f"{self._index_path}/_settings", {"index.blocks.write": False}, retry_longer=True
            )
            self._state_index.update_manifest_document(remove_lease)

    def _create_stale_error(self) -> StaleGenerationError:
        return StaleGenerationError(f"Index {self._name!r} was rebuilt or dropped concurrently. Retry the request.")
