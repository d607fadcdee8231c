"""The subset of Elasticsearch's API that bulk-loading clients use."""
