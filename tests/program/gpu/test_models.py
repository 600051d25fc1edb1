"""Models on devices, against onnxruntime."""

import json
import os
import re

import numpy as np
import pytest

from command_line.checks import refusal
from control.random_models import SequenceModel
from gpu.workloads import WORKLOADS, Workload
from memories.models import retrained
from support.compare import assert_same
from support.long import skip_unless_long
from support.onnx_models import OnnxModel, reference
from support.true_values import TrueModel, assert_true
from support.weir import compile_model, run, succeed


def test_the_workloads_at_ragged_sizes(tmp_path, device):
    model = Workload(WORKLOADS[0], 37, 203, np.float32)
    results = [model.result, *(getattr(model, name)(37, 203) for name in WORKLOADS[1:])]
    model.check(tmp_path, device, outputs=results)


def test_long_sums_and_odd_values(tmp_path, device):
    if "fake_cuda" in os.environ.get("NVCC", ""):
        skip_unless_long()
    model = TrueModel()
    line = model.given(np.full((1, 1, 2, 100_003), 0.1))
    image = model.weights(1, 3, 5, 6)
    image[0, 1, 2, 3], image[0, 0, 1, 1] = np.inf, np.nan
    x = model.given(image)
    truths = [model.mean(model.given(np.full((1, 2, 540, 960), 0.7)), (2, 3)), model.total(line, (3,))]
    truths += [model.dense(line, np.full((100_003, 9), 0.3, np.float32))]
    truths += [*model.maxima_among_nans(), model.spread(x, model.weights(3, 4, 3, 3), (2, 2))]
    assert_true(run(model.save(tmp_path, [truth.name for truth in truths]), model.inputs, device), truths)


def test_sixteen_bit_floats(tmp_path, device):
    model = Workload("layer_norm", 9, 512)
    path = model.save(tmp_path, [model.result, model.gelu(9, 512)])
    for got, expected in zip(run(path, model.inputs, device), reference(path, model.inputs), strict=True):
        assert got.dtype == np.float16
        np.testing.assert_allclose(got, expected, rtol=4e-3, atol=4e-3)


def test_loops_branches_and_external_weights(tmp_path, device):
    model = SequenceModel(3)
    model.check(tmp_path, device, "--weights=extern", outputs=[model.result, *model.extras])


def test_weights_of_another_build_are_refused(tmp_path, device):
    """The runner times the program, which captures a graph, and then swaps the weights that end its file of inputs."""
    own, other = retrained(tmp_path, 2)
    command = ["bench", own, device, "--weights=extern"]
    size = compile_model(other, tmp_path, device, "--weights=extern")["weights_bytes"]
    runner = tmp_path / "swap"
    runner.write_text(
        f'#!/bin/sh\n"$@" || exit 0\ntruncate -s -{size} "$3"\ncat {tmp_path}/model.weights >> "$3"\n"$@"'
    )
    runner.chmod(0o755)
    assert re.search("status -30|invalid argument", refusal(*command, env={"WEIR_RUNNER": str(runner)}))


def test_state_starts_at_zero_and_any_name_will_do(tmp_path, device):
    model = OnnxModel()
    total = model.op("Add", model.input(5), model.input(5))
    result = model.op("Neg", total)
    for node in model.graph.node:
        node.name = '*/ "kernel" \\ ??/\n#error'
    got = run(model.save(tmp_path, [result, total]), model.inputs[:1], device, f"--state=x1={total}")
    assert_same(got, [-model.inputs[0]], ["result"])


def test_bench_times_a_run(tmp_path, device):
    model = Workload("transpose", 8, 8)
    assert json.loads(succeed("bench", model.save(tmp_path), device, "--json"))["seconds"] > 0


@pytest.mark.parametrize("flag", ["--io=shared", "--io=stream", "--hook", "--compress-weights"])
def test_what_is_for_microcontrollers_is_refused(tmp_path, flag):
    path = Workload("transpose", 8, 8).save(tmp_path)
    assert flag.split("=")[0] in refusal("compile", path, "-o", tmp_path / "out", "--target=cuda", flag)
