"""Cases that take long, and that `make test` covers on another target."""

import os

import pytest


def skip_unless_long() -> None:
    if "WEIR_LONG" not in os.environ:
        pytest.skip("takes long; `make long` runs it")
