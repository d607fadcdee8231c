"""The statistics, analyser, synonym rules and lexicons that scoring depends on."""

from dataclasses import dataclass

from synrank.core.errors import ConflictError
from synrank.indexer.artifacts import Artifact
from synrank.indexer.catalog import OpenIndex, cache_per_index
from synrank.indexer.documents.mapper import DocumentMapper
from synrank.lexicon.registry import LexiconRegistry
from synrank.lexicon.resources.hownet.sememes import HowNet
from synrank.lexicon.resources.semantic_space import SemanticSpace
from synrank.lexicon.resources.synonym_map import SynonymMap, Vocabulary
from synrank.lexicon.resources.thesaurus import Thesaurus
from synrank.lexicon.resources.word_vectors import WordVectors
from synrank.lexicon.statistics import CollectionStatistics, load_background_statistics


@dataclass(frozen=True)
class ScoringContext:
    mapper: DocumentMapper
    statistics: CollectionStatistics
    synonym_map: SynonymMap
    index: OpenIndex | None = None

    @classmethod
    def from_index(cls, index: OpenIndex) -> ScoringContext:
        return cls(index.mapper, index.collection_statistics, index.synonym_map, index)

    @classmethod
    def from_lexicons(cls, lexicons: LexiconRegistry) -> ScoringContext:
        """Create a context with background statistics, for texts outside any index."""
        document_mapper = DocumentMapper(lexicons)
        return cls(document_mapper, load_background_statistics(), SynonymMap(Vocabulary(), document_mapper.analyzer))

    @property
    def lexicons(self) -> LexiconRegistry:
        return self.mapper.lexicons

    # These properties, used by `auto`, return None if the lexicon is disabled or not installed.

    @property
    def thesaurus(self) -> Thesaurus | None:
        return None if "thesaurus" in self.synonym_map.disabled else self.lexicons.thesaurus

    @property
    def hownet(self) -> HowNet | None:
        return None if "hownet" in self.synonym_map.disabled else self.lexicons.hownet

    @property
    def vectors(self) -> WordVectors | None:
        return None if "vectors" in self.synonym_map.disabled else self.lexicons.vectors

    def require_space(self) -> SemanticSpace:
        """Return the index's semantic space, or else the global one. Raise `ConflictError` if neither exists."""
        space = (_load_space(self.index) if self.index else None) or self.lexicons.space
        if space is None:
            command = f"synrank space {self.index.name}" if self.index else "synrank space --definitions FILE"
            raise ConflictError(f"This method needs a semantic space. Run '{command}' first.", "method")
        return space


@cache_per_index(Artifact.SPACE)
def _load_space(index: OpenIndex) -> SemanticSpace | None:
    data = index.read_artifact(Artifact.SPACE)
    return SemanticSpace.from_bytes(data) if data else None
