"""CCS (Huang Xianying, Liu Yingtao and Rao Qinfei): word overlap combined with the order of common chunks."""

import numpy as np

from synrank.core.kernels import F32, I32, I64, compile_kernel
from synrank.core.ordinal_map import OrdinalMap
from synrank.core.sparse_rows import SparseRows
from synrank.lexicon.analysis.token_batch import SENTENCE_UNIT, TokenBatch
from synrank.reranker.context import ScoringContext
from synrank.reranker.similarity.interface import Scorer, Similarity

MAX_SHORT_FIELD_TOKENS = 60
"""A field with more tokens than this is split into sentences, and the best sentence's score is used."""


def transform_texts(texts: TokenBatch, context: ScoringContext) -> SparseRows:
    """Return each passage's distinct terms in order. A value of 1 marks the last term of a passage."""
    positions, offsets = texts.body_positions
    section = texts.section_offsets.searchsorted(positions, side="right")
    in_long_field = texts.section_offsets[section] - texts.section_offsets[section - 1] > MAX_SHORT_FIELD_TOKENS
    end_mask = (positions + 1 == texts.section_offsets[section]) | (
        in_long_field & (texts.get_separators(positions) == SENTENCE_UNIT)
    )
    passages, first_indices = SparseRows(
        np.append(0, end_mask.nonzero()[0] + 1), texts.body.keys, texts.body.values
    ).sum_duplicates()
    end_flags = np.zeros(len(first_indices), np.float32)
    end_flags[passages.offsets[1:] - 1] = 1
    return SparseRows(first_indices.searchsorted(offsets), passages.keys, end_flags)


def build_scorer(right: SparseRows, context: ScoringContext) -> Scorer:
    def score_rows(left: SparseRows) -> F32:
        distinct_terms = left.sum_duplicates()[0]
        vocabulary, term_ids = OrdinalMap.factorize_keys(distinct_terms.keys)
        flat_scores = _score_best_passages(
            distinct_terms.offsets,
            term_ids,
            len(vocabulary),
            right.offsets,
            vocabulary.find_ordinals(right.keys),
            right.values,
        )
        return flat_scores.reshape(len(left), len(right))

    return score_rows


@compile_kernel
def _score_best_passages(
    left_offsets: I64, left_terms: I32, vocabulary_size: int, right_offsets: I64, right_terms: I32, end_flags: F32
) -> F32:
    """Return the flattened (left, right) scores, each the maximum over the right text's passages."""
    right_count = len(right_offsets) - 1
    scores = np.zeros((len(left_offsets) - 1) * right_count, np.float32)
    positions = np.full(vocabulary_size + 1, -2, np.int64)  # The last slot is for term id -1 (in no left text).
    chunks = np.empty(vocabulary_size + 1, np.int64)
    for left_row in range(len(left_offsets) - 1):
        term_ids = left_terms[left_offsets[left_row] : left_offsets[left_row + 1]]
        for position, term_id in enumerate(term_ids):
            positions[term_id] = position
        for right_row in range(right_count):
            length = shared_count = chunk_count = 0
            previous = -2
            for entry in range(right_offsets[right_row], right_offsets[right_row + 1]):
                position = positions[right_terms[entry]]
                length += 1
                if position >= 0:
                    shared_count += 1
                    if position != previous + 1:
                        chunks[chunk_count] = position
                        chunk_count += 1
                previous = position
                if end_flags[entry]:
                    if shared_count:
                        squared_differences = squared_sums = 0.0
                        for rank, other_rank in enumerate(np.argsort(chunks[:chunk_count])):
                            squared_differences += (rank - other_rank) ** 2
                            squared_sums += (rank + other_rank + 2) ** 2
                        overlap, order = (
                            2 * shared_count / (len(term_ids) + length),
                            1 - np.sqrt(squared_differences / squared_sums),
                        )
                        score = overlap * order + (1 - overlap) * overlap
                        scores[left_row * right_count + right_row] = max(
                            scores[left_row * right_count + right_row], score
                        )
                    length = shared_count = chunk_count = 0
                    previous = -2
        for term_id in term_ids:
            positions[term_id] = -2
    return scores


METHOD = Similarity(
    "ccs", "Shared words, and the order of the chunks that they form.", transform_texts, build_scorer, blend=0.5
)
