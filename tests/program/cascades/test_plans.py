"""Plans that random models seldom reach, the budgets of real models, and the planner's time on large ones."""

import json
import resource
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

from support.onnx_models import OnnxModel
from support.tflite_models import TfliteModel
from support.weir import compile_model, shared_models, succeed

SAME = [1, 1, 1, 1]


@pytest.mark.parametrize(("target", "dtype"), [("host", np.int8), ("c", np.float32)])
def test_recomputed_rows(tmp_path: Path, target: str, dtype: type) -> None:
    model = TfliteModel()
    x = model.input(1, 201, 5, 4, dtype=dtype)  # So tall that a tensor between cascades costs more than a window.
    for kernel, stride in [(5, 1), (5, 1), (3, 2)]:
        x = model.conv(model.depthwise(model.conv(x, 48, kernel=1, activation="RELU6"), kernel, stride), 4, kernel=1)
    flags = ["--target", target, "--ram", "min"]
    plan = json.loads(succeed("plan", model.save(tmp_path, [x]), "--json", *flags))
    assert "recomputed" in [stage["storage"] for cascade in plan["cascades"] for stage in cascade["stages"]]
    assert plan["recomputed_macs"] > 0
    model.check(tmp_path, *flags, outputs=[x], sanitize=True)


@pytest.mark.parametrize("flags", ["--io separate", "--io shared --ram min"])
def test_empty_tensors_scalars_and_repeated_outputs(tmp_path: Path, flags: str) -> None:
    model = OnnxModel()
    empty, scalar, image = model.input(0, 3), model.input(), model.input(1, 3, 9, 9)
    y = model.conv(model.op("Mul", image, scalar), 3, 4)
    outputs = [model.op("Relu", empty), model.op("ReduceSum", empty, [0]), model.op("ReduceSum", y, keepdims=0)]
    outputs += [model.op("Reshape", y, shape) for shape in ([-1], [4, -1])]
    outputs += [scalar, model.op("Relu", model.weights(2, 3))]
    model.check(tmp_path, "--target=c", *flags.split(), outputs=outputs, sanitize=True)


def test_more_rows_than_can_be_striped(tmp_path: Path) -> None:
    model = OnnxModel()
    x = model.conv(model.input(1, 2, 140_001), 2, 4, (5,), pads=[2, 2])
    outputs = [model.conv(x, 4, 3, (3,), pads=[1, 1], strides=[2])]
    model.check(tmp_path, "--io", "shared", outputs=outputs, sanitize=True)


@pytest.mark.parametrize(("name", "kib"), [("kws", 6), ("resnet8", 14), ("vww", 32), ("mobilenet_v2_1.0_224", 224)])
def test_real_models_meet_their_budgets(tmp_path: Path, name: str, kib: int) -> None:
    model = shared_models() / "tflite" / f"{name}_int8" / "model.tflite"
    assert compile_model(model, tmp_path, "--target=c", "--io=shared", "--ram=min")["ram_bytes"] <= kib * 1024


def many_layers(model: OnnxModel) -> str:
    x = model.input(1, 4, 200, 8)
    for _ in range(200):
        x = model.conv(x, 4, 4, pads=SAME)
    return x


def many_rows(model: OnnxModel) -> str:
    x = model.input_of(np.zeros(1, np.float32), [20_000_000, 4])
    return model.op("Softmax", model.op("MatMul", x, model.weights(4, 3)))


def many_moves(model: OnnxModel) -> str:
    x = model.input(6, 10, 14)
    for shape in [[6, 10, 14], [4, 15, 14], [21, 5, 8]] * 20:
        x = model.op("Transpose", model.op("Reshape", x, shape), perm=[2, 0, 1])
    return x


@pytest.mark.parametrize("build", [many_layers, many_rows, many_moves])
def test_large_models_are_planned_in_seconds(tmp_path: Path, build: Callable[[OnnxModel], str]) -> None:
    model = OnnxModel()
    path = model.save(tmp_path, [build(model)])
    start = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime  # Unlike the clock, other jobs do not add to it.
    compile_model(path, tmp_path, "--target=c")
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - start < 15
