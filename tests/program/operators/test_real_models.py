"""Every tensor of the real int8 models, since a saturated softmax at the end hides errors before it."""

from pathlib import Path

import numpy as np
import pytest

from support.compare import assert_same
from support.tflite_models import read_model, reference, write_model
from support.weir import run, shared_models

MODELS = ["ad01", "kws", "resnet8", "vww", "str_ww", "person_detect", "mobilenet_v2_1.0_224"]


@pytest.mark.parametrize("name", MODELS)
def test_every_tensor_is_exact(tmp_path: Path, name: str) -> None:
    folder = shared_models() / "tflite" / f"{name}_int8"
    inputs = [np.load(folder / "cases" / "0" / "input_0.npy")]
    model = read_model(folder / "model.tflite")
    graph = model.subgraphs[0]
    graph.outputs = [index for node in graph.operators for index in node.outputs]
    got = run(write_model(model, tmp_path / "exposed.tflite"), inputs)

    # TFLite Micro and Weir accept a bias that names an axis which it lacks, but this interpreter does not.
    for tensor in graph.tensors:
        if tensor.quantization and tensor.shape is not None and len(tensor.shape) == 1:
            tensor.quantization.quantizedDimension = 0
    expected = reference(write_model(model, tmp_path / "mended.tflite"), inputs)
    assert_same(got, expected, [graph.tensors[index].name.decode() for index in graph.outputs])
