"""Each TFLite operator against the reference kernels. A model holds many variants, since each costs a C compile."""

from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType

from support.tflite_models import TfliteModel, options

all_types = pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.float32])
moved_types = pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.int32, np.int64, np.float32])
EVERY_INT8 = np.arange(-128, 128).astype(np.int8)


@all_types
def test_convolutions(tmp_path: Path, dtype: type) -> None:
    model = TfliteModel()
    x = model.input(2, 9, 8, 6, dtype=dtype)
    model.conv(x, 5)
    model.conv(x, 16, kernel=1, activation="RELU")
    model.conv(x, 7, stride=2, activation="RELU6")
    model.conv(x, 4, kernel=(4, 2), stride=(1, 3), activation="RELU_N1_TO_1")
    model.conv(x, 3, dilation=(2, 3), per_channel=False)
    model.conv(x, 9, kernel=(2, 3), stride=2, padding="VALID")
    model.conv(x, 6, groups=2)
    model.conv(x, 2, kernel=11)
    for kernel, stride, padding, size in [
        (3, 2, 0, [18, 16]),
        (2, 2, 1, [18, 16]),
        (4, 3, 1, [29, 25]),
        (3, 2, 0, [17, 15]),
    ]:
        weights, bias = model.weights(x, (3, kernel, kernel, 6), per_channel=True)
        table = options("TransposeConv", "RELU" if padding else "NONE", padding=padding, strideH=stride, strideW=stride)
        affine = x.affine and model.random_affine(2, dtype)
        model.op("TRANSPOSE_CONV", [2, *size, 3], weights, x, bias, table=table, dtype=dtype, affine=affine)
    model.check(tmp_path)


def test_convolution_whose_multipliers_pass_one(tmp_path: Path) -> None:
    model = TfliteModel()
    x = model.input_of(model.random.integers(-1, 2, (1, 6, 6, 1)).astype(np.int8), (1.0, 0))
    model.conv(x, 16, kernel=1, affine=(0.014, 3))
    model.conv(x, 4, kernel=1, affine=(0.005, -2), per_channel=False)
    model.check(tmp_path)


@all_types
def test_depthwise_convolutions(tmp_path: Path, dtype: type) -> None:
    model = TfliteModel()
    x = model.input(1, 9, 8, 10, dtype=dtype)
    model.depthwise(x, activation="RELU6")
    model.depthwise(x, kernel=5, stride=2)
    model.depthwise(x, kernel=(3, 1), padding="VALID", multiplier=3)
    model.depthwise(x, dilation=2, per_channel=False)
    model.depthwise(model.input(1, 7, 5, 1, dtype=dtype), multiplier=8)
    model.check(tmp_path)


@all_types
def test_dense_layers(tmp_path: Path, dtype: type) -> None:
    model = TfliteModel()
    x = model.input(3, 4, 11, dtype=dtype)
    model.dense(x, 17, activation="RELU")
    model.dense(x, 5, per_channel=True)
    model.dense(x, 8, bias=False)
    model.dense(x, 6, keep_rank=True)
    model.check(tmp_path)


@all_types
def test_pools(tmp_path: Path, dtype: type) -> None:
    model = TfliteModel()
    x = model.input(2, 7, 10, 5, dtype=dtype)
    for kind in ("MAX", "AVERAGE"):
        model.pool(x, kind)
        model.pool(x, kind, kernel=3, stride=1, padding="SAME")
        model.pool(x, kind, kernel=(4, 3), stride=(3, 2), padding="SAME", activation="RELU_N1_TO_1")
        model.pool(x, kind, kernel=(7, 10))
    model.check(tmp_path)


@all_types
def test_reductions(tmp_path: Path, dtype: type) -> None:
    model = TfliteModel()
    x = model.input(2, 7, 5, 12, dtype=dtype)
    for axes, keep_rank in [((1, 2), True), ((1, 2), False), ((-1,), False), ((0, 2), True)]:
        model.mean(x, axes, keep_rank)
    model.op("MEAN", x, [1, 2], table=options("Reducer"))
    for kind in ("MAX", "MIN"):
        model.op(f"REDUCE_{kind}", x, [1, 3, 1], table=options("Reducer", keepDims=True))
        if dtype != np.int16:
            model.op(f"ARG_{kind}", x, 3, dtype=np.int32, table=options(f"Arg{kind.title()}", outputType=2))
    if dtype in (np.uint8, np.float32):
        model.op("SUM", x, [1, 3], table=options("Reducer"), affine=x.affine and model.random_affine(30, dtype))
    if dtype != np.int16:
        unit = x.affine and (1 / 128, 128 * (dtype == np.uint8))
        for rows in (x, model.input(200, 2, dtype=dtype), model.input(3, 900, dtype=dtype)):
            model.op("L2_NORMALIZATION", rows, table=options("L2Norm"), affine=unit)
    model.check(tmp_path)


