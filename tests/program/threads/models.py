"""Models with enough work for threads, and few kernels to build."""

from pathlib import Path

import numpy as np

from control.models import branch, recurrent
from memories.models import Network, saved
from support.onnx_models import OnnxModel
from support.tflite_models import TfliteModel

SAME = {"pads": [1, 1, 1, 1]}


def bottleneck(folder: Path) -> Network:
    """int8: an inverted residual block."""
    model = TfliteModel()
    x = model.input(1, 96, 48, 16)
    x = model.add(x, model.conv(model.depthwise(model.conv(x, 96, kernel=1)), 16, kernel=1))
    return saved(model, folder, x)


def filtering(folder: Path) -> Network:
    """float32, with a function that vectors and scalars compute differently, and sums over the whole image."""
    model = OnnxModel()
    x = model.op("Tanh", model.conv(model.input(1, 2, 39, 96), 2, 32, **SAME))
    x = model.conv(model.conv(x, 32, 32, **SAME), 32, 8, (1, 1))
    return Network(model.save(folder, [model.op("Mul", x, model.op("GlobalAveragePool", x))]), model.inputs)


def batch(folder: Path) -> Network:
    model = OnnxModel()
    x = model.conv(model.conv(model.input(5, 8, 12, 12), 8, 32), 32, 16)
    return Network(model.save(folder, [x]), model.inputs)


def listening(folder: Path) -> tuple[Network, str]:
    """A wide recurrent cell and a branch after it. Also gives the flag that makes the cell's values state."""
    model = OnnxModel()
    x, hidden = model.input(3, 16, 8), model.input(1, 16, 192)
    steps, last = recurrent(model, "RNN", x, 8, 192, None, hidden)
    rising = model.op("Greater", model.op("ReduceSum", x, keepdims=0), 0.0)
    (y,) = branch(
        model, rising, lambda: [model.op("MatMul", steps, model.weights(192, 192))], lambda: [model.op("Neg", steps)]
    )
    return Network(model.save(folder, [y, last]), [np.abs(model.inputs[0])]), f"--state={hidden}={last}"
