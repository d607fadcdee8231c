"""Each option of clustering and labelling is honoured or refused."""

import pytest

from synrank.core.errors import InvalidInputError

DOCUMENTS = [
    {"id": f"{tenant}{number}", "tenant": tenant, "text": text, **({"label": f"{tenant}-{label}"} if label else {})}
    for tenant in "ab"
    for number, (text, label) in enumerate(
        [("train timetable", "rail"), ("tomato soup", "food"), ("train timetable delays", None)]
    )
]


def test_cluster_applies_filters_to_ids(create_index):
    index = create_index(*DOCUMENTS)
    clustering = index.cluster(ids=["a0", "a1", "b0"], filters={"tenant": "a"})
    assert sorted(id for cluster in clustering.clusters for id in cluster.ids) == ["a0", "a1"]
    assert index.cluster(ids=["b0"], filters={"tenant": "a"}).clusters == []


def test_classify_and_label_use_only_matching_documents(create_index):
    index = create_index(*DOCUMENTS)
    for tenant in "aba":
        (prediction,) = index.classify(["train timetable"], filters={"tenant": tenant}).results
        assert prediction.label == f"{tenant}-rail"
        assert {neighbour.id[0] for neighbour in prediction.neighbours} == {tenant}
    report = index.label(write=True, filters={"tenant": "b"})
    assert (report.labelled, report.unlabelled, report.written) == (2, 1, 1)
    assert [index.get(id).document.get("predicted_label") for id in ("a2", "b2")] == [None, "b-rail"]


def test_misspelt_filter_field_is_reported(create_index):
    index, filters = create_index(*DOCUMENTS), {"Tenant": "a"}
    for result in (index.cluster(filters=filters), index.similar("a0", filters=filters)):
        assert "Did you mean 'tenant'" in result.warnings[0]
    with pytest.raises(InvalidInputError, match="Tenant"):
        index.label(write=True, filters=filters)


def test_cli_passes_filters(embedded, name, run_cli):
    embedded.index(name).add(DOCUMENTS)
    assert run_cli("classify", name, "soup", "--filter", "tenant=b", "--json")["results"][0]["label"] == "b-food"
    assert list(run_cli("label", name, "--filter", "tenant=a", "--json")["confusion"]) == ["a-food", "a-rail"]
    assert "spectral or kmeans" in run_cli("cluster", name, "-k", 30, status=1).output
    assert "--write" in run_cli("label", name, "--field", "topic", status=2).output


@pytest.mark.parametrize(
    ("operation", "options", "expected_field"),
    [
        ("cluster", {"k": 30}, "k"),
        ("cluster", {"k": 3, "algorithm": "affinity"}, "k"),
        ("cluster", {"threshold": 0.5}, "threshold"),
        ("cluster", {"size": 5}, "size"),
        ("label", {"algorithm": "bayes", "k": 3}, "k"),
        ("label", {"algorithm": "bayes", "method": "cd_sim"}, "method"),
        ("label", {"min_confidence": 0.5}, "min_confidence"),
    ],
)
def test_option_without_effect_is_refused(demo, operation, options, expected_field):
    with pytest.raises(InvalidInputError) as error:
        getattr(demo, operation)(**options)
    assert error.value.field == expected_field
