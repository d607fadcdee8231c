import pytest

from tests.support.processes import create_synrank_server


@pytest.fixture(scope="session")
def server(home, demo):
    """`synrank serve` with two workers."""
    with create_synrank_server(home) as process:
        yield process
