"""ONNX's and onnxruntime's quantized operators, against onnxruntime."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from quantized.models import QuantizedModel
from support.weir import weir


def four_bit(model, element_type, *shape):
    low = -8 if element_type == TensorProto.INT4 else 0
    name = f"nibbles{len(model.graph.initializer)}"
    values = model.random.integers(low, low + 16, shape).ravel().tolist()
    model.graph.initializer.append(helper.make_tensor(name, element_type, shape, values))
    return name


def scales(model, *shape):
    return model.random.uniform(0.01, 0.05, shape).astype(np.float32)


def test_quantizers_and_dequantizers_are_exact(tmp_path):
    model = QuantizedModel()
    x = model.input(3, 7)
    ties = model.input_of(np.array([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 1e30, -1e30], np.float32))
    for dtype in (np.int8, np.uint8, np.int16, np.uint16):
        model.op("QuantizeLinear", ties, 1.0, dtype(3))
        for shape, spread in (((), {}), ((3,), {"axis": 0}), ((7,), {}), ((3, 3), {"axis": -1, "block_size": 3})):
            parameters = scales(model, *shape), model.stored(*shape, dtype=dtype)
            model.op("DequantizeLinear", model.op("QuantizeLinear", x, *parameters, **spread), *parameters, **spread)
    model.op("QuantizeLinear", x, model.input_of(scales(model, 7)))
    model.op("QuantizeLinear", x, 0.01, output_dtype=TensorProto.INT16)
    model.op("DequantizeLinear", model.input(3, 7, dtype=np.int32), scales(model, 7))
    for element_type in (TensorProto.INT4, TensorProto.UINT4):
        weights, zero_points = four_bit(model, element_type, 7, 5), four_bit(model, element_type, 2, 5)
        model.op(
            "MatMul", x, model.op("DequantizeLinear", weights, scales(model, 2, 5), zero_points, axis=0, block_size=4)
        )
    for data in (x, model.op("Abs", x), model.op("Sub", x, x)):
        model.multi_op("DynamicQuantizeLinear", 3, data)
    model.check(tmp_path)


def test_integer_products_are_exact(tmp_path):
    model = QuantizedModel(np.uint8)
    image, matrix, zero = model.input(1, 4, 6, 7, dtype=np.uint8), model.input(2, 5, 18, dtype=np.uint8), np.uint8(93)
    for zero_point in (None, zero, model.input_of(np.array(zero))):
        model.op("ConvInteger", image, model.stored(6, 2, 3, 3), zero_point, np.uint8(101), pads=[1, 0, 2, 1], group=2)
        model.op("MatMulInteger", matrix, model.stored(18, 9), zero_point, model.stored(9))
    model.op("MatMulInteger", matrix, model.input(18, 3, dtype=np.uint8), zero, zero)
    model.check(tmp_path)


def test_products_with_float_results(tmp_path):
    model = QuantizedModel(np.uint8)
    x, weights, bias = model.input(3, 40), model.stored(40, 6), model.weights(6)
    model.microsoft("DynamicQuantizeMatMul", x, weights, scales(model, 6) / 8, model.stored(6), bias)
    stored, scale, zero_point = model.operand(3, 40)
    model.microsoft("MatMulIntegerToFloat", stored, weights, scale, scales(model, 6), zero_point, model.stored(6), bias)
    model.microsoft("QGemm", stored, scale, zero_point, weights, *model.parameters(1))
    form = {"K": 40, "N": 6, "block_size": 16}
    model.microsoft(
        "MatMulNBits", x, model.stored(6, 3, 8), scales(model, 6, 3), model.stored(6, 2), None, bias, **form
    )
    model.microsoft("MatMulNBits", x, model.stored(6, 3, 16), scales(model, 6, 3) / 8, bits=8, **form)
    model.check(tmp_path)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_qlinear_operators(tmp_path, dtype):
    model = QuantizedModel(dtype)
    image, other, matrix = model.operand(1, 6, 7, 9), model.operand(6, 1, 9), model.operand(12, 20)
    middle = np.full(8, model.limits.max // 2 + model.limits.min // 2 + 1, dtype)
    filters = [model.stored(8, 6, 3, 3), scales(model, 8) / 20, middle]
    bias = model.random.integers(-9999, 9999, 8, np.int32)
    last = model.operand(1, 7, 9, 6)
    outputs = [
        model.op("QLinearConv", *image, *filters, *model.parameters(8), bias, pads=[1, 1, 1, 1], strides=[2, 1]),
        model.op("QLinearMatMul", *matrix, model.stored(20, 8), scales(model, 8) / 9, middle, *model.parameters(8)),
        model.op("QLinearMatMul", *matrix, *model.operand(2, 20, 5), *model.parameters(40)),
        model.microsoft(
            "QGemm",
            *matrix,
            model.stored(8, 20),
            scales(model, 8) / 9,
            middle,
            bias,
            *model.parameters(8),
            transB=1,
            alpha=0.75,
        ),
        model.microsoft("QLinearConv", *last, *filters, *model.parameters(8), bias, channels_last=1),
        model.microsoft("QLinearAdd", *image, *other, *model.parameters(6)),
        model.microsoft("QLinearMul", *image, *other, *model.parameters(6)),
        model.microsoft("QLinearAveragePool", *image, *model.parameters(3), kernel_shape=[3, 2], pads=[1, 0, 1, 1]),
        model.microsoft("QLinearAveragePool", *last, *model.parameters(3), kernel_shape=[2, 2], channels_last=1),
        model.microsoft("QLinearGlobalAveragePool", *image, *model.parameters(2), channels_last=0),
        model.microsoft("QLinearConcat", *model.parameters(4), *image, *model.operand(1, 2, 7, 9), axis=1),
        model.microsoft("QLinearSigmoid", *image, *model.parameters(2)),
        model.microsoft("QLinearLeakyRelu", *image, *model.parameters(3), alpha=0.2),
        model.microsoft("QLinearSoftmax", *matrix, 1 / 256, dtype(model.limits.min), opset=13),
        model.microsoft("QLinearSoftmax", *other, 1 / 256, dtype(model.limits.min), opset=11, axis=1),
        model.microsoft("QLinearWhere", model.input(7, 1, dtype=bool), *image, *other, *model.parameters(4)),
    ]
    model.check_steps(tmp_path, outputs)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda m, x: m.op("QuantizeLinear", x, 0.1, four_bit(m, TensorProto.INT4)), "the type INT4 is not supported"),
        (
            lambda m, x: m.op("QuantizeLinear", x, 0.1, output_dtype=TensorProto.FLOAT8E5M2),
            "FLOAT8E5M2 is not supported",
        ),
        (lambda m, x: m.op("QuantizeLinear", x, scales(m, 3)), "the scale must have the shape 4"),
        (lambda m, x: m.op("QuantizeLinear", x, scales(m, 3, 3), block_size=2), "the scale must have the shape 3x2"),
        (lambda m, x: m.op("DequantizeLinear", x, 0.1), "quantized float32 values are not supported"),
        (lambda m, x: m.op("DequantizeLinear", m.stored(3), 0.1, np.uint8(1)), "the zero point must be int8"),
    ],
)
def test_refusals(tmp_path, build, message):
    model = QuantizedModel()
    build(model, model.input(3, 4))
    done = weir("plan", model.save(tmp_path))
    assert done.returncode == 1
    assert message in done.stderr
