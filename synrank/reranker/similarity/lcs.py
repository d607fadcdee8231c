"""The longest common subsequence (LCS) of words: 2 * LCS length / (L1 + L2)."""

from array import array

import numpy as np

from synrank.core.errors import TooLargeError
from synrank.core.kernels import F32
from synrank.core.sparse_rows import SparseRows
from synrank.reranker.context import ScoringContext
from synrank.reranker.similarity.interface import Scorer, Similarity

_MAX_TEXT_TOKENS = 150_000


def build_scorer(right: SparseRows, context: ScoringContext) -> Scorer:
    from rapidfuzz.distance import LCSseq
    from rapidfuzz.process import cdist

    right_sequences = _to_sequences(right)

    def score_rows(left: SparseRows) -> F32:
        if int(left.lengths.max(initial=0)) * int(right.lengths.max(initial=0)) > _MAX_TEXT_TOKENS**2:
            raise TooLargeError(
                f"lcs takes quadratic time, and compares two texts of at most {_MAX_TEXT_TOKENS:,} words. Use auto.",
                "method",
            )
        lcs_lengths = cdist(_to_sequences(left), right_sequences, scorer=LCSseq.similarity, dtype=np.int32)
        return (2 * lcs_lengths / np.maximum(left.lengths[:, None] + right.lengths, 1)).astype(np.float32)

    return score_rows


def _to_sequences(rows: SparseRows) -> list[array[int]]:
    """Return each row's term hashes as an `array`, which needs no Python object per term."""
    return [array("q", rows.keys[rows.get_row_slice(row)].tobytes()) for row in range(len(rows))]


METHOD = Similarity(
    "lcs", "The longest common subsequence of words.", lambda texts, _: texts.body, build_scorer, blend=0.4
)
