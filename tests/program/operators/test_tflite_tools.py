"""The TFLite operators around a network's layers: logic, indexing, spectra and the ends of detectors."""

import struct

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import OpResolverType
from flatbuffers import flexbuffers

from support.compare import assert_same
from support.tflite_models import TfliteModel, Value, options, reference
from support.weir import run

# The reference kernels leave out many operators that have only one kernel.
ALL_KERNELS = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
FLOATS, INTEGERS = (Value(0, (), np.dtype(dtype), None) for dtype in (np.float32, np.int32))


def test_arithmetic_and_logic(tmp_path):
    model = TfliteModel(kernels=ALL_KERNELS)
    x, y = model.input(4, 6, dtype=np.float32), model.input(6, dtype=np.float32)
    whole, divisors = model.input(4, 6, dtype=np.int32), model.input_of(np.int32([3, -3, 1, 7, -2, 40]))
    for kind in ("SIN", "COS", "SIGN", "ZEROS_LIKE", "RELU_0_TO_1"):
        model.op(kind, x)
    for kind in ("FLOOR_DIV", "FLOOR_MOD"):
        model.op(kind, x, y)
        model.op(kind, whole, divisors)
    model.op("ATAN2", x, model.input(4, 6, dtype=np.float32))
    model.op("ADD_N", x, x, model.op("NEG", model.op("ABS", x)))
    model.op("BITWISE_XOR", whole, divisors)
    model.op("RIGHT_SHIFT", whole, divisors)
    model.op("BITCAST", whole, dtype=np.uint32)
    model.op("FAKE_QUANT", x, table=options("FakeQuant", min=-1.0, max=1.7, numBits=5))
    # Its reference kernel leaves out the last neighbour.
    table = options("LocalResponseNormalization", radius=2, bias=1.5, alpha=0.3, beta=0.75)
    model.op("LOCAL_RESPONSE_NORMALIZATION", model.reshape(x, 1, 2, 2, 6), table=table)
    p, q = model.input(4, 6, dtype=np.bool_), model.input(4, dtype=np.bool_)
    for kind in ("LOGICAL_AND", "LOGICAL_OR"):
        model.op(kind, model.op("LOGICAL_NOT", p), model.reshape(q, 4, 1))
    for kind in ("REDUCE_ANY", "REDUCE_ALL"):
        model.op(kind, model.reshape(p, 12, 2), [1], table=options("Reducer"))
    model.op("SELECT", q, x, model.op("NEG", x), dtype=np.float32)
    for fields in ({}, {"exclusive": True, "reverse": True}):
        model.op("CUMSUM", x, 1, table=options("Cumsum", **fields))
    model.op("CUMSUM", whole, 0, table=options("Cumsum", exclusive=True))
    model.check(tmp_path)


def test_tensors_from_indices(tmp_path):
    model = TfliteModel(kernels=ALL_KERNELS)
    x, fill = model.input(3, 5, 2, dtype=np.float32), model.input(dtype=np.float32)
    indices = model.input_of(np.int32([[4], [0], [4]]))
    model.op("FILL", [2, 3], fill)
    model.op("RANK", x, dtype=np.int32)
    model.op("RANGE", model.constant(np.array(7, np.int32)), -2, -3)
    model.op("RANGE", *(model.constant(np.array(value, np.float32)) for value in (0.5, 1.3, 0.1)))
    off = model.constant(np.array(-1, np.float32))
    model.op("ONE_HOT", indices, 4, fill, off, table=options("OneHot", axis=1), dtype=np.float32)
    model.op("SCATTER_ND", indices, x, [6, 5, 2], dtype=np.float32)
    model.op("REVERSE_V2", x, [1])
    model.op("REVERSE_SEQUENCE", x, model.input_of(np.int32([5, 0, 3])), table=options("ReverseSequence", seqDim=1))
    model.op("EMBEDDING_LOOKUP", model.input_of(np.int32([2, 0])), x, dtype=np.float32)
    for values in (x, model.input_of(model.random.integers(-3, 3, (4, 20)).astype(np.int8))):
        model.multi_op("TOPK_V2", [values, INTEGERS], values, 2)
    model.check(tmp_path)


