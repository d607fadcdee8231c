"""Request and document limits, documented in docs/http.md."""

MAX_BODY_BYTES = 100 * 1024 * 1024
"""Applies to the decompressed body of a request that contains documents."""
MAX_QUERY_BODY_BYTES = 16 * 1024 * 1024
"""Applies to the body of any other request."""
MAX_JSON_CONTAINERS = 2_000_000
MAX_JSON_VALUES = 10_000_000
"""With `MAX_JSON_CONTAINERS`, bounds the memory of JSON that is parsed at once, which can be 25 times its text's."""
MAX_DOCUMENT_BYTES = 10 * 1024 * 1024
MAX_DOCUMENTS_PER_REQUEST = 50_000
MAX_TEXTS_PER_REQUEST = 2_000
MAX_TEXT_CHARACTERS = 1_000_000
MAX_QUERY_CHARACTERS = 20_000
MAX_NESTING_DEPTH = 32
MAX_FIELDS_PER_DOCUMENT = 5_000
MAX_VALUES_PER_DOCUMENT = 200_000
"""Counts every array element and object member."""
MAX_FIELD_NAME_CHARACTERS = 1_000
"""A field with a longer path is stored, but cannot be filtered or sorted."""
MAX_ID_BYTES = 512
"""Equals Elasticsearch's limit on `_id`."""
MAX_WINDOW = 1_000
MAX_RESULTS = 10_000
"""Limit on `from` + `size`. Equals Elasticsearch's default `index.max_result_window`."""
MAX_FILTER_CONDITIONS = 100
"""Counts every field and operator, at all levels."""
MAX_FILTER_DEPTH = 8
MAX_FILTER_VALUES = 10_000
MAX_SORT_KEYS = 5
MAX_RETURNED_FIELDS = 200
