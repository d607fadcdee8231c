"""The default method: signal fusion for queries; a cosine over words, characters and codes between documents."""

import numpy as np

from synrank.core.sparse_rows import SparseRows
from synrank.lexicon.analysis.token_batch import TokenBatch
from synrank.lexicon.resources.thesaurus import LEVEL_COUNT
from synrank.reranker.context import ScoringContext
from synrank.reranker.similarity.cosine import build_cosine_scorer, compute_tfidf_vectors
from synrank.reranker.similarity.interface import Similarity

CHARACTER_WEIGHT, SYNONYM_WEIGHT, CLASS_WEIGHT = 0.55, 0.45, 0.2
"""Feature weights, relative to 1 for words."""
_CLASS_LEVEL = 3
_CHARACTER_SALT = 0x5BD1E9955BD1E995  # Distinguishes a character's hash from the one-character word's.


def transform_texts(texts: TokenBatch, context: ScoringContext) -> SparseRows:
    """Return unit vectors over words, characters, synsets and thesaurus classes."""
    characters = texts.character_counts
    weights = context.statistics.characters.compute_tfidf(characters)
    characters = SparseRows(characters.offsets, characters.keys ^ _CHARACTER_SALT, weights).normalize_l2(
        CHARACTER_WEIGHT
    )
    feature_blocks = [compute_tfidf_vectors(texts, context), characters]
    if thesaurus := context.thesaurus:
        keywords = texts.keywords.with_values(context.statistics.words.get_idf(texts.keywords.keys)).normalize_l2()
        if context.synonym_map.protected:
            keywords = keywords.filter_entries(context.synonym_map.protected_hashes.find_ordinals(keywords.keys) < 0)
        synsets = keywords.expand_entries(thesaurus.find_synsets(keywords.keys))
        classes = thesaurus.nodes[synsets.keys * LEVEL_COUNT + _CLASS_LEVEL - 1]
        feature_blocks.append(
            synsets.with_values(SYNONYM_WEIGHT * synsets.values)
            .filter_entries(thesaurus.is_synonymous[synsets.keys])
            .sum_duplicates()[0]
        )
        feature_blocks.append(
            SparseRows(synsets.offsets, -1 - classes.astype(np.int64), CLASS_WEIGHT * synsets.values).sum_duplicates()[
                0
            ]
        )
    return SparseRows.concatenate_columns(feature_blocks).normalize_l2()


METHOD = Similarity(
    "auto",
    "A fusion of words, characters, synonyms and related meanings.",
    transform_texts,
    build_cosine_scorer,
    blend=0.0,
)
