"""Native API routes for search and the other read-only operations."""

from flask import Response, after_this_request, current_app, g, request

from synrank.api.endpoints import Routes, get_client, parse_request
from synrank.api.public_keys import PublicKey
from synrank.api.readers import get_reader
from synrank.core.errors import ForbiddenError
from synrank.offline.requests import ClassifyRequest, ClusterRequest
from synrank.offline.results import Classification, Clustering
from synrank.reranker.requests import AnalyzeRequest, CompareRequest, SearchRequest, SimilarRequest
from synrank.reranker.results import Comparison, SearchResult, TextAnalysis, WordEntry
from synrank.reranker.similarity import load_similarities

routes = Routes()


@routes.add_route("POST GET", "/v1/indexes/<name>/search", "scoped", SearchRequest)
def search_index(name: str) -> SearchResult:
    """Search an index."""
    return get_reader(name).run_search(parse_request(SearchRequest))


@routes.add_route("POST GET", "/v1/indexes/<name>/similar", "public", SimilarRequest)
def find_similar_documents(name: str) -> SearchResult:
    """Find documents similar to a given one. This is the only route that accepts a public key."""
    key = g.restriction
    if not isinstance(key, PublicKey):
        return get_reader(name).run_similar(parse_request(SimilarRequest))

    origin = request.headers.get("origin")
    if origin and not key.allows_origin(origin):
        raise ForbiddenError("This key is not for this site.")

    @after_this_request
    def add_headers(response: Response) -> Response:
        response.vary.update(["Origin", *(() if "key" in request.args else ("Authorization", "X-API-Key"))])
        if origin:
            response.access_control_allow_origin = origin
        if response.status_code == 200 and request.method == "GET":
            response.headers["Cache-Control"] = f"public, max-age={key.cache_seconds}"
        return response

    current_app.extensions["synrank.access"].public_keys.count_request(key, request.remote_addr or "")
    return key.redact_result(get_reader(name).run_similar(key.restrict_request(parse_request(SimilarRequest))))


@routes.add_route("POST", "/v1/indexes/<name>/clusters", "scoped", ClusterRequest)
def cluster_documents(name: str) -> Clustering:
    """Cluster a query's results, given ids, or a whole index of up to 10,000 documents."""
    return get_reader(name).run_clustering(parse_request(ClusterRequest), bounded=True)


@routes.add_route("POST", "/v1/indexes/<name>/classify", "scoped", ClassifyRequest)
def classify_documents(name: str) -> Classification:
    """Label texts from the index's labelled documents."""
    return get_reader(name).run_classification(parse_request(ClassifyRequest), bounded=True)


@routes.add_route("POST", "/v1/similarity", "read", CompareRequest)
def compare_texts() -> Comparison:
    """Compare two texts."""
    body = parse_request(CompareRequest)
    return get_client().compare(body.a, body.b, body.method, index=body.index)


@routes.add_route("POST", "/v1/analyze", "read", AnalyzeRequest)
def analyze_text() -> TextAnalysis:
    """Get a text's words, keywords, codes and sememes."""
    body = parse_request(AnalyzeRequest)
    return get_client().analyze(body.text, keywords=body.keywords, size=body.size, index=body.index)


@routes.add_route("GET", "/v1/words/<path:word>", "read")
def look_up_word(word: str) -> WordEntry:
    """Look up a word's senses in the thesaurus and in HowNet."""
    return get_client().look_up(word)


@routes.add_route("GET", "/v1/methods", "read")
def list_methods() -> dict[str, str]:
    """List each method's name and description."""
    return {name: method.summary for name, method in load_similarities().items()}
