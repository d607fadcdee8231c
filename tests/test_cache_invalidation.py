"""Compiled kernels and lexicons are invalidated when a dependency changes, including in another module."""

import os
import shutil
import subprocess
import sys

from tests.support.processes import ROOT

SCRIPT = """
import numpy as np
from synrank.core.ordinal_map import OrdinalMap
from synrank.lexicon.array_cache import load_or_build_arrays
from synrank.lexicon.analysis.stop_words import _select_content_terms

keys = np.arange(500) * 7919
table = load_or_build_arrays("table", lambda: vars(OrdinalMap.from_keys(keys)))
assert (OrdinalMap(**table).find_ordinals(keys) >= 0).all(), "stale arrays"
result = _select_content_terms(np.array([0, 501]), np.append(keys, 1), table["slots"], table["keys"])
assert result[0].tolist() == [500], "stale kernel"
"""


def test_changing_the_hash_function_invalidates_both_caches(tmp_path):
    shutil.copytree(ROOT / "synrank", tmp_path / "synrank", ignore=shutil.ignore_patterns("__pycache__"))
    environment = os.environ | {"SYNRANK_CACHE": str(tmp_path / "cache")}
    path = tmp_path / "synrank" / "core" / "ordinal_map.py"
    source = path.read_text()
    assert "0x9E3779B97F4A7C15" in source
    for multiplier in ("0x9E3779B97F4A7C15", "0xD6E8FEB86659FD93"):
        path.write_text(source.replace("0x9E3779B97F4A7C15", multiplier))
        subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, check=True)
