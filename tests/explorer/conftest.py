import pytest

from tests.explorer.support import define_things


@pytest.fixture
async def site(cluster, client):
    """The cluster, once it has Things."""
    await define_things(client)
    return cluster
