import hashlib
import os
import pickle
import zipfile

import pytest
from werkzeug import Response

import synrank
from synrank.core.errors import ConflictError, InvalidInputError
from synrank.lexicon.installer import install_lexicon
from synrank.lexicon.resources.hownet import installer
from tests.support.processes import ROOT
from tests.support.shim import serve_handler

GLOSSARY, TREE = ((ROOT / "tests/data/hownet" / name).read_bytes() for name in ("glossary.dat", "WHOLE.DAT"))


@pytest.fixture
def package_index(tmp_path, monkeypatch):
    """Point PIP_FIND_LINKS at a directory containing a stub `similarities` wheel."""
    directory = tmp_path / "wheels"
    directory.mkdir()
    with zipfile.ZipFile(directory / "similarities-1.2.4-py3-none-any.whl", "w") as wheel:
        wheel.writestr(installer.GLOSSARY_MEMBER, GLOSSARY)
        wheel.writestr(
            "similarities-1.2.4.dist-info/METADATA", "Metadata-Version: 2.1\nName: similarities\nVersion: 1.2.4\n"
        )
        wheel.writestr("similarities-1.2.4.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(directory))
    monkeypatch.setattr(installer, "GLOSSARY_SHA256", hashlib.sha256(GLOSSARY).hexdigest())
    monkeypatch.setattr(installer, "TREE_SHA256", hashlib.sha256(TREE).hexdigest())


def test_glossary_installs_without_tree_and_tree_can_be_added(tmp_path, package_index, run_cli):
    directory = tmp_path / "lexicons" / "hownet"
    with serve_handler(lambda _: Response(TREE + b"tampered")) as url:
        (warning,) = installer.download_hownet(directory, url)
    assert "SHA-256" in warning
    result = synrank.Client(home=tmp_path).compare("医生", "大夫", "zw_sim")
    assert result.score == 1
    assert "without its sememe tree" in result.warnings[0]
    assert "without its sememe tree" in run_cli("lexicon", "list", home=tmp_path).output

    with serve_handler(lambda _: Response(TREE)) as url:
        assert installer.download_hownet(directory, url) == []
    assert synrank.Client(home=tmp_path).compare("男人", "鲤鱼", "zw_sim").to_dict() == {
        "method": "zw_sim",
        "score": 0.208696,
    }


def test_missing_hownet_error_names_install_command(tmp_path):
    with pytest.raises(ConflictError, match="synrank lexicon install hownet"):
        synrank.Client(home=tmp_path).compare("医生", "大夫", "hownet")


def test_gbk_and_utf8_files_have_same_fingerprint(tmp_path, embedded):
    (tmp_path / "in").mkdir()
    for name, data in (("a.dat", GLOSSARY), ("b.dat", TREE)):
        (tmp_path / "in" / name).write_bytes(data.decode().replace("\n", "\r\n").encode("gbk"))
    install_lexicon(tmp_path, "hownet", str(tmp_path / "in"))
    assert synrank.Client(home=tmp_path).lexicons.hownet.fingerprint == embedded.lexicons.hownet.fingerprint


def test_openhownet_is_read_without_running_its_pickles(tmp_path):
    class PicklePayload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    senses = {
        "1": {
            "ch_word": "苹果树",
            "en_word": "apple tree",
            "Def": "{tree|树:{reproduce|生殖:PatientProduct={fruit|水果}}}",
        }
    }
    with zipfile.ZipFile(tmp_path / "resources.zip", "w") as archive:
        archive.writestr("HowNet_dict_complete", pickle.dumps(senses))
        archive.writestr("sense_tree", pickle.dumps(PicklePayload()))
        archive.writestr("Taxonomy.txt", "- {plant|植物}\n  ├ {tree|树}\n  │ └ {oak|橡树}\n  └ {fruit|水果}\n")
    install_lexicon(tmp_path, "hownet", str(tmp_path / "resources.zip"))
    client = synrank.Client(home=tmp_path)
    (sense,) = client.look_up("苹果树").hownet
    assert (sense.definition, sense.path) == (
        "tree|树,reproduce|生殖,PatientProduct=fruit|水果",
        ["plant|植物", "tree|树"],
    )
    assert client.look_up("水果").hownet[0].path == ["plant|植物", "fruit|水果"]
    assert not (tmp_path / "ran").exists()


def test_custom_dictionary_replaces_cilin_unless_invalid(tmp_path, run_cli):
    (tmp_path / "good.txt").write_text("我的词典\nB03Cc04 苹果\nB03Cc04 林檎\n", "gbk")
    (tmp_path / "bad.txt").write_text("B03Cc04 苹果\nB3c 梨\n", "utf-8")
    run_cli("lexicon", "install", "dictionary", "--from", "good.txt", home=tmp_path)
    with pytest.raises(InvalidInputError, match=r"bad\.txt:2"):
        install_lexicon(tmp_path, "dictionary", str(tmp_path / "bad.txt"))
    assert run_cli("lexicon", "lookup", "林檎", home=tmp_path).stdout == "B03Cc04 苹果 林檎\n"
    run_cli("lexicon", "remove", "dictionary", home=tmp_path)
    assert run_cli("lexicon", "list", "--json", home=tmp_path)["lexicons"][0]["name"] == "cilin"
