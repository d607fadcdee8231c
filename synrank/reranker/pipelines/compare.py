"""Pairwise text similarity: each method's published score, unmodified."""

from synrank.core.errors import ConflictError, TooLargeError
from synrank.reranker.context import ScoringContext
from synrank.reranker.requests import CompareRequest
from synrank.reranker.results import Comparison
from synrank.reranker.scoring.ranker import get_ranker
from synrank.reranker.similarity import get_similarity, load_similarities


def compare_texts(context: ScoringContext, request: CompareRequest) -> Comparison:
    texts = (request.a, request.b)
    batches = [context.mapper.analyze_texts([text]) for text in texts]

    def compute_score(method: str) -> float:
        return round(get_ranker(method).compare_texts(texts, batches, context), 6)

    if request.method != "all":
        similarity = get_similarity(request.method)
        return Comparison(
            similarity.name, compute_score(similarity.name), warnings=similarity.get_warnings(context) or None
        )
    scores: dict[str, float | None] = {}
    warnings = context.lexicons.get_hownet_warnings()
    for name in load_similarities():
        try:
            scores[name] = compute_score(name)
        except (ConflictError, TooLargeError) as error:
            scores[name] = None
            warnings.append(str(error))
    return Comparison("auto", scores["auto"] or 0.0, scores, list(dict.fromkeys(warnings)) or None)
