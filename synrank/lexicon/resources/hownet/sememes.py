"""An installed HowNet, compiled to arrays."""

import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from synrank.core.fingerprints import compute_fingerprint
from synrank.core.kernels import I64
from synrank.core.ordinal_map import OrdinalMap
from synrank.core.sparse_rows import SparseRows
from synrank.lexicon.analysis.analyzer import normalize_term
from synrank.lexicon.analysis.token_batch import hash_terms
from synrank.lexicon.array_cache import (
    Arrays,
    load_or_build_arrays,
    restore_ordinal_map,
    restore_sparse_rows,
    to_named_arrays,
)

GLOSSARY_FILE = "glossary.tsv"
"""One sense per line: the word, a tab, and its definition in HowNet 2000 notation."""
TREE_FILE = "tree.tsv"
"""One sememe per line: its name, a tab, and the 0-based line index of its parent (its own for a root)."""

NO_TREE_WARNING = (
    "HowNet is installed without its sememe tree, so every sememe counts as a root. "
    "Run 'synrank lexicon install hownet', or add --from with a copy of WHOLE.DAT."
)
ALPHA = 1.6
CROSS_TREE_DISTANCE = 20
FIRST, BASIC, ROLE, SIGNED = range(4)

_ITEM_PATTERN = re.compile(r"(?:(?P<role>\w+)=)?(?P<sign>[#*%&@$?^~+!]*)(?P<name>.+)")


class HowNet:
    """A sense is a sequence of items. An item has a kind, a relation (its role or sign) and a value.

    Values below `len(names)` are sememe ids; the others identify specific words such as (China|中国).
    """

    def __init__(self, directory: Path) -> None:
        self.has_tree = (directory / TREE_FILE).exists()
        glossary, tree = (
            (directory / GLOSSARY_FILE).read_bytes(),
            (directory / TREE_FILE).read_bytes() if self.has_tree else b"",
        )
        self.fingerprint = compute_fingerprint(glossary, tree)
        arrays = load_or_build_arrays(
            f"hownet-{self.fingerprint}", lambda: _build_arrays(glossary.decode(), tree.decode())
        )
        self.words = restore_ordinal_map(arrays, "words")
        self.senses = restore_sparse_rows(arrays, "senses")
        self.definitions = arrays["definitions"]
        self.items = restore_sparse_rows(arrays, "items")
        self.kinds = arrays["kinds"]
        self.relations = arrays["relations"]
        self.names = arrays["names"]
        self.name_words = restore_sparse_rows(arrays, "name_words")
        """The term hashes of each sememe's English and Chinese names."""
        self._parents = arrays["parents"]
        self.distances = arrays["distances"]
        """Path lengths between sememes: a flat matrix of shape (len(names), len(names))."""
        self.word_sememes = restore_sparse_rows(arrays, "word_sememes")
        """The sememes of each word. The value is the fraction of the word's senses that contain the sememe."""
        self.profiles = restore_sparse_rows(arrays, "profiles")
        """The rows of `word_sememes`, IDF-weighted and L2-normalized."""
        self.expansions = restore_sparse_rows(arrays, "expansions")
        """Each sememe with its ancestors and descendants, and their coefficients."""

    def find_senses(self, term_hashes: I64) -> SparseRows:
        return self.senses.take_rows(self.words.find_ordinals(term_hashes))

    def find_sememes(self, term_hashes: I64) -> SparseRows:
        return self.word_sememes.take_rows(self.words.find_ordinals(term_hashes))

    def expand_terms(self, terms: SparseRows) -> SparseRows:
        """Return the sememes of `terms` with their ancestors and descendants, valued term weight * coefficient."""
        sememes = terms.expand_entries(self.find_sememes(terms.keys)).sum_duplicates()[0]
        return sememes.expand_entries(self.expansions.take_rows(sememes.keys)).sum_duplicates()[0]

    def get_ancestor_names(self, sememe_id: int) -> list[str]:
        """Return the names on the path from the root to `sememe_id`, or [] for a specific word."""
        return (
            self.names[_get_root_path(sememe_id, self._parents.tolist())[::-1]].tolist()
            if sememe_id < len(self.names)
            else []
        )

    def get_definition(self, sense_id: int) -> str:
        return self.definitions[sense_id].decode()


