"""The entry point of the Python API: a client for one engine and one data directory."""

import secrets
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from synrank.client.index import Index
from synrank.client.index_writer import StrPath
from synrank.core import limits
from synrank.core.errors import InvalidInputError, TooLargeError
from synrank.core.parallel import get_cpu_count
from synrank.core.parsing import convert_value
from synrank.core.paths import get_home_directory, write_atomically
from synrank.indexer.artifacts import Artifact
from synrank.indexer.backup_file import BackupReader
from synrank.indexer.catalog import Catalog
from synrank.indexer.engines.cluster.connection import ConnectionConfig
from synrank.indexer.engines.cluster.engine import ClusterEngine
from synrank.indexer.engines.embedded.engine import EmbeddedEngine
from synrank.indexer.engines.interface import Engine
from synrank.indexer.ingest.backup import restore_index
from synrank.lexicon.registry import LexiconRegistry
from synrank.offline import semantic_space
from synrank.offline.relevance.evaluation import Evaluation, evaluate_methods
from synrank.offline.relevance.judgments import find_corpus_file, read_judgments
from synrank.reranker.context import ScoringContext
from synrank.reranker.pipelines.analyze import analyze_text, look_up_word
from synrank.reranker.pipelines.compare import compare_texts
from synrank.reranker.pipelines.rerank import score_texts
from synrank.reranker.requests import AnalyzeRequest, CompareRequest, RerankRequest
from synrank.reranker.results import Comparison, Scored, TextAnalysis, WordEntry
from synrank.reranker.similarity import get_similarity

EMBEDDED = "embedded"


class Client:
    """A thread-safe client for one engine.

    `engine` is an Elasticsearch or OpenSearch URL, or "embedded". It defaults to SYNRANK_ENGINE, and without that to
    the embedded engine. `credentials` are api_key, user, password, ca_file, cloud_id and timeout; each defaults to
    SYNRANK_ENGINE_ and its name in upper case.
    """

    def __init__(self, engine: str | None = None, *, home: StrPath | None = None, **credentials: Any) -> None:
        self.home = get_home_directory(home)
        self.lexicons = LexiconRegistry(self.home)
        config = ConnectionConfig.from_environment(engine, **credentials)
        is_remote = config.url != EMBEDDED and (config.url or config.cloud_id)
        self.engine: Engine = ClusterEngine(config) if is_remote else EmbeddedEngine(self.home)
        self.catalog = Catalog(self.engine, self.lexicons)

    def index(self, name: str, **settings: Any) -> Index:
        """Return a handle to index `name`. The first write creates it with `settings`; an existing index must match."""
        return Index(self.catalog, name, settings)

    def indexes(self) -> list[str]:
        return self.engine.list_indexes()

    def restore(
        self,
        path: StrPath,
        name: str | None = None,
        *,
        replace: bool = False,
        progress: Callable[[int], object] = lambda _: None,
    ) -> Index:
        """Restore the backup `path` as index `name`, by default its original one. An existing index needs `replace`."""
        if not Path(path).exists() or Path(path).is_dir():
            raise InvalidInputError(f"There is no backup file {path}.", "path")
        with Path(path).open("rb") as file:
            reader = BackupReader(file, Path(path))
            index = self.index(reader.header.name if name is None else name)
            restore_index(self.catalog, index.name, reader, get_cpu_count(), progress, replace=replace)
        return index

    def find_lexicon_mismatches(self) -> list[str]:
        """Return a warning for each index that was built with other lexicons than this machine's."""
        return [warning for name in self.indexes() for warning in self.catalog.describe_mismatches(name)]

    def set_write_block_timeout(self, seconds: float) -> None:
        """Set how long a write waits for a rebuild's write block before it raises an error."""
        self.catalog.write_block_timeout_seconds = seconds

    def compare(self, a: str, b: str, method: str = "auto", *, index: str | None = None) -> Comparison:
        """Return the similarity of `a` and `b` by the published formula of `method`, which may also be "all"."""
        request = convert_value({"a": a, "b": b, "method": method, "index": index}, CompareRequest)
        return compare_texts(self._get_context(request.index), request)

    def analyze(self, text: str, **options: Any) -> TextAnalysis:
        """Return the words, keywords, codes and sememes of `text`. Options: `keywords`, `size`, `index`."""
        request = convert_value({"text": text, **options}, AnalyzeRequest)
        return analyze_text(self._get_context(request.index), request)

    def look_up(self, word: str) -> WordEntry:
        return look_up_word(word, self.lexicons)

    def rerank(
        self, query: str, texts: Sequence[str], method: str = "auto", *, index: str | None = None
    ) -> list[Scored]:
        """Score all `texts` and return them in descending order.

        A score is in 0..1 and depends only on `query` and that text.
        """
        if isinstance(texts, str):
            raise InvalidInputError("texts is a list of strings. Put a single one in a list.", "texts")
        if len(texts) > limits.MAX_TEXTS_PER_REQUEST:
            raise TooLargeError(
                f"At most {limits.MAX_TEXTS_PER_REQUEST} texts can be reranked at once, not {len(texts)}.", "documents"
            )
        request = convert_value({"query": query, "texts": list(texts)}, RerankRequest)
        context = self._get_context(index)
        scores = (
            score_texts(request.query, context.mapper.analyze_texts(request.texts), method, context).round(6).tolist()
        )
        return sorted(
            (Scored(text_index, score) for text_index, score in enumerate(scores)), key=lambda scored: -scored.score
        )

    def evaluate(
        self,
        folder: StrPath,
        methods: Sequence[str] = ("auto",),
        *,
        limit: int | None = None,
        runs: StrPath | None = None,
    ) -> Evaluation:
        """Evaluate `methods` on the BEIR dataset in `folder`, using a temporary index of its corpus."""
        if Path(folder).is_file():
            raise InvalidInputError(f"{folder} holds only judgments. Name the index that they are about, with --index.")
        queries, corpus = read_judgments(Path(folder), limit), find_corpus_file(Path(folder))
        method_names = [get_similarity(method).name for method in methods]
        index = self.index(f"synrank-evaluate-{secrets.token_hex(4)}").create()
        try:
            failures = index.load(corpus)
            evaluation = evaluate_methods(index.open_generation(), queries, method_names, Path(runs) if runs else None)
        finally:
            index.drop()
        if failures:
            warning = f"{len(failures)} documents were rejected. The first, at {failures[0].where}: {failures[0].error}"
            evaluation.warnings = [warning, *(evaluation.warnings or ())]
        return evaluation

    def build_space(self, index: str | None = None, definitions: StrPath | None = None, **options: int) -> int:
        """Build the semantic space of the `space` method, for `index` or this machine. Return its word count."""
        generation = self.index(index).open_generation() if index else None
        if definitions:
            space = semantic_space.build_from_definitions(
                semantic_space.read_definitions(Path(definitions)), self._get_context(index), **options
            )
        elif generation:
            space = semantic_space.build_from_documents(generation, **options)
        else:
            raise InvalidInputError("Give an index, a file of definitions, or both.")
        if generation:
            generation.save_artifact(Artifact.SPACE, space.to_bytes())
        else:
            write_atomically(self.lexicons.space_file, space.to_bytes())
            self.lexicons.space = space
        return len(space.words)

    def _get_context(self, index: str | None) -> ScoringContext:
        return self._default_context if index is None else self.catalog.run_with_index(index, ScoringContext.from_index)

    @cached_property
    def _default_context(self) -> ScoringContext:
        return ScoringContext.from_lexicons(self.lexicons)
