"""The rerank API, through the real clients."""

import cohere
import pytest
from langchain_cohere import CohereRerank
from langchain_core.documents import Document

QUERY, TEXTS = "医生", ["今天的天气", "", "大夫开了药", "医生开了药"]
EXPECTED_ORDER = [3, 2, 0, 1]


def test_cohere(server):
    first = cohere.Client("any", base_url=server.url).rerank(query=QUERY, documents=TEXTS, return_documents=True)
    assert [result.document.text for result in first.results] == [TEXTS[position] for position in EXPECTED_ORDER]
    second = cohere.ClientV2("any", base_url=server.url).rerank(
        model="rerank-v3.5", query=QUERY, documents=TEXTS, top_n=2
    )
    assert [result.index for result in second.results] == EXPECTED_ORDER[:2]


def test_langchain(server):
    reranker = CohereRerank(base_url=server.url, cohere_api_key="any", model="auto", top_n=2)
    documents = reranker.compress_documents([Document(text) for text in TEXTS], QUERY)
    assert [document.page_content for document in documents] == ["医生开了药", "大夫开了药"]


@pytest.mark.parametrize("path", ["/rerank", "/v1/rerank", "/v2/rerank"])
def test_results_contain_only_index_and_float_score(api, path):
    reply = api.post(
        path, json={"query": QUERY, "documents": TEXTS, "top_n": None, "priority": 1, "return_documents": "false"}
    )
    assert [list(result) for result in reply.json["results"]] == [["index", "relevance_score"]] * 4
    assert b'{"index":1,"relevance_score":0.0}' in reply.data


def test_text_embeddings_inference(api):
    reply = api.post("/rerank", json={"query": QUERY, "texts": TEXTS, "return_text": True, "raw_scores": False}).json
    assert [(result["index"], result["text"]) for result in reply] == [
        (position, TEXTS[position]) for position in EXPECTED_ORDER
    ]
    assert list(api.get("/info").json["model_type"]) == ["reranker"]
    assert api.post("/rerank", json={"query": QUERY, "texts": []}).json == []


def test_objects_and_rank_fields(api):
    documents = [{"text": "天气", "note": "医生"}, {"text": "医生", "note": "天气"}]

    def get_top_index(**options):
        return api.post("/v1/rerank", json={"query": QUERY, "documents": documents, **options}).json["results"][0][
            "index"
        ]

    assert (get_top_index(), get_top_index(rank_fields=["note"])) == (1, 0)


def test_model_selects_method_or_index(api, embedded, name):
    index = embedded.index(name).create()
    index.set_vocabulary(synonyms=["医生, 白大褂"])

    def get_score(model, text):
        return api.post("/v1/rerank", json={"query": QUERY, "documents": [text], "model": model}).json["results"][0][
            "relevance_score"
        ]

    assert get_score("cd_sim", "大夫") == 1
    assert get_score(f"index:{name}", "白大褂") > 0.2 > get_score("bge-reranker", "白大褂")


def test_error_body_has_keys_for_all_clients(api):
    reply = api.post("/rerank", json={"query": QUERY})
    assert reply.status_code == 400
    assert reply.json.keys() >= {"detail", "message", "error", "error_type"}
