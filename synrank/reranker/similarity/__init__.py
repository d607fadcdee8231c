"""The similarity registry.

Each module that defines `METHOD` adds a method to search, similar, compare, cluster and label.
"""

import functools
import importlib
import pkgutil

from synrank.core.errors import InvalidInputError
from synrank.reranker.similarity.interface import Similarity


@functools.cache
def load_similarities() -> dict[str, Similarity]:
    modules = (importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    return {module.METHOD.name: module.METHOD for module in modules if hasattr(module, "METHOD")}


def get_similarity(name: str) -> Similarity:
    method = load_similarities().get(name.lower())
    if method is None:
        raise InvalidInputError(f"Unknown method {name[:80]!r}. Use: {', '.join(load_similarities())}.", "method")
    return method
