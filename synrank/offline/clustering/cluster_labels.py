"""Selection of a label, keywords and a representative document for each cluster."""

from collections.abc import Collection

import numpy as np

from synrank.core.inverted_index import InvertedIndex
from synrank.core.kernels import F64, I64
from synrank.core.ordinal_map import OrdinalMap
from synrank.core.sparse_rows import SparseRows
from synrank.reranker.context import ScoringContext

KEYWORD_COUNT = 8
_MAX_LABEL_TERMS = 3
_MAX_LABEL_LENGTH = 24


class ClusterLabeller:
    """Describes clusters from their documents' stored keywords.

    `surface_forms` maps term hashes to text; `excluded_terms` holds the query's term hashes.
    """

    def __init__(
        self,
        keywords: SparseRows,
        surface_forms: dict[int, str],
        context: ScoringContext,
        excluded_terms: Collection[int],
    ) -> None:
        self._terms, term_ids = OrdinalMap.factorize_keys(keywords.keys)
        idf = context.statistics.words.get_idf(keywords.keys)
        self._rows = SparseRows(keywords.offsets, term_ids.astype(np.int64), idf).normalize_l2()
        self._corpus_df = np.bincount(term_ids, minlength=len(self._terms))
        self._surface_forms = [surface_forms[key] for key in self._terms.keys.tolist()]
        eligible_mask = ~context.mapper.stop_words.compute_mask(self._terms.keys) & ~np.isin(
            self._terms.keys, list(excluded_terms)
        )
        self._keyword_weights: F64 = eligible_mask * np.array(
            [_compute_keyword_weight(surface_form) for surface_form in self._surface_forms]
        )
        self._used_names: set[str] = set()

    def describe_cluster(self, members: I64) -> tuple[str, list[str], int]:
        """Return a unique label, the keywords and the representative row index of the rows in `members`."""
        rows = self._rows.take_rows(members)
        pooled = SparseRows(rows.offsets[[0, -1]], rows.keys, rows.values)
        centroid, cluster_df = (
            pooled.sum_duplicates()[0],
            pooled.with_values(np.ones(len(rows.keys))).sum_duplicates()[0].values,
        )
        # Prefer terms frequent in the cluster and rare outside it. The mean weight breaks ties.
        scores = (
            cluster_df
            * cluster_df
            / self._corpus_df[centroid.keys]
            * (1 + centroid.values / cluster_df)
            * self._keyword_weights[centroid.keys]
        )
        top_indices = [
            index for index in np.argsort(-scores, kind="stable")[: 3 * KEYWORD_COUNT].tolist() if scores[index] > 0
        ]
        keywords: list[str] = []
        for surface_form in (self._surface_forms[centroid.keys[index]] for index in top_indices):
            if not any(surface_form in keyword or keyword in surface_form for keyword in keywords):
                keywords.append(surface_form)
        representative = int(members[InvertedIndex(centroid).compute_dot_products(rows)[:, 0].argmax()])
        return self._build_label(keywords), keywords[:KEYWORD_COUNT], representative

    def _build_label(self, keywords: list[str]) -> str:
        terms = keywords[:_MAX_LABEL_TERMS]
        while len(terms) > 1 and len("".join(terms)) > _MAX_LABEL_LENGTH:
            terms.pop()
        return self.make_unique(" / ".join(terms) or "Other")

    def make_unique(self, base_name: str) -> str:
        """Reserve and return `base_name`, with a numeric suffix if it is already in use."""
        name, suffix = base_name, 1
        while name in self._used_names:
            suffix += 1
            name = f"{base_name} ({suffix})"
        self._used_names.add(name)
        return name


def _compute_keyword_weight(surface_form: str) -> float:
    """Return a weight that penalizes numbers and very short terms as keywords."""
    return (
        0.05
        if surface_form[0].isdigit()
        else 0.2
        if len(surface_form) == 1 or (surface_form.isascii() and len(surface_form) == 2)
        else 1.0
    )
