"""Installs the Node and Java clients outside the checkout, and starts the server that they connect to."""

import hashlib
import shutil
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock
from platformdirs import user_cache_path

from tests.support.processes import create_synrank_server, skip_or_fail

SOURCE_DIRECTORY = Path(__file__).parent


def install_dependencies(manifest_name, command, runtime):
    """Runs `command` once per version of the manifest, in a cache directory, and returns that directory."""
    for executable in (runtime, command[0]):
        if not shutil.which(executable):
            skip_or_fail(f"The client tests need {executable} on PATH.")
    manifest = (SOURCE_DIRECTORY / manifest_name).read_bytes()
    directory = user_cache_path("synrank-tests") / f"{runtime}-{hashlib.sha256(manifest).hexdigest()[:16]}"
    directory.mkdir(parents=True, exist_ok=True)
    with FileLock(directory / "install.lock"):
        if not (directory / "installed").exists():
            (directory / manifest_name).write_bytes(manifest)
            result = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=600, check=False)
            assert result.returncode == 0, result.stdout + result.stderr
            (directory / "installed").touch()
    return directory


@pytest.fixture(scope="session")
def node_modules():
    command = ["npm", "install", "--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
    return install_dependencies("package.json", command, "node") / "node_modules"


@pytest.fixture(scope="session")
def java_classpath():
    command = ["mvn", "--batch-mode", "--quiet", "dependency:copy-dependencies", "-DoutputDirectory=lib"]
    return install_dependencies("pom.xml", command, "java") / "lib" / "*"


@pytest.fixture(scope="session")
def write_key():
    return "client-tests-write-key"


@pytest.fixture(scope="session")
def server_url(home, write_key):
    with create_synrank_server(home, workers=1, env={"SYNRANK_WRITE_KEY": write_key}) as server:
        yield server.url
