"""Each ONNX operator against onnxruntime. A model holds many variants, since each costs a C compile."""

from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

from support.onnx_models import OnnxModel

LAST = np.iinfo(np.int64).max


def test_convolutions(tmp_path: Path) -> None:
    model = OnnxModel()
    x = model.input(2, 6, 9, 8)
    model.conv(x, 6, 5, pads=[1, 1, 1, 1])
    model.conv(x, 6, 17, (1, 1))
    model.conv(x, 6, 4, (3, 2), strides=[2, 3], pads=[0, 2, 1, 0], kernel_shape=[3, 2])
    model.conv(x, 6, 3, dilations=[2, 3], auto_pad="VALID")
    model.conv(x, 6, 4, (2, 4), auto_pad="SAME_UPPER", strides=[2, 1])
    model.conv(x, 6, 4, (2, 4), auto_pad="SAME_LOWER", strides=[2, 1])
    for groups, channels in [(2, 4), (6, 6), (6, 12)]:
        model.conv(x, 6, channels, group=groups, pads=[1, 1, 1, 1])
    model.op("Conv", x, model.input(2, 6, 1, 3))
    model.conv(model.input(1, 3, 20), 3, 4, (5,), strides=[2], pads=[2, 1])
    model.conv(model.input(1, 2, 4, 5, 6), 2, 3, (2, 3, 2), pads=[1, 0, 1, 0, 1, 1])
    model.check(tmp_path)


def test_pools(tmp_path: Path) -> None:
    model = OnnxModel(opset=19)
    x = model.input(2, 3, 7, 10)
    for window in [
        {"kernel_shape": [2, 2], "strides": [2, 2]},
        {"kernel_shape": [3, 3], "pads": [1, 0, 1, 2]},
        {"kernel_shape": [2, 3], "strides": [2, 2], "ceil_mode": 1, "pads": [0, 1, 0, 1]},
        {"kernel_shape": [2, 2], "strides": [2, 3], "ceil_mode": 1, "pads": [1, 0, 1, 0]},
        {"kernel_shape": [2, 3], "strides": [2, 2], "auto_pad": "SAME_LOWER"},
        {"kernel_shape": [3, 2], "dilations": [2, 3], "pads": [2, 1, 1, 1]},
    ]:
        model.op("MaxPool", x, **window)
        model.op("AveragePool", x, **window)
        model.op("AveragePool", x, count_include_pad=1, **window)
    model.op("MaxPool", model.input(1, 2, 9), kernel_shape=[3], strides=[2])
    model.op("GlobalAveragePool", x)
    model.op("GlobalMaxPool", x)
    model.check(tmp_path)


def test_matrix_products(tmp_path: Path) -> None:
    model = OnnxModel()
    for left, right in [
        ((3, 7), (7, 18)),
        ((2, 1, 3, 7), (4, 7, 5)),
        ((7,), (2, 7, 5)),
        ((2, 3, 7), (7,)),
        ((7,), (7,)),
    ]:
        x = model.input(*left)
        model.op("MatMul", x, model.weights(*right))
        model.op("MatMul", x, model.input(*right))
    x = model.input(4, 6)
    model.op("Gemm", x, model.weights(9, 6), model.weights(9), transB=1)
    model.op("Gemm", x, model.weights(4, 5), model.input(6, 1), transA=1, alpha=0.5, beta=-2.0)
    model.op("Gemm", x, model.weights(6, 3))
    model.check(tmp_path)


def test_functions_of_one_element(tmp_path: Path) -> None:
    model = OnnxModel(opset=20)
    x = model.input_of(np.float32([*np.linspace(-8, 8, 65), -60, 60]))
    for kind in ("Abs", "Ceil", "Erf", "Exp", "Floor", "Log", "Neg", "Reciprocal", "Round", "Sign", "Sqrt", "Identity"):
        model.op(kind, x)
    for kind in ("Relu", "Sigmoid", "Tanh", "HardSwish", "Softplus", "Softsign", "Mish", "Gelu", "Dropout"):
        model.op(kind, x)
    for kind in ("LeakyRelu", "Elu", "Celu", "Selu", "HardSigmoid", "ThresholdedRelu"):
        model.op(kind, x)
        model.op(kind, x, alpha=0.3)
    model.op("Gelu", x, approximate="tanh")
    model.op("Clip", x, -1.0, 2.5)
    model.op("Clip", x, None, model.input())
    model.check(tmp_path)


