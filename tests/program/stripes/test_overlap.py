"""With --io shared, an output grows into the bytes of the input that it has used up."""

import pytest

from support.onnx_models import OnnxModel
from support.tflite_models import TfliteModel
from support.weir import compile_model

FLAGS = ("--target=c", "--io=shared", "--ram=min")


def check_ram(model, folder, output, most):
    assert compile_model(model.save(folder, [output]), folder, *FLAGS)["ram_bytes"] <= most
    model.check(folder, *FLAGS, outputs=[output], sanitize=True)


@pytest.mark.parametrize("residual", [False, True])
def test_a_filter_needs_little_more_than_one_image(tmp_path, residual):
    model = TfliteModel()
    x = model.input(1, 120, 16, 3)
    y = model.conv(model.conv(x, 4, kernel=1), 3)
    check_ram(model, tmp_path, model.add(x, y) if residual else y, 1.1 * 120 * 16 * 3)


def test_a_larger_output_covers_its_input(tmp_path):
    model = TfliteModel()
    y = model.conv(model.conv(model.input(1, 120, 16, 2), 4), 6)
    check_ram(model, tmp_path, y, 1.1 * 120 * 16 * 6)


def test_planes_overlap_too(tmp_path):
    model = OnnxModel()
    x = model.conv(model.input(1, 3, 120, 16), 3, 4, pads=[1, 1, 1, 1])
    check_ram(model, tmp_path, model.conv(x, 4, 3, pads=[1, 1, 1, 1]), 1.2 * 3 * 120 * 16 * 4)
