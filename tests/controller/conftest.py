import random

import pytest

from ktrio.testing import Cluster
from tests.controller.memory import MemoryServer


@pytest.fixture(scope="package")
def cluster():
    """A server of their own: these tests define Widgets, and let a garbage collector loose."""
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def no_jitter(monkeypatch):
    monkeypatch.setattr(random, "uniform", lambda low, high: high)


@pytest.fixture
def server():
    return MemoryServer()


@pytest.fixture
async def configmaps(server):
    async with server.configmaps() as configmaps:
        yield configmaps
