"""Fixtures. `client` runs a test on every engine, `cluster` on OpenSearch and Elasticsearch, `embedded` on that one."""

import contextlib
import functools
import itertools
import json
import os
import shutil
import signal
import tempfile
from importlib.resources import files

import hypothesis
import pytest
from click.testing import CliRunner

import synrank
from synrank.api.access import Access
from synrank.api.app import create_app
from synrank.cli.main import cli
from synrank.lexicon.resources.hownet.installer import import_hownet
from synrank.reranker.context import ScoringContext
from tests.support.processes import ROOT, create_cluster_server, skip_or_fail

hypothesis.settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
hypothesis.settings.load_profile("quick")

# Isolate tests from the developer's SYNRANK_* variables. SYNRANK_TEST_ENGINE selects an external cluster.
for variable in [name for name in os.environ if name.startswith("SYNRANK_") and not name.startswith("SYNRANK_TEST")]:
    del os.environ[variable]

EXTERNAL_URL = os.environ.get("SYNRANK_TEST_ENGINE")
CLUSTERS = ["external"] if EXTERNAL_URL else ["opensearch", "elasticsearch"]

_index_counter = itertools.count()


@pytest.fixture(scope="session")
def get_cluster_server():
    """A function that returns the running server of a product, starting it on first use."""
    with contextlib.ExitStack() as cleanup:

        @functools.cache
        def start_server(product):
            if not (shutil.which("micromamba") and shutil.which("mvn")):
                skip_or_fail(f"{product} needs micromamba and mvn on PATH, or a cluster's URL in SYNRANK_TEST_ENGINE.")
            node_directory = cleanup.enter_context(tempfile.TemporaryDirectory(prefix=f"synrank-{product}-"))
            server = create_cluster_server(product, node_directory).start_server()
            cleanup.callback(server.stop_server, signal.SIGKILL)
            return server

        yield start_server


@pytest.fixture(scope="session", params=CLUSTERS)
def cluster_product(request):
    return request.param


@pytest.fixture(scope="session")
def cluster_url(cluster_product, get_cluster_server):
    return EXTERNAL_URL or get_cluster_server(cluster_product).url


@pytest.fixture(scope="session", params=["embedded", *CLUSTERS])
def engine(request, get_cluster_server):
    """The value of --engine for each engine."""
    return "embedded" if request.param == "embedded" else EXTERNAL_URL or get_cluster_server(request.param).url


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """A SYNRANK_HOME directory with the HowNet fixture installed."""
    home_directory = tmp_path_factory.mktemp("home")
    import_hownet(home_directory / "lexicons" / "hownet", ROOT / "tests" / "data" / "hownet")
    return home_directory


@pytest.fixture(scope="session")
def embedded(home):
    return synrank.Client(home=home)


@pytest.fixture(scope="session")
def cluster(home, cluster_url):
    return synrank.Client(cluster_url, home=home)


@pytest.fixture(scope="session")
def client(engine, embedded, home):
    return embedded if engine == "embedded" else synrank.Client(engine, home=home)


@pytest.fixture
def name(request):
    """A unique index name. Teardown drops the index if the test uses `client` or `cluster`."""
    index_name = f"synrank-test-{os.getpid()}-{next(_index_counter)}"
    clients = [request.getfixturevalue(client) for client in ("client", "cluster") if client in request.fixturenames]
    yield index_name
    for client in clients:
        if client.engine.get_artifact_versions(index_name):
            client.engine.drop_index(index_name)


@pytest.fixture
def create_index(client, name):
    """Return a function that indexes `documents`. A string is used as both id and text."""

    def index_documents(*documents, **settings):
        index = client.index(name, **settings)
        outcomes = index.add(
            {"id": document, "text": document} if isinstance(document, str) else document for document in documents
        )
        assert [outcome.error for outcome in outcomes if not outcome.ok] == []
        return index

    return index_documents


@pytest.fixture(scope="session")
def sample():
    lines = files("synrank").joinpath("sample/documents.jsonl").read_text("utf-8").splitlines()
    return [json.loads(line) for line in lines]


@pytest.fixture(scope="session")
def demo(embedded, sample):
    """An index of the bundled sample. Tests must not modify it."""
    index = embedded.index("demo")
    index.add(sample)
    return index


@pytest.fixture(scope="session")
def context(embedded):
    return ScoringContext.from_lexicons(embedded.lexicons)


@pytest.fixture(scope="session")
def api(embedded, demo):
    return create_app(embedded, Access()).test_client()


@pytest.fixture
def run_cli(home, tmp_path, monkeypatch):
    """Return a function that runs the CLI in-process in `tmp_path` and asserts that the exit code is `status`."""
    monkeypatch.chdir(tmp_path)

    def invoke_cli(*arguments, status=0, input=None, home=home):
        result = CliRunner().invoke(
            cli, list(map(str, arguments)), input, env={"SYNRANK_HOME": str(home)}, catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in arguments else result

    return invoke_cli
