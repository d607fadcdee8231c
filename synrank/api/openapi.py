"""Generation of /openapi.json from the types that validate requests."""

import re
import typing
from collections.abc import Sequence
from typing import Any

import msgspec
from flask import Response

import synrank
from synrank.api.endpoints import Endpoint, get_query_string_types
from synrank.indexer.documents.value_parsing import Scalar
from synrank.reranker.requests import FILTERS_SCHEMA_REFERENCE, Condition

Json = dict[str, Any]
_PATH_PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>")
_EXAMPLES = {"name": "demo", "id": "health-01", "word": "医生"}


def build_openapi_document(endpoints: Sequence[Endpoint]) -> Json:
    documented_endpoints = [endpoint for endpoint in endpoints if endpoint.documented]
    response_types = [typing.get_type_hints(endpoint.view)["return"] for endpoint in documented_endpoints]
    schema_types = [
        schema_type
        for endpoint, response_type in zip(documented_endpoints, response_types, strict=True)
        for schema_type in (endpoint.body or Any, Any if response_type is Response else response_type)
    ]
    (condition_schema, *schemas), components = msgspec.json.schema_components(
        [Scalar | list[Scalar] | Condition, *schema_types], ref_template="#/components/schemas/{name}"
    )
    components["Filters"] = _build_filters_schema(condition_schema)
    paths: dict[str, Json] = {}
    for endpoint, body_schema, response_schema in zip(documented_endpoints, schemas[0::2], schemas[1::2], strict=True):
        for method in endpoint.methods:
            operation: Json = {
                "summary": endpoint.view.__doc__,
                "parameters": [
                    {
                        "name": name,
                        "in": "path",
                        "required": True,
                        "schema": {"type": "string"},
                        "example": _EXAMPLES[name],
                    }
                    for name in _PATH_PARAMETER.findall(endpoint.rule)
                ],
                "responses": {
                    "200": {
                        "description": "Success",
                        **({"content": _build_json_content(response_schema)} if response_schema else {}),
                    },
                    "default": {
                        "description": "An error that names the field and the remedy",
                        "content": _build_json_content({"type": "object"}),
                    },
                },
            }
            if endpoint.body and method == "GET":
                operation["parameters"] += _build_query_parameters(endpoint.body, components[endpoint.body.__name__])
            elif endpoint.body:
                operation["requestBody"] = {"required": True, "content": _build_json_content(body_schema)}
            elif endpoint.rule.endswith("_bulk"):
                operation["requestBody"] = {"content": {"application/x-ndjson": {"schema": {"type": "string"}}}}
            paths.setdefault(_PATH_PARAMETER.sub(r"{\1}", endpoint.rule), {})[method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "synrank", "version": synrank.__version__},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
        "security": [{"key": []}, {}],
    }


def _build_filters_schema(condition_schema: Json) -> Json:
    filter_list = {"type": "array", "items": FILTERS_SCHEMA_REFERENCE}
    return {
        "title": "Filters",
        "type": "object",
        "properties": {"$and": {**filter_list, "minItems": 1}, "$or": filter_list, "$not": FILTERS_SCHEMA_REFERENCE},
        "additionalProperties": condition_schema,
    }


def _build_json_content(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}


def _build_query_parameters(target_type: Any, schema: Json) -> list[Json]:
    encodings = get_query_string_types(target_type)
    return [
        {
            "name": "q" if name == "query" else name,
            "in": "query",
            "required": name in schema.get("required", ()),
            **({"content": _build_json_content(field)} if encodings.get(name) == "json" else {"schema": field}),
        }
        for name, field in schema["properties"].items()
    ]
