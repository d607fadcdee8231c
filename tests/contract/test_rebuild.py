from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from synrank.core.errors import ConflictError, InvalidInputError
from synrank.indexer.settings import FORMAT_VERSION, Manifest, Settings
from tests.support.results import search_ids


def test_rebuild_applies_settings_and_preserves_concurrent_writes(client, create_index):
    index = create_index({"id": "kept", "text": "韩玉赏鉴", "brand": "acme"}, "deleted", "edited")
    index.set_vocabulary(synonyms=["acme, apex"])
    outcomes = []

    def write_concurrently(_):
        if not outcomes:
            outcomes.extend(
                [
                    index.delete("deleted"),
                    index.update("edited", {"text": "new"}),
                    index.add([{"id": "added", "text": "new"}]),
                ]
            )
            assert sorted(search_ids(index, "new")) == ["added", "edited"]

    index.rebuild(dictionary=["韩玉赏鉴"], fields={"brand": 2}, progress=write_concurrently)
    assert search_ids(index, "") == ["added", "edited", "kept"]
    assert sorted(search_ids(index, "new")) == ["added", "edited"]
    assert "韩玉赏鉴" in index.get("kept").keywords
    assert search_ids(index, "apex") == ["kept"]
    assert len(client.engine.list_generations(index.name)) == 1


def test_concurrent_rebuilds_activate_one_generation(client, create_index, monkeypatch):
    index, activate = create_index("apple"), client.engine.activate_generation

    def activate_after_failed_rebuild(*arguments, **options):
        with pytest.raises(ZeroDivisionError):
            client.index(index.name).rebuild(progress=lambda _: 1 / 0)
        return activate(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(client.engine, "activate_generation", activate_after_failed_rebuild)
        index.rebuild()
    with pytest.raises(ConflictError, match="later rebuild"):
        index.rebuild(progress=lambda _: client.index(index.name).rebuild())
    assert (search_ids(index, "apple"), len(client.engine.list_generations(index.name))) == (["apple"], 1)


def test_rebuild_deletes_orphaned_staging_generation_first(client, create_index):
    index, generation_counts = create_index("apple"), set()
    client.engine.create_generation(index.name, Manifest.create_generation(Settings(), {}))
    index.rebuild(progress=lambda _: generation_counts.add(len(client.engine.list_generations(index.name))))
    assert generation_counts == {2}


def test_concurrent_vocabulary_edits_are_not_lost(create_index):
    index = create_index("x")
    edits = {"synonyms": ["a, b"], "forbidden": ["c, d"], "protected": ["e"], "disabled": ["hownet"]}
    with ThreadPoolExecutor(len(edits)) as pool:
        list(pool.map(lambda key: index.set_vocabulary(**{key: edits[key]}), edits))
    assert msgspec.to_builtins(index.vocabulary()) == edits


def test_load_during_rebuild_uses_new_settings(client, create_index):
    index = create_index("first")

    def generate_records():
        yield from ({"id": n, "text": "韩玉赏鉴 " + "字 " * 1000} for n in range(250))
        client.index(index.name).rebuild(dictionary=["韩玉赏鉴"])
        yield {"id": "last", "text": "韩玉赏鉴"}

    assert all(outcome.ok for outcome in index.add(generate_records()))
    assert index.search("", filters={"synrank.keywords": "韩玉赏鉴"}).total == 251


def test_rebuild_aborts_if_document_would_be_lost(client, create_index):
    index = create_index("plain", {"id": "other", "brand": "acme"}, fields={"brand": 1})
    with pytest.raises(InvalidInputError, match="No record has a field 'txet'"):
        index.rebuild(text_field="txet")
    with pytest.raises(ConflictError, match="would be lost"):
        index.rebuild(fields={"brand": 0})
    assert search_ids(index, "plain") == ["plain"]
    assert index.add([{"text": "still writable"}])[0].ok
    assert len(client.engine.list_generations(index.name)) == 1


def test_rebuild_preserves_unspecified_fields(create_index):
    index = create_index({"id": 1, "text": "x", "colour": "red"}, {"id": 2, "内容": "手机"}, fields={"colour": 1})
    index.rebuild(fields={"brand": 5}, text_field="text")
    assert (search_ids(index, "red"), search_ids(index, "手机")) == (["1"], ["2"])


def test_newer_format_version_is_rejected(client, create_index, monkeypatch):
    monkeypatch.setattr("synrank.indexer.settings.FORMAT_VERSION", FORMAT_VERSION + 1)
    index = create_index("x")
    monkeypatch.undo()
    with pytest.raises(ConflictError, match=f"format {FORMAT_VERSION + 1}.*Upgrade synrank"):
        type(client.catalog)(client.engine, client.lexicons).open_index(index.name)
