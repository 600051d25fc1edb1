import pytest

from support import weir


@pytest.fixture(autouse=True)
def unoptimized(monkeypatch):
    """These tests are about plans, and optimizing every peel's kernel under the sanitizers takes minutes."""
    monkeypatch.setattr(weir, "SANITIZERS", f"{weir.SANITIZERS} -O0 -g0")
