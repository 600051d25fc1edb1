"""The models that test TFLite's operators, with their inputs' axes left to run time.

Each node must be refused by name, or give LiteRT's answer below the bounds too.
"""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

from operators import test_tflite as plain
from operators import test_tflite_quantized as quantized
from operators import test_tflite_tools as tools
from sizes.tflite_builds import Arrays, Build
from support.tflite_models import TfliteModel, reference, write_model
from support.weir import weir


class OpenModel:
    """Axes of one extent shrink alike, unless that is among the `fixed`."""

    def __init__(self, model: TfliteModel, folder: Path, outputs: list[int], fixed: set[int]) -> None:
        self.model, self.folder, self.outputs = model, folder, outputs
        self.nodes = list(model.graph.operators)
        self.fixed = {1} | fixed
        self.flags = [
            f"--shape=x{k}=" + "x".join(str(n) if n in self.fixed else f"1..{n}" for n in x.shape)
            for k, x in enumerate(model.inputs)
            if x.ndim
        ]

    def inputs(self, shrink: Callable[[int], int]) -> Arrays:
        cuts = [[slice(n if n in self.fixed else shrink(n)) for n in x.shape] for x in self.model.inputs]
        return [x[(..., *cut)] for x, cut in zip(self.model.inputs, cuts, strict=True)]

    def nodes_for(self, outputs: list[int]) -> list:
        needed, nodes = set(outputs), []
        for node in reversed(self.nodes):
            if needed & set(node.outputs):
                needed |= set(node.inputs)
                nodes.insert(0, node)
        return nodes

    def save(self, outputs: list[int]) -> Path:
        self.model.graph.operators, self.model.graph.outputs = self.nodes_for(outputs), outputs
        return write_model(self.model.model, self.folder / "model.tflite")

    def litert_takes(self, output: int, runs: list[Arrays]) -> bool:
        """It gives an empty result where a window does not fit."""
        try:
            return all(reference(self.save([output]), inputs, self.model.kernels)[0].size for inputs in runs)
        except (RuntimeError, ValueError):
            return False

    def drop_refused(self) -> dict[str, str]:
        """Gives a message for each kind of operator that it drops."""
        refused = {}
        while self.outputs and (done := weir("opt", self.save(self.outputs), *self.flags)).returncode:
            place = re.search(r'node "(.*?)" \((\w+)\)', done.stderr)
            assert done.returncode == 1 and place, done.stderr
            refused[place[2]] = done.stderr
            names = self.model.graph.tensors
            self.outputs = [
                y for y in self.outputs if all(names[node.outputs[0]].name != place[1] for node in self.nodes_for([y]))
            ]
        return refused

    def check(self, shrinks: list[Callable[[int], int]], *flags: str) -> dict[str, str]:
        runs = [self.model.inputs, *map(self.inputs, shrinks)]
        self.outputs = [y for y in self.outputs if self.litert_takes(y, runs)]
        refused = self.drop_refused()
        assert self.outputs, refused
        build = Build(self.save(self.outputs), *self.flags, *flags)
        assert build.manifest["dims"]
        for inputs in runs:
            build.check(*inputs, kernels=self.model.kernels)
        return refused


def opened(case: Callable[..., None], folder: Path, *args: object, fixed: set[int]) -> OpenModel:
    """Runs a test of the operators up to its check."""
    models = []

    def check(model: TfliteModel, *_: object, outputs: list | None = None, **__: object) -> None:
        model.save(folder, outputs)
        models.append(OpenModel(model, folder, model.graph.outputs, fixed))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TfliteModel, "check", check)
        case(folder, *args)
    return models[0]


# A test with its arguments, the extents that stay fixed, how many outputs are compared, and what Weir refuses.
CASES = [
    (plain.test_convolutions, [np.int8], {6}, 8, set()),
    (plain.test_dense_layers, [np.int16], {4, 11}, 4, set()),
    (plain.test_pools, [np.uint8], set(), 6, set()),
    (plain.test_reductions, [np.int8], set(), 12, set()),
    (plain.test_arithmetic, [np.int8], set(), 26, set()),
    (plain.test_batch_matmul, [], set(), 3, set()),
    (plain.test_movement, [np.int8], {4}, 11, set()),
    (plain.test_slices_and_joins, [np.float32], {2}, 10, set()),
    (plain.test_resize, [np.int8], {3}, 18, set()),
    (tools.test_tensors_from_indices, [], {2}, 10, set()),
    (tools.test_segments_and_diagonals, [], {2, 3}, 20, set()),
    (tools.test_suppression, [], {4}, 7, set()),
    (quantized.test_quotients_and_matrix_products, [], {12}, 8, {"REDUCE_PROD"}),
    (quantized.test_dynamic_range_layers, [], {5, 6, 8}, 12, set()),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
def test_operators(tmp_path, case):
    test, args, fixed, compared, refused = case
    model = opened(test, tmp_path, *args, fixed=fixed)
    # LiteRT reads beyond its input if a slice does, so short axes lose only one element.
    assert model.check([lambda n: n - 1, lambda n: n - 1 if n < 7 else n // 2 + 1], "--target", "c").keys() == refused
    assert len(model.outputs) == compared
