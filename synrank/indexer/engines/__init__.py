"""Storage engines: an embedded index, or an Elasticsearch or OpenSearch cluster."""
