"""Readers for the public data sets. docs/benchmarks.md describes the layout of the data directory."""

import contextlib
import gzip
import json
from pathlib import Path

import synrank
from synrank.lexicon.registry import LexiconRegistry
from synrank.lexicon.resources.hownet.installer import import_hownet
from synrank.offline.relevance.judgments import read_judgments, sample_evenly

CHINESE_DESIGN_SETS = ("zh-capretrieval", "zh-cmrc2018", "zh-covid-faq", "zh-qbqtc", "zh-dureader-pages")
ENGLISH_DESIGN_SETS = ("en-capretrieval", "en-cranfield", "en-vaswani", "en-nfcorpus", "en-homedepot")
DESIGN_SETS = CHINESE_DESIGN_SETS + ENGLISH_DESIGN_SETS
"""The only retrieval sets that weights are fitted on."""
REPORT_ONLY_SETS = ("zh-webqa", "zh-t2ranking", "en-scifact")
"""Retrieval sets that are excluded from fitting and from design decisions. The tables mark them with †."""
CROSS_LINGUAL_SET = "zh2en-xquad"
TOPIC_SETS = ("zh-fudan10", "zh-thucnews-titles", "zh-sogou", "en-reuters21578", "en-20newsgroups")
MAX_TEST_QUERIES = 400


def read_records(path):
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


class BenchmarkContext:
    """The data directory and an embedded client with HowNet installed. Each set is indexed on first use."""

    def __init__(self, data_directory, home, engine=None, vectors=None):
        self.data_directory, self.home, self.engine, self.vectors = Path(data_directory), Path(home), engine, vectors
        lexicons = LexiconRegistry(self.home)
        if not lexicons.hownet_directory.exists():
            import_hownet(lexicons.hownet_directory, self.data_directory / "lexicons" / "hownet2000")
        self.client = synrank.Client(engine="embedded", home=home)

    def create_vector_context(self):
        """Return a context that shares these indexes and also has the word vectors in `self.vectors`."""
        home = self.home / "with-vectors"
        (home / "lexicons").mkdir(parents=True, exist_ok=True)
        (self.home / "indexes").mkdir(exist_ok=True)
        for link, target in (
            ("indexes", self.home / "indexes"),
            ("lexicons/hownet", self.home / "lexicons" / "hownet"),
            ("lexicons/vectors", Path(self.vectors)),
        ):
            (home / link).unlink(missing_ok=True)
            (home / link).symlink_to(target.resolve())
        return BenchmarkContext(self.data_directory, home, self.engine)

    def get_corpus_path(self, name):
        return self.data_directory / (
            f"topics/{name}/docs.jsonl.gz" if name in TOPIC_SETS else f"retrieval/{name}/corpus.jsonl.gz"
        )

    def read_documents(self, name):
        return read_records(self.get_corpus_path(name))

    def read_texts(self, name):
        """Map each document id of the set `name` to its title and text, joined by a newline."""
        return {
            document["_id"]: "\n".join(filter(None, (document.get("title"), document["text"])))
            for document in self.read_documents(name)
        }

    def get_index(self, name):
        if name not in self.client.indexes():
            self.client.index(name).load(self.get_corpus_path(name))
        return self.client.index(name)

    @contextlib.contextmanager
    def create_temporary_index(self, name, client):
        """Load the set `name` through `client`, and drop the index on exit."""
        index = client.index(f"synrank-bench-{name}", replicas=0)
        try:
            index.load(self.get_corpus_path(name))
            yield index
        finally:
            index.drop()

    def read_test_queries(self, name, limit=MAX_TEST_QUERIES):
        return read_judgments(self.data_directory / "retrieval" / name, limit)

    def read_training_queries(self, name, limit=600):
        """Return up to `limit` queries that are not test queries, or the test queries if the set has no others."""
        test_queries = self.read_test_queries(name)
        test_ids = {judged_query.id for judged_query in test_queries}
        other_queries = [query for query in self.read_test_queries(name, None) if query.id not in test_ids]
        return sample_evenly(other_queries, limit) or test_queries


def get_corpus_language(name):
    """Return "zh" or "en", the language of the documents in the set `name`."""
    return name.partition("-")[0].rpartition("2")[2]


def group_into_folds(names=DESIGN_SETS):
    """Group `names` into cross-validation folds. The two caption sets are translations, so they share a fold."""
    groups = {}
    for name in names:
        groups.setdefault(name.partition("-")[2], []).append(name)
    return list(groups.values())


def print_table(header, rows):
    """Print `rows` as a Markdown table, with floats rounded to three decimals."""
    cells = [[f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    for row in (header, ["---"] * len(header), *cells):
        print("| " + " | ".join(row) + " |", flush=True)
    print()


def append_mean_row(rows):
    columns = list(zip(*rows, strict=True))[1:]
    return [*rows, ["Mean", *(float(sum(column) / len(column)) for column in columns)]]
