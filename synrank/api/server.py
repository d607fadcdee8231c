"""Running an application under gunicorn."""

import ctypes
import gc
import importlib
import platform
import socket
from collections.abc import Callable
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from synrank.api.observability import JsonFormatter, log
from synrank.core.errors import InvalidInputError, SynrankError
from synrank.core.kernels import load_kernels
from synrank.lexicon.analysis.morphology import find_variants
from synrank.lexicon.registry import LexiconRegistry
from synrank.reranker.context import ScoringContext
from synrank.reranker.pipelines.rerank import score_texts
from synrank.reranker.similarity import load_similarities

_M_ARENA_MAX = -8


class _Logger(Logger):  # type: ignore[misc]
    def access(self, *_: object) -> None:
        """Do nothing: synrank logs each request itself, and gunicorn would format a line only to discard it."""


def _reload_public_keys(arbiter: Any) -> None:
    """Handle SIGHUP in the master process, before it forks the new workers."""
    extensions = arbiter.app.wsgi().extensions
    if access := extensions.get("synrank.access"):
        try:
            access.reload_public_keys(extensions["synrank.client"])
        except SynrankError as error:
            log.error(f"The public keys were not reloaded, so the previous ones still apply. {error}")


GUNICORN_SETTINGS: dict[str, Any] = {
    # Threads keep connections alive and overlap cluster I/O; processes provide CPU parallelism.
    "worker_class": "synrank.api.worker.Worker",
    "threads": 8,
    "preload_app": True,
    "keepalive": 75,  # Longer than a load balancer's usual 60 seconds.
    "timeout": 120,
    "graceful_timeout": 25,  # Shorter than Kubernetes' 30 seconds.
    "limit_request_line": 8190,
    "control_socket_disable": True,
    "on_reload": _reload_public_keys,
    "logger_class": _Logger,
    "logconfig_dict": {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"json": {"()": JsonFormatter}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
        "root": {"level": "ERROR", "handlers": ["stderr"]},
        "loggers": {
            "synrank": {"level": "INFO"},
            "gunicorn.error": {"level": "WARNING", "handlers": [], "propagate": True},
        },
    },
}


def warm_up(lexicons: LexiconRegistry, *, offline: bool = True) -> None:
    """Load code and lexicons before the fork, so that workers share them and the first request compiles nothing.

    No index or connection is opened, because neither is fork-safe. `offline` also imports the libraries for clustering
    and labelling.
    """
    if platform.libc_ver()[0] == "glibc":
        # Otherwise each thread has its own malloc arena, which stays at its peak size.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    load_similarities()
    load_kernels()
    lexicons.get_fingerprints()
    find_variants("warm")
    context = ScoringContext.from_lexicons(lexicons)
    score_texts("医生 qzxvq", context.mapper.analyze_texts(["大夫 doctors"]), "auto", context)
    for module in ("sklearn.naive_bayes", "sknetwork.clustering") if offline else ():
        importlib.import_module(module)
    gc.collect()
    gc.freeze()  # Otherwise garbage collection would trigger copy-on-write of every shared page in each worker.
    gc.set_threshold(1_000, 10, 10)  # The CLI's higher threshold would let failed requests' cycles accumulate.


def run_server(app: Flask, host: str, port: int, workers: int, on_ready: Callable[[str], object]) -> None:
    """Serve `app` until a signal stops it. SIGTERM lets in-flight requests finish."""
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise InvalidInputError(
            f"Cannot listen on {address}: {error.strerror}. Choose another --port or --host."
        ) from error

    class Application(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            overrides = {
                "bind": address,
                "workers": workers,
                "when_ready": lambda arbiter: on_ready(str(arbiter.LISTENERS[0])),
            }
            for name, value in (GUNICORN_SETTINGS | overrides).items():
                self.cfg.set(name, value)
            for name, value in vars(self.cfg.parser().parse_args(self.cfg.get_cmd_args_from_env())).items():
                if value is not None and name != "args":
                    self.cfg.set(name.lower(), value)

        def load(self) -> Flask:
            return app

    Application().run()
