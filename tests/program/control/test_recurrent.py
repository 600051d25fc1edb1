"""RNN, GRU and LSTM against onnxruntime."""

import numpy as np
import pytest

from control.models import recurrent
from support.compare import assert_same
from support.onnx_models import OnnxModel, reference
from support.weir import compile_model, run

STEPS, BATCH, FEATURES, WIDTH = 5, 3, 4, 6


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_options(tmp_path, kind):
    model = OnnxModel()
    x = model.input(STEPS, BATCH, FEATURES)
    lengths = model.input_of(np.array([2, STEPS, 0], np.int32))
    initial = [model.input(2, BATCH, WIDTH) for _ in range(2 if kind == "LSTM" else 1)]
    peepholes = [model.weights(2, 3 * WIDTH)] if kind == "LSTM" else []
    activations = {"RNN": ["LeakyRelu"], "GRU": ["HardSigmoid", "Elu"], "LSTM": ["HardSigmoid", "Softsign", "Affine"]}
    variant = {"RNN": {}, "GRU": {"linear_before_reset": 1}, "LSTM": {"input_forget": 1}}[kind]
    parameters = {"activation_alpha": [0.3, 0.7], "activation_beta": [0.4, 0.1]}
    recurrent(model, kind, x, FEATURES, WIDTH, lengths, *initial, *peepholes, direction="bidirectional")
    recurrent(model, kind, x, FEATURES, WIDTH, direction="reverse", clip=0.6, **variant)
    recurrent(model, kind, x, FEATURES, WIDTH, activations=activations[kind], **parameters)
    recurrent(model, kind, model.input(1, BATCH, FEATURES), FEATURES, WIDTH, **variant)
    model.check(tmp_path)


def test_the_batch_may_come_first(tmp_path):
    def build(layout):
        model = OnnxModel()
        x, hidden = model.input(STEPS, BATCH, FEATURES), model.input(2, BATCH, WIDTH)
        if layout:
            x, hidden = (model.op("Transpose", value, perm=[1, 0, 2]) for value in (x, hidden))
        outputs = recurrent(model, "GRU", x, FEATURES, WIDTH, None, hidden, direction="bidirectional", layout=layout)
        return model.save(tmp_path, outputs), model.inputs

    steps, last = reference(*build(0))  # onnxruntime has only this layout
    assert_same(run(*build(1)), [steps.transpose(2, 0, 1, 3), last.transpose(1, 0, 2)], ["steps", "last"])


def test_layers_are_loops_that_cascade(tmp_path):
    def compiled(steps, *flags):
        model = OnnxModel()
        first = recurrent(model, "LSTM", model.input(steps, 1, 8), 8, 16)[0]
        last = recurrent(model, "GRU", model.op("Squeeze", first, [1]), 16, 4)[1]
        manifest = compile_model(model.save(tmp_path, [last]), tmp_path, "--target", "c", "--io", "stream", *flags)
        return manifest, (tmp_path / "model.c").stat().st_size

    (short, short_source), (long, long_source) = compiled(60, "--no-cascade"), compiled(600, "--no-cascade")
    assert long_source < 1.05 * short_source
    assert long["macs"] == 10 * short["macs"] == 600 * (64 * (8 + 16) + 12 * (16 + 4))
    assert long["ram_bytes"] > 600 * 64 * 4
    assert compiled(600, "--ram", "min")[0]["ram_bytes"] < 1024
