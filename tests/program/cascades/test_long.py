"""Models of very many rows, such as minutes of audio."""

import numpy as np
import pytest

from support.onnx_models import OnnxModel
from support.weir import compile_model

TEN_MINUTES = 16_000 * 600


def signal(model, *shape):
    """An input that is only declared."""
    return model.input_of(np.zeros(1, np.float32), list(shape))


def recurrent(model, source, length):
    weights = model.weights(1, 32, 1), model.weights(1, 32, 8, spread=0.3)
    return model.multi_op("LSTM", 2, source(length, 1, 1), *weights, hidden_size=8)[1]


def convolutions(model, source, length):
    x = model.conv(source(1, 1, length), 1, 4, (10,), strides=[5], pads=[3, 2])
    x = model.op("Add", x, model.conv(model.op("Relu", x), 4, 4, (3,), dilations=[4], pads=[8, 0]))
    x = model.op("ConvTranspose", x, model.weights(4, 4, 4), strides=[2], pads=[1, 1])
    return model.op("GlobalMaxPool", x)


def pools(model, source, length):
    x = model.op("MaxPool", model.conv(source(1, 1, length), 1, 4, (3,)), kernel_shape=[4], strides=[4])
    return model.op("GlobalMaxPool", model.op("AveragePool", x, kernel_shape=[3], strides=[2]))


@pytest.mark.parametrize("network", [recurrent, convolutions, pools])
def test_streamed_ram_does_not_grow_with_the_length(tmp_path, network):
    def ram(length):
        model = OnnxModel()
        path = model.save(tmp_path, [network(model, lambda *shape: signal(model, *shape), length)])
        return compile_model(path, tmp_path, "--target=c", "--io=stream", "--ram=min")["ram_bytes"]

    assert ram(TEN_MINUTES) == ram(100_000) < 32 * 1024


@pytest.mark.parametrize("network", [recurrent, convolutions, pools])
def test_a_streamed_answer_is_right(tmp_path, network):
    model = OnnxModel()
    model.check(tmp_path, "--target=c", "--io=stream", "--ram=32k", outputs=[network(model, model.input, 140_003)])


@pytest.mark.parametrize("flags", [("--io=shared", "--ram=700k"), ("--threads=2",)])
def test_every_row_of_a_long_output_is_right(tmp_path, flags):
    model = OnnxModel()
    x = model.op("Relu", model.conv(model.input(1, 1, 140_003), 1, 4, (5,), pads=[2, 2]))
    model.check(tmp_path, "--target=c", *flags, outputs=[model.conv(x, 4, 1, (3,), pads=[1, 1])])
