"""Explanations: a hit's score contributions, and how each query term matched."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from synrank.core.kernels import F32, I64
from synrank.reranker.response.shared_meanings import find_shared_code, find_shared_sememes
from synrank.reranker.results import Explanation, Match, Share
from synrank.reranker.scoring.boosts import BOOST
from synrank.reranker.scoring.match_features import MatchFeatures
from synrank.reranker.scoring.ranker import FIRST_STAGE, Contributions
from synrank.reranker.scoring.signals import SIGNALS
from synrank.reranker.scoring.term_similarity import (
    compute_code_similarity,
    compute_keyword_similarities,
    compute_sememe_similarity,
    compute_summary_vectors,
)
from synrank.reranker.scoring.weights import LEARNED_SIGNALS
from synrank.reranker.similarity.interface import Similarity

_MIN_SHOWN_SIMILARITY = 0.3
_SIGNAL_SIMILARITIES = {"cd_sim": ("code", compute_code_similarity), "hownet": ("sememe", compute_sememe_similarity)}


class Explainer:
    def __init__(
        self, features: MatchFeatures, contributions: Contributions, bm25_order: Sequence[int], similarity: Similarity
    ) -> None:
        """`bm25_order` lists the rows that have a query term, by descending BM25. `similarity` is the ranker's."""
        self._features, self._contributions, self._similarity = features, contributions, similarity
        self._bm25_ranks = {row: rank for rank, row in enumerate(bm25_order, 1)}
        self._summaries = {name: signal.summary for name, signal in SIGNALS.items()} | {
            FIRST_STAGE: "BM25 on words, characters and pairs, with synonyms.",
            BOOST: "The request's boosts.",
            similarity.name: similarity.summary,
            **LEARNED_SIGNALS,
        }

    def explain_hit(self, row: int) -> Explanation:
        scores = {name: float(values[row]) for name, values in self._contributions.items() if values[row] > 0}
        total = sum(scores.values())
        shares = [
            Share(name, round(score, 6), round(score / total, 4), self._summaries[name])
            for name, score in sorted(scores.items(), key=lambda item: -item[1])
        ]
        term_ids = self._features.query.content_term_ids
        matches = [match for term_id in term_ids for match in self._describe_matches(row, term_id)]
        return Explanation(self._bm25_ranks.get(row), shares, matches)

    def _describe_matches(self, row: int, term_id: int) -> Iterator[Match]:
        features, query, matches = self._features, self._features.query, self._features.matches
        query_form, occurrences = query.surface_forms[term_id], matches.occurrences
        if features.exact_tf[row, term_id]:
            start = occurrences.offsets[row]
            position = occurrences.positions[start + (occurrences.ordinals[start:] == term_id).argmax()]
            yield Match(query_form, self._get_surface_form(position), "word", 1.0)
        elif query.phrase_expansions and matches.phrase_ids[row, term_id] >= 0:
            phrase = query.phrase_expansions[matches.phrase_ids[row, term_id]]
            yield Match(query_form, phrase.text, "rule" if phrase.rule else "word", 1.0, phrase.rule)
        elif (occurrence_index := matches.best_expansions.occurrence_indices[row, term_id]) >= 0:
            expansion = matches.get_expansion(occurrence_index)
            document_form = self._get_surface_form(occurrences.positions[occurrence_index])
            yield Match(query_form, document_form, expansion.kind, round(expansion.strength, 3), expansion.code)
        else:
            counts, term = (
                dict(zip(query.characters, matches.characters.singles[row], strict=True)),
                query.terms[term_id],
            )
            if query.is_expanded and (shared_characters := "".join(filter(counts.get, term))):
                via = "part" if features.is_substring[row, term_id] else "characters"
                yield Match(query_form, shared_characters, via, round(len(shared_characters) / len(term), 3))
            yield from self._describe_related_terms(row, term_id)

    def _describe_related_terms(self, row: int, term_id: int) -> Iterator[Match]:
        features, query = self._features, self._features.query
        for via, positions, offsets, matrix in self._similarity_matrices:
            similarities = matrix[term_id, offsets[row] : offsets[row + 1]]
            if len(similarities) and (strength := float(similarities.max())) >= _MIN_SHOWN_SIMILARITY:
                position = positions[offsets[row] + similarities.argmax()]
                term_hashes = np.append(
                    query.term_hashes[term_id], features.token_batch.hash_tokens(np.array([position]))
                )
                describe_link = {"code": find_shared_code, "sememe": find_shared_sememes}.get(via)
                link = describe_link(term_hashes, features.context.lexicons) if describe_link else None
                yield Match(
                    query.surface_forms[term_id], self._get_surface_form(position), via, round(strength, 3), link
                )

    @cached_property
    def _similarity_matrices(self) -> list[tuple[str, I64, I64, F32]]:
        """(via, positions, row offsets, query-by-position similarities) for each lexicon that was scored."""
        features, similarity = self._features, self._similarity
        if similarity.term_similarity:
            term_similarities = [("sememe" if similarity.uses_hownet else "code", similarity.term_similarity)]
        else:
            term_similarities = [entry for name, entry in _SIGNAL_SIMILARITIES.items() if name in self._contributions]
        matrices = [
            (via, *features.token_batch.keyword_positions, compute_keyword_similarities(features, term_similarity))
            for via, term_similarity in term_similarities
        ]
        if "vectors" in self._contributions:
            summaries = features.compute_once(compute_summary_vectors)
            matrices.append(("vector", summaries.positions, summaries.rows.offsets, summaries.similarities))
        return matrices

    def _get_surface_form(self, position: int) -> str:
        return self._features.token_batch.get_surface_forms(np.array([position], np.int64))[0]
