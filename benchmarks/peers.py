"""The peers that synrank is compared with."""

import functools
import itertools
import json
import logging
import os
import re
import unicodedata

import jieba
import opencc
import Stemmer
import urllib3
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

CROSS_ENCODER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
BULK_BATCH_SIZE = 500

jieba.setLogLevel(logging.ERROR)
_simplify, _stem = opencc.OpenCC("t2s").convert, Stemmer.Stemmer("english").stemWord
_index_counter = itertools.count()


def tokenize_with_jieba(text):
    """A picklable wrapper of `jieba.lcut`, for process pools."""
    return jieba.lcut(text)


def tokenize_plain(text):
    """Tokenize after NFKC, lowercasing and conversion to simplified Chinese. Remove English stop words and stem."""
    text = _simplify(unicodedata.normalize("NFKC", text).lower().replace("\0", ""))
    words = re.findall(r"\w+", text) if text.isascii() else (word for word in jieba.cut(text) if word.isalnum())
    return [_stem(word) for word in words if word not in ENGLISH_STOP_WORDS]


@functools.cache
def load_cross_encoder():
    from sentence_transformers import CrossEncoder

    return CrossEncoder(CROSS_ENCODER, max_length=512)


def score_with_cross_encoder(query, texts):
    return load_cross_encoder().predict([(query, text) for text in texts], show_progress_bar=False) if texts else []


class HttpClient:
    """A JSON client with one persistent connection."""

    def __init__(self, url):
        if not url:
            raise SystemExit("This benchmark needs --engine URL. scripts/start-opensearch starts one.")
        self._pool = urllib3.connection_from_url(url, retries=False, timeout=600)

    def send_json(self, method, path, body=None):
        content_type = "application/x-ndjson" if isinstance(body, bytes) else "application/json"
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        response = self._pool.urlopen(method, path, data, {"content-type": content_type})
        assert response.status < 300, response.data[:500]
        return json.loads(response.data)


class PeerIndex:
    """A one-shard cluster index, bulk-loaded from one client and deleted when the context manager exits."""

    def __init__(self, url, sources, field_mappings):
        """`sources` maps document ids to sources. Only the fields in `field_mappings` are indexed."""
        self.http_client, self.name = HttpClient(url), f"synrank-peer-{os.getpid()}-{next(_index_counter)}"
        settings = {"number_of_shards": 1, "number_of_replicas": 0}
        mappings = {"dynamic": False, "properties": field_mappings}
        self.http_client.send_json("PUT", f"/{self.name}", {"settings": settings, "mappings": mappings})
        try:
            self._load_sources(sources)
        except BaseException:
            self.__exit__()
            raise

    def _load_sources(self, sources):
        for batch in itertools.batched(sources.items(), BULK_BATCH_SIZE, strict=False):
            records = (record for id, source in batch for record in ({"index": {"_id": id}}, source))
            body = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()
            response = self.http_client.send_json("POST", f"/{self.name}/_bulk", body)
            assert not response["errors"], f"A bulk request to index {self.name!r} had failed items."
        self.http_client.send_json("POST", f"/{self.name}/_refresh")

    def run_search(self, body, http_client=None):
        """Return the hits for `body`. `http_client` overrides the connection, for example to use a proxy."""
        return (http_client or self.http_client).send_json("POST", f"/{self.name}/_search", body)["hits"]["hits"]

    def find_similar(self, id, field="text"):
        """Return the top 10 hits of `more_like_this` on `field` for the document `id`."""
        return self.run_search({"query": {"more_like_this": {"fields": [field], "like": [{"_id": id}]}}, "size": 10})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http_client.send_json("DELETE", f"/{self.name}")


def build_text_mapping(analyzer):
    return {"type": "text", "analyzer": analyzer}


class StockIndex(PeerIndex):
    """Stock: OpenSearch without plugins, with the title and the text in one field.

    English uses the `english` analyzer. Chinese uses `standard` with a `cjk` subfield, searched by `most_fields`.
    """

    def __init__(self, url, texts, language):
        """`texts` maps document ids to texts. `language` is "zh" or "en"."""
        if language == "zh":
            self._fields = ["text", "text.cjk"]
            mapping = build_text_mapping("standard") | {"fields": {"cjk": build_text_mapping("cjk")}}
        else:
            self._fields, mapping = ["text"], build_text_mapping("english")
        super().__init__(url, {id: {"text": text} for id, text in texts.items()}, {"text": mapping})

    def _build_query(self, query):
        return {"multi_match": {"query": query, "type": "most_fields", "fields": self._fields}}

    def search_ids(self, query, size=10):
        return [
            hit["_id"] for hit in self.run_search({"query": self._build_query(query), "size": size, "_source": False})
        ]

    def search_page(self, query):
        """Return the top 10 hits with their sources and highlights."""
        return self.run_search({"query": self._build_query(query), "size": 10, "highlight": {"fields": {"text": {}}}})

    def find_similar(self, id, field=None):
        """`field` defaults to the `cjk` subfield for Chinese, because `standard` indexes single characters."""
        return super().find_similar(id, field or self._fields[-1])
