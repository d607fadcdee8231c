"""The signals of `auto`. Every module here is imported, and adds its signals with `register_signal`."""

import importlib
import pkgutil

from synrank.reranker.scoring.signals.registry import SIGNALS

__all__ = ["SIGNALS"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
