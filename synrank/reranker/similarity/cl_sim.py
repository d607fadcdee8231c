"""CL_Sim (Tian Jiule and Zhao Wei, 2010): word similarity by the level and distance at which two codes diverge."""

import math

import numpy as np

from synrank.core.kernels import F32, I32, I64, Bool, compile_kernel
from synrank.lexicon.resources.thesaurus import LEVEL_COUNT
from synrank.reranker.context import ScoringContext
from synrank.reranker.similarity.keyword_matrix import create_keyword_similarity, set_identity_matches

_LEVEL_FACTORS = (0.1, 0.65, 0.8, 0.9, 0.96)


def compute_branch_similarity(left: I64, right: I64, context: ScoringContext) -> F32:
    """Return the (left, right) matrix of CL_Sim, maximized over each term pair's synsets."""
    thesaurus = context.lexicons.thesaurus
    left_synsets, right_synsets = thesaurus.find_synsets(left), thesaurus.find_synsets(right)
    tables = (thesaurus.nodes, thesaurus.sibling_indices, thesaurus.sibling_counts, thesaurus.is_synonymous)
    return set_identity_matches(
        _score_branches(
            *tables,
            left_synsets.row_indices,
            left_synsets.keys,
            right_synsets.row_indices,
            right_synsets.keys,
            len(left),
            len(right),
        ),
        left,
        right,
    )


@compile_kernel
def _score_branches(
    nodes: I32, sibling_indices: I32, sibling_counts: I32, is_synonymous: Bool,
    left_rows: I64, left_synsets: I64, right_rows: I64, right_synsets: I64,
    row_count: int, column_count: int,
) -> F32:  # fmt: skip
    similarities = np.zeros(row_count * column_count, np.float32)
    for row, synset in zip(left_rows, left_synsets):  # noqa: B905
        for column, right_synset in zip(right_rows, right_synsets):  # noqa: B905
            level = 0
            while (
                level < LEVEL_COUNT and nodes[synset * LEVEL_COUNT + level] == nodes[right_synset * LEVEL_COUNT + level]
            ):
                level += 1
            if level == 0:
                score = _LEVEL_FACTORS[0]
            elif level == LEVEL_COUNT:
                score = 1.0 if is_synonymous[synset] else 0.5
            else:
                branch_count = sibling_counts[synset * LEVEL_COUNT + level]
                distance = max(
                    1,
                    abs(
                        sibling_indices[synset * LEVEL_COUNT + level]
                        - sibling_indices[right_synset * LEVEL_COUNT + level]
                    ),
                )
                score = (
                    _LEVEL_FACTORS[level]
                    * math.cos(branch_count * math.pi / 180)
                    * (branch_count - distance + 1)
                    / branch_count
                )
            similarities[row * column_count + column] = max(similarities[row * column_count + column], score)
    return similarities


METHOD = create_keyword_similarity(
    "cl_sim", "Keywords compared by Tian and Zhao's Cilin measure.", compute_branch_similarity, blend=0.4
)
