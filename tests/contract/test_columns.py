"""A column whose fingerprint is outdated is found and rewritten alone."""

import synrank
from synrank.lexicon.registry import LexiconRegistry
from tests.support.results import search_ids


def test_catch_up_rewrites_the_codes_after_a_thesaurus_change(engine, create_index, tmp_path):
    old_index = create_index({"id": 1, "text": "医生 " * 5000})
    generation = old_index.open_generation().manifest.generation
    (tmp_path / "codes.txt").write_text("Zz09Z09= 医生 郎中\n")
    LexiconRegistry(tmp_path).install_dictionary(tmp_path / "codes.txt")
    if engine == "embedded":
        (tmp_path / "indexes").symlink_to(old_index.open_generation().engine._root)
    index = synrank.Client(engine, home=tmp_path).index(old_index.name)

    def measure_columns():
        return sum(path.stat().st_size for path in (tmp_path / "indexes" / index.name).glob("*/columns-*.data"))

    initial_size = measure_columns()
    assert any("1 documents have columns" in warning for warning in index.status().warnings)
    assert [outcome.result for outcome in index.catch_up()] == ["updated"]
    assert (index.get(1).codes, search_ids(index, "", filters={"synrank.codes": "Zz09Z09="})) == (["Zz09Z09="], ["1"])
    assert (search_ids(index, "医生"), index.catch_up()) == (["1"], [])
    assert index.open_generation().manifest.generation == generation
    assert measure_columns() - initial_size < 200, "only the codes column is appended"
