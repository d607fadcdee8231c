import json

import ir_measures
import pytest
from ir_measures import RR, R, nDCG

from synrank.core.errors import InvalidInputError
from synrank.offline.relevance.judgments import read_judgments

QUERIES = {
    "医生": "health",
    "番茄": "food",
    "便宜的旅馆": "travel",
    "电脑": "tech",
    "running shoes": "shopping",
    "qzxv": "sport",
}


def test_the_metrics_agree_with_ir_measures(run_cli, tmp_path, sample, embedded):
    dataset_directory = tmp_path / "beir"
    (dataset_directory / "qrels").mkdir(parents=True)
    (dataset_directory / "corpus.jsonl").write_text(
        "\n".join(json.dumps({"_id": d["id"], "title": d["title"], "text": d["text"]}) for d in sample)
    )
    (dataset_directory / "queries.jsonl").write_text(
        "\n".join(json.dumps({"_id": label, "text": text}) for text, label in QUERIES.items())
    )
    grades = (f"{d['label']}\t{d['id']}\t{d['views'] % 3}\n" for d in sample if "label" in d)
    (dataset_directory / "qrels" / "test.tsv").write_text("query-id\tcorpus-id\tscore\n" + "".join(grades))
    initial_indexes = embedded.indexes()
    report = run_cli("evaluate", dataset_directory, "--method", "auto,ccs", "--runs", "runs", "--json")
    assert (report["queries"], embedded.indexes()) == (6, initial_indexes)
    for scores in report["methods"]:
        ranked = list(ir_measures.read_trec_run(f"runs/{scores['method']}.run"))
        expected = ir_measures.calc_aggregate(
            [nDCG @ 10, RR, R @ 100], list(ir_measures.read_trec_qrels("runs/qrels.txt")), ranked
        )
        assert [scores["ndcg"], scores["mrr"], scores["recall"]] == pytest.approx(
            [expected[nDCG @ 10], expected[RR], expected[R @ 100]], abs=1e-4
        )
        assert scores["gain_interval"][0] <= scores["gain"] <= scores["gain_interval"][1]


@pytest.mark.parametrize(
    "content",
    [
        "query,id,grade\n医生看病,007,2\n医生看病,b,0\n",
        "医生看病,007,2\n医生看病,b,0\n",
        "评测表;;\n\n相关度;查询;文档ID\n2,0;医生看病;007\n0;医生看病;b\n",
        "Query\tDoc_ID\tScore\r\n医生看病\t007\t2.0\r\n\r\n医生看病\tb\t0\r\n",
    ],
)
def test_read_judgments_accepts_csv_variants(tmp_path, content):
    (tmp_path / "j.csv").write_bytes(content.encode("gbk"))
    (judged,) = read_judgments(tmp_path / "j.csv")
    assert (judged.query, judged.grades) == ("医生看病", {"007": 2, "b": 0})


def test_invalid_judgment_reports_line_and_unknown_id_warns(tmp_path, demo):
    (tmp_path / "j.csv").write_text("query,id,grade\nx,a,1\ny,b,good\n")
    with pytest.raises(InvalidInputError, match=r"j\.csv:3"):
        read_judgments(tmp_path / "j.csv")
    (tmp_path / "j.csv").write_text("query,id,grade\nx,7,1\n")
    assert "not in the index, such as '7'" in demo.evaluate(tmp_path / "j.csv").warnings[0]


@pytest.mark.parametrize(("relevant_kind", "expected_kept"), [("early", True), ("together", False)])
def test_tuned_weights_are_saved_only_if_better(create_index, tmp_path, relevant_kind, expected_kept):
    """The default weights favour in-order matches, so only judgments that favour early matches improve nDCG."""
    pairs = [(f"a{n}x", f"b{n}x") for n in range(40)]
    padding = " ".join(f"p{n}x" for n in range(12))
    index = create_index(
        *(
            {"id": f"{kind}{a}", "text": text}
            for a, b in pairs
            for kind, text in (("early", f"{b} {a} {padding}"), ("together", f"{padding} {a} {b}"))
        )
    )
    (tmp_path / "j.csv").write_text("".join(f"{a} {b},{relevant_kind}{a},1\n" for a, b in pairs[:-1]))
    result = index.tune(tmp_path / "j.csv")
    assert (result.kept, index.status().tuned, result.after) == (expected_kept, expected_kept, 1)
    (a, b), top_hit = pairs[-1], index.search(" ".join(pairs[-1]), explain=True).hits[0]
    assert top_hit.id == relevant_kind + a
    assert sum(contribution.score for contribution in top_hit.explanation.signals) == pytest.approx(
        top_hit.score, abs=1e-4
    )
    index.reset_weights()
    assert index.search(f"{a} {b}").hits[0].id == "together" + a
