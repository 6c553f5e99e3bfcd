import pytest

from ktrio._model import _model


@pytest.fixture(params=[-1, 10**9], ids=["whole", "field by field"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(_model, "_THOROUGH", request.param)