@all_types
def test_arithmetic(tmp_path: Path, dtype: type) -> None:
    model = TfliteModel()
    x = model.input(1, 16, 16, 8, dtype=dtype)
    others = [model.input(*shape, dtype=dtype) for shape in [(1, 16, 16, 8), (8,), (1, 16, 1, 1), ()]]
    for kind in ("ADD", "SUB", "MUL"):
        for y, activation in zip(others, ["NONE", "RELU", "RELU6", "NONE"], strict=True):
            model.add(x, y, activation, kind)
        model.add(others[1], x, kind=kind)
    twin = model.input(8, dtype=dtype, affine=x.affine)
    model.op("MAXIMUM", x, twin)
    model.op("MINIMUM", x, others[1])
    if dtype != np.int16:
        model.op("PRELU", x, others[1], affine=x.affine and model.random_affine(dtype=dtype))
        for kind in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
            model.op(kind, x, others[0], dtype=np.bool_)
    if dtype == np.int8:
        model.op("SQUARED_DIFFERENCE", x, others[1], affine=model.random_affine(8))
    model.op("SELECT_V2", model.input(16, 1, dtype=np.bool_), x, twin, dtype=dtype, affine=x.affine)
    model.check(tmp_path)


@pytest.mark.parametrize("reach", [0.3, 4, 40])
def test_int8_functions_on_every_value(tmp_path: Path, reach: float) -> None:
    model = TfliteModel(seed=int(reach))
    x = model.input_of(EVERY_INT8, model.random_affine(reach))
    model.op("LOGISTIC", x, affine=(1 / 256, -128))
    model.op("TANH", x, affine=(1 / 128, 0))
    for kind in ("RELU", "RELU6", "RELU_N1_TO_1", "HARD_SWISH", "QUANTIZE"):
        model.op(kind, x)
        model.op(kind, x, affine=model.random_affine(reach))
    model.op("EXP", model.input_of(EVERY_INT8), affine=model.random_affine(reach))
    model.op("LEAKY_RELU", x, table=options("LeakyRelu", alpha=0.2), affine=model.random_affine(reach))
    model.check(tmp_path)


def test_float_functions(tmp_path: Path) -> None:
    model = TfliteModel()
    x = model.input_of(np.linspace(-8, 8, 65, dtype=np.float32))
    y = model.input(65, dtype=np.float32)
    for kind in ("ABS", "EXP", "FLOOR", "HARD_SWISH", "LOGISTIC", "NEG", "SQUARE", "TANH"):
        model.op(kind, x)
    for kind in ("RELU", "RELU6", "RELU_N1_TO_1", "LOG_SOFTMAX"):
        model.op(kind, x)
    positive = model.op("EXP", y)
    for kind in ("LOG", "SQRT", "RSQRT"):
        model.op(kind, positive)
    model.op("LEAKY_RELU", x, table=options("LeakyRelu", alpha=1.5))
    model.op("GELU", x, table=options("Gelu"))
    model.op("GELU", x, table=options("Gelu", approximate=True))
    model.op("POW", positive, x)
    model.op("DIV", x, y, table=options("Div", "RELU6"))
    model.op("SQUARED_DIFFERENCE", x, y)
    model.op("SUM", y, [0], table=options("Reducer"))
    whole = model.op("CAST", x, dtype=np.int32)
    for kind in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
        condition = model.op(kind, whole, 2, dtype=np.bool_)
    model.op("SELECT_V2", condition, x, y, dtype=np.float32)
    model.check(tmp_path)


def test_operators_without_a_reference_kernel(tmp_path: Path) -> None:
    model = TfliteModel(kernels=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)
    quarters = model.input_of(np.linspace(-8, 8, 65, dtype=np.float32))
    for kind in ("CEIL", "ROUND", "ELU"):
        model.op(kind, quarters)
    model.op("ELU", model.input_of(EVERY_INT8), affine=model.random_affine())
    model.check(tmp_path)