def test_segments_and_diagonals(tmp_path):
    model = TfliteModel(kernels=ALL_KERNELS)
    ids, places = model.input_of(np.int32([3, -1, 0, 3, 3])), model.input_of(np.int64([[0, 2], [3, 1]]))
    for dtype in (np.float32, np.int32):
        x, scalar = model.input(5, 2, 3, dtype=dtype), model.input(dtype=dtype)
        for kind in ("SUM", "PROD", "MAX", "MIN"):
            model.op(f"UNSORTED_SEGMENT_{kind}", x, ids, 5)
        model.op("UNSORTED_SEGMENT_SUM", x, [[0, 1], [1, 1], [-1, 0], [2, 0], [0, 0]], 3)
        model.op("SEGMENT_SUM", x, [0, 0, 1, 2, 2])
        model.op("MATRIX_DIAG", x)
        model.op("MATRIX_SET_DIAG", x, model.input(5, 2, dtype=dtype))
        model.op("MATRIX_SET_DIAG", model.input(4, 2, dtype=dtype), model.input(2, dtype=dtype))
        model.op("BUCKETIZE", x, table=options("Bucketize", boundaries=[-5, 0, 0.5, 7]), dtype=np.int32)
        table = options("SparseToDense")
        model.op("SPARSE_TO_DENSE", places, [4, 3], model.input(2, dtype=dtype), scalar, table=table, dtype=dtype)
        model.op("SPARSE_TO_DENSE", [1, 4], [6], model.input(2, dtype=dtype), scalar, table=table, dtype=dtype)
    model.check(tmp_path)


def test_plain_integers(tmp_path):
    model = TfliteModel(kernels=ALL_KERNELS)
    for dtype in (np.int32, np.int64):
        x, y = model.input(4, 6, dtype=dtype), model.input_of(dtype([3, -3, 1, 7, -2, 40]))
        for kind in ("ADD", "SUB", "MUL"):
            model.add(x, y, "RELU6" if kind == "SUB" else "NONE", kind)
        for kind in ("MAXIMUM", "MINIMUM", "FLOOR_MOD"):
            model.op(kind, x, y)
        for kind in ("NEG", "ZEROS_LIKE"):
            model.op(kind, x)
        for kind in ("SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"):
            model.op(kind, x, [0], table=options("Reducer"))
        model.op("SELECT_V2", model.op("LESS_EQUAL", x, y, dtype=np.bool_), x, y, dtype=dtype)
    x, y = model.input(4, 6, dtype=np.int32), model.input_of(np.int32([3, 2, 1, 5, 2, 4]))
    model.op("DIV", x, y, table=options("Div"))
    for kind in ("POW", "SQUARED_DIFFERENCE"):
        model.op(kind, x, y)
    for kind in ("ABS", "SIGN"):
        model.op(kind, x)
    model.op("ARG_MAX", x, 0, dtype=np.int64, table=options("ArgMax", outputType=4))
    model.check(tmp_path)


def test_casts(tmp_path):
    model = TfliteModel(kernels=ALL_KERNELS)
    types = [np.bool_, np.int8, np.uint8, np.int16, np.uint32, np.int32, np.int64, np.float32]
    integers = np.int64([0, 1, -1, 200, -40000, 2**31 + 5, -(2**35)])
    for source in types:
        # A float outside an integer's range has no defined result.
        x = model.input_of(np.float32([0, 0.9, 1.5, 126.99]) if source == np.float32 else integers.astype(source))
        for target in types:
            model.op("CAST", x, dtype=target)
    model.check(tmp_path)


def test_float_layers(tmp_path):
    model = TfliteModel()
    x, volume = model.input(1, 5, 6, 7, dtype=np.float32), model.input(1, 3, 4, 5, 2, dtype=np.float32)
    model.pool(x, "L2", kernel=3, padding="SAME", activation="RELU_N1_TO_1")
    weights, bias = model.weights(x, (2, 3, 2, 2, 2), axis=4)
    table = options("Conv3D", "RELU", strideD=1, strideH=2, strideW=1, dilationWFactor=2)
    model.op("CONV_3D", volume, weights, bias, table=table)
    table = options("Conv3D", strideD=2, strideH=2, strideW=1)
    model.op("CONV_3D_TRANSPOSE", [1, 6, 8, 5, 2], weights, volume, bias, table=table)
    model.check(tmp_path)


def test_mediapipe_transposed_convolution(tmp_path):
    """No interpreter here has it, so it is compared with the builtin."""
    model = TfliteModel()
    x = model.input(1, 4, 5, 3, dtype=np.float32)
    weights, bias = model.weights(x, (2, 3, 3, 3))
    model.op("TRANSPOSE_CONV", [1, 8, 15, 2], weights, x, bias, table=options("TransposeConv", strideH=2, strideW=3))
    expected = reference(model.save(tmp_path), model.inputs)
    ours = model.custom("Convolution2DTransposeBias", [x], x, weights, bias, table=struct.pack("<3i", 1, 3, 2))
    assert_same(run(model.save(tmp_path, ours), model.inputs), expected, ["result"])


