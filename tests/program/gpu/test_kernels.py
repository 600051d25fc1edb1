"""The hand-written kernels on devices, against NumPy."""

from pathlib import Path

import numpy as np
import pytest

from support.compare import assert_same, random_array
from support.weir import compile_model, run

KERNELS = Path(__file__).parent / "kernels"


def box(x):
    padded = np.pad(x, 1, "edge")
    return sum(padded[i : i + x.shape[0], j : j + x.shape[1]] for i in range(3) for j in range(3))


MEANINGS = {
    "blur": lambda x: box(box(x)),
    "center": lambda x: x * 3 - (x - x.max(1, keepdims=True)).sum(1, np.int32, keepdims=True),
    "oversize": lambda x: x[:, ::-1] + 699,
    "plain": lambda x: (x[::-1] + np.resize([5, -2, 7], 300)).cumsum(dtype=np.int32),
    "product": lambda a, b: a.astype(np.int32) @ b,
    "rejoin": lambda x: np.outer([1, 2], x.sum(0, np.int32)[:1:-1]).astype(np.int32).ravel(),
    "steps": lambda x: x[:, 11] + np.array([[8], [7], [7]], np.int32),
    "transpose": lambda x: x.T,
    "tree": lambda x: x.sum(1, np.int32),
}


@pytest.mark.parametrize("name", MEANINGS)
def test_kernel(tmp_path, device, name):
    path = KERNELS / f"{name}.weir"
    random = np.random.default_rng(0)
    inputs = [random_array(random, it["shape"], it["dtype"]) for it in compile_model(path, tmp_path, device)["inputs"]]
    assert_same(run(path, inputs, device), [MEANINGS[name](*inputs)], [name])
