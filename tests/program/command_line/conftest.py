from pathlib import Path

import pytest

from command_line.models import sum_and_difference


@pytest.fixture
def pair(tmp_path: Path) -> Path:
    """A model that gives x + y and x - y."""
    return sum_and_difference(tmp_path / "pair.onnx")


@pytest.fixture
def out(tmp_path: Path) -> Path:
    """A folder that does not exist yet."""
    return tmp_path / "out"
