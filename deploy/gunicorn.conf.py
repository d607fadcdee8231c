"""The settings of `synrank serve`, for running gunicorn yourself:

PROMETHEUS_MULTIPROC_DIR=$(mktemp -d) gunicorn --config deploy/gunicorn.conf.py
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from synrank.api import server
from synrank.core.paths import get_home_directory
from synrank.lexicon.registry import LexiconRegistry

globals().update(server.GUNICORN_SETTINGS)
wsgi_app = "synrank.api.app:create_app()"
bind = "127.0.0.1:8700"
workers = 2


def on_starting(arbiter: object) -> None:
    server.warm_up(LexiconRegistry(get_home_directory()))
