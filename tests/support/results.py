"""Helpers that extract ids and scores from search results."""


def search_ids(index, query, **options):
    return [hit.id for hit in index.search(query, **{"size": 100, **options}).hits]


def search_scores(index, query, **options):
    return {hit.id: hit.score for hit in index.search(query, **{"size": 100, **options}).hits}