def test_batch_matmul(tmp_path: Path) -> None:
    model = TfliteModel()
    # The reference kernel gives garbage if it must both transpose and broadcast the left factor.
    for left, right, fields in [
        ((2, 4, 5), (3, 1, 5, 6), {}),
        ((2, 5, 4), (2, 5, 6), {"adjX": True}),
        ((2, 4, 5), (6, 5), {"adjY": True}),
    ]:
        x, y = model.input(*left, dtype=np.float32), model.input(*right, dtype=np.float32)
        model.op("BATCH_MATMUL", x, y, table=options("BatchMatMul", **fields))
    model.check(tmp_path)


def test_softmax(tmp_path: Path) -> None:
    model = TfliteModel()
    for reach, beta, classes in [(0.5, 1.0, 2), (4, 1.0, 10), (4, 0.3, 100), (30, 1.0, 7), (8, 1.0, 1000), (9e3, 1, 3)]:
        model.softmax(model.input(40, classes, affine=model.random_affine(reach)), beta)
    model.softmax(model.input(2, 3, 1))
    model.softmax(model.input(2, 3, 9, dtype=np.float32), 0.7)
    model.check(tmp_path)


def test_conversions(tmp_path: Path) -> None:
    model = TfliteModel()
    ties = np.arange(-300, 300, dtype=np.float32) / 8
    x = model.input_of(np.concatenate([ties, np.nextafter(ties, np.float32(0)), np.float32([1e6, -1e6])]))
    for dtype, affine in [(np.int8, (0.25, 5)), (np.int8, (0.31, -128)), (np.uint8, (0.25, 9)), (np.int16, (0.01, 0))]:
        stored = model.op("QUANTIZE", x, dtype=dtype, affine=affine)
        model.op("DEQUANTIZE", stored, dtype=np.float32)
        model.op("QUANTIZE", stored, dtype=np.int8, affine=(0.4, -7))
    halves = np.array([0, -1.5, 6e-8, 65504, 1e-3, np.inf, np.nan], np.float16)
    model.op("DEQUANTIZE", model.constant(halves), dtype=np.float32)
    weights = model.constant(EVERY_INT8.reshape(64, 4), ([0.5, 0.25, 2, 3], 0), axis=1)
    model.op("DEQUANTIZE", weights, dtype=np.float32)
    model.check(tmp_path)


@moved_types
def test_movement(tmp_path: Path, dtype: type) -> None:
    model = TfliteModel()
    x = model.input(1, 4, 6, 8, dtype=dtype)
    amounts = [(0, 0), (1, 2), (3, 0), (0, 1)]
    model.reshape(x, 3, -1, 2)
    model.op("RESHAPE", x, table=options("Reshape", newShape=[24, 8]))
    model.op("SQUEEZE", x, table=options("Squeeze", squeezeDims=[0]))
    model.op("EXPAND_DIMS", x, -2)
    model.op("TRANSPOSE", x, [2, 0, 3, 1])
    if dtype != np.int16:
        model.op("TILE", x, [2, 1, 2, 1])
        model.op("DEPTH_TO_SPACE", x, table=options("DepthToSpace", blockSize=2))
        model.op("SPACE_TO_DEPTH", x, table=options("SpaceToDepth", blockSize=2))
    model.pad(x, amounts)
    model.op("REVERSE_V2", x, [1, 2])
    if dtype != np.uint8:
        model.op("FILL", [2, 3], model.input(dtype=dtype, affine=x.affine), dtype=dtype, affine=x.affine)
    model.op("PADV2", x, amounts, model.constant(np.array([7], dtype), x.affine))
    for mode in (0, 1):
        model.op("MIRROR_PAD", x, amounts, table=options("MirrorPad", mode=mode))
    model.op("BATCH_TO_SPACE_ND", model.op("SPACE_TO_BATCH_ND", x, [3, 2], [[1, 1], [0, 2]]), [2, 3], [[0, 1], [2, 1]])
    model.op(
        "BATCH_TO_SPACE_ND",
        model.op("SPACE_TO_BATCH_ND", model.input(2, 5, 3, dtype=dtype), [2], [[1, 0]]),
        [2],
        [[0, 0]],
    )
    model.op("BROADCAST_TO", x, model.op("BROADCAST_ARGS", model.constant(np.int32([3, 1, 6, 1])), [4, 1, 8]))
    model.model.operatorCodes[-1].version = 2
    model.check(tmp_path)


