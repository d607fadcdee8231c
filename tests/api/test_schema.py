"""Property-based tests of every route, generated from /openapi.json."""

import hypothesis
import pytest
import schemathesis
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

import synrank
from synrank.api.access import Access
from synrank.api.app import ENDPOINTS, create_app
from synrank.api.openapi import build_openapi_document


@schemathesis.serializer("application/x-ndjson")
def serialize_ndjson(_, value):
    return str(value).encode("utf-8", "replace")


@pytest.fixture(scope="module")
def service(home, sample, tmp_path_factory):
    home_directory = tmp_path_factory.mktemp("schema")
    (home_directory / "lexicons").symlink_to(home / "lexicons")
    client = synrank.Client(home=home_directory)
    return client, create_app(client, Access())


@pytest.fixture(scope="module")
def openapi(service):
    return schemathesis.openapi.from_wsgi("/openapi.json", service[1])


@pytest.mark.parametrize(
    ("path", "method"),
    [
        (path, method)
        for path, operations in build_openapi_document(ENDPOINTS)["paths"].items()
        for method in operations
    ],
)
@hypothesis.settings(max_examples=25, suppress_health_check=list(hypothesis.HealthCheck))
@hypothesis.given(data=st.data())
def test_responses_conform_to_schema_without_5xx(openapi, service, sample, path, method, data):
    operation = openapi[path][method]
    case = data.draw(st.one_of([operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]))
    if not service[0].catalog.find_index("demo"):
        service[0].index("demo").add(sample[::5])
    if "{name}" in path and data.draw(st.integers(0, 4)):
        case.path_parameters["name"] = "demo"  # Otherwise nearly every request returns 404.
    case.call_and_validate(checks=[not_a_server_error, response_schema_conformance])
