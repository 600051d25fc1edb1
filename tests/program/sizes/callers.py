"""Models for the tests of how a caller gives and gets sizes."""

from pathlib import Path

import numpy as np

from support.onnx_models import OnnxModel

JOINED = "--dim=n=0..9", "--dim=m=1..5"


def joined(folder: Path, n: str = "n", m: str = "m") -> Path:
    """From x0[n, 4] and x1[m, 4] to a product of (n + m) x 3 and a sum of 4."""
    model = OnnxModel()
    x, y = (model.input_of(model.weights(1, 4), [name, 4]) for name in (n, m))
    both = model.op("Concat", x, y, axis=0)
    return model.save(
        folder, [model.op("MatMul", both, model.weights(4, 3)), model.op("ReduceSum", both, [0], keepdims=0)]
    )


def rows(*counts: int) -> list[np.ndarray]:
    random = np.random.default_rng(sum(counts))
    return [random.standard_normal((count, 4)).astype(np.float32) for count in counts]


def positives(folder: Path) -> Path:
    """From x0[n, 4] to its negation, and to the 2 x ? coordinates of its positive elements."""
    model = OnnxModel()
    x = model.input_of(model.weights(1, 4), ["n", 4])
    return model.save(folder, [model.op("Neg", x), model.op("NonZero", model.op("Greater", x, 0.0))])


def added(folder: Path) -> Path:
    """x0[n, 4] + x1[m, 4], which requires that n equals m."""
    model = OnnxModel()
    return model.save(folder, [model.op("Add", *(model.input_of(model.weights(1, 4), [name, 4]) for name in "nm"))])
