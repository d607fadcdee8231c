import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import normalized_mutual_info_score

from synrank.offline.clustering import pipeline
from synrank.offline.clustering.metrics import compute_quality
from synrank.reranker.similarity import load_similarities

ALGORITHMS = ["modularity", "greedy", "affinity", "spectral", "kmeans"]


@pytest.fixture(scope="module")
def three_topics(sample):
    return [d["id"] for d in sample if d["lang"] == "zh" and d.get("label") in ("health", "food", "finance")]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_algorithm_recovers_topics(demo, three_topics, algorithm):
    options = {"greedy": {"threshold": 0.05}, "spectral": {"k": 3}, "kmeans": {"k": 3}}.get(algorithm, {})
    result = demo.cluster(ids=three_topics, algorithm=algorithm, **options)
    assert sorted(id for cluster in result.clusters for id in cluster.ids) == sorted(three_topics)
    assert all(cluster.typical in cluster.ids and cluster.keywords for cluster in result.clusters)
    assert result.quality.purity > (0.55 if algorithm == "kmeans" else 0.8)


@pytest.mark.parametrize("method", sorted(load_similarities().keys() - {"space"}))
def test_any_method_can_cluster_and_label(demo, three_topics, method):
    assert sum(len(cluster.ids) for cluster in demo.cluster(ids=three_topics, method=method).clusters) == len(
        three_topics
    )
    text = demo.get("food-02").document["text"]
    assert demo.classify([text], method=method, k=1).results[0].label == "food"


def test_cluster_labels_are_unique_and_exclude_query(create_index):
    subjects = ["的电池续航和充电", "的相机拍照和夜景", "的屏幕维修和价格"]
    index = create_index(*({"id": n, "text": f"手机{subjects[n % 3]} 型号{chr(97 + n % 26)}x{n}"} for n in range(30)))
    clusters = index.cluster("手机").clusters
    assert sorted({int(id) % 3 for id in cluster.ids}.pop() for cluster in clusters) == [0, 1, 2]
    assert len({cluster.label for cluster in clusters}) == 3
    assert not {"手机", "的", "和"} & {word for cluster in clusters for word in cluster.label.split(" / ")}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("texts", "expected_sizes"), [(["alone"], [1]), (["the same text"] * 40, [40]), (["", ""], [2])]
)
def test_single_and_identical_documents(embedded, name, algorithm, texts, expected_sizes):
    index = embedded.index(name)
    index.add({"id": n, "text": text} for n, text in enumerate(texts))
    assert [len(cluster.ids) for cluster in index.cluster(algorithm=algorithm).clusters] == expected_sizes


def test_a_large_index_is_clustered_from_pruned_vectors(demo, monkeypatch):
    monkeypatch.setattr(pipeline, "_PRUNING_THRESHOLD", 10)
    assert demo.cluster(filters={"lang": "zh"}).quality.nmi > 0.7


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 3)), min_size=2, max_size=30))
def test_nmi_agrees_with_scikit_learn(pairs):
    labels, assignments = zip(*pairs, strict=True)
    assert compute_quality(labels, assignments).nmi == pytest.approx(
        normalized_mutual_info_score(labels, assignments), abs=1e-4
    )


def test_entropy_is_in_bits():
    assert compute_quality(list("aabbcc"), [0, 0, 0, 0, 1, 1]).to_dict() == {
        "entropy": 0.6667,
        "purity": 0.6667,
        "nmi": 0.7337,
    }


def test_reports_escape_html_and_formulas(run_cli, embedded, name, tmp_path):
    embedded.index(name).add(
        {"id": f"=evil{n}", "title": f"<script>alert({n})</script>", "text": f"topic{n % 2}x"} for n in range(8)
    )
    for extension in ("html", "csv"):
        run_cli("cluster", name, "--output", f"out.{extension}")
    html_report = (tmp_path / "out.html").read_text()
    assert (html_report.count("<circle"), "<script" in html_report, "http" in html_report) == (8, False, False)
    rows = list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text("utf-8-sig"))))
    assert sorted(row["id"] for row in rows) == [f"'=evil{n}" for n in range(8)]
