"""float16 and bfloat16: weights that stay narrow, and their conversions in each target's registers."""

import platform

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

from support.onnx_models import OnnxModel
from support.tflite_models import TfliteModel
from support.weir import compile_model, run

HALVES = [np.float16, ml_dtypes.bfloat16]
X86 = ["x86-avx2", "x86-avx512"] if platform.machine() == "x86_64" else []


@pytest.fixture(autouse=True)
def without_warnings(monkeypatch):
    for name in ("CFLAGS", "CROSS_CFLAGS"):
        monkeypatch.setenv(name, "-std=c99 -Wall -Wextra -Werror")


def cast(model, x, dtype):
    return model.op("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def values_to_round(dtype):
    """Every half, the ties between neighbours, and the floats on either side of those."""
    bits = np.arange(2**16)
    with np.errstate(invalid="ignore", over="ignore"):
        own, above = (each.astype(np.uint16).view(dtype).astype(np.float32) for each in (bits, bits + 1))
        ties = (own / np.float64(2) + above / np.float64(2)).astype(np.float32)
        largest_nan = np.uint32([0x7FFFFFFF]).view(np.float32)
        return np.concatenate([own, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), largest_nan, [65520]])


@pytest.mark.parametrize("target", ["c", *X86, "arm-neon", "cortex-m55"])
def test_conversions_and_products_in_registers(tmp_path, target):
    model = OnnxModel()
    outputs, expected = [], []
    for dtype in HALVES:
        floats = values_to_round(dtype).astype(np.float32)
        floats = np.concatenate([floats[::29], floats[-2:]])  # A board has little RAM, and the end is ragged.
        outputs.append(cast(model, cast(model, model.input_of(floats), dtype), np.float32))
        with np.errstate(invalid="ignore", over="ignore"):
            expected.append(floats.astype(dtype).astype(np.float32))

        # Sums of small integers are exact in any order.
        x = model.random.integers(-9, 9, (3, 37)).astype(np.float32)
        weights = model.random.integers(-99, 99, (37, 21))
        outputs.append(model.op("MatMul", model.input_of(x), cast(model, weights.astype(dtype), np.float32)))
        expected.append(x @ weights)
    for got, wanted in zip(
        run(model.save(tmp_path, outputs), model.inputs, f"--target={target}"), expected, strict=True
    ):
        np.testing.assert_array_equal(got, wanted)


def test_weights_stay_narrow_wherever_they_are_read(tmp_path):
    model = OnnxModel()
    sizes = []

    def weights(*shape):
        sizes.append(np.prod(shape))
        return cast(model, model.weights(*shape, spread=0.1).astype(np.float16), np.float32)

    rows = model.op("Gather", weights(200, 32), model.input_of(np.int64([[3], [199], [0]])))
    steps = model.op("LSTM", rows, weights(1, 128, 32), weights(1, 128, 32), hidden_size=32)
    joined = model.op("Concat", weights(64, 32), weights(64, 32), axis=0)
    scores = model.op("MatMul", steps, model.op("Transpose", joined))
    image = model.op("Conv", model.input(1, 16, 5, 5), weights(32, 16, 3, 3))
    normal = model.op("BatchNormalization", image, *(np.abs(model.weights(32)) + 0.5 for _ in range(4)))
    model.check(tmp_path, outputs=[scores, normal])
    for target in ("c", "x86-avx2", "arm-neon", "cortex-m4", "opencl"):
        manifest = compile_model(tmp_path / "model.onnx", tmp_path / target, f"--target={target}")
        assert manifest["constant_bytes"] < 2.2 * sum(sizes), target


def test_tflite_weights_stay_narrow(tmp_path):
    model = TfliteModel()
    halves = model.constant(model.random.standard_normal((32, 64)).astype(np.float16))
    weights = model.op("DEQUANTIZE", halves, dtype=np.float32)
    outputs = [model.op("FULLY_CONNECTED", model.input(3, 64, dtype=np.float32), weights)]
    model.check(tmp_path, outputs=outputs)
    assert compile_model(model.save(tmp_path, outputs), tmp_path / "out")["constant_bytes"] == 2 * 32 * 64


def test_widened_constants_can_be_outputs_and_operands_of_routines(tmp_path):
    model = OnnxModel()
    wide = cast(model, model.weights(4, 80).astype(np.float16), np.float32)
    axis = np.int64(1)
    scattered = model.op("ScatterElements", wide, model.input_of(np.int64([[1], [2]])), model.input(2, 1), axis=1)

    def value(name):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, None)

    def graph(kind, inputs, operands):
        return helper.make_graph([helper.make_node(kind, operands, [kind])], kind, map(value, inputs), [value(kind)])

    sides = {"then_branch": graph("Identity", [], [wide]), "else_branch": graph("Neg", [], [wide])}
    chosen = model.op("If", model.input_of(np.array(True)), **sides)
    summed = model.op("Scan", model.input(80), wide, body=graph("Add", "ab", "ab"), num_scan_inputs=1)
    model.check(tmp_path, outputs=[wide, scattered, chosen, summed, model.op("CumSum", wide, axis)])


def test_each_operator_of_a_float16_model_rounds(tmp_path):
    model = OnnxModel()
    x = model.input_of(model.random.integers(-60, 60, (5, 24)).astype(np.float16))
    weights = model.random.integers(-60, 60, (24, 19)).astype(np.float16)
    product = model.op("Relu", model.op("MatMul", x, weights))
    third = np.float16(1 / 3)
    moved = model.op("Transpose", model.op("Concat", model.op("Mul", product, third), x, axis=1))
    path = model.save(tmp_path, [model.op("Add", moved, third), model.op("ReduceMax", product, [1])])

    rounded = np.maximum(model.inputs[0].astype(np.float32) @ weights.astype(np.float32), 0).astype(np.float16)
    expected = [np.concatenate([rounded * third, model.inputs[0]], axis=1).T + third, rounded.max(1, keepdims=True)]
    for got, wanted in zip(run(path, model.inputs), expected, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)
