"""Construction of a semantic space from dictionary definitions or from an index's documents."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from synrank.core.errors import InvalidInputError
from synrank.core.kernels import F32, I64
from synrank.core.ordinal_map import OrdinalMap
from synrank.core.sparse_rows import SparseRows
from synrank.indexer.catalog import OpenIndex
from synrank.indexer.documents.columns import Column
from synrank.indexer.engines.interface import to_token_batch
from synrank.indexer.files import table_reader
from synrank.indexer.files.streams import open_text, read_bounded_lines
from synrank.indexer.statistics import create_sample_filter
from synrank.lexicon.analysis.analyzer import normalize_term
from synrank.lexicon.analysis.token_batch import TokenBatch, hash_terms
from synrank.lexicon.resources.semantic_space import SemanticSpace
from synrank.offline.nearest_neighbors import select_top_columns
from synrank.reranker.context import ScoringContext
from synrank.reranker.similarity.dense_vectors import normalize_rows, to_csr_matrix

HEADWORDS = 8_000
EIGENVECTORS = 100
"""The paper uses 2, which discards most of the information: see docs/papers.md."""

# The paper does not specify the LSA rank, the distance cap F or the density of W.
_LSA_RANK = 200
_NEIGHBOR_COUNT = 30
_CAP_QUANTILE = 0.1
_DIMENSIONS = 200
_MIN_TERMS = 10
_SAMPLE_SIZE = 20_000
_HEADERS = ("word", "headword", "term", "definition", "meaning", "词", "词语", "词条", "释义", "解释")


def read_definitions(path: Path) -> dict[str, str]:
    """Read (headword, definition) rows from `path`, joining the definitions of a repeated headword."""
    if not path.is_file():
        raise InvalidInputError(f"Definitions file {path} does not exist or is not a file.")
    definitions: dict[str, list[str]] = defaultdict(list)
    with open_text(path) as (stream, head_sample):
        lines = read_bounded_lines(stream)
        # Definitions contain commas and quotes, so in a file with tabs the tab is the only delimiter.
        tab_rows = (line.rstrip("\r\n").split("\t") for line in lines)
        rows = (
            tab_rows
            if "\t" in head_sample
            else (row.cells for row in table_reader.read_delimited(lines, head_sample, str(path), _HEADERS))
        )
        pairs = [cells for row in rows if len(cells := [cell.strip(' \t"') for cell in row if cell.strip()]) > 1]
    if sum(len(cells[0]) - len(cells[1]) for cells in pairs) > 0:  # The headwords are the shorter column.
        pairs = [[cells[1], cells[0]] for cells in pairs]
    for headword, *senses in pairs:
        if not {headword.lower(), senses[0].lower()}.issubset(_HEADERS) and (word := normalize_term(headword)):
            definitions[word].append(" ".join(senses))
    return {word: "\n".join(dict.fromkeys(senses)) for word, senses in definitions.items()}


def build_from_definitions(
    definitions: dict[str, str], context: ScoringContext, headwords: int = HEADWORDS, eigenvectors: int = EIGENVECTORS
) -> SemanticSpace:
    """Build a space from the definitions of the `headwords` most frequent headwords."""
    words = [word for word in definitions if word not in context.mapper.stop_words.words]
    term_hashes = hash_terms(words)
    selected = np.argsort(context.statistics.words.get_idf(term_hashes), kind="stable")[:headwords]
    # Prepend each headword to its definition, to link it to the headwords whose definitions contain it.
    texts = context.mapper.analyzer.analyze_documents(
        [f"{words[term_index]}\n{definitions[words[term_index]]}"] for term_index in selected
    )
    rows, _ = context.mapper.stop_words.count_content_terms(texts)
    return _build_space(
        term_hashes[selected],
        to_csr_matrix(rows.with_values(np.ones(len(rows.keys))), OrdinalMap.from_keys(rows.keys)),
        eigenvectors,
    )


def build_from_documents(
    index: OpenIndex, headwords: int = HEADWORDS, eigenvectors: int = EIGENVECTORS
) -> SemanticSpace:
    """Build a space in which each term's definition is the set of documents that contain it."""
    batches: Iterable[TokenBatch] = (
        to_token_batch(batch)
        for batch in index.store.scan_documents(
            [Column.TOKEN_STREAM], create_sample_filter(index.store.count_documents(), _SAMPLE_SIZE)
        )
    )
    rows = SparseRows.stack_rows([index.mapper.stop_words.count_content_terms(texts)[0] for texts in batches])
    term_hashes, document_frequencies = np.unique(rows.keys, return_counts=True)
    selected = term_hashes[
        np.argsort(-document_frequencies, kind="stable")[: min(headwords, np.count_nonzero(document_frequencies > 1))]
    ]
    matrix = to_csr_matrix(rows.with_values(np.ones(len(rows.keys))).normalize_l2(), OrdinalMap.from_keys(selected))
    return _build_space(selected, matrix.T.tocsr(), eigenvectors)


