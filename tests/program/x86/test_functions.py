"""The errors of exp and its kin in vectors, which docs/cpus.md states."""

import math
from pathlib import Path

import numpy as np

from support.onnx_models import OnnxModel
from support.weir import run

SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-45, 1e-38, 3e38, -3e38, 88.7, 88.8, -86.9, -200, 1, -1, 4]

# With the exact function, and the largest error in units of the last place.
FUNCTIONS = {
    "Exp": (np.exp, 1.5),
    "Elu": (lambda x: np.where(x < 0, np.expm1(x), x), 2),
    "Tanh": (np.tanh, 3),
    "Erf": (np.vectorize(math.erf), 3),
    "Log": (np.log, 1.5),
}


def test_errors_over_all_exponents(tmp_path: Path, target: str) -> None:
    random = np.random.default_rng(0)
    anything = random.integers(0, 2**32, 1 << 17, np.uint32).view(np.float32)
    x = np.concatenate(
        [SPECIAL, anything[~np.isnan(anything)], random.normal(0, 2, 1 << 17), random.uniform(-90, 90, 1 << 16)]
    )
    x = x[: len(x) // 16 * 16].astype(np.float32)
    model = OnnxModel()
    given = model.input_of(x)
    outputs = run(model.save(tmp_path, [model.op(name, given) for name in FUNCTIONS]), [x], target)
    for got, (name, (exact, allowed)) in zip(outputs, FUNCTIONS.items(), strict=True):
        with np.errstate(all="ignore"):
            want = exact(x.astype(np.float64))
            rounded = want.astype(np.float32)
        finite = np.isfinite(rounded)
        np.testing.assert_array_equal(got[~finite], rounded[~finite], name)
        errors = np.abs(got[finite] - want[finite])
        ulps = np.where(errors < 2e-38, 0, errors / np.spacing(np.abs(rounded[finite])))
        assert ulps.max() <= allowed, f"{name}({x[finite][ulps.argmax()]})"
