"""The Python package, as the build folder holds it."""

import pytest


def require_package() -> None:
    pytest.importorskip("weir._native", reason="needs a build with -DWEIR_PYTHON=ON, as `make test` makes")
