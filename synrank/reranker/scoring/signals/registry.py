"""The definition and registration of signals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from synrank.core.kernels import F32
from synrank.reranker.scoring.match_features import MatchFeatures

type SignalFunction = Callable[[MatchFeatures], F32]
"""Returns a value from 0 to 1 for each candidate."""
type LexiconName = Literal["thesaurus", "hownet", "vectors"]


@dataclass(frozen=True)
class Signal:
    summary: str
    """The `meaning` that an explanation shows."""
    compute: SignalFunction
    lexicon: LexiconName | None
    """The optional lexicon that the signal needs."""
    is_pointwise: bool
    """Whether a candidate's value is independent of the other candidates."""
    min_weight: float
    """The lower bound in fitting, for a behaviour that users expect and test sets hardly reward."""


SIGNALS: dict[str, Signal] = {}


def register_signal(
    name: str, summary: str, *, lexicon: LexiconName | None = None, is_pointwise: bool = True, min_weight: float = 0
) -> Callable[[SignalFunction], SignalFunction]:
    """Return a decorator that registers a signal. `name` is a contract: it keys replies and stored weights."""

    def add_signal(compute: SignalFunction) -> SignalFunction:
        SIGNALS[name] = Signal(summary, compute, lexicon, is_pointwise, min_weight)
        return compute

    return add_signal
