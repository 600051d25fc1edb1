"""TFLite's kinds of quantization, where they differ from plain int8."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from support.tflite_models import TfliteModel, options, probabilities
from support.tflite_runs import check_runs, micro
from support.weir import compile_model


def every(dtype):
    return np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1).astype(dtype)


def test_byte_functions_on_every_value(tmp_path):
    model = TfliteModel()
    for reach in (0.5, 6):
        x = model.input_of(every(np.uint8), model.random_affine(reach, np.uint8))
        model.op("LOGISTIC", x, affine=(1 / 256, 0))
        model.op("TANH", x, affine=(1 / 128, 128))
        for kind in ("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "HARD_SWISH", "QUANTIZE"):
            model.op(kind, x, affine=model.random_affine(reach, np.uint8))
        model.op("LEAKY_RELU", x, table=options("LeakyRelu", alpha=0.2), affine=model.random_affine(reach, np.uint8))
        narrow = model.input(256, dtype=np.uint8)
        model.op("CONCATENATION", x, narrow, table=options("Concatenation"), affine=model.random_affine(3, np.uint8))

        x = model.input_of(every(np.int8), model.random_affine(reach))
        model.op("ABS", x, affine=(reach / 250, -128))
        model.op("RELU_0_TO_1", x, affine=(1 / 250, -128))
        for approximate in (False, True):
            model.op("GELU", x, table=options("Gelu", approximate=approximate), affine=model.random_affine(reach))
        positive = model.input_of(every(np.int8), (reach / 100, -128))
        model.op("RSQRT", positive, affine=(0.021, -128))
        model.op("LOG", positive, affine=model.random_affine())
    model.check(tmp_path)


def test_int16_functions_on_every_value(tmp_path):
    model = TfliteModel()
    for affine in [(2**-12, 0), (2**-11, 0), model.random_affine(1, np.int16), model.random_affine(30, np.int16)]:
        x = model.input_of(every(np.int16), affine)
        model.op("LOGISTIC", x, affine=(2**-15, 0))
        model.op("TANH", x, affine=(2**-15, 0))
    x = model.input_of(every(np.int16))
    for kind in ("RELU", "RELU6", "ABS", "EXP", "QUANTIZE"):
        model.op(kind, x, affine=model.random_affine(5, np.int16))
    model.op("LEAKY_RELU", x, table=options("LeakyRelu", alpha=0.2), affine=model.random_affine(3, np.int16))
    model.op("QUANTIZE", x, dtype=np.int32, affine=(1e-6, 0))
    model.op("CONCATENATION", x, model.input(9, dtype=np.int16), table=options("Concatenation"))
    for kind in ("EQUAL", "LESS", "GREATER_EQUAL"):
        model.op(kind, x, model.input(1, dtype=np.int16), dtype=np.bool_)
    positive = model.input_of(every(np.int16)[32769:], (3e-4, 0))
    model.op("LOG", positive, affine=model.random_affine(8, np.int16))
    model.op("RSQRT", positive, affine=model.random_affine(8, np.int16))
    model.check(tmp_path)


def test_softmax_of_each_type(tmp_path):
    model = TfliteModel()
    for reach, classes in [(0.5, 2), (5, 10), (40, 100)]:
        for dtype in (np.uint8, np.int16):
            model.softmax(model.input(60, classes, dtype=dtype, affine=model.random_affine(reach, dtype)), 0.9)
        x = model.input(300, classes, affine=model.random_affine(reach))
        model.op("SOFTMAX", x, table=options("Softmax", beta=1.0), dtype=np.int16, affine=(2**-16, -32768))
        model.op("LOG_SOFTMAX", x, affine=(1 / 16, 127))
    model.op("LOG_SOFTMAX", model.input(50, 9, dtype=np.uint8), affine=(1 / 16, 255))
    model.check(tmp_path)


def test_quotients_and_matrix_products(tmp_path):
    model = TfliteModel()
    numerators = model.input_of(every(np.uint8).reshape(256, 1), (0.02, 120))
    divisors = model.input_of(np.delete(every(np.uint8), 131), (0.013, 131))
    # With a coarser result the kernel shifts by 32 bits or more, which is undefined.
    model.op("DIV", numerators, divisors, table=options("Div"), affine=(0.02, 125))
    for dtype in (np.int8, np.int16):
        x = model.input(2, 5, 12, dtype=dtype)
        for axes, keep in [([1], False), ([0, 1], True), ([], False)]:
            model.op(
                "REDUCE_PROD", x, axes, table=options("Reducer", keepDims=keep), affine=model.random_affine(2, dtype)
            )
        affine = model.random_affine(10, dtype)
        model.op("BATCH_MATMUL", x, model.input(2, 12, 7, dtype=dtype), table=options("BatchMatMul"), affine=affine)
        model.op("BATCH_MATMUL", x, x, table=options("BatchMatMul", adjY=True), affine=affine)
    x = model.input(2, 5, 12)
    model.op("BATCH_MATMUL", x, model.weights(x, (12, 9))[0], table=options("BatchMatMul"), affine=(0.03, 4))
    model.check(tmp_path)


def test_int16_sums_that_pass_32_bits(tmp_path):
    model = TfliteModel()
    x = model.input_of(np.stack([np.full(700, -32768), every(np.int16)[:700]]).astype(np.int16), (1e-4, 0))
    ones = np.full((3, 700), 127, np.int8)
    for weights, biases, scale in [
        (ones, [5, -9, 0], 0.2),
        (ones // 16, [2**33, -(2**34), 7], 0.9),
        (ones // 16, [1, 2, 3], 1),
    ]:
        operands = model.constant(weights, (0.01, 0)), model.constant(np.int64(biases), (1e-6, 0))
        model.op("FULLY_CONNECTED", x, *operands, table=options("FullyConnected"), affine=(scale, 0))
    operands = model.constant(ones // 16, (0.01, 0)), model.constant(np.int32([4, 5, 6]), (1e-6, 0))
    model.op("FULLY_CONNECTED", x, *operands, table=options("FullyConnected", quantizedBiasType=2), affine=(0.01, 0))
    model.check(tmp_path, sanitize=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32])
def test_weights_stay_bytes_and_meet_the_dot_instruction(tmp_path, dtype):
    model = TfliteModel()
    model.hybrid = True
    path = model.save(tmp_path, [model.conv(model.input(1, 8, 8, 32, dtype=dtype), 64)])
    manifest = compile_model(path, tmp_path / "out", "--target", "cortex-m4")
    assert manifest["constant_bytes"] < 1.1 * 64 * 9 * 32
    assert "smlad" in (tmp_path / "out" / "model.c").read_text()


def test_dynamic_range_layers(tmp_path):
    model = TfliteModel()
    model.hybrid = True
    values = model.random.standard_normal((4, 6, 5, 8)).astype(np.float32)
    x = model.input_of(np.stack([values[0], abs(values[1]) + 1, -abs(values[2]) * 9, values[3] * 0]))
    model.conv(x, 5, stride=2, activation="RELU6")
    model.conv(x, 7, per_channel=False)
    model.conv(x, 4, groups=2)
    model.depthwise(x, multiplier=2)
    for asymmetric in (False, True):
        for form in ({"activation": "RELU"}, {"per_channel": True, "keep_rank": True}, {"bias": False}):
            model.dense(x, 9, **form)
            model.graph.operators[-1].builtinOptions.asymmetricQuantizeInputs = asymmetric
    model.op("BATCH_MATMUL", model.reshape(x, 1, 120, 8), model.weights(x, (8, 3))[0], table=options("BatchMatMul"))
    # The reference kernel is wrong if two batch axes are longer than 1.
    for shape, fields in [((24, 8, 3), {"asymmetricQuantizeInputs": True}), ((1, 1, 7, 8), {"adjY": True})]:
        model.op(
            "BATCH_MATMUL",
            model.reshape(x, 24, 5, 8),
            model.weights(x, shape)[0],
            table=options("BatchMatMul", **fields),
        )
    for per_channel in (False, True):
        table = model.weights(x, (10, 6), per_channel=per_channel)[0]
        model.op("EMBEDDING_LOOKUP", model.input_of(np.int32([9, 0, 4])), table, dtype=np.float32)
    model.check(tmp_path)


def test_int4_weights(tmp_path):
    model = TfliteModel()
    x = model.input(1, 5, 5, 3)
    for layer in (lambda: model.conv(x, 5), lambda: model.depthwise(x), lambda: model.dense(x, 71)):
        model.graph.tensors[layer().index].quantization.scale = [0.002]
        tensor = model.graph.tensors[model.graph.operators[-1].inputs[1]]
        buffer = model.model.buffers[tensor.buffer]
        nibbles = np.append(buffer.data >> 4, np.zeros(buffer.data.size % 2, np.uint8))
        tensor.type, buffer.data = schema.TensorType.INT4, nibbles[::2] | nibbles[1::2] << 4
    model.check(tmp_path, "--compress-weights")
    manifest = compile_model(model.save(tmp_path), tmp_path / "out", "--compress-weights", "--target", "cortex-m4")
    assert manifest["constant_bytes"] < 0.75 * 75 * 71


def test_other_types_at_the_ends_of_an_int8_body(tmp_path):
    model = TfliteModel()
    outputs = []
    for dtype in (np.float32, np.uint8, np.int16):
        x = model.op(
            "QUANTIZE", model.input(1, 7, 8, 3, dtype=dtype), dtype=np.int8, affine=(0.02, -3), shape=(1, 7, 8, 3)
        )
        # With a stride of 2, the rows are padded on both sides and the columns only at their end.
        y = model.dense(model.depthwise(model.conv(x, 4, stride=2), stride=2), 6, per_channel=True)
        affine = model.random_affine(4, dtype) if dtype == np.uint8 else None
        outputs.append(
            model.op("QUANTIZE" if affine else "DEQUANTIZE", y, dtype=dtype if affine else np.float32, affine=affine)
        )
    model.check(tmp_path, "--ram", "min", outputs=outputs)


def test_against_tflite_micro(tmp_path):
    """What the reference kernels lack or get wrong, and what TFLite Micro computes in another way."""
    model = TfliteModel()
    for reach in (0.4, 3, 20):
        x = model.input_of(every(np.int8), model.random_affine(reach))
        model.op("LOGISTIC", x, shape=x.shape, affine=probabilities(x.dtype))
        model.op("TANH", x, shape=x.shape, affine=(1 / 128, 0))
        model.op("ELU", x, shape=x.shape, affine=model.random_affine(reach))
    divisors = model.input_of(np.delete(every(np.int8), 131).reshape(255, 1), (0.013, 3))
    model.op("DIV", x, divisors, table=options("Div"), shape=(255, 256), affine=(0.1, -5))
    x, y = model.input(40, 8, dtype=np.int16), model.input(8, dtype=np.int16)
    for kind, other in [("PRELU", model.input(8)), ("SQUARED_DIFFERENCE", y)]:
        model.op(kind, x, other, shape=x.shape, affine=model.random_affine(8, np.int16))
    for dtype in (np.int8, np.int16):
        terms = model.input(6, 5, dtype=dtype)
        for affine in (terms.affine, model.random_affine(9, dtype)):
            model.op("SUM", terms, [1], table=options("Reducer"), shape=(6,), affine=affine)
    x = model.input(4, 5, affine=(0.02, 0))  # With another zero point, TFLite Micro's sums are shifted.
    model.op("ADD_N", x, x, model.input(4, 5, affine=x.affine), shape=x.shape, affine=model.random_affine(6))
    model.op("CUMSUM", x, 1, table=options("Cumsum", reverse=True), shape=x.shape, affine=model.random_affine(6))
    model.conv(model.input(1, 4, 4, 3, dtype=np.int16), 4)
    model.graph.operators[-1].inputs[2] = -1
    check_runs(model, tmp_path, count=1, oracle=micro)
