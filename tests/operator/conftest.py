import random

import pytest

from ktrio.testing import Cluster


@pytest.fixture(scope="package")
def cluster():
    """A server of their own: these tests define Widgets, and let a garbage collector loose."""
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def no_jitter(monkeypatch):
    monkeypatch.setattr(random, "uniform", lambda low, high: high)