def test_nan_is_kept(tmp_path: Path) -> None:
    model = OnnxModel()
    x = model.input_of(np.float32([np.nan, 1, -1, np.inf] * 5))
    y = model.input_of(np.float32([0, np.nan, 2, -np.inf] * 5))
    model.op("Relu", x)
    model.op("Clip", x, 0.0, 6.0)
    model.op("IsNaN", x)
    for kind in ("Min", "Max"):
        model.op(kind, x, y)
        model.op(kind, x, 0.5)
    model.check(tmp_path)


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int64])
def test_arithmetic_and_logic(tmp_path: Path, dtype: type) -> None:
    model = OnnxModel()
    x, y = model.input(2, 3, 5, dtype=dtype), model.input(3, 1, dtype=dtype)
    divisors = np.array([3, -2, 7, -5, 1], dtype)
    for kind in ("Add", "Sub", "Mul"):
        model.op(kind, x, y)
    model.op("Div", x, divisors)
    model.op("Min", x, y, divisors)
    model.op("Max", x, y, divisors)
    if dtype == np.float32:
        model.op("Sum", x, y, divisors)
        model.op("Mean", x, y, divisors)
        model.op("PRelu", x, y)
        for exponent in (2.0, 3, -1.0, y):
            model.op("Pow", x, exponent)
    else:
        model.op("Mod", x, divisors)
    tests = [model.op(kind, x, y) for kind in ("Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal")]
    other = model.input(5, dtype=np.bool_)
    for kind in ("And", "Or", "Xor"):
        model.op(kind, tests[0], other)
    model.op("Where", model.op("Not", other), x, y)
    for to in (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT8, TensorProto.INT64, TensorProto.BOOL):
        model.op("Cast", x, to=to)
    model.op("CastLike", other, x)
    model.check(tmp_path)


@pytest.mark.parametrize("opset", [11, 18])
def test_reductions(tmp_path: Path, opset: int) -> None:
    model = OnnxModel(opset)
    x = model.input(3, 4, 5)
    for kind in ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"):
        operands, attributes = ([[-1, 0]], {}) if opset == 18 else ([], {"axes": [-1, 0]})
        model.op("Reduce" + kind, x, *operands, keepdims=0, **attributes)
        model.op("Reduce" + kind, x)
    if opset == 18:
        model.op("ReduceSum", x, noop_with_empty_axes=1)
        model.op("ReduceLogSumExp", model.op("Mul", x, 200.0), [1])
    model.check(tmp_path)


def test_index_of_extreme(tmp_path: Path) -> None:
    model = OnnxModel()
    x = model.input_of(model.random.integers(0, 3, (4, 9)).astype(np.float32))
    for kind in ("ArgMax", "ArgMin"):
        model.op(kind, x)
        model.op(kind, x, axis=-1, keepdims=0)
        model.op(kind, x, axis=1, select_last_index=1)
    model.check(tmp_path)


@pytest.mark.parametrize("opset", [9, 17])
def test_softmax_and_normalizations(tmp_path: Path, opset: int) -> None:
    model = OnnxModel(opset)
    x = model.input(2, 3, 4, 5)
    for kind in ("Softmax", "LogSoftmax"):
        model.op(kind, x)
        model.op(kind, model.op("Mul", x, 50.0), axis=2)
    scale, shift, mean = (model.weights(3) for _ in range(3))
    model.op("BatchNormalization", x, scale, shift, mean, np.abs(model.weights(3)), epsilon=0.01, momentum=0.9)
    model.op("InstanceNormalization", x, scale, shift)
    if opset >= 17:
        model.op("LayerNormalization", x, model.weights(5))
        model.op("LayerNormalization", x, model.weights(4, 5), model.weights(4, 5), axis=2, epsilon=0.1)
    model.check(tmp_path)


def test_movement(tmp_path: Path) -> None:
    model = OnnxModel(opset=19)
    x = model.input(1, 8, 4, 6)
    model.op("Reshape", x, [0, 0, -1, 3])
    for axis in (0, 2, -1, 4):
        model.op("Flatten", x, axis=axis)
    model.op("Squeeze", x)
    model.op("Squeeze", model.op("Unsqueeze", x, [-1, 2]), [0, 2])
    model.op("Transpose", x)
    model.op("Transpose", x, perm=[0, 2, 3, 1])
    model.op("Expand", model.input(3, 1), [2, 1, 4])
    model.op("Tile", x, [2, 1, 1, 2])
    model.op("SpaceToDepth", x, blocksize=2)
    for mode in ("DCR", "CRD"):
        model.op("DepthToSpace", x, blocksize=2, mode=mode)
    for mode in ("constant", "edge", "reflect", "wrap"):
        model.op("Pad", x, [0, 0, 1, 3, 0, 2, 3, 0], mode=mode)
    model.op("Pad", x, [2, -1, -2, 1], model.input(), [-1, 1])
    model.check(tmp_path)


