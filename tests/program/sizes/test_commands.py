"""run, bench, plan and verify, with sizes at run time."""

import json
import re
import sys

import numpy as np
import pytest

from command_line.checks import refusal
from gpu.conftest import device, opencl  # noqa: F401
from sizes.callers import JOINED, added, joined, positives, rows
from support.compare import assert_same
from support.onnx_models import OnnxModel, reference
from support.weir import compile_model, input_flags, run, succeed, weir

PYTHON = {"PYTHON": sys.executable, "CFLAGS": "-O0"}


@pytest.mark.parametrize("flags", ["--io=separate", "--io=shared", "--io=stream --hook", "--target=cortex-m4"])
def test_run_writes_outputs_at_their_actual_shapes(tmp_path, flags):
    path, inputs = positives(tmp_path), rows(3)
    got = run(path, inputs, "--dim=n=1..6", *flags.split(), sanitize=True)
    assert_same(got, reference(path, inputs), ["negation", "coordinates"])


def test_run_on_a_gpu(tmp_path, device):  # noqa: F811
    path, inputs = joined(tmp_path), rows(3, 2)
    assert_same(run(path, inputs, *JOINED, device), reference(path, inputs), ["product", "sum"])


def test_run_explains_a_refused_size(tmp_path):
    def message(path, inputs, *flags):
        return refusal("run", path, *flags, *input_flags(tmp_path, inputs), "-o", tmp_path / "out")

    assert 'the dimension "m" is 6, which is outside its bounds, 1..5' in message(joined(tmp_path), rows(2, 6), *JOINED)
    assert 'no answer at n = 2, m = 3: node "Add_0" (Add)' in message(added(tmp_path), rows(2, 3), *JOINED)
    same = joined(tmp_path, "n", "n")
    assert 'input 1 ("x1") takes float32 n x 4, where n = 2' in message(same, rows(2, 3), JOINED[0])

    model = OnnxModel()
    count = model.op("Range", 0, model.input(dtype=np.int64), 1)
    path = model.save(tmp_path, [count])
    assert run(path, [np.int64(3)], f"--dim={count}=0..4")[0].tolist() == [0, 1, 2]
    text = message(path, [np.int64(5)], f"--dim={count}=0..4")
    assert "no answer for a size that it finds in these inputs" in text and f'node "{count}"' in text


def test_wrong_options(tmp_path):
    path = joined(tmp_path)
    for flag in ("--dim=n=1..", "--dim=n=..4", "--dim=n=1.5", "--dim=n=-1..4", "--shape=x0=1...4x4"):
        assert "1..512" in refusal("plan", path, flag, status=2)
    assert "lower bound comes first" in refusal("plan", path, "--dim=n=4..1", status=2)
    assert "the limit is" in refusal("plan", path, "--dim=n=1..99999999999")
    assert '"k", which is no dimension of an input' in refusal("plan", path, *JOINED, "--dim=k=1..4")
    assert 'left to run time are "n", "m"' in refusal("plan", path, *JOINED, "--at=k=1")
    assert "outside its bounds, 0..9" in refusal("bench", path, *JOINED, "--at=n=10")


def test_bench_counts_at_the_given_values(tmp_path):
    flags = "--dim=n=0..90", "--dim=m=1..5", "--target=cortex-m4", "--json"
    few, most = (json.loads(succeed("bench", joined(tmp_path), *flags, *at)) for at in (["--at=n=1"], []))
    assert (few["at"], most["at"]) == ({"n": 1, "m": 5}, {"n": 90, "m": 5})
    assert few["instructions"] < most["instructions"] / 4 and few["ram_bytes"] == most["ram_bytes"]


def test_plan_scales_the_work_and_not_the_ram(tmp_path):
    model = OnnxModel()
    x = model.input_of(model.weights(1, 16), ["n", 16])
    scores = model.op("MatMul", x, model.op("Transpose", x))
    path = model.save(tmp_path, [model.op("MatMul", scores, x)])
    flags = "--dim=n=1..64", "--target=c"
    few, most = (json.loads(succeed("plan", path, *flags, "--json", *at)) for at in (["--at=n=8"], []))
    assert (few["macs"], most["macs"]) == (2 * 8 * 8 * 16, 2 * 64 * 64 * 16)
    assert few["cycles"] < most["cycles"] / 8
    assert (few["ram_bytes"], few["front"]) == (most["ram_bytes"], most["front"])
    assert (few["dims"], few["at"]) == ([{"name": "n", "min": 1, "max": 64}], {"n": 8})
    assert "At n = 8, it does 2048 multiply-adds" in succeed("plan", path, *flags, "--at=n=8")
    assert "All figures are at the bounds" in succeed("plan", path, flags[0], "--target=opencl", "--at=n=8")


def test_verify_tries_three_sizes_that_meet_the_requirements(tmp_path):
    text = succeed("verify", added(tmp_path), *JOINED, env=PYTHON)
    sizes = re.findall(r"At n = (\d), m = \1:", text)
    assert sizes[:2] == ["5", "1"] and len(set(sizes)) == text.count("The outputs agree") == 3


def test_verify_at_a_size_that_the_file_does_not_declare(tmp_path):
    model = OnnxModel()
    path = model.save(tmp_path, [model.op("Neg", model.input(2, 4))])
    assert succeed("verify", path, "--shape=x0=1..9x4", "--at=x0_0=7", env=PYTHON).startswith("At x0_0 = 7:")


def test_verify_gives_the_oracle_its_own_random_numbers(tmp_path):
    model = OnnxModel()
    x = model.input(6)
    path = model.save(tmp_path, [model.op("Tanh", model.op("Add", x, model.op("RandomNormalLike", x)))])
    assert "given Weir's own random numbers" in succeed("verify", path, "--seed=5", env=PYTHON)
    faulty = weir("verify", path, "--target=c", env={**PYTHON, "CFLAGS": "-O0 -Dtanhf=atanf"})
    assert faulty.returncode == 1 and 'the first tensor that differs is "Tanh_2"' in faulty.stderr


def test_only_the_last_position_is_computed(tmp_path):
    model = OnnxModel()
    x = model.input_of(model.weights(1, 5, 8), [1, "n", 8])
    hidden = model.op("Add", x, model.op("ReduceMax", x, [1]))
    logits = model.op("MatMul", model.op("Softmax", hidden), model.weights(8, 100))
    path = model.save(tmp_path, [logits, hidden])
    flags = "--dim=n=0..9", f"--last={logits}", "--target=c"
    whole = reference(path, model.inputs)
    assert_same(run(path, model.inputs, *flags, sanitize=True), [whole[0][:, -1:], whole[1]], [logits, hidden])
    assert compile_model(path, tmp_path / "out", *flags)["macs"] == 800
    assert "agree" in succeed("verify", path, *flags, "--at=n=4", env=PYTHON)
    empty = input_flags(tmp_path, [model.weights(1, 0, 8)])
    assert "must not be empty" in weir("run", path, *flags, *empty, "-o", tmp_path, env=PYTHON).stderr
