"""The networks that the tests of memories share."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from support.compare import assert_same
from support.onnx_models import OnnxModel
from support.tflite_models import TfliteModel, Value, reference
from support.weir import run, succeed


@dataclass
class Network:
    path: Path
    inputs: list[np.ndarray]

    def expect(self, outputs: list[np.ndarray]) -> None:
        assert_same(outputs, reference(self.path, self.inputs), [f"output {i}" for i in range(len(outputs))])

    def check(self, *flags: str) -> None:
        """Runs it under the sanitizers, on exactly the stated bytes."""
        self.expect(run(self.path, self.inputs, *flags, sanitize=True))

    def plan(self, *flags: str) -> dict[str, Any]:
        return json.loads(succeed("plan", self.path, "--json", *flags))


def saved(model: TfliteModel, folder: Path, *outputs: Value) -> Network:
    return Network(model.save(folder, list(outputs)), model.inputs)


def classifier(model: TfliteModel, dtype: DTypeLike = np.int8) -> tuple[Value, Value]:
    """A 48x20 picture through a residual block to 10 classes. Gives those, and the last feature map."""
    x = model.conv(model.input(1, 48, 20, 3, dtype=dtype), 8, stride=2, activation="RELU")
    x = model.add(x, model.conv(model.depthwise(model.conv(x, 24, kernel=1)), 8, kernel=1))
    features = model.conv(x, 4, stride=2)
    return model.dense(model.mean(features), 10), features


def camera(folder: Path, dtype: DTypeLike = np.int8) -> Network:
    model = TfliteModel()
    return saved(model, folder, *classifier(model, dtype))


def thumbnail(folder: Path) -> Network:
    """Two convolutions, which are little code for the sanitizers to build."""
    model = TfliteModel()
    return saved(model, folder, model.conv(model.conv(model.input(1, 12, 4, 1), 2), 1, kernel=(3, 1), stride=2))


def stages(plan: dict[str, Any]) -> list[dict[str, Any]]:
    return [stage for cascade in plan["cascades"] for stage in cascade["stages"]]


def retrained(folder: Path, size: int = 64) -> list[Path]:
    """Two products of a square input, which differ only in their last weight."""
    paths = []
    for last in (1, 2):
        model, weights = OnnxModel(), np.arange(size * size, dtype=np.float32).reshape(size, size)
        weights[-1, -1] = last
        (folder / f"training{last}").mkdir()
        paths.append(model.save(folder / f"training{last}", [model.op("MatMul", model.input(size, size), weights)]))
    return paths
