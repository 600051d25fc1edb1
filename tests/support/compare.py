"""Random inputs, and the comparison of Weir's outputs with an oracle's."""

import numpy as np
from numpy.typing import DTypeLike


def random_array(random: np.random.Generator, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Floats are standard normal, integers of up to 16 bits span their type, and wider ones stay small."""
    kind = np.dtype(dtype)
    if kind.kind == "f":
        return random.standard_normal(shape).astype(kind)
    if kind.kind == "b":
        return np.asarray(random.random(shape) < 0.5)
    low, high = (np.iinfo(kind).min, np.iinfo(kind).max) if kind.itemsize <= 2 else (-20, 20)
    return random.integers(low, high, shape, kind, endpoint=True)


def assert_same(got: list[np.ndarray], expected: list[np.ndarray], names: list[str]) -> None:
    """Integers must be equal, and floats close. The message lists every output that differs."""
    faults = []
    for name, ours, theirs in zip(names, got, expected, strict=True):
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            faults.append(f"{name}: {ours.dtype}{ours.shape} should be {theirs.dtype}{theirs.shape}")
            continue
        exact = theirs.dtype.kind != "f"
        wrong = ours != theirs if exact else ~np.isclose(ours, theirs, rtol=1e-4, atol=2e-5, equal_nan=True)
        if wrong.any():
            faults.append(f"{name}: {wrong.sum()} of {wrong.size}, {ours[wrong][:4]} should be {theirs[wrong][:4]}")
    assert not faults, "\n".join(faults)
