"""Commands that could destroy data or drop an option."""

import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import synrank


@pytest.mark.parametrize("answer", ["n\n", "y\n", ""])
def test_drop_without_a_terminal_needs_yes(run_cli, create_index, engine, name, answer):
    index = create_index("apple")
    assert "--yes" in run_cli("drop", name, "--engine", engine, input=answer, status=1).output
    assert index.exists()


@pytest.mark.parametrize("arguments", [["export", "demo", "-o"], ["backup", "demo"]])
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_output_keeps_symlink_and_mode(run_cli, demo, tmp_path, arguments, mode):
    target, link = tmp_path / "target", tmp_path / "link.jsonl"
    target.touch()
    target.chmod(mode)
    link.symlink_to(target)
    run_cli(*arguments, link)
    assert (link.is_symlink(), stat.S_IMODE(target.stat().st_mode), target.stat().st_size > 0) == (True, mode, True)


@pytest.mark.parametrize(
    ("arguments", "option"),
    [
        (["analyze", "x", "--index", "a", "--index=b"], "--index"),
        (["search", "demo", "x", "-n", 1, "--size", 2], "--size"),
        (["lexicon", "install", "dictionary", "--from", "a", "--from", "b"], "--from"),
        (["--engine", "embedded", "--engine", "embedded", "indexes"], "--engine"),
        (["--engine", "other", "indexes", "--engine", "embedded"], "--engine"),
    ],
)
def test_repeated_option_is_refused(run_cli, arguments, option):
    assert f"{option} takes one value" in run_cli(*arguments, status=2).output


def test_option_like_arguments_are_not_repetitions(run_cli, demo):
    assert run_cli("compare", "-m", "lcs", "--", "-m", "-m").stdout.split()[-1].startswith("1")


def test_dry_run_does_not_reset_weights(run_cli, demo):
    assert "--reset cannot" in run_cli("tune", "demo", "--reset", "--dry-run", status=2).output


def test_concurrent_vocabulary_edits_are_all_kept(client, engine, home, name):
    index, barrier = client.index(name).create(), threading.Barrier(8)
    rules = [f"left{n}, right{n}" for n in range(8)]

    def apply_edit(edit):
        handle = synrank.Client(engine, home=home).index(name)
        handle.vocabulary()
        barrier.wait()
        handle.edit_vocabulary(**edit)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(apply_edit, [{"add": {"synonyms": [rule]}} for rule in rules]))
        assert sorted(index.vocabulary().synonyms) == rules
        list(pool.map(apply_edit, [{"remove": [rule]} for rule in rules]))
    assert index.vocabulary().synonyms == []
