"""The Elasticsearch and OpenSearch engine.

Index NAME is an alias of NAME.synrank-GENERATION. Its artifacts are documents of the hidden index NAME.synrank-state.
"""

from collections.abc import Callable
from typing import Any

from synrank.core.errors import ConflictError, EngineError, InvalidInputError
from synrank.indexer.artifacts import Artifact
from synrank.indexer.engines.cluster.connection import ApiError, Connection, ConnectionConfig, escape_path_segment
from synrank.indexer.engines.cluster.documents import MAPPING
from synrank.indexer.engines.cluster.state_index import (
    STATE_SUFFIX,
    Json,
    StateIndex,
    get_physical_name,
    get_write_alias,
)
from synrank.indexer.engines.cluster.store import ClusterStore
from synrank.indexer.engines.cluster.write_block import get_lease_owner
from synrank.indexer.settings import FORMAT_VERSION, Manifest

# synrank refreshes after its own writes. With the default interval of 1 s, a load creates so many segments that
# per-segment term lookups nearly double the cluster's query time.
_DEFAULT_INDEX_SETTINGS: dict[str, Any] = {"refresh_interval": "5s"}
_OWNERSHIP_METADATA = {"synrank": {"format": FORMAT_VERSION}}


class ClusterEngine:
    staleness_seconds = 1.0

    def __init__(self, config: ConnectionConfig) -> None:
        self.connection = Connection(config)
        self.description = f"the cluster at {self.connection.url}"
        self._send_request = self.connection.send_request

    def check_health(self) -> str:
        try:
            return self._get_server_version()
        except ApiError as error:
            if (error.status_code, error.error_type) != (403, "security_exception"):
                raise
            return "a cluster whose version needs the monitor privilege"

    def list_indexes(self) -> list[str]:
        suffix = get_physical_name("", STATE_SUFFIX)
        names = (index.removesuffix(suffix) for index in self._list_managed_indexes(f"*{suffix}"))
        return sorted(name for name in names if Artifact.MANIFEST in self.get_artifact_versions(name))

    def get_artifact_versions(self, name: str) -> dict[str, str]:
        return StateIndex(self.connection, name).get_versions()

    def read_artifact(self, name: str, artifact: str) -> bytes | None:
        return StateIndex(self.connection, name).read_artifact(artifact)

    def write_artifact(self, name: str, artifact: str, data: bytes | None) -> None:
        state_index = StateIndex(self.connection, name)
        if data is None:
            state_index.delete_artifact(artifact)
        else:
            state_index.write_artifact(artifact, data)

    def update_artifact(self, name: str, artifact: str, transform: Callable[[bytes | None], bytes]) -> bytes:
        return StateIndex(self.connection, name).update_artifact(artifact, transform)

    def create_generation(self, name: str, manifest: Manifest) -> ClusterStore:
        existing_indexes = self.connection.send_request_or_none("GET", f"/{escape_path_segment(name)}/_mapping") or {}
        if not all(map(_is_managed, existing_indexes.values())):
            raise ConflictError(
                f"{self.description.capitalize()} has an index {name!r} that synrank did not create. "
                f"Choose another name, and copy it with 'synrank index NEW --from-index {name}'.",
                "index",
            )
        settings = manifest.settings
        overrides = {"number_of_shards": settings.shards, "number_of_replicas": settings.replicas}
        self._create_physical_index(
            name, STATE_SUFFIX, {"hidden": True, "auto_expand_replicas": "0-1"}, {"enabled": False}
        )
        self._create_physical_index(
            name,
            manifest.generation,
            _DEFAULT_INDEX_SETTINGS | {key: value for key, value in overrides.items() if value is not None},
            MAPPING,
        )
        return self.open_store(name, manifest)

    def activate_generation(self, name: str, manifest: Manifest, replacing: str | None) -> bool:
        def swap_manifest(document: Json) -> Json | None:
            if document.get("token") != replacing or (replacing and get_lease_owner(document) != manifest.generation):
                return None
            return {"token": manifest.generation, "data": manifest.to_bytes()}

        if (
            StateIndex(self.connection, name).update_manifest_document(swap_manifest).get("token")
            != manifest.generation
        ):
            return False
        actions = [{"add": {"index": get_physical_name(name, manifest.generation), "alias": name}}]
        if replacing:
            actions.append({"remove": {"index": get_physical_name(name, replacing), "alias": name}})
        self._send_request("POST", "/_aliases", {"actions": actions}, retry_longer=True)
        return True

    def open_store(self, name: str, manifest: Manifest) -> ClusterStore:
        return ClusterStore(self.connection, name, manifest)

    def delete_generation(self, name: str, generation: str) -> None:
        for index in self._list_managed_indexes(get_physical_name(name, generation)):
            self.connection.send_request_or_none("DELETE", f"/{escape_path_segment(index)}")

    def list_generations(self, name: str) -> list[str]:
        prefix = get_physical_name(name, "")
        return [
            suffix
            for index in self._list_managed_indexes(f"{prefix}*")
            if (suffix := index.removeprefix(prefix)) != STATE_SUFFIX
        ]

    def drop_index(self, name: str) -> None:
        for generation in (STATE_SUFFIX, *self.list_generations(name)):
            self.delete_generation(name, generation)

    def _get_server_version(self) -> str:
        try:
            response = self._send_request("GET", "/")
        except ApiError as error:
            if error.status_code != 405:  # Elasticsearch without its rest-root module.
                raise
            (node,) = self._send_request("GET", "/_nodes/_local?filter_path=nodes.*.version")["nodes"].values()
            return f"Elasticsearch {node['version']}"
        if not isinstance(response, dict) or not isinstance(version := response.get("version"), dict):
            raise EngineError(f"{self.connection.url} is not Elasticsearch or OpenSearch.")
        if "distribution" in version:
            return f"OpenSearch {version.get('number')}"
        if "OpenSearch" in response.get("tagline", ""):
            return f"OpenSearch in compatibility mode, reporting version {version.get('number')}"
        return f"Elasticsearch {version.get('number')}"

    def _list_managed_indexes(self, pattern: str) -> list[str]:
        """Return the physical indexes that match `pattern` and were created by synrank."""
        path = f"/{escape_path_segment(pattern)}/_mapping?expand_wildcards=all&ignore_unavailable=true"
        return [index for index, body in self._send_request("GET", path).items() if _is_managed(body)]

    def _create_physical_index(self, name: str, suffix: str, settings: dict[str, Any], mapping: dict[str, Any]) -> None:
        body = {
            "settings": settings,
            "mappings": {**mapping, "_meta": _OWNERSHIP_METADATA},
            "aliases": {get_write_alias(name, suffix): {"is_hidden": True}},
        }
        try:
            self._send_request("PUT", f"/{escape_path_segment(get_physical_name(name, suffix))}", body)
        except ApiError as error:
            if "data stream" in str(error):  # For example, Elasticsearch's built-in template for logs-*-*.
                raise InvalidInputError(
                    f"An index template reserves {get_physical_name(name, suffix)!r} for data streams. "
                    "Choose another name, such as one without a hyphen.",
                    "index",
                ) from None
            if error.error_type != "resource_already_exists_exception":
                raise


def _is_managed(index_metadata: dict[str, Any]) -> bool:
    return "synrank" in index_metadata.get("mappings", {}).get("_meta", {})
