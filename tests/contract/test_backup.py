import gzip
import stat

import msgspec
import pytest

import synrank
from synrank.core.errors import ConflictError, EngineError, InvalidInputError
from synrank.indexer.artifacts import Artifact
from synrank.reranker.context import ScoringContext
from synrank.reranker.scoring.weights import LEARNED_SIGNALS, TunedWeights, get_default_search_weights, get_profile_name
from tests.support.processes import send_json
from tests.support.results import search_ids, search_scores

QUERIES = ("医生", "手机 价格", "洋柿子", "football")


def read_artifacts(client, name):
    return {artifact: client.engine.read_artifact(name, artifact) for artifact in Artifact if artifact != "manifest"}


def test_restore_gives_the_same_index_on_another_engine(client, name, sample, home, tmp_path):
    other_client, path = synrank.Client(home=tmp_path / "other"), tmp_path / "index.backup"
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "lexicons").symlink_to(home / "lexicons")
    index = client.index(name, fields={"lang": 2}, dictionary=["重疾险A款"], stop_words=["包邮"])
    index.add([*sample, *({"id": f"-a{n}", "text": f"手机 filler{n}"} for n in range(900)), {"text": "no id"}])
    index.rebuild()  # With 1,000 documents, this freezes an IDF of the index's own.
    index.set_vocabulary(synonyms=["番茄, 洋柿子"])
    client.build_space(name)
    context = ScoringContext.from_index(index.open_generation())
    weights = dict.fromkeys([*get_default_search_weights(context), *LEARNED_SIGNALS], 1.0)
    tuning = msgspec.json.encode(TunedWeights(get_profile_name(context), weights, []))
    client.engine.write_artifact(name, Artifact.WEIGHTS, tuning)
    assert index.status().tuned
    client.engine.write_artifact(name, Artifact.SYNC_STATE, b'{"source": "articles"}')

    def describe_index(owner):
        current = owner.index(name)
        documents = sorted(current.export(), key=str)
        keywords = [current.get(document["id"]).keywords for document in sample[:20]]
        return current.get_settings(), read_artifacts(owner, name), documents, keywords

    expected, expected_scores = describe_index(client), [search_scores(index, query, window=1000) for query in QUERIES]
    for source_client, target_client in ((client, other_client), (other_client, client)):
        assert source_client.index(name).backup(path) == len(sample) + 901
        source_client.index(name).drop()
        restored = target_client.restore(path)
        assert describe_index(target_client) == expected
        for query, scores in zip(QUERIES, expected_scores, strict=True):
            assert search_scores(restored, query, window=1000) == pytest.approx(scores, abs=1e-5)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_unanalysed_documents_are_restored(cluster, cluster_url, name, tmp_path):
    cluster.index(name).create()
    for id, source in (("direct", {"text": "apple"}), ("textless", {"price": 1})):
        send_json("PUT", f"{cluster_url}/{name}/_doc/{id}", source)
    assert cluster.index(name).backup(tmp_path / "file") == 2
    restored = synrank.Client(home=tmp_path).restore(tmp_path / "file")
    assert (search_ids(restored, "apple"), restored.get("textless").document) == (["direct"], {"price": 1})


def test_replacing_an_index_needs_consent(run_cli, create_index, client, engine, name):
    index = create_index("apple")
    run_cli("backup", name, "file", "--engine", engine)
    index.add([{"id": "pear", "text": "pear"}])
    index.set_vocabulary(synonyms=["a, b"])
    assert "--yes" in run_cli("restore", "file", "--engine", engine, status=1).output
    assert index.count_documents() == 2
    assert run_cli("restore", "file", "--yes", "--engine", engine, "--json")["documents"] == 1
    assert (search_ids(index, ""), index.vocabulary().synonyms) == (["apple"], [])
    assert len(client.engine.list_generations(name)) == 1
    assert index.add([{"text": "plum"}])[0].ok


def drop_line(data, line_index):
    lines = gzip.decompress(data).splitlines(keepends=True)
    del lines[line_index]
    return gzip.compress(b"".join(lines))


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda data: data[: len(data) * 3 // 4], "truncated or corrupt"),
        (lambda data: data[:-3], "truncated or corrupt"),
        (lambda data: data[:-8] + bytes(8), "truncated or corrupt"),
        (lambda data: drop_line(data, -1), "truncated or corrupt"),
        (lambda data: drop_line(data, -2), "truncated or corrupt"),
        (lambda _: b"", "not a synrank backup"),
        (lambda _: b'{"text": "x"}\n', "not a synrank backup"),
        (lambda _: gzip.compress(b'{"text": "x"}\n'), "not a synrank backup"),
        (lambda _: gzip.compress(b"synrank-backup 99\n"), "Upgrade synrank"),
    ],
)
def test_invalid_file_changes_nothing(client, create_index, demo, name, tmp_path, corrupt, message):
    path = tmp_path / "file"
    demo.backup(path)
    path.write_bytes(corrupt(path.read_bytes()))
    with pytest.raises(InvalidInputError, match=message):
        client.restore(path, name)
    assert (client.engine.list_generations(name), client.engine.get_artifact_versions(name)) == ([], {})
    index = create_index("apple")
    with pytest.raises(InvalidInputError, match=message):
        client.restore(path, name, replace=True)
    assert (search_ids(index, ""), len(client.engine.list_generations(name))) == (["apple"], 1)


def test_failed_swap_keeps_the_old_artifacts(client, create_index, demo, name, tmp_path, monkeypatch):
    demo.backup(tmp_path / "file")
    index = create_index("apple")
    index.set_vocabulary(synonyms=["a, b"])
    expected_artifacts = read_artifacts(client, name)
    monkeypatch.setattr(client.engine, "activate_generation", lambda *_, **__: False)
    with pytest.raises(ConflictError):
        client.restore(tmp_path / "file", name, replace=True)
    assert (read_artifacts(client, name), search_ids(index, "")) == (expected_artifacts, ["apple"])


def test_failed_backup_keeps_the_earlier_file(create_index, tmp_path, monkeypatch):
    index, path = create_index("apple"), tmp_path / "file"
    path.write_bytes(b"earlier")

    def fail_scan(*_):
        raise EngineError("unavailable")

    monkeypatch.setattr(index.open_generation().store, "scan_documents", fail_scan)
    with pytest.raises(EngineError):
        index.backup(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"earlier")
