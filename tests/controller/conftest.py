import random

import pytest

from tests.controller.memory import MemoryServer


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
