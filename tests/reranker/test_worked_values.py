"""Reference values published in the papers."""

import numpy as np
import pytest

import synrank
from synrank.lexicon.installer import install_lexicon
from synrank.offline.clustering.algorithms import cluster_matrix
from synrank.reranker.similarity.cd_sim import compute_code_distance


@pytest.mark.parametrize(("word", "k1", "distance"), [("乙", 2, 5), ("丙", 0, 9), ("丁", 5, 0)])
def test_cd_sim_matches_published_examples(tmp_path, word, k1, distance):
    (tmp_path / "codes.txt").write_text("B03Cc04 甲 丁\nB03Dc03 乙\nC02Cb01 丙\n", "utf-8")
    install_lexicon(tmp_path, "dictionary", str(tmp_path / "codes.txt"))
    assert synrank.Client(home=tmp_path).compare("甲", word, "cd_sim").score == pytest.approx(k1 / 5)
    assert compute_code_distance(k1) == distance


@pytest.mark.parametrize(
    ("a", "b", "score"),
    [("医生", "大夫", 1), ("男装", "女装", 0.8), ("男装", "男装", 1), ("qzxv", "qzxv", 1), ("qzxv", "医生", 0)],
)
def test_cd_sim_cases_unspecified_by_paper(embedded, a, b, score):
    assert embedded.compare(a, b, "cd_sim").score == pytest.approx(score)


@pytest.mark.parametrize(
    ("word", "score"),
    [("国民", 1), ("群众", 0.957661), ("党群", 0.897808), ("良民", 0.718246), ("同志", 0.663015), ("亲属", 0.360396)],
)
def test_cl_sim(embedded, word, score):
    assert embedded.compare("人民", word, "cl_sim").score == pytest.approx(score, abs=2e-6)


@pytest.mark.parametrize(
    ("word", "score"),
    [
        ("父亲", 1),
        ("女人", 0.861),
        ("母亲", 0.861),
        ("和尚", 0.861),
        ("鲤鱼", 0.209),
        ("苹果", 0.171),
        ("责任", 0.126),
        ("高兴", 0.048),
    ],
)
def test_zw_sim(embedded, word, score):
    assert embedded.compare("男人", word, "zw_sim").score == pytest.approx(score, abs=5e-4)


def test_ccs(embedded):
    result = embedded.compare("quick brown dog jump over lazy fox", "quick brown fox jump over lazy dog", "ccs")
    assert result.score == pytest.approx(0.7327, abs=5e-5)


def test_greedy_modularity():
    similarities = np.full((7, 7), 0.1, np.float32)
    for a, b, weight in [(0, 1, 0.667), (0, 2, 0.333), (1, 2, 0.333), (3, 4, 0.333), (5, 6, 0.2)]:
        similarities[a, b] = similarities[b, a] = weight
    assignments = cluster_matrix("greedy", similarities)
    assert sorted(np.flatnonzero(assignments == n).tolist() for n in set(assignments)) == [[0, 1, 2], [3, 4], [5, 6]]
