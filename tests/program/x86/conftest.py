import platform

import pytest


@pytest.fixture(params=["x86-avx2", "x86-avx512bw", "x86-avx512"])
def target(request: pytest.FixtureRequest) -> str:
    """The flag. On a machine without AVX-512, that code runs through SIMDe."""
    if platform.machine() != "x86_64":
        pytest.skip("needs an x86 machine")
    return f"--target={request.param}"
