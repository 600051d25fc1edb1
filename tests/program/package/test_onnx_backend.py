"""weir.onnx_backend."""

import numpy as np
import onnx
import pytest
from onnx import helper

import weir
from conformance.node_tests import generate
from support.onnx_models import OnnxModel
from support.package import require_package

require_package()

from weir import onnx_backend  # noqa: E402


def test_serves_each_shape_and_takes_inputs_in_order_or_by_name(tmp_path):
    model = OnnxModel()
    name = model.op("Neg", model.input_of(np.ones((1, 2), np.float32), ["rows", "columns"]))
    prepared = onnx_backend.prepare(onnx.load(model.save(tmp_path)), target="c")
    for x in (np.ones((2, 3), np.float32), np.ones((4, 1), np.float32)):
        for inputs in ([x], x, {"x0": x}):
            np.testing.assert_array_equal(prepared.run(inputs)[name], -x, strict=True)
    for wrong in ([x, x], {"y": x}):
        with pytest.raises(TypeError, match=r"the model has the inputs \['x0'\]"):
            prepared.run(wrong)


@pytest.mark.parametrize(
    ("family", "name"), [("reshape", "test_reshape_negative_dim"), ("resize", "test_resize_upsample_scales_nearest")]
)
def test_inputs_that_decide_a_shape_become_constants(family, name):
    (case,) = (case for case in generate(family) if case.name == name)
    ((inputs, (expected,)),) = case.data_sets
    np.testing.assert_array_equal(onnx_backend.run_model(case.model, inputs)[0], expected, strict=True)


def test_other_values_of_such_an_input_compile_again(tmp_path):
    model = OnnxModel()
    model.op("Reshape", model.input(6), model.input(2, dtype=np.int64))
    prepared = onnx_backend.prepare(onnx.load(model.save(tmp_path)))
    for shape in ((2, 3), (3, 2)):
        assert prepared.run([model.inputs[0], np.int64(shape)])[0].shape == shape


def test_a_constant_is_read_when_the_model_is_prepared(tmp_path):
    model = OnnxModel()
    model.op("Mul", model.input_of(np.ones(1, np.float32), ["length"]), model.input(1))
    factor = np.float32([3])
    prepared = onnx_backend.prepare(onnx.load(model.save(tmp_path)), target="c", const={"x1": factor})
    for length in (1, 600):
        assert prepared.run([np.ones(length, np.float32)])[0].tolist() == [3] * length
        factor += 1


def test_runs_a_node_on_the_cpu_only():
    x = np.float32([1, 5])
    assert onnx_backend.run_node(helper.make_node("Clip", ["x", "", "top"], ["y"]), [x, np.float32(2)]).y[1] == 2
    with pytest.raises(weir.Error, match="Frobnicate"):
        onnx_backend.run_node(helper.make_node("Frobnicate", ["x"], ["y"]), [x])
    with pytest.raises(ValueError, match="not on CUDA"):
        onnx_backend.run_node(helper.make_node("Neg", ["x"], ["y"]), [x], "CUDA")
