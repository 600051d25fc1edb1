"""What Weir does not implement, or what makes no sense, is refused by name."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

from support.onnx_models import OnnxModel
from support.tflite_models import TfliteModel, Value, options
from support.weir import weir


def refusal(model: OnnxModel | TfliteModel, folder: Path) -> str:
    done = weir("compile", model.save(folder), "-o", folder / "out")
    assert done.returncode == 1, done.stderr
    return done.stderr


def test_unsupported_onnx_operators_are_listed_together(tmp_path: Path) -> None:
    model = OnnxModel()
    x = model.op("Relu", model.op("ImageDecoder", model.input(4)))
    model.op("Relu", x, domain="com.example")
    message = refusal(model, tmp_path)
    assert 'node "ImageDecoder_0" (ImageDecoder)' in message
    assert 'node "Relu_2" (com.example.Relu)' in message
    assert "Relu_1" not in message


def test_unsupported_tflite_operators_are_listed_together(tmp_path: Path) -> None:
    model = TfliteModel()
    model.op("CUSTOM", model.op("RELU", model.op("SKIP_GRAM", model.input(4))))
    model.model.operatorCodes[-1].customCode = "Mystery"
    message = refusal(model, tmp_path)
    assert 'node "SKIP_GRAM_0" (SKIP_GRAM)' in message
    assert 'node "CUSTOM_2" (custom operator Mystery)' in message
    assert "RELU" not in message


ONNX_FAULTS: dict[str, Callable[[OnnxModel, str], object]] = {
    'node "Relu_0" (Relu): the attribute "slope" is not supported': lambda m, x: m.op("Relu", x, slope=2),
    'the attribute "axis" has the wrong type': lambda m, x: m.op("Softmax", x, axis=1.0),
    'the attribute "axis" is missing': lambda m, x: m.op("Concat", x, x),
    "input 1 is not supported": lambda m, x: m.op("Relu", x, x),
    "input 1 is missing": lambda m, x: m.op("Add", x),
    'output 1 ("Relu_0_1") is not supported': lambda m, x: m.multi_op("Relu", 2, x),
    'mode "area" is not supported': lambda m, x: m.op("Resize", x, None, [1.0, 1.0, 2.0, 2.0], mode="area"),
    "training_mode = 1 is not supported": lambda m, x: m.op("BatchNormalization", x, x, x, x, x, training_mode=1),
    "the type FLOAT8E5M2 is not supported": lambda m, x: m.op("Cast", x, to=19),
    "its noise cannot be int32, only floats": lambda m, x: m.op("RandomNormalLike", x, dtype=6),
    "(Relu): its inputs come from a cycle": lambda m, x: m.op("Neg", m.op("Relu", "Neg_1")),
    "input 0 must be a tensor, not a sequence": lambda m, x: m.op("Relu", m.op("SequenceConstruct", x)),
    '"SplitToSequence_0": a sequence is not supported': lambda m, x: m.op("SplitToSequence", x),
    "of 4 tensors has no position -5": lambda m, x: m.op("SequenceAt", m.op("SplitToSequence", x, axis=1), -5),
    "input 1 must be known at compile time": lambda m, x: m.op("Reshape", x, m.input(2, dtype=np.int64)),
    'tensor "nowhere" is no input': lambda m, x: m.op("Add", x, "nowhere"),
    "the stride cannot be 0": lambda m, x: m.conv(x, 4, 2, strides=[0, 1]),
    "group is 2, but": lambda m, x: m.op("Conv", x, m.weights(2, 4, 1, 1), group=2),
    "kernel_shape is 1x1, but": lambda m, x: m.conv(x, 4, 2, kernel_shape=[1, 1]),
}


@pytest.mark.parametrize("message", ONNX_FAULTS)
def test_onnx_faults(tmp_path: Path, message: str) -> None:
    model = OnnxModel()
    ONNX_FAULTS[message](model, model.input(1, 4, 5, 5))
    assert message in refusal(model, tmp_path)


def test_old_opset(tmp_path: Path) -> None:
    model = OnnxModel(opset=6)
    model.op("Relu", model.input(4))
    assert "opset 6 is not supported" in refusal(model, tmp_path)


TFLITE_FAULTS: dict[str, Callable[[TfliteModel, Value], object]] = {
    'node "CONV_2D_0" (CONV_2D): the fused activation TANH is not': lambda m, x: m.conv(x, 2, activation="TANH"),
    "int32 inputs with float32 weights are not": lambda m, x: m.dense(m.input(1, 4, dtype=np.int32), 2),
    "int8 operands are not supported": lambda m, x: m.op("SQUARE", x),
    "(GREATER): int16 operands": lambda m, x: m.op("GREATER", *(m.input(2, dtype=np.int16) for _ in "xy"), dtype=bool),
    "different quantizations": lambda m, x: m.op("CONCATENATION", x, m.input(*x.shape)),
    "another quantization than its operands": lambda m, x: m.op("CONCATENATION", x, x, affine=(1, 0)),
    "declared int16, but only int8": lambda m, x: m.op("RELU", x, dtype=np.int16, affine=(1, 0)),
    "a scale of 1/256": lambda m, x: m.op("SOFTMAX", x, table=options("Softmax", beta=1.0)),
    "has no scale and zero point": lambda m, x: m.op("RELU", x, dtype=np.int8),
    "the zero point 300 is outside int8": lambda m, x: m.op("RELU", x, affine=(1, 300)),
    "cannot share 1 batch axes": lambda m, x: m.op("GATHER", x, [[0]], table=options("Gather", batchDims=1)),
    "there is no tensor 99": lambda m, x: m.op("ADD", x, Value(99, x.shape, x.dtype, x.affine)),
}


@pytest.mark.parametrize("message", TFLITE_FAULTS)
def test_tflite_faults(tmp_path: Path, message: str) -> None:
    model = TfliteModel()
    TFLITE_FAULTS[message](model, model.input(1, 5, 5, 4))
    assert message in refusal(model, tmp_path)
