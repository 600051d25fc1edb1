"""A network as onnxruntime's own quantizer writes it, in each of its formats."""

import numpy as np
import onnx
import pytest
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

from support.onnx_models import OnnxModel, reference
from support.weir import compile_model, run

SHAPE = (1, 3, 12, 12)


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    model = OnnxModel(opset=21)
    same = {"pads": [1, 1, 1, 1]}
    x = model.op("Relu", model.conv(model.input(*SHAPE), 3, 16, **same))
    x = model.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    y = model.conv(model.op("LeakyRelu", model.conv(x, 16, 16, group=16, **same)), 16, 16, (1, 1))
    gate = model.op("Sigmoid", model.op("GlobalAveragePool", y))
    x = model.op("Concat", model.op("Add", x, model.op("Mul", y, gate)), x, axis=1)
    x = model.op("AveragePool", model.op("Clip", model.conv(x, 32, 48), 0.0, 6.0), kernel_shape=[2, 2], strides=[2, 2])
    x = model.op("Gemm", model.op("Flatten", x), model.weights(64, 192, spread=0.07), model.weights(64), transB=1)
    x = model.op("Add", model.op("MatMul", x, model.weights(64, 24, spread=0.1)), model.weights(24))
    path = model.save(tmp_path_factory.mktemp("network"), [x])
    stored = onnx.load(path)
    stored.ir_version = 10
    stored.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, [1, 24]))
    onnx.save(stored, path)
    return path


def image(seed):
    return np.random.default_rng(seed).standard_normal(SHAPE, np.float32)


class Images(quantization.CalibrationDataReader):
    def __init__(self):
        self.feeds = ({"x0": image(seed)} for seed in range(8))

    def get_next(self):
        return next(self.feeds, None)


def check(path, *flags):
    """A tie that falls the other way in one layer may move a result by a step or two of 255."""
    (ours,), (theirs,) = run(path, [image(0)], *flags), reference(path, [image(0)])
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=2.5 * np.ptp(theirs) / 255)


@pytest.mark.parametrize(
    ("form", "activations", "weights", "per_channel", "flags"),
    [
        (QuantFormat.QDQ, QuantType.QInt8, QuantType.QInt8, True, ["--ram", "min"]),
        (QuantFormat.QDQ, QuantType.QUInt8, QuantType.QInt8, False, ["--target", "cortex-m4"]),
        (QuantFormat.QDQ, QuantType.QUInt16, QuantType.QInt4, True, []),
        (QuantFormat.QOperator, QuantType.QInt8, QuantType.QInt8, True, ["--target", "cortex-m55"]),
        (QuantFormat.QOperator, QuantType.QUInt8, QuantType.QUInt8, False, []),
    ],
)
def test_static(network, tmp_path, form, activations, weights, per_channel, flags):
    path = tmp_path / "model.onnx"
    quantization.quantize_static(
        network, path, Images(), form, per_channel=per_channel, activation_type=activations, weight_type=weights
    )
    check(path, *flags)
    manifest = compile_model(path, tmp_path, "--target", "c")
    assert manifest["constant_bytes"] < network.stat().st_size / 3


def test_dynamic(network, tmp_path):
    path = tmp_path / "model.onnx"
    quantization.quantize_dynamic(network, path, weight_type=QuantType.QUInt8)
    check(path)