def _build_space(term_hashes: I64, matrix: Any, eigenvectors: int) -> SemanticSpace:
    """Embed `term_hashes`, given a sparse `matrix` with one row per term."""
    from sklearn.metrics import euclidean_distances
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    if len(term_hashes) < _MIN_TERMS:
        raise InvalidInputError(
            f"A semantic space needs at least {_MIN_TERMS} words, got {len(term_hashes)}. "
            "Definitions are rows of a word and its definition; an index needs words that occur in several documents."
        )

    def reduce_rank(features: Any, rank: int) -> F32:
        left_vectors, singular_values, _ = randomized_svd(
            features, min(rank, *features.shape), n_iter=3, random_state=0
        )
        return (left_vectors * singular_values).astype(np.float32)

    embedding = _compute_eigenmap(normalize_rows(reduce_rank(normalize(matrix), _LSA_RANK)), eigenvectors)
    distances = euclidean_distances(embedding)
    np.minimum(distances, np.quantile(distances[:: len(term_hashes) // 500 + 1], _CAP_QUANTILE) + 1e-9, out=distances)
    distances -= distances.mean(axis=0)  # Nearly every pair is at the cap; uncentred, all texts would be similar.
    return SemanticSpace(OrdinalMap.from_keys(term_hashes), normalize_rows(reduce_rank(distances, _DIMENSIONS)))


def _compute_eigenmap(vectors: F32, dimensions: int) -> F32:
    """Return the Laplacian eigenmap of `vectors`.

    Its columns are the eigenvectors of the `dimensions` smallest non-zero eigenvalues of L f = lambda D f, where L = D
    - W.
    """
    from scipy.sparse import csr_matrix, diags
    from scipy.sparse.csgraph import connected_components
    from scipy.sparse.linalg import eigsh

    row_count = len(vectors)
    blocks = [
        select_top_columns(block @ vectors.T, _NEIGHBOR_COUNT + 1)
        for block in np.array_split(vectors, row_count // 500 + 1)
    ]
    columns, cosines = map(np.concatenate, zip(*blocks, strict=True))
    adjacency = csr_matrix(
        (cosines.clip(min=1e-6).ravel(), columns.ravel(), np.arange(row_count + 1) * columns.shape[1]),
        shape=(row_count, row_count),
    )
    adjacency = adjacency.maximum(adjacency.T).astype(np.float64)
    zero_eigenvalue_count = min(connected_components(adjacency)[0], row_count - 2)
    scale = diags(1 / np.sqrt(np.asarray(adjacency.sum(axis=1)).ravel()))
    initial_vector = np.random.default_rng(0).random(row_count)
    _, eigenvectors = eigsh(
        scale @ adjacency @ scale,
        min(zero_eigenvalue_count + dimensions, row_count - 1),
        which="LA",
        v0=initial_vector,
        tol=1e-4,
    )
    embedding = (scale @ eigenvectors[:, :-zero_eigenvalue_count]).astype(np.float32)
    return normalize_rows(embedding) if dimensions > 2 else embedding