def sparse_level(extent=0, segments=None, positions=None):
    level = schema.DimensionMetadataT()
    level.denseSize = extent
    if segments:
        level.format = schema.DimensionType.SPARSE_CSR
        level.arraySegmentsType, level.arraySegments = schema.SparseIndexVector.Int32Vector, schema.Int32VectorT()
        level.arrayIndicesType, level.arrayIndices = schema.SparseIndexVector.Uint8Vector, schema.Uint8VectorT()
        level.arraySegments.values, level.arrayIndices.values = segments, positions
    return level


def test_sparse_constants(tmp_path):
    model = TfliteModel(kernels=ALL_KERNELS)
    rows = sparse_level(segments=[0, 2, 2, 3], positions=[0, 2, 1])
    for shape, blocks, levels in [
        ((3, 4), [], [sparse_level(3), rows]),
        ((6, 12), [0, 1], [sparse_level(3), rows, sparse_level(2), sparse_level(4)]),
    ]:
        values = model.constant(model.random.standard_normal(3 * 8 ** (len(blocks) // 2)).astype(np.float16))
        tensor = model.graph.tensors[values.index]
        tensor.shape, tensor.sparsity = list(shape), schema.SparsityParametersT()
        tensor.sparsity.traversalOrder, tensor.sparsity.blockMap = list(range(len(levels))), blocks
        tensor.sparsity.dimMetadata = levels
        model.op("DEQUANTIZE", model.op("DENSIFY", values, shape=shape), dtype=np.float32)
    model.check(tmp_path)


def test_spectra(tmp_path):
    model = TfliteModel(kernels=ALL_KERNELS)
    outputs = []
    for shape, lengths in [((3, 1, 50), [1, 64]), ((2, 5, 9), [4, 8])]:
        spectrum = model.op("RFFT2D", model.input(*shape, dtype=np.float32), lengths, dtype=np.complex64)
        flat = model.op("RESHAPE", spectrum, [shape[0], -1])
        outputs += [model.op(kind, flat, dtype=np.float32) for kind in ("COMPLEX_ABS", "REAL", "IMAG")]
    model.check(tmp_path, outputs=outputs)


def test_suppression(tmp_path):
    model = TfliteModel(kernels=ALL_KERNELS)
    boxes, scores = (model.input_of(model.random.random(shape, np.float32)) for shape in ((40, 4), 40))
    overlap, least, softness = (model.constant(np.array(value, np.float32)) for value in (0.2, 0.4, 0.3))
    for most in (5, 30):
        model.multi_op("NON_MAX_SUPPRESSION_V4", [INTEGERS] * 2, boxes, scores, most, overlap, least)
    model.multi_op("NON_MAX_SUPPRESSION_V5", [INTEGERS, FLOATS, INTEGERS], boxes, scores, 30, overlap, least, softness)
    model.check(tmp_path)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_detection(tmp_path, dtype):
    model = TfliteModel(kernels=ALL_KERNELS)
    anchors = model.random.uniform(0.2, 0.8, (60, 4))
    anchors = (
        model.constant((anchors * 255).astype(dtype), (1 / 255, 0))
        if dtype == np.uint8
        else model.constant(anchors.astype(dtype))
    )
    boxes = model.input(1, 60, 4, dtype=dtype)
    # The kernel leaves it open which of two equal scores comes first.
    scores = model.input_of(
        model.random.permutation(240).reshape(1, 60, 4).astype(dtype), (1, 0) if dtype == np.uint8 else None
    )
    usual = {
        "y_scale": 10.0,
        "x_scale": 8.0,
        "h_scale": 5.0,
        "w_scale": 4.0,
        "nms_iou_threshold": 0.3,
        "num_classes": 3,
    }
    usual |= {"max_detections": 6, "max_classes_per_detection": 1, "nms_score_threshold": 100.0}
    forms = [
        {},
        {"max_classes_per_detection": 2, "num_classes": 4},
        {"nms_score_threshold": 236.0},
        {"use_regular_nms": True, "detections_per_class": 3},
        {"use_regular_nms": True, "nms_score_threshold": 236.0},
    ]
    for form in forms:
        table = flexbuffers.Dumps(usual | form)
        model.custom("TFLite_Detection_PostProcess", [FLOATS] * 4, boxes, scores, anchors, table=table)
    path = model.save(tmp_path)
    expected = reference(path, model.inputs, ALL_KERNELS)
    for k, form in enumerate(forms):
        # The kernel does not write the rows that it has no use for.
        rows = int(expected[4 * k + 3][0]) * (usual | form)["max_classes_per_detection"]
        for output in expected[4 * k : 4 * k + 3]:
            output[:, rows:] = 0
    assert_same(run(path, model.inputs, sanitize=True), expected, [str(k) for k in range(len(expected))])
