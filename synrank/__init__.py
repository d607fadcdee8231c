"""Semantic search for Chinese and English, on Elasticsearch, OpenSearch or an embedded index. See docs/python.md."""

TYPE_CHECKING = False  # Importing `typing` would be a fifth of the time that `synrank --help` takes.
if TYPE_CHECKING:
    from synrank.client.client import Client
    from synrank.client.index import Index
    from synrank.core.errors import SynrankError
    from synrank.indexer.ingest.operations import Outcome

__version__ = "0.1.0"
__all__ = ["Client", "Index", "Outcome", "SynrankError"]

_MODULES = {
    "Client": "client.client",
    "Index": "client.index",
    "Outcome": "indexer.ingest.operations",
    "SynrankError": "core.errors",
}


def __getattr__(name: str) -> object:
    """Import the public attribute `name` lazily, so that importing the package loads no other module."""
    if name not in _MODULES:
        raise AttributeError(f"module 'synrank' has no attribute {name!r}")
    import importlib

    return getattr(importlib.import_module(f"synrank.{_MODULES[name]}"), name)