def _build_arrays(glossary: str, tree: str) -> Arrays:
    nodes = [line.split("\t") for line in tree.splitlines()]
    names, parents = [name for name, _ in nodes], [int(parent) for _, parent in nodes]
    sememe_ids: dict[str, int] = {}
    for sememe_id, name in enumerate(names):
        sememe_ids.setdefault(name, sememe_id)

    definition_ids: dict[str, int] = {}
    senses: dict[str, dict[int, None]] = defaultdict(dict)
    for line in glossary.splitlines():
        word, definition = line.split("\t")
        if term := normalize_term(word):
            senses[term][definition_ids.setdefault(definition, len(definition_ids))] = None

    parsed = [_parse_definition(definition) for definition in definition_ids]
    for _, _, name in (item for items in parsed for item in items):
        if name not in sememe_ids and not name.startswith("("):
            sememe_ids[name] = len(names)
            parents.append(len(names))
            names.append(name)
    value_ids, relation_ids = dict(sememe_ids), dict[str, int]()
    item_values = [
        [value_ids.setdefault(name, len(names) + len(value_ids)) for _, _, name in items] for items in parsed
    ]

    sememe_weights = {
        word: _compute_sememe_weights([item_values[sense] for sense in word_senses], len(names))
        for word, word_senses in senses.items()
    }
    name_senses: dict[str, list[list[int]]] = defaultdict(list)
    for name, sememe_id in sememe_ids.items():
        for term in _normalize_sememe_names(name):
            name_senses[term].append([sememe_id])
    sememe_weights |= {
        word: _compute_sememe_weights(word_senses, len(names)) for word, word_senses in name_senses.items()
    }

    word_sememes = _build_sparse_rows(list(sememe_weights.values()))
    idfs = np.log(len(sememe_weights) / (1 + np.bincount(word_sememes.keys, minlength=len(names))) + 1)
    root_paths = [_get_root_path(sememe_id, parents) for sememe_id in range(len(names))]
    return {
        **to_named_arrays("words", OrdinalMap.from_keys(hash_terms(sememe_weights))),
        **to_named_arrays("senses", SparseRows.from_lists([list(senses.get(word, ())) for word in sememe_weights])),
        **to_named_arrays("items", SparseRows.from_lists(item_values)),
        **to_named_arrays("word_sememes", word_sememes),
        **to_named_arrays(
            "profiles", word_sememes.with_values(word_sememes.values * idfs[word_sememes.keys]).normalize_l2()
        ),
        **to_named_arrays("expansions", _build_sparse_rows(_compute_expansions(root_paths))),
        "definitions": np.array([definition.encode() for definition in definition_ids]),
        "kinds": np.array([kind for items in parsed for kind, _, _ in items], np.uint8),
        "relations": np.array(
            [
                relation_ids.setdefault(relation, len(relation_ids))
                for sense_items in parsed
                for _, relation, _ in sense_items
            ],
            np.int32,
        ),
        **to_named_arrays(
            "name_words", SparseRows.from_lists([hash_terms(_normalize_sememe_names(name)).tolist() for name in names])
        ),
        "parents": np.array(parents),
        "names": np.array(names),
        "distances": _compute_distances(root_paths).ravel(),
    }


def _normalize_sememe_names(name: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(normalize_term, name.split("|")))))


def _parse_definition(definition: str) -> list[tuple[int, str, str]]:
    """Return (kind, relation, name) for each item of `definition`."""
    items: list[tuple[int, str, str]] = []
    for match in filter(None, (_ITEM_PATTERN.fullmatch(part.strip()) for part in definition.strip("{}").split(","))):
        kind = ROLE if match["role"] else SIGNED if match["sign"] else BASIC
        if kind == BASIC and all(previous_kind != FIRST for previous_kind, _, _ in items):
            kind = FIRST
        items.append((kind, match["role"] or match["sign"], match["name"]))
    return items


def _compute_sememe_weights(senses: list[list[int]], sememe_count: int) -> dict[int, float]:
    """Return, for each sememe, the fraction of `senses` that contain it."""
    counts = Counter(value for sense in senses for value in set(sense) if value < sememe_count)
    return {sememe: count / len(senses) for sememe, count in counts.items()}


def _build_sparse_rows(weights: list[dict[int, float]]) -> SparseRows:
    return SparseRows.from_lists([list(row) for row in weights]).with_values(
        [value for row in weights for value in row.values()]
    )


def _get_root_path(sememe_id: int, parents: list[int]) -> list[int]:
    """Return the sememe ids from `sememe_id` up to its root."""
    path = [sememe_id]
    while parents[path[-1]] not in path:
        path.append(parents[path[-1]])
    return path


def _collect_descendants(root_paths: list[list[int]]) -> list[list[tuple[int, int]]]:
    """Return (sememe id, distance) for every node in each sememe's subtree, including the sememe itself."""
    descendants: list[list[tuple[int, int]]] = [[] for _ in root_paths]
    for sememe, path in enumerate(root_paths):
        for distance, ancestor in enumerate(path):
            descendants[ancestor].append((sememe, distance))
    return descendants


def _compute_distances(root_paths: list[list[int]]) -> np.typing.NDArray[np.uint8]:
    """Return the square matrix of path lengths, with `CROSS_TREE_DISTANCE` between different trees."""
    distances = np.full((len(root_paths), len(root_paths)), 255, np.uint8)
    for subtree in _collect_descendants(root_paths):
        members, depths = np.array(subtree).T
        block = np.ix_(members, members)
        distances[block] = np.minimum(distances[block], depths[:, None] + depths)
    distances[distances == 255] = CROSS_TREE_DISTANCE
    return distances


def _compute_expansions(root_paths: list[list[int]]) -> list[dict[int, float]]:
    """Return the coefficients of each sememe's ancestors and descendants.

    At distance d, the coefficient is ALPHA / (d + ALPHA) times a level decay (0.5**d upward, 0.8**d downward) and,
    downward, a density factor.
    """
    expansions = []
    for path, subtree in zip(root_paths, _collect_descendants(root_paths), strict=True):
        level_sizes = Counter(distance for _, distance in subtree)
        upward = {sememe: ALPHA / (d + ALPHA) * 0.5**d for d, sememe in enumerate(path)}
        downward = {sememe: ALPHA / (d + ALPHA) * 0.8**d / level_sizes[d] ** 0.5 for sememe, d in subtree}
        expansions.append(upward | downward)
    return expansions
