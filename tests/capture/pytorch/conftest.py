import pytest


@pytest.fixture(params=["copied", "shared"])
def keeping(request, monkeypatch):
    """Small results are copied and large ones shared. Tests have small ones, so they try both."""
    if request.param == "shared":
        monkeypatch.setattr("graphwidget.tensors.torch.small.MAX_BYTES", 0)
    return request.param
