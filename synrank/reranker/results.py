"""Response schemas. Their JSON form omits fields that have their default value."""

from typing import Any

import msgspec


class Result(msgspec.Struct, omit_defaults=True):
    def to_dict(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)


class Share(Result):
    signal: str
    score: float
    """This signal's contribution. A hit's contributions sum to its score."""
    share: float
    meaning: str


class Match(Result):
    query: str
    document: str
    via: str
    """One of word, part (of a longer word), characters, synonym, family, rule, code, sememe or vector."""
    strength: float
    through: str | None = None
    """The thesaurus code, sememes or synonym rule that produced the match."""


class Explanation(Result):
    bm25_rank: int | None
    """The 1-based rank among the candidates by word-level BM25. None if no query term matches."""
    signals: list[Share]
    matches: list[Match]


class Hit(Result):
    id: str
    score: float
    highlight: dict[str, str]
    """Escaped HTML per matching field, with matches in <mark> elements."""
    document: dict[str, Any]
    explanation: Explanation | None = None
    shared: list[str] | None = None
    """In a similar-documents result, the keywords and concepts shared with the source."""
    copies: list[str] | None = None
    """In a similar-documents result, the ids of this hit's near-duplicates."""


class SearchResult(Result):
    total: int
    total_is_exact: bool
    took_ms: float
    hits: list[Hit]
    facets: dict[str, dict[str, int]] | None = None
    warnings: list[str] | None = None


class Comparison(Result):
    method: str
    score: float
    scores: dict[str, float | None] | None = None
    """Scores by method name if `method` is all. A score is None if the method's lexicon is missing."""
    warnings: list[str] | None = None


class Scored(Result):
    index: int
    """The text's index in the request's `texts`."""
    score: float


class Keyword(Result):
    word: str
    weight: float


class TextAnalysis(Result):
    words: list[str]
    keywords: list[Keyword]
    codes: dict[str, list[str]]
    sememes: dict[str, list[str]]
    warnings: list[str] | None = None


class Sense(Result):
    code: str
    synonymous: bool
    words: list[str]


class Definition(Result):
    definition: str
    path: list[str]
    """The sememe tree path from the root to the primary sememe."""


class WordEntry(Result):
    word: str
    thesaurus: list[Sense]
    hownet: list[Definition]
    warnings: list[str] | None = None
