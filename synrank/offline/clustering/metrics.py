"""External cluster validation metrics."""

from collections.abc import Sequence

from synrank.reranker.results import Result


class Quality(Result):
    entropy: float
    """The size-weighted mean of each cluster's label entropy, in bits."""
    purity: float
    nmi: float


def compute_quality(labels: Sequence[str], clusters: Sequence[int]) -> Quality:
    """Return the entropy, purity and NMI of `clusters` against the true `labels`."""
    from scipy.stats import entropy
    from sklearn.metrics.cluster import contingency_matrix, normalized_mutual_info_score

    counts = contingency_matrix(labels, clusters)  # Shape (labels, clusters).
    mean_entropy = entropy(counts, base=2, axis=0) @ counts.sum(axis=0) / len(labels)
    purity = counts.max(axis=0).sum() / len(labels)
    nmi = normalized_mutual_info_score(labels, clusters)
    return Quality(*(round(float(value), 4) for value in (mean_entropy, purity, nmi)))
