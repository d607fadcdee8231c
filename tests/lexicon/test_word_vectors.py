import numpy as np
import pytest
from model2vec import StaticModel
from tokenizers import Tokenizer, models, pre_tokenizers

import synrank
from synrank.lexicon.installer import install_lexicon
from tests.support.results import search_ids, search_scores

TOKEN_AXES = {"[UNK]": 0, "doctor": 1, "physician": 1, "banana": 2, "visit": 3, "美国": 4, "日本": 4}


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """With a tiny model in which doctor is physician, and 美国 is 日本."""
    home = tmp_path_factory.mktemp("vectors")
    tokenizer = Tokenizer(models.WordLevel({word: token_id for token_id, word in enumerate(TOKEN_AXES)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    StaticModel(np.eye(5, dtype=np.float32)[list(TOKEN_AXES.values())], tokenizer).save_pretrained(home / "model")
    install_lexicon(home, "vectors", str(home / "model"))
    return synrank.Client(home=home)


def test_vectors_expand_english_query(create_index):
    index = create_index("doctor visit", "physician visit", "banana visit")
    assert search_ids(index, "doctor") == ["doctor visit", "physician visit"]
    match = index.search("doctor", explain=True).hits[1].explanation.matches[0]
    assert (match.document, match.via) == ("physician", "vector")
    index.set_vocabulary(disabled=["vectors"])
    assert search_ids(index, "doctor") == ["doctor visit"]


def test_vector_expansion_respects_thesaurus_and_forbidden_pairs(create_index):
    index = create_index("美国", "日本", "physician")
    assert search_ids(index, "美国") == ["美国"]
    index.set_vocabulary(forbidden=["doctor, physician"])
    assert search_scores(index, "doctor") == {}


def test_rerank_api_uses_vectors(client):
    assert [result.index for result in client.rerank("doctor", ["banana", "physician", "doctor"])] == [2, 1, 0]
