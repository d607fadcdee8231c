"""How the candidates of a similar-documents request compare with the source document and with each other."""

import numpy as np

from synrank.core.kernels import F32
from synrank.indexer.documents.columns import Column
from synrank.indexer.engines.interface import Candidates
from synrank.lexicon.analysis.token_batch import TokenBatch
from synrank.reranker.context import ScoringContext
from synrank.reranker.response.near_duplicates import group_near_duplicates
from synrank.reranker.similarity import auto

_TOPIC_NEIGHBOR_COUNT = 16
_TOPIC_WEIGHT = 0.5


class NeighborFeatures:
    """Rows are those of the candidates. The source is one more row, the last, of `token_batch`."""

    def __init__(self, source: TokenBatch, candidates: Candidates, context: ScoringContext) -> None:
        self.source, self.candidates, self.context = source, candidates, context
        self.source_row = len(candidates.ids)
        self.token_batch = TokenBatch([*candidates.columns[Column.TOKEN_STREAM], *source.token_streams])
        self._vectors = vectors = auto.transform_texts(self.token_batch, context)
        entries = vectors.get_row_slice(self.source_row)
        self.cosines = vectors.multiply_vector(vectors.keys[entries], vectors.values[entries]).clip(max=1)[:-1]
        """The cosine with the source, by the `auto` similarity."""
        rounded_cosines = self.cosines.astype(float).round(6).tolist()
        self._nearest_rows = sorted(
            range(self.source_row), key=lambda row: (-rounded_cosines[row], candidates.ids[row])
        )
        order = [self.source_row, *self._nearest_rows]
        self.representatives = group_near_duplicates(self.token_batch, order, context)[:-1]
        """The row that represents each candidate's group of near-duplicates: the source, or its nearest member."""

    def compute_topic_scores(self) -> F32:
        """Mix each cosine with the cosine to the other nearest neighbors, which favours the topic over a rare name."""
        voter_rows = [row for row in self._nearest_rows if self.representatives[row] == row][:_TOPIC_NEIGHBOR_COUNT]
        votes = np.zeros(self.source_row + 1, np.float32)
        votes[voter_rows] = self.cosines[voter_rows]
        voters = self._vectors.take_rows(np.array(voter_rows, np.int64))
        support = self._vectors.multiply_vector(voters.keys, voters.values * votes[voter_rows].repeat(voters.lengths))
        own_votes = votes[self.representatives]  # A group of duplicates gains nothing from itself.
        other_votes = votes.sum() - own_votes
        topic_cosines = (support[:-1] - own_votes).clip(min=0) / np.maximum(other_votes, 1e-6)
        topic_cosines = np.where(other_votes > 1e-6, np.minimum(topic_cosines, 2 * self.cosines), self.cosines)
        return (1 - _TOPIC_WEIGHT) * self.cosines + _TOPIC_WEIGHT * topic_cosines
