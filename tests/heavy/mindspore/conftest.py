import pytest


@pytest.fixture(autouse=True)
def away_from_the_checkout(monkeypatch, tmp_path):
    """MindSpore's compiler writes `rank_0/` into the working directory."""
    monkeypatch.chdir(tmp_path)
