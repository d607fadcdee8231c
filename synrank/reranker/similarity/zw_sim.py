"""ZW_Sim (Liu Qun and Li Sujian, 2002): sense similarity over four kinds of definition item in HowNet's sememe tree."""

import numpy as np

from synrank.core.kernels import F32, I32, I64, U8, compile_kernel, inline_kernel
from synrank.core.ordinal_map import OrdinalMap
from synrank.lexicon.resources.hownet.sememes import ALPHA
from synrank.reranker.context import ScoringContext
from synrank.reranker.similarity.keyword_matrix import create_keyword_similarity, set_identity_matches

_BETAS = (0.5, 0.2, 0.17, 0.13)
_UNMATCHED_SIMILARITY = 0.2


def compute_sense_similarity(left: I64, right: I64, context: ScoringContext) -> F32:
    """Return the (left, right) matrix of ZW_Sim, maximized over each term pair's senses."""
    hownet = context.lexicons.require_hownet()
    left_senses, right_senses = hownet.find_senses(left), hownet.find_senses(right)
    distinct_senses, columns = OrdinalMap.factorize_keys(right_senses.keys)  # Deduplicate shared definitions.
    tables = (
        hownet.distances,
        len(hownet.names),
        hownet.items.offsets,
        hownet.items.keys,
        hownet.kinds,
        hownet.relations,
    )
    return set_identity_matches(
        _score_best_senses(
            *tables,
            left_senses.offsets,
            left_senses.keys,
            distinct_senses.keys,
            right_senses.row_indices,
            columns,
            len(right),
        ),
        left,
        right,
    )


@inline_kernel
def _compare_items(distances: U8, sememe_count: int, left_item: int, right_item: int) -> float:
    """Return the similarity of two definition items. Values below `sememe_count` are sememes; others are words."""
    if left_item < sememe_count and right_item < sememe_count:
        return ALPHA / (distances[left_item * sememe_count + right_item] + ALPHA)
    return (
        _UNMATCHED_SIMILARITY
        if left_item < sememe_count or right_item < sememe_count
        else 1.0 * (left_item == right_item)
    )


@compile_kernel
def _score_best_senses(
    distances: U8, sememe_count: int, item_offsets: I64, values: I64, kinds: U8, relations: I32,
    left_offsets: I64, left_senses: I64, distinct_senses: I64, right_rows: I64, columns: I32, column_count: int,
) -> F32:  # fmt: skip
    """Return the flattened (left terms, `column_count`) maximum sense similarities."""
    similarities = np.zeros((len(left_offsets) - 1) * column_count, np.float32)
    scores = np.empty(len(distinct_senses), np.float32)
    for row in range(len(left_offsets) - 1):
        for sense in left_senses[left_offsets[row] : left_offsets[row + 1]]:
            start, end = item_offsets[sense], min(item_offsets[sense + 1], item_offsets[sense] + 63)
            for column, right_sense in enumerate(distinct_senses):
                right_start, right_end = (
                    item_offsets[right_sense],
                    min(item_offsets[right_sense + 1], item_offsets[right_sense] + 63),
                )
                total, product = 0.0, 1.0
                for kind in range(len(_BETAS)):
                    # Bit sets of this kind's unmatched items. Pairs are matched greedily, most similar first.
                    left_mask = right_mask = left_count = right_count = 0
                    for entry in range(start, end):
                        left_mask |= (kinds[entry] == kind) << (entry - start)
                        left_count += kinds[entry] == kind
                    for entry in range(right_start, right_end):
                        right_mask |= (kinds[entry] == kind) << (entry - right_start)
                        right_count += kinds[entry] == kind
                    matched_sum, pair_count = 0.0, 0
                    while left_mask and right_mask:
                        best_score, best_i, best_j = -1.0, 0, 0
                        for i in range(end - start):
                            if not left_mask >> i & 1:
                                continue
                            for j in range(right_end - right_start):
                                if right_mask >> j & 1 and relations[start + i] == relations[right_start + j]:
                                    score = _compare_items(
                                        distances, sememe_count, values[start + i], values[right_start + j]
                                    )
                                    if score > best_score:
                                        best_score, best_i, best_j = score, i, j
                        if best_score < 0:
                            break
                        left_mask, right_mask = left_mask & ~(1 << best_i), right_mask & ~(1 << best_j)
                        matched_sum, pair_count = matched_sum + best_score, pair_count + 1
                    unmatched_count = left_count + right_count - 2 * pair_count
                    product *= (
                        (matched_sum + _UNMATCHED_SIMILARITY * unmatched_count) / (pair_count + unmatched_count)
                        if pair_count + unmatched_count
                        else 1.0
                    )
                    total += _BETAS[kind] * product
                scores[column] = total
            for entry, column in enumerate(columns):
                similarities[row * column_count + right_rows[entry]] = max(
                    similarities[row * column_count + right_rows[entry]], scores[column]
                )
    return similarities


METHOD = create_keyword_similarity(
    "zw_sim", "Keywords compared by Liu and Li's HowNet measure.", compute_sense_similarity, blend=0.4, uses_hownet=True
)
