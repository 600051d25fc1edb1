"""A batch of images runs as a loop around the plan for one, so rows still roll inside each."""

import numpy as np
import pytest

from support.onnx_models import OnnxModel
from support.weir import compile_model


def classifier(batch, finish=lambda model, x: x):
    model = OnnxModel()
    x = model.op("Relu", model.conv(model.input(batch, 3, 24, 8), 3, 8, pads=[1] * 4))
    x = model.op("MaxPool", model.conv(x, 8, 4, pads=[1] * 4), kernel_shape=[2, 2], strides=[2, 2])
    return model, [finish(model, model.op("Gemm", model.op("Flatten", x), model.weights(192, 5, spread=0.1)))]


def test_a_batch_needs_the_workspace_of_one_image(tmp_path):
    def workspace(batch):
        model, outputs = classifier(batch)
        return compile_model(model.save(tmp_path, outputs), tmp_path, "--ram", "min")["workspace_bytes"]

    assert workspace(3) <= workspace(1) + 64 < 24 * 8 * 8 * 4


@pytest.mark.parametrize("flags", [["--ram", "min", "--io", "shared"], ["--io", "stream", "--hook"]])
def test_each_image_gets_its_own_answer(tmp_path, flags):
    model, outputs = classifier(3)
    model.check(tmp_path, "--target", "c", *flags, outputs=[*outputs, model.op("Identity", "x0")])


@pytest.mark.parametrize(
    "finish",
    [
        lambda model, x: model.op("Add", x, model.weights(3, 1)),
        lambda model, x: model.op("Gather", x, np.array([2, 0, 1])),
    ],
)
def test_images_that_differ_or_mix_stay_a_batch(tmp_path, finish):
    model, outputs = classifier(3, finish)
    model.check(tmp_path, "--target", "c", outputs=outputs)
