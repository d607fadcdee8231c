"""Headers and fields shared by the responses of the Elasticsearch-compatible routes."""

from typing import Any

from flask import Response

from synrank.api.bodies import create_json_response

Json = dict[str, Any]

PRODUCT_HEADER = {"X-Elastic-Product": "Elasticsearch"}
"""The official clients reject a successful response without this header."""

SHARD_SUMMARY = {"total": 1, "successful": 1, "failed": 0}


def build_response(body: Json, status: int = 200) -> Response:
    response = create_json_response(body, status)
    response.headers.update(PRODUCT_HEADER)
    return response
