"""Route declarations, shared by Flask, the permission check and /openapi.json."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import msgspec.inspect
from flask import current_app, request

from synrank.api.access import Permission
from synrank.api.bodies import read_body
from synrank.api.errors import format_native_error
from synrank.client.client import Client
from synrank.core import limits
from synrank.core.errors import SynrankError
from synrank.core.parsing import convert_value, decode_json, parse_json


@dataclass(frozen=True)
class Endpoint:
    """A route. The docstring and return type of `view` are its OpenAPI summary and response schema."""

    methods: list[str]
    rule: str
    permission: Permission
    view: Callable[..., Any]
    body: Any
    documented: bool
    format_error: Callable[[SynrankError], Any]


@dataclass
class Routes:
    """The routes of one wire format, which share an error format."""

    format_error: Callable[[SynrankError], Any] = format_native_error
    endpoints: list[Endpoint] = field(default_factory=list)

    def add_route[View: Callable[..., Any]](
        self, methods: str, rule: str, permission: Permission, body: Any = None, *, documented: bool = True
    ) -> Callable[[View], View]:
        def register_view(view: View) -> View:
            self.endpoints.append(
                Endpoint(methods.split(), rule, permission, view, body, documented, self.format_error)
            )
            return view

        return register_view


def get_client() -> Client:
    return current_app.extensions["synrank.client"]


def parse_request[T](target_type: type[T]) -> T:
    """Parse the JSON body, or the query string of a GET or HEAD request, as `target_type`."""
    if request.method not in ("GET", "HEAD"):
        return decode_json(read_body(request, limits.MAX_QUERY_BODY_BYTES) or b"{}", target_type)
    encodings = get_query_string_types(target_type)  # type: ignore[arg-type]
    values: dict[str, Any] = {}
    for name, arguments in request.args.lists():
        if encodings.get(name) == "json":
            values[name] = parse_json(arguments[-1], name)
        elif encodings.get(name) == "list":
            values[name] = [item for argument in arguments for item in argument.split(",") if item]
        elif name != "key":
            values["query" if name == "q" else name] = arguments[-1]
    return convert_value(values, target_type, from_strings=True)


@functools.cache
def get_query_string_types(target_type: Any) -> dict[str, str]:
    """Map each collection field of `target_type` to its query string encoding: "list" (comma-separated) or "json"."""
    encodings = {}
    for field_info in msgspec.inspect.type_info(target_type).fields:  # type: ignore[attr-defined]
        field_type = getattr(field_info.type, "type", field_info.type)
        field_type = next(
            (member for member in getattr(field_type, "types", ()) if isinstance(member, msgspec.inspect.ListType)),
            field_type,
        )
        if isinstance(field_type, msgspec.inspect.ListType | msgspec.inspect.DictType):
            encodings[field_info.encode_name] = (
                "list" if isinstance(getattr(field_type, "item_type", None), msgspec.inspect.StrType) else "json"
            )
    return encodings
