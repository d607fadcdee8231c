"""Scoring texts that are in no index. A score depends only on the query and that one text."""

from collections.abc import Sequence

import numpy as np

from synrank.core.kernels import F64
from synrank.lexicon.analysis.token_batch import TokenBatch
from synrank.reranker.context import ScoringContext
from synrank.reranker.query.preparation import prepare_query
from synrank.reranker.scoring.ranker import get_ranker


def score_texts(
    query_text: str, texts: TokenBatch, method: str, context: ScoringContext, field_weights: Sequence[float] = ()
) -> F64:
    """Return a score from 0 to 1 for each of `texts`. `field_weights` defaults to 1 for every field."""
    ranker, query = get_ranker(method), prepare_query(query_text, context)
    return ranker.score_texts(query, texts, field_weights) if query and len(texts) else np.zeros(len(texts))
