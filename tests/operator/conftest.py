import pytest

from tests.operator.support import define_apps


@pytest.fixture
async def apps(client):
    """With one App, `a`."""
    apps = await define_apps(client)
    await apps.create({"metadata": {"name": "a"}})
    return apps
