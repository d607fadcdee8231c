"""Run the examples in the README and docs/. A preceding `<!-- not run: why -->` line skips an example."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import synrank
from synrank.api.public_keys import PublicKeys
from synrank.reranker.scoring.signals import SIGNALS
from synrank.reranker.similarity import load_similarities
from tests.support.processes import ROOT, ServerProcess, create_synrank_server, find_free_port, is_responding

PAGES = [*sorted(ROOT.glob("README*.md")), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(<!-- not run: .*? -->\n)?```(\w*)\n(.*?)```", re.DOTALL)


def extract_examples(page, *languages):
    blocks = BLOCK.findall(page.read_text("utf-8"))
    return [(language, code) for exempt, language, code in blocks if language in languages and not exempt]


@pytest.fixture(scope="module")
def demo_environment(tmp_path_factory, home):
    """Yield a `synrank demo` server and the environment variables for running examples against it."""
    home_directory = tmp_path_factory.mktemp("reader")
    shutil.copytree(home / "lexicons", home_directory / "lexicons")
    with create_synrank_server(home_directory, command="demo", workers=1) as server:
        yield (
            server,
            {
                **os.environ,
                "SYNRANK_HOME": str(home_directory),
                "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            },
        )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_examples(page, "sh", "python")], ids=lambda page: page.name
)
def test_examples(page, demo_environment, tmp_path):
    server, environment = demo_environment
    for language, code in extract_examples(page, "sh", "python"):
        code = code.replace("localhost:8700", server.url.removeprefix("http://")).replace(
            "curl -s", "curl --fail-with-body -s"
        )
        command = ["bash", "-eo", "pipefail", "-c", code] if language == "sh" else [sys.executable, "-c", code]
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert result.returncode == 0, f"{code}\n{result.stdout}\n{result.stderr}"


def test_readme_bm25_and_auto_comparison(demo):
    bm25_texts, auto_texts = (
        {hit.document["title"] + hit.document["text"] for hit in demo.search("马铃薯", method=m).hits}
        for m in ("bm25", "auto")
    )
    assert all("马铃薯" in text for text in bm25_texts)
    assert any("土豆" in text for text in auto_texts - bm25_texts)


def test_the_public_key_file(tmp_path):
    ((_, keys),) = extract_examples(ROOT / "docs/widget.md", "toml")
    (tmp_path / "keys.toml").write_text(keys)
    assert PublicKeys.from_file(tmp_path / "keys.toml").find_key("my-site").filters == {"status": "published"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target
        headings = re.findall(r"(?m)^#+ (.+)", (page.parent / target).read_text("utf-8")) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings], anchor


def test_every_method_signal_and_public_name_is_documented():
    ranking, python = ((ROOT / "docs" / name).read_text("utf-8") for name in ("ranking.md", "python.md"))
    assert [name for name in (*load_similarities(), *SIGNALS) if f"`{name}`" not in ranking] == []
    assert [name for name in synrank.__all__ if f"`{name}`" not in python] == []


def test_gunicorn_with_bundled_config(home, demo):
    address = f"127.0.0.1:{find_free_port()}"
    command = [sys.executable, "-m", "gunicorn", "--config", ROOT / "deploy/gunicorn.conf.py", "--bind", address]
    with ServerProcess(command, f"http://{address}", "/healthz", {"SYNRANK_HOME": str(home)}) as server:
        assert is_responding(f"{server.url}/v1/indexes/demo/search?q=x")
