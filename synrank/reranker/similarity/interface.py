"""The `Similarity` interface and its block-wise all-pairs scoring."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from synrank.core.kernels import F32, I64
from synrank.core.parallel import map_in_threads
from synrank.core.sparse_rows import SparseRows
from synrank.lexicon.analysis.token_batch import TokenBatch
from synrank.reranker.context import ScoringContext

Scorer = Callable[[SparseRows], F32]
"""Maps left rows to a (left, right) score matrix; the right rows are fixed when the scorer is built."""
TermSimilarity = Callable[[I64, I64, ScoringContext], F32]
"""Maps left and right term hashes to a (left, right) similarity matrix."""

_BLOCK_CELLS = 2_000_000


@dataclass(frozen=True)
class Similarity:
    name: str
    summary: str
    transform_texts: Callable[[TokenBatch, ScoringContext], SparseRows]
    """Vectorizes texts. Each row depends only on its text, so a corpus can be processed in batches."""
    build_scorer: Callable[[SparseRows, ScoringContext], Scorer]
    blend: float
    """The default first-stage weight in a search: the minimum at which the method matches BM25's quality."""
    term_similarity: TermSimilarity | None = None
    """Set by methods that align terms. Used for explanations."""
    uses_hownet: bool = False
    is_batch_dependent: bool = False
    """Whether a text's score depends on the other texts in its batch."""

    def compute_matrix(self, left: TokenBatch, right: TokenBatch, context: ScoringContext) -> F32:
        return self.build_scorer(self.transform_texts(right, context), context)(self.transform_texts(left, context))

    def build_block_scorer[T](
        self, right: SparseRows, context: ScoringContext
    ) -> Callable[[SparseRows, Callable[[I64, F32], T]], Iterator[T]]:
        """Return a function that scores left rows against `right` on all cores, in bounded memory.

        It takes the left rows and a reducer, and yields `reducer(row_indices, scores)` for each block of rows.
        """
        scorer = self.build_scorer(right, context)
        block_size = min(256, max(1, _BLOCK_CELLS // max(len(right), 1)))

        def score_blocks(left: SparseRows, reducer: Callable[[I64, F32], T]) -> Iterator[T]:
            def score_block(start: int) -> T:
                row_indices = np.arange(start, min(start + block_size, len(left)))
                return reducer(row_indices, scorer(left.take_rows(row_indices)))

            return map_in_threads(score_block, range(0, max(len(left), 1), block_size))

        return score_blocks

    def validate_lexicons(self, context: ScoringContext) -> None:
        """Raise the error that scoring would raise if a required lexicon is missing."""
        self.build_scorer(self.transform_texts(TokenBatch([]), context), context)

    def get_warnings(self, context: ScoringContext) -> list[str]:
        return context.lexicons.get_hownet_warnings() if self.uses_hownet else []
