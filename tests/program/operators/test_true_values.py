"""Answers that fast kernels, narrow sums and the frameworks' own kernels get wrong, against their true values."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from support.compare import assert_same
from support.onnx_models import OnnxModel
from support.tflite_models import TfliteModel, options
from support.true_values import TrueModel, assert_true
from support.weir import run, weir


@pytest.fixture(params=["host", "c"])
def target(request):
    return f"--target={request.param}"


def check(model, folder, truths, *flags):
    assert_true(run(model.save(folder, [truth.name for truth in truths]), model.inputs, *flags), truths)


def long_sums(model):
    image = model.given(np.full((1, 2, 1080, 1920), 0.7))
    signal = model.given(np.full((1, 1, 100_003, 3), 0.1))
    line = model.given(np.full((1, 1, 2, 100_003), 0.1))
    overflowing = np.full((1, 1, 2, 5000), 0.1)
    overflowing[0, 0, :, 7] = [np.inf, np.nan]
    overflowing = model.given(overflowing)
    return [
        model.mean(image, (2, 3)),
        model.total(image, (0, 1, 2, 3)),
        model.mean(signal, (2,)),
        model.running_sum(line, 3),
        model.dense(line, np.full((100_003, 9), 0.3, np.float32)),
        model.total(overflowing, (3,)),
        model.running_sum(overflowing, 3),
    ]


@pytest.mark.parametrize("flags", ["--target=host", "--target=c --io=stream --ram=min", "--no-cascade"])
def test_long_sums_do_not_drift(tmp_path, flags):
    model = TrueModel()
    check(model, tmp_path, long_sums(model), *flags.split())


def test_a_long_sum_of_constants_does_not_drift(tmp_path):
    model = OnnxModel()
    mean = model.op("ReduceMean", np.full(1_000_000, 0.7, np.float32))
    path = model.save(tmp_path, [model.op("Add", model.input_of(np.zeros(1, np.float32)), mean)])
    assert run(path, model.inputs)[0] == pytest.approx(0.7, rel=2e-7)


@pytest.mark.parametrize(
    ("kernel", "strides", "dilations"), [((3, 3), (2, 2), (1, 1)), ((2, 5), (3, 3), (1, 2)), ((4, 3), (2, 4), (3, 2))]
)
def test_a_transposed_convolution_keeps_an_infinity_in_its_footprint(tmp_path, target, kernel, strides, dilations):
    model = TrueModel()
    image = model.weights(1, 3, 5, 6)
    image[0, 1, 2, 3] = np.inf
    truth = model.spread(model.given(image), model.weights(3, 4, *kernel), strides, dilations, (1, 3, 0, 1))
    assert np.isinf(truth.value).sum() == 4 * np.prod(kernel)
    check(model, tmp_path, [truth], target)


@pytest.mark.parametrize("flags", ["--target=host", "--target=c --ram=min"])
def test_a_maximum_is_a_nan_only_if_it_finds_no_number(tmp_path, flags):
    model = TrueModel()
    check(model, tmp_path, model.maxima_among_nans(), *flags.split())


def test_scattered_sums_do_not_drift(tmp_path):
    model = OnnxModel()
    updates = np.full(1_000_000, 0.7, np.float32)
    updates[1] = np.inf
    positions = model.input_of((np.arange(len(updates)) == 1).astype(np.int64))
    model.op(
        "ScatterElements", model.input_of(np.ones(2, np.float32)), positions, model.input_of(updates), reduction="add"
    )
    assert run(model.save(tmp_path), model.inputs)[0].tolist() == pytest.approx([700_000.3, np.inf], rel=2e-7)


def test_resizing_keeps_an_infinity_where_it_is_read(tmp_path):
    model = OnnxModel()
    x = model.input_of(np.array([[[[1, 2, 3, 4, 5, 6, 7, np.inf]]]], np.float32))
    for mode in ("linear", "cubic"):
        model.op("Resize", x, None, [1.0, 1.0, 1.0, 2.0], mode=mode)
    model.op("Resize", model.op("Slice", x, [-1], [-99], [3], [-1]), None, [1.0, 1.0, 1.0, 2.0], mode="cubic")
    linear, cubic, backwards = (y.ravel() for y in run(model.save(tmp_path, names_of(model, "Resize")), model.inputs))
    assert list(linear[-4:]) == [6.75, np.inf, np.inf, np.inf]
    assert np.isfinite(cubic[:11]).all() and np.isfinite(backwards[5:]).all()


def names_of(model, kind):
    return [node.name for node in model.graph.node if node.op_type == kind]


def test_the_mean_of_equal_integers_is_that_integer(tmp_path, target):
    model = OnnxModel()
    x = model.input_of(np.ones((1, 1, 41, 47), np.float32))
    counted = model.op("Conv", x, np.ones((1, 1, 7, 7), np.float32))
    outputs = [model.op("ReduceMean", x, [axis]) for axis in (2, 3)]
    outputs += [model.op("AveragePool", x, kernel_shape=[41, 1]), model.op("Div", counted, 49.0)]
    outputs += [model.op("Mean", *[x] * 41)]
    for result in run(model.save(tmp_path, outputs), model.inputs, target):
        assert (result == 1).all()


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint32, np.int64, np.uint64])
def test_an_integer_mean_does_not_wrap(tmp_path, dtype):
    model = OnnxModel()
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    rows = [[high] * 1024, [low] * 1024, [low, low + 1, 0, 2] * 256, [high, high - 2, low, 1] * 256]
    model.op("ReduceMean", model.input_of(np.array(rows, dtype)), [1], keepdims=0)
    (means,) = run(model.save(tmp_path), model.inputs, sanitize=True)
    assert means.tolist() == [sum(row) // 1024 if sum(row) > 0 else -(-sum(row) // 1024) for row in rows]


def test_an_integer_norm_does_not_wrap(tmp_path):
    model = OnnxModel()
    model.op("ReduceL2", model.input_of(np.array([300_000, -400_000], np.int32)))
    assert run(model.save(tmp_path), model.inputs)[0].tolist() == [500_000]


def test_tflite_means_and_sums_do_not_wrap(tmp_path):
    model = TfliteModel()
    model.mean(model.input_of(np.full((1, 1024), 2**23 - 1, np.int32)), (1,))
    loud = model.input_of(np.full((1, 300, 300, 1), 30_000, np.int16), (0.5, 0))
    model.op("MEAN", loud, [1, 2], table=options("Reducer"), affine=(1.0, 0))
    model.op("SUM", loud, [1, 2], table=options("Reducer"), affine=(90_000.0, 0))
    model.op("SUM", loud, [1, 2], table=options("Reducer"), affine=(0.25, 0))
    model.pool(loud, "AVERAGE", 300)
    results = run(model.save(tmp_path), model.inputs, sanitize=True)
    assert [result.item() for result in results] == [2**23 - 1, 15_000, 15_000, 32_767, 30_000]


@pytest.mark.parametrize("zero_point", [-128, 0, 21])
def test_int8_sums_start_at_a_real_zero(tmp_path, zero_point):
    model = TfliteModel()
    x = model.input(3, 200, affine=(0.1, zero_point))
    model.op("ADD_N", x, x, x, shape=x.shape, affine=(0.35, -7))
    model.op("CUMSUM", x, 1, table=options("Cumsum"), shape=x.shape, affine=(21.0, -100))
    reals = (model.inputs[0].astype(np.float64) - zero_point) * 0.1
    expected = [3 * reals / 0.35 - 7, reals.cumsum(1) / 21 - 100]
    for result, steps in zip(run(model.save(tmp_path), model.inputs, sanitize=True), expected, strict=True):
        assert np.abs(result - steps.clip(-128, 127)).max() < 0.51


def int16_layers(model, bias_type):
    """Without biases, so that only their options tell how they sum."""
    x = model.input(1, 9, 9, 8, dtype=np.int16)
    weights = model.weights(x, (6, 3, 3, 8), per_channel=True)[0]
    window = {"strideH": 1, "strideW": 1, "quantizedBiasType": bias_type}
    result = {"affine": model.random_affine(dtype=np.int16)}
    model.op(
        "TRANSPOSE_CONV", [1, 9, 9, 6], weights, x, table=options("TransposeConv", **window), **result, dtype=x.dtype
    )
    table = options("FullyConnected", quantizedBiasType=bias_type)
    model.op("FULLY_CONNECTED", x, model.weights(x, (40, 8))[0], None, table=table, **result)
    return x, weights, options("Conv2D", **window), result


@pytest.mark.parametrize("bias_type", [schema.TensorType.INT32, schema.TensorType.INT64])
def test_int16_layers_sum_in_their_quantized_bias_type(tmp_path, bias_type):
    model = TfliteModel()
    int16_layers(model, bias_type)
    model.check(tmp_path)


def test_a_bias_of_another_type_than_declared_is_refused(tmp_path):
    model = TfliteModel()
    x, weights, table, result = int16_layers(model, schema.TensorType.INT32)
    model.op("CONV_2D", x, weights, model.constant(np.zeros(6, np.int64)), table=table, **result)
    done = weir("compile", model.save(tmp_path), "-o", tmp_path / "out")
    assert done.returncode == 1 and "CONV_2D" in done.stderr and "quantized_bias_type" in done.stderr


def test_int16_sums_at_scales_that_are_powers_of_two(tmp_path):
    model = TfliteModel()
    coarse, fine = (model.input(300, dtype=np.int16, affine=(scale, 0)) for scale in (2**-10, 2**-12))
    for kind in ("ADD", "SUB"):
        for shifts in (True, False):
            for operands in [(coarse, fine), (fine, coarse)]:
                table = options(kind.title(), "RELU" if operands[0] is fine else "NONE", potScaleInt16=shifts)
                model.op(kind, *operands, table=table, affine=coarse.affine)
    model.check(tmp_path)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32, np.uint64])
def test_the_sign_of_unsigned_integers(tmp_path, dtype):
    model = OnnxModel()
    model.op("Sign", model.input_of(np.array([0, 1, 2, np.iinfo(dtype).max], dtype)))
    assert_same(run(model.save(tmp_path), model.inputs), [np.array([0, 1, 1, 1], dtype)], ["signs"])


@pytest.mark.parametrize("rounding", ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"])
def test_symmetric_resizing_breaks_ties_as_onnxruntime_does(tmp_path, rounding):
    model = OnnxModel(opset=19)
    form = {"coordinate_transformation_mode": "half_pixel_symmetric", "nearest_mode": rounding}
    for extent in (5, 6, 9, 11):
        x = model.input(1, 1, 1, extent)
        for scale in (0.3, 0.6, 0.7, 0.9, 1.3, 1.7):
            model.op("Resize", x, None, [1.0, 1.0, 1.0, scale], **form)
    model.check(tmp_path, "--target=c")