def test_slices_and_joins(tmp_path: Path) -> None:
    model = OnnxModel()
    x = model.input(3, 7, 5)
    model.op("Slice", x, [1, -4], [LAST, -1])
    model.op("Slice", x, [-1, 0], [-LAST, 100], [1, -1], [-2, 3])
    model.op("Slice", x, [-100], [-LAST], [2], [-1])
    empty = model.op("Slice", x, [4], [2], [1])
    model.op("Concat", x, empty, model.weights(3, 2, 5), x, model.input(3, 1, 5), axis=-2)
    model.multi_op("Split", 3, x, axis=1, num_outputs=3)
    model.multi_op("Split", 2, x, [1, 4], axis=-1)
    model.op("Gather", x, -1, axis=1)
    model.op("Gather", x, [[0, 2], [1, -3]])
    model.op("Gather", x, model.input_of(np.int64([4, -5, 0])), axis=2)
    model.op("Gather", model.weights(10, 4), model.input_of(np.int32([[9, 3]])))
    model.check(tmp_path)


def test_attributes_that_later_became_inputs(tmp_path: Path) -> None:
    model = OnnxModel(opset=7)
    x = model.input(1, 4, 3, 5)
    model.op("Clip", x, min=-0.5)
    model.op("Pad", x, pads=[0, 0, 1, 0, 0, 0, 0, 2], value=1.5)
    model.op("Slice", x, starts=[1], ends=[-1], axes=[3])
    model.op("Unsqueeze", model.op("Squeeze", x, axes=[0]), axes=[1, 4])
    model.multi_op("Split", 2, x, axis=1, split=[3, 1])
    model.op("Dropout", x, ratio=0.3)
    for mode in ("nearest", "linear"):
        model.op("Upsample", x, scales=[1.0, 1.0, 2.0, 1.5], mode=mode)
    model.check(tmp_path)


def test_constants_and_shape_arithmetic(tmp_path: Path) -> None:
    model = OnnxModel()
    x = model.input_of(model.weights(3, 4, 5), ["batch", 4, None])
    batch = model.op("Unsqueeze", model.op("Gather", model.op("Shape", x), model.op("Constant", value_int=0)), [0])
    model.op("Reshape", x, model.op("Concat", batch, model.op("Constant", value_ints=[-1]), axis=0))
    filled = model.op("ConstantOfShape", model.op("Shape", x, start=-2), value=numpy_helper.from_array(np.float32([2])))
    model.op("Mul", x, filled)
    model.op("ConstantOfShape", [2, 1])
    model.op("Range", model.op("Size", x), 3, -7)
    model.op("Add", x, model.op("Range", model.op("Constant", value_float=0.5), 1.7, 0.25))
    model.op("Constant", value_floats=[1.0, 2.5])
    model.check(tmp_path)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize(tmp_path: Path, mode: str) -> None:
    model = OnnxModel(opset=19)
    x = model.input(1, 2, 5, 6)
    for mapping in ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"):
        attributes = {"mode": mode, "coordinate_transformation_mode": mapping}
        model.op("Resize", x, None, [1.0, 1.0, 2.0, 2.0], **attributes)
        model.op("Resize", x, None, [1.0, 1.0, 0.7, 1.3], **attributes)
        model.op("Resize", x, None, None, [1, 2, 1, 17], **attributes)
    for rounding in ("round_prefer_ceil", "floor", "ceil"):
        model.op("Resize", x, None, None, [3, 10], mode=mode, nearest_mode=rounding, axes=[3, 2])
    model.check(tmp_path)


def test_resize_of_opset_10(tmp_path: Path) -> None:
    model = OnnxModel(opset=10)
    x = model.input(1, 2, 5, 6)
    for mode in ("nearest", "linear"):
        model.op("Resize", x, [1.0, 1.0, 0.6, 2.5], mode=mode)
    model.check(tmp_path)
