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
    low, high = (np.iinfo(kind).min, np.iinfo(kind).max) if kind.itemsize <= 2 else (max(-20, np.iinfo(kind).min), 20)
    return random.integers(low, high, shape, kind, endpoint=True)


def extreme_array(random: np.random.Generator, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """The values of a type that most often break code, each about as often, in a random order."""
    kind = np.dtype(dtype)
    if kind.kind == "b":
        return random.integers(0, 256, shape, np.uint8).view(kind)
    if kind.kind in "iu":
        low, high = np.iinfo(kind).min, np.iinfo(kind).max
        values = [v for v in (low, low + 1, -(2**31), -1, 0, 1, 64, 2**31, high - 1, high) if low <= v <= high]
    else:
        values = [np.nan, np.inf, -np.inf, 3e38, -3e38, 2.0**31, -(2.0**31), 2.0**63, 1e-45, 0.0, -0.0, 0.5, -1.0]
    with np.errstate(over="ignore"):
        return random.permutation(
            np.resize(random.permutation(np.array(values, kind)), np.prod(shape, dtype=int))
        ).reshape(shape)


def assert_same(got: list[np.ndarray], expected: list[np.ndarray], names: list[str], scaled: bool = False) -> None:
    """Integers must be equal, and floats close: if `scaled`, beside the largest. The message lists all that differ."""
    faults = []
    for name, ours, theirs in zip(names, got, expected, strict=True):
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            faults.append(f"{name}: {ours.dtype}{ours.shape} should be {theirs.dtype}{theirs.shape}")
            continue
        exact = theirs.dtype.kind != "f"
        margin = 2e-5 * (np.abs(theirs).max(initial=1) if scaled and not exact else 1)
        wrong = ours != theirs if exact else ~np.isclose(ours, theirs, rtol=1e-4, atol=margin, equal_nan=True)
        if wrong.any():
            faults.append(f"{name}: {wrong.sum()} of {wrong.size}, {ours[wrong][:4]} should be {theirs[wrong][:4]}")
    assert not faults, "\n".join(faults)
