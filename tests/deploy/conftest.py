from functools import partial

import pytest

import ktrio
from ktrio._deploy import _turn


@pytest.fixture
async def deploy(client):
    return partial(ktrio.deploy, client, name="shop")


@pytest.fixture
def no_handover(monkeypatch):
    """For tests in which the earlier deploy has certainly ended."""
    monkeypatch.setattr(_turn, "_HANDOVER", 0)
