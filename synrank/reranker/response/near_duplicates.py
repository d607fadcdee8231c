"""Grouping documents that are near-duplicates of one another."""

import numpy as np

from synrank.core.kernels import I64
from synrank.lexicon.analysis.token_batch import TokenBatch
from synrank.reranker.context import ScoringContext
from synrank.reranker.similarity import overlap

MIN_DUPLICATE_OVERLAP = 0.85
"""The fraction of terms that near-duplicates share. It ignores IDF, because reprints make their own terms common."""
_SAMPLE_MASK = 0x700
_MIN_SAMPLE_OVERLAP = 0.5
_MIN_SAMPLE_SIZE = 16
_REPRESENTATIVE_BATCH_SIZE = 16


def group_near_duplicates(batch: TokenBatch, order: list[int], context: ScoringContext) -> I64:
    """Return each row's representative: the first row in `order` of which it is a near-duplicate, or else itself."""
    representatives, terms = np.arange(len(batch)), overlap.transform_texts(batch, context)
    # Comparing all terms is slow, so one in eight selects the candidate pairs. A short document is always compared.
    sample = terms.filter_entries(terms.keys & _SAMPLE_MASK == 0)
    is_candidate_pair = overlap.build_scorer(sample, context)(sample) >= _MIN_SAMPLE_OVERLAP
    np.fill_diagonal(is_candidate_pair, (sample.lengths < _MIN_SAMPLE_SIZE) & (terms.lengths > 0))
    rows = np.array(order)[is_candidate_pair[order].any(axis=1)]
    while len(rows):
        leading_rows = rows[:_REPRESENTATIVE_BATCH_SIZE]
        overlaps = overlap.build_scorer(terms.take_rows(leading_rows), context)(terms.take_rows(rows))
        is_duplicate, is_ungrouped = overlaps >= MIN_DUPLICATE_OVERLAP, np.ones(len(rows), bool)
        for index, representative in enumerate(leading_rows.tolist()):
            if is_ungrouped[index]:
                representatives[rows[is_ungrouped & is_duplicate[:, index]]] = representative
                is_ungrouped &= ~is_duplicate[:, index]
        rows = rows[is_ungrouped]
    return representatives
