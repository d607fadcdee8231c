"""CD_Sim (Li Hailin and Zou Jinchuan, 2017): word similarity by the common leading levels of thesaurus codes."""

import numpy as np

from synrank.core.kernels import F32, I32, I64, Bool, compile_kernel
from synrank.lexicon.resources.thesaurus import LEVEL_COUNT
from synrank.reranker.context import ScoringContext
from synrank.reranker.similarity.keyword_matrix import create_keyword_similarity, set_identity_matches


def compute_shared_levels(left: I64, right: I64, context: ScoringContext) -> F32:
    """Return the (left, right) matrix of k1 / 5, where k1 counts the best code pair's common levels."""
    thesaurus = context.lexicons.thesaurus
    left_synsets, right_synsets = thesaurus.find_synsets(left), thesaurus.find_synsets(right)
    flat_scores = _score_common_levels(
        thesaurus.nodes,
        thesaurus.is_synonymous,
        left_synsets.offsets,
        left_synsets.keys,
        right_synsets.row_indices,
        right_synsets.keys,
        len(right),
    )
    return set_identity_matches(flat_scores, left, right)


def compute_code_distance(k1: int) -> int:
    """Return the paper's distance between two codes with `k1` common levels."""
    return 0 if k1 == LEVEL_COUNT else 9 - 2 * k1


@compile_kernel
def _score_common_levels(
    nodes: I32,
    is_synonymous: Bool,
    left_offsets: I64,
    left_synsets: I64,
    right_rows: I64,
    right_synsets: I64,
    column_count: int,
) -> F32:
    """Return the flattened (left terms, `column_count`) maximum fractions of common levels."""
    similarities = np.zeros((len(left_offsets) - 1) * column_count, np.float32)
    paths = np.empty((LEVEL_COUNT, len(right_synsets)), np.int32)
    for entry, right_synset in enumerate(right_synsets):
        for level in range(LEVEL_COUNT):
            paths[level, entry] = nodes[right_synset * LEVEL_COUNT + level]
    common_levels = np.empty(len(right_synsets), np.int32)
    for left_row in range(len(left_offsets) - 1):
        for left_synset in left_synsets[left_offsets[left_row] : left_offsets[left_row + 1]]:
            common_levels[:] = 0
            for level in range(LEVEL_COUNT if is_synonymous[left_synset] else LEVEL_COUNT - 1):
                node = nodes[left_synset * LEVEL_COUNT + level]
                for entry in range(len(right_synsets)):
                    common_levels[entry] += paths[level, entry] == node
            for entry in range(len(right_synsets)):
                cell = np.uint64(left_row * column_count + right_rows[entry])
                similarities[cell] = max(similarities[cell], np.float32(common_levels[entry]) / np.float32(LEVEL_COUNT))
    return similarities


METHOD = create_keyword_similarity(
    "cd_sim", "Keywords compared by their five-level dictionary codes.", compute_shared_levels, blend=0.4
)