@moved_types
def test_slices_and_joins(tmp_path: Path, dtype: type) -> None:
    model = TfliteModel()
    x = model.input(3, 4, 6, dtype=dtype)
    y = model.input(3, 4, 6, dtype=dtype, affine=x.affine)
    narrow = model.op("SLICE", x, [0, 1, 0], [-1, 2, 6])
    model.op("CONCATENATION", x, narrow, y, table=options("Concatenation", axis=-2))
    model.op("PACK", x, y, table=options("Pack", valuesCount=2, axis=1))
    if dtype != np.int64:
        model.multi_op("UNPACK", [x] * 4, x, table=options("Unpack", num=4, axis=1))
    model.multi_op("SPLIT", [x] * 3, 2, x, table=options("Split", numSplits=3))
    model.multi_op("SPLIT_V", [x] * 3, x, [1, -1, 2], -1, table=options("SplitV", numSplits=3))
    model.op("GATHER", x, model.input_of(np.int32([[3, 0], [1, 1]])), table=options("Gather", axis=1))
    model.op(
        "GATHER", x, model.input_of(np.int32([[5, 0], [1, 1], [2, 4]])), table=options("Gather", axis=2, batchDims=1)
    )
    model.op("GATHER_ND", x, model.input_of(np.int32([[2, 3], [0, 1]])))
    model.op("SLICE", x, model.input_of(np.int32([1, 0, 3])), [2, 4, 2])
    if dtype not in (np.uint8, np.int16):
        model.op("DYNAMIC_UPDATE_SLICE", y, narrow, model.input_of(np.int32([0, 9, -1])))
    picked = options("StridedSlice", beginMask=1, endMask=1, shrinkAxisMask=2)
    model.op("STRIDED_SLICE", x, model.input_of(np.int32([0, -3])), [0, -2], [1, 1], table=picked)
    for begin, end, strides, masks in [
        ([1, 1, 2], [1, 2, 3], [1, 1, 1], {"offset": True}),
        ([1, -3, 0], [3, 100, 5], [1, 1, 2], {}),
        ([0, 0, 4], [0, 0, 0], [-1, 1, -3], {"beginMask": 3, "endMask": 3}),
        ([-1, 2], [0, 3], [1, 1], {"shrinkAxisMask": 3}),
        ([0, 0, 1], [0, 0, 4], [1, 1, 1], {"ellipsisMask": 1, "newAxisMask": 2}),
    ]:
        model.op("STRIDED_SLICE", x, begin, end, strides, table=options("StridedSlice", **masks))
    model.check(tmp_path)


def test_shape_arithmetic_with_a_dynamic_batch(tmp_path: Path) -> None:
    model = TfliteModel()
    x = model.input(3, 4, 5)
    model.graph.tensors[x.index].shape, model.graph.tensors[x.index].shapeSignature = [1, 4, 5], [-1, 4, 5]
    shape = model.op("SHAPE", x, dtype=np.int32, table=options("Shape", outType=2))
    batch = model.op("STRIDED_SLICE", shape, [0], [1], [1], table=options("StridedSlice", shrinkAxisMask=1))
    rest = model.op("REDUCE_PROD", model.op("SLICE", shape, [1], [2]), [0], table=options("Reducer"))
    flat = model.op("RESHAPE", x, model.op("PACK", batch, rest, table=options("Pack", valuesCount=2)))
    model.check(tmp_path, outputs=[flat])


@all_types
def test_resize(tmp_path: Path, dtype: type) -> None:
    model = TfliteModel()
    x = model.input(1, 5, 6, 3, dtype=dtype)
    for size in ([10, 12], [7, 4], [1, 23]):
        for fields in ({}, {"alignCorners": True}, {"halfPixelCenters": True}):
            model.op("RESIZE_NEAREST_NEIGHBOR", x, size, table=options("ResizeNearestNeighbor", **fields))
            model.op("RESIZE_BILINEAR", x, size, table=options("ResizeBilinear", **fields))
    model.check(tmp_path)
