"""A five-level thesaurus: Cilin, or a user dictionary in the same format."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np

from synrank.core.decoding import read_text
from synrank.core.errors import InvalidInputError
from synrank.core.fingerprints import compute_fingerprint
from synrank.core.inverted_index import InvertedIndex
from synrank.core.kernels import F32, I32, I64, Bool, compile_kernel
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
from synrank.lexicon.statistics import load_background_statistics

CILIN = ("WordSimilarity", "data/cilin_ex.txt")
LEVEL_COUNT = 5

# Cilin uses Aa01A02= and 现代汉语分类词典 uses B03Cc04. A shorter code is a category heading and has no words.
_CODE_PATTERNS = (
    re.compile(r"([A-Z])([a-z])(\d\d)([A-Z])(\d\d)([=#@]?)"),
    re.compile(r"([A-Z])(\d\d)([A-Z])([a-z])(\d\d)([=#@]?)"),
)
_HEADING_PATTERN = re.compile(r"[A-Za-z]([a-z](\d\d[A-Z]?)?|\d\d([A-Z][a-z]?)?)?")


@dataclass
class Synset:
    path: tuple[str, ...]
    flag: str
    words: list[str] = field(default_factory=list)


class Thesaurus:
    """Synsets are identified by ordinal. Per-level tables are flat, of shape (synset count, `LEVEL_COUNT`)."""

    def __init__(self, path: Path, name: str) -> None:
        self.name = name
        self.fingerprint = compute_fingerprint(path.read_bytes())
        arrays = load_or_build_arrays(f"thesaurus-{self.fingerprint}", lambda: _build_arrays(parse_thesaurus(path)))
        self.words = restore_ordinal_map(arrays, "words")
        self.spellings = arrays["spellings"]
        self.senses = restore_sparse_rows(arrays, "senses")
        """The synsets of each word. The value is the probability of that sense given the word."""
        self.members = restore_sparse_rows(arrays, "members")
        """The words of each synset, with the same probabilities."""
        self.codes = arrays["codes"]
        self.is_synonymous = arrays["synonymous"]
        """False for a `#` synset, whose words are co-hyponyms rather than synonyms."""
        self.nodes = arrays["nodes"]
        """The node id of each synset's ancestor at each level."""
        self.sibling_indices = arrays["places"]
        """That ancestor's index among its siblings."""
        self.sibling_counts = arrays["siblings"]
        self._synonyms = restore_sparse_rows(arrays, "synonyms")
        self._synonym_synsets = arrays["synonym_lines"]

    def find_synsets(self, term_hashes: I64) -> SparseRows:
        """Return one row of (synset id, sense probability) per term, empty for an unknown term."""
        return self.senses.take_rows(self.words.find_ordinals(term_hashes))

    def get_codes(self, terms: SparseRows) -> list[list[str]]:
        """Return the unique synset codes of the terms in each row of `terms`."""
        synsets = terms.expand_entries(self.find_synsets(terms.keys)).sum_duplicates()[0]
        codes = self.codes[synsets.keys].tolist()
        return [codes[start:end] for start, end in pairwise(synsets.offsets.tolist())]

    def find_co_hyponyms(self, left_hashes: I64, right_hashes: I64) -> Bool:
        """Return a mask of shape (len(left_hashes), len(right_hashes)) of co-hyponyms, such as 美国 and 日本.

        Two terms are co-hyponyms if they share a `#` synset and no other synset.
        """
        left_synsets, right_index = self.find_synsets(left_hashes), InvertedIndex(self.find_synsets(right_hashes))
        is_synonymous = self.is_synonymous[left_synsets.keys]
        return (right_index.compute_dot_products(left_synsets.filter_entries(~is_synonymous)) > 0) & (
            right_index.compute_dot_products(left_synsets.filter_entries(is_synonymous)) == 0
        )

    def get_synset_words(self, synset_id: int) -> list[str]:
        return self.spellings[self.members.keys[self.members.get_row_slice(synset_id)]].tolist()

    def find_synonyms(
        self, term_hashes: I64, limit: int, min_strength: float
    ) -> Iterator[tuple[int, str, int, float, str]]:
        """Yield (index in `term_hashes`, synonym, its hash, strength, code).

        Each term's best `limit` synonyms are considered, and those below `min_strength` are omitted.
        """
        synonyms, ordinals = self._synonyms, self.words.find_ordinals(term_hashes)
        indices, entries = _select_synonyms(ordinals, synonyms.offsets, synonyms.values, limit, min_strength)
        synonym_ids, codes = synonyms.keys[entries], self.codes[self._synonym_synsets[entries]]
        columns = (indices, self.spellings[synonym_ids], self.words.keys[synonym_ids], synonyms.values[entries], codes)
        return zip(*[column.tolist() for column in columns], strict=True)


@compile_kernel
def _select_synonyms(ordinals: I32, offsets: I64, strengths: F32, limit: int, min_strength: float) -> tuple[I64, I64]:
    """Return the index in `ordinals` and the entry index of each selected synonym."""
    indices, entries, count = np.empty(len(ordinals) * limit, np.int64), np.empty(len(ordinals) * limit, np.int64), 0
    for index, ordinal in enumerate(ordinals):
        if ordinal >= 0:
            for entry in range(offsets[ordinal], min(offsets[ordinal] + limit, offsets[ordinal + 1])):
                indices[count], entries[count] = index, entry
                count += strengths[entry] >= min_strength
    return indices[:count], entries[:count]


