import numpy as np
import pytest
from sklearn.svm import LinearSVC

from synrank.core.errors import ConflictError, InvalidInputError
from synrank.core.ordinal_map import OrdinalMap
from synrank.core.sparse_rows import SparseRows
from synrank.offline.labelling import labeller, linear_svm, report
from synrank.reranker.similarity.dense_vectors import to_csr_matrix
from tests.support.results import search_ids

LABELLED = [
    {"id": f"{label}{n}", "类别": label, "正文": f"{text} {n}号"}
    for n in range(6)
    for label, text in (("体育", "足球 比赛 进球"), ("美食", "红烧 豆腐 做法"))
]


@pytest.mark.parametrize("class_count", [3, 7])
def test_linear_svm_matches_scikit_learn(class_count, monkeypatch):
    monkeypatch.setattr(linear_svm, "_TOLERANCE", 1e-4)
    rng = np.random.default_rng(class_count)
    classes = rng.integers(class_count, size=200)
    rows = (
        SparseRows.from_lists([rng.integers(3 * label, 3 * label + 20, 8) for label in classes])
        .sum_duplicates()[0]
        .normalize_l2()
    )
    matrix = to_csr_matrix(rows, OrdinalMap.from_keys(rows.keys))
    expected = LinearSVC(C=linear_svm.COST, tol=1e-8).fit(matrix, classes).decision_function(matrix)
    assert linear_svm.LinearSvm(rows, classes).decision_function(rows)[0] == pytest.approx(expected, abs=0.02)


def test_predictions_are_written_to_separate_field(create_index):
    index = create_index(
        *LABELLED,
        {"id": "new", "text": "足球比赛"},
        {"id": "blank", "label": "", "text": "豆腐做法"},
        {"id": "odd", "text": "zzz"},
    )
    result = index.label(write=True)
    assert (result.accuracy, result.labelled, result.unlabelled, result.written) == (1, 12, 3, 2)
    assert result.confusion == {"体育": {"体育": 6}, "美食": {"美食": 6}}
    assert search_ids(index, "", filters={"predicted_label": "体育"}) == ["new"]
    assert index.search("", facets=["predicted_label"]).facets == {"predicted_label": {"体育": 1, "美食": 1}}
    assert index.get("体育0").document == LABELLED[0]
    with pytest.raises(InvalidInputError, match="field of their own"):
        index.label(write=True, field="类别")


def test_prediction_write_preserves_concurrent_update(create_index, monkeypatch):
    index, predictions = create_index(*LABELLED, {"id": "new", "text": "足球比赛"}), report._generate_predictions

    def predict_then_update(*arguments):
        operations = list(predictions(*arguments))
        index.update("new", {"label": "美食"})
        return operations

    monkeypatch.setattr(report, "_generate_predictions", predict_then_update)
    assert index.label(write=True).skipped == 1
    assert index.get("new").document == {"id": "new", "text": "足球比赛", "label": "美食"}


def test_model_is_refitted_after_label_change(create_index, monkeypatch):
    monkeypatch.setattr(labeller, "_FAST_FIT_SECONDS", 1e9)
    index = create_index(*LABELLED)
    assert index.classify(["足球"]).results[0].label == "体育"
    index.add({**document, "类别": document["类别"].replace("体育", "运动")} for document in LABELLED)
    assert index.classify(["足球"]).results[0].label == "运动"


def test_classifier_abstains_below_min_confidence(demo):
    confident, uncertain, unknown = demo.classify(["孩子感冒发烧要看医生", "一些", "qzxv"], min_confidence=0.7).results
    assert (confident.label, uncertain.label, unknown.to_dict()) == (
        "health",
        None,
        {"label": None, "confidence": 0, "neighbours": []},
    )
    assert demo.classify([]).results == []


@pytest.mark.parametrize(
    ("labels", "message"),
    [([None, None], "no labelled document"), (["a"], "only the label 'a'"), (["a", "a"], "only the label 'a'")],
)
def test_too_few_labels(embedded, name, labels, message):
    embedded.index(name).add({"id": n, "text": "same", "label": label} for n, label in enumerate(labels))
    with pytest.raises(ConflictError, match=message):
        embedded.index(name).classify(["same"])


@pytest.mark.parametrize("texts", [["same", "same"], ["", ""], ["one", "two"]])
def test_labelling_runs_with_two_documents(embedded, name, texts):
    embedded.index(name).add({"id": n, "text": text, "label": n} for n, text in enumerate(texts))
    assert embedded.index(name).label().accuracy == 0


def test_sememe_expansion_classifies_unseen_term(embedded, name):
    index = embedded.index(name)
    index.add([{"text": "鱼", "label": "animals"}, {"text": "水果", "label": "plants"}])
    assert [
        index.classify(["鲤鱼"], algorithm=algorithm).results[0].label for algorithm in ("bayes", "bayes_expanded")
    ] == [
        None,
        "animals",
    ]


def test_a_large_index_is_fitted_on_a_sample(demo, monkeypatch):
    monkeypatch.setattr(labeller, "SAMPLE_SIZE", 90)
    result = demo.label()
    assert result.labelled == 183
    assert 60 < sum(sum(row.values()) for row in result.confusion.values()) < 120


def test_python_classifies_more_texts_than_one_http_request(demo):
    assert len(demo.classify(["医生看病"] * 2_001).results) == 2_001
