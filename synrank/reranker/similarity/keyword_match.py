"""Li Pei's text similarity: the fraction of keywords that have a near-synonym in the other text."""

import numpy as np

from synrank.reranker.similarity.keyword_matrix import create_keyword_similarity
from synrank.reranker.similarity.zw_sim import compute_sense_similarity

_MATCH_THRESHOLD = 0.92

METHOD = create_keyword_similarity(
    "keyword_match",
    "The share of keywords with a partner whose ZW_Sim is above 0.92.",
    compute_sense_similarity,
    blend=0.4,
    uses_hownet=True,
    transform_scores=lambda similarities: (similarities > _MATCH_THRESHOLD).astype(np.float32),
)