def parse_thesaurus(path: Path) -> list[Synset]:
    """Parse the `code word word ...` lines of `path` into synsets."""
    synsets: dict[tuple[tuple[str, ...], int], Synset] = {}
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        code, *words = re.findall(r"[^\s,，;；、\"]+", line) or ["#"]
        match = _CODE_PATTERNS[0].fullmatch(code) or _CODE_PATTERNS[1].fullmatch(code)
        if match:
            *levels, flag = match.groups()
            # A flagged line is its own synset (Cilin has eight duplicate codes); unflagged lines merge by code.
            synset = synsets.setdefault((tuple(levels), line_number if flag else 0), Synset(tuple(levels), flag))
            synset.words = list(dict.fromkeys([*synset.words, *filter(None, map(normalize_term, words))]))
        elif synsets and not code.startswith("#") and not _HEADING_PATTERN.fullmatch(code):
            raise InvalidInputError(
                f"{path}:{line_number}: {code!r} is not a five-level code such as Aa01A02= or B03Cc04."
            )
    if not synsets:
        raise InvalidInputError(f"{path} contains no line of the form 'B03Cc04 word word ...'.")
    return list(synsets.values())


def _build_arrays(synsets: list[Synset]) -> Arrays:
    children: dict[tuple[str, ...], set[str]] = defaultdict(set)
    senses: dict[str, dict[int, float]] = defaultdict(dict)
    for ordinal, synset in enumerate(synsets):
        for level in range(LEVEL_COUNT):
            children[synset.path[:level]].add(synset.path[level])
        for position, word in enumerate(synset.words):
            # A synset lists its most typical words first, so a low position suggests a primary sense.
            senses[word][ordinal] = 1 / (1 + position) ** 0.5
    sorted_children = {parent: sorted(names) for parent, names in children.items()}
    node_ids = {parent: ordinal for ordinal, parent in enumerate(sorted_children)}
    word_ids = {word: ordinal for ordinal, word in enumerate(senses)}
    probabilities = {
        word: {synset_id: weight / sum(weights.values()) for synset_id, weight in weights.items()}
        for word, weights in senses.items()
    }
    word_synsets = SparseRows.from_lists([list(weights) for weights in probabilities.values()])
    synset_words = SparseRows.from_lists([[word_ids[word] for word in synset.words] for synset in synsets])
    edges = [(synset.path[:level], synset.path[level]) for synset in synsets for level in range(LEVEL_COUNT)]
    synonyms = _rank_synonyms(synsets, probabilities)
    return {
        **to_named_arrays(
            "synonyms",
            SparseRows.from_lists([[word_ids[member] for _, member, _ in row] for row in synonyms]).with_values(
                [weight for row in synonyms for weight, _, _ in row]
            ),
        ),
        "synonym_lines": np.array([synset_id for row in synonyms for _, _, synset_id in row], np.int32),
        **to_named_arrays("words", OrdinalMap.from_keys(hash_terms(senses))),
        **to_named_arrays(
            "senses",
            word_synsets.with_values(
                [probability for weights in probabilities.values() for probability in weights.values()]
            ),
        ),
        **to_named_arrays(
            "members",
            synset_words.with_values(
                [
                    probabilities[member][synset_id]
                    for synset_id, synset in enumerate(synsets)
                    for member in synset.words
                ]
            ),
        ),
        "spellings": np.array(list(senses)),
        "codes": np.array(["".join(synset.path) + synset.flag for synset in synsets]),
        "synonymous": np.array([synset.flag != "#" for synset in synsets]),
        "nodes": np.array(
            [node_ids.get((*parent, name), -1 - index) for index, (parent, name) in enumerate(edges)], np.int32
        ),
        "places": np.array([sorted_children[parent].index(name) for parent, name in edges], np.int32),
        "siblings": np.array([len(sorted_children[parent]) for parent, _ in edges], np.int32),
    }


def _rank_synonyms(
    synsets: list[Synset], probabilities: dict[str, dict[int, float]]
) -> list[list[tuple[float, str, int]]]:
    """Return up to 16 (strength, synonym, synset id) per word, in ascending order of IDF / strength."""
    idfs = dict(
        zip(probabilities, load_background_statistics().words.get_idf(hash_terms(probabilities)).tolist(), strict=True)
    )
    ranked_members = []
    for synset_id, synset in enumerate(synsets):
        candidates = [(probabilities[word][synset_id] * (0.5 if len(word) == 1 else 1), word) for word in synset.words]
        ranked_members.append(
            sorted(candidates, key=lambda candidate: idfs[candidate[1]] / candidate[0] ** 0.5)[:17]
            if synset.flag != "#"
            else []
        )
    synonyms = []
    for word, senses in probabilities.items():
        best: dict[str, tuple[float, str, int]] = {}
        for synset_id, probability in senses.items():
            for weight, synonym in ranked_members[synset_id]:
                if synonym != word:
                    best[synonym] = max(
                        best.get(synonym, (0.0, "", 0)), ((probability * weight) ** 0.5, synonym, synset_id)
                    )
        synonyms.append(sorted(best.values(), key=lambda item: idfs[item[1]] / item[0])[:16])
    return synonyms
