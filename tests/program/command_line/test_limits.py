"""Each stated limit gets a clear refusal, and a write that fails or is interrupted leaves whole files."""

import os
import resource
import signal
import subprocess

import numpy as np
import onnx
import pytest
from onnx import helper

from command_line.checks import contents, refusal
from command_line.models import SHAPES
from control.models import branch, subgraph
from support.onnx_models import OnnxModel
from support.weir import WEIR, succeed


def refused(model, folder, output):
    return refusal("plan", model.save(folder, [output]))


def test_a_large_file(tmp_path):
    (tmp_path / "model.onnx").touch()
    os.truncate(tmp_path / "model.onnx", (8 << 30) + 1)  # It takes no room.
    assert "the limit for a file" in refusal("plan", tmp_path / "model.onnx")


def test_an_endless_file():
    assert "the limit for a pipe" in refusal("plan", "/dev/zero")


@pytest.mark.parametrize(
    ("shape", "message"),
    [([1] * 65, "rank 65"), ([1 << 29], "2 GiB"), ([1 << 40, 1 << 40], "2 GiB"), ([0, 1 << 62, 4], "2 GiB")],
)
def test_shapes(tmp_path, shape, message):
    model = OnnxModel()
    assert message in refused(model, tmp_path, model.op("Relu", model.input_of(np.float32(0), shape)))


def test_the_tensors_that_one_launch_reads(tmp_path):
    model = OnnxModel()
    path = model.save(tmp_path, [model.op("Concat", *[model.input(2) for _ in range(4001)], axis=0)])
    assert "reads 4001 tensors" in refusal("plan", path, "--target=cuda")


def nested_functions(folder, depth, calls):
    """Each function calls the one before it so many times. The first is empty."""
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("local", 1)]
    functions = [helper.make_function("local", "f0", ["v0"], ["v0"], [], opsets)]
    for level in range(1, depth):
        nodes = [helper.make_node(f"f{level - 1}", [f"v{k}"], [f"v{k + 1}"], domain="local") for k in range(calls)]
        functions.append(helper.make_function("local", f"f{level}", ["v0"], [f"v{calls}"], nodes, opsets))
    model = OnnxModel()
    model.graph.node.append(helper.make_node(f"f{depth - 1}", [model.input(4)], ["y"], domain="local"))
    model.graph.output.append(helper.make_empty_tensor_value_info("y"))
    onnx.save(helper.make_model(model.graph, opset_imports=opsets, functions=functions), folder / "model.onnx")
    return folder / "model.onnx"


def test_functions_that_multiply(tmp_path):
    assert "more than 100000 nodes" in refusal("plan", nested_functions(tmp_path, 4, 1000))


def test_nested_functions(tmp_path):
    succeed("plan", nested_functions(tmp_path, 24, 1))
    assert "nested too deeply" in refusal("plan", nested_functions(tmp_path, 5000, 1))


def test_nested_branches(tmp_path):
    def nest(depth):
        model = OnnxModel()
        x, condition = model.input(4), model.input(dtype=np.bool_)

        def side(level):
            return branch(model, condition, lambda: side(level - 1), lambda: [x]) if level else [model.op("Abs", x)]

        return model.save(tmp_path, side(depth))

    succeed("compile", nest(24), "-o", tmp_path / "out")
    assert "nested too deeply" in refusal("plan", nest(25))


def test_a_constant_of_many_bytes(tmp_path):
    model = OnnxModel()
    largest = model.op("ReduceMax", model.op("ConstantOfShape", [1 << 14, 1 << 14]))
    assert "computing the model's constants" in refused(model, tmp_path, model.op("Add", model.input(1), largest))


def test_a_constant_of_many_operations(tmp_path):
    model = OnnxModel()
    square = model.op("ConstantOfShape", [1024, 1024])
    product = model.op("MatMul", square, square)
    assert "computing the model's constants" in refused(model, tmp_path, model.op("Add", model.input(1), product))


def test_a_long_loop_over_constants_is_left_to_run_time(tmp_path):
    model = OnnxModel()
    body = subgraph(model, lambda _, going, x: [going, model.op("Cos", x)], np.int64, np.bool_, np.float32)
    result = model.op("Loop", np.array(1 << 30), np.array(True), [0.5], body=body)
    succeed("compile", model.save(tmp_path, [model.op("Add", model.input(1), result)]), "-o", tmp_path / "out")
    assert "cosf" in (tmp_path / "out" / "model.c").read_text()


@pytest.mark.parametrize("handling", [signal.SIG_IGN, signal.SIG_DFL], ids=["full disk", "killed"])
def test_a_write_that_runs_out_of_room(out, handling):
    """A limit on the size of files fails a write as a full disk does, and also sends a signal in the middle of it."""

    def confine():
        signal.signal(signal.SIGXFSZ, handling)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    succeed("compile", SHAPES, "-o", out)
    before = contents(out)
    done = subprocess.run([WEIR, "compile", SHAPES, "-o", out, "--io=shared"], preexec_fn=confine, capture_output=True)
    assert done.returncode == (1 if handling == signal.SIG_IGN else -signal.SIGXFSZ)
    assert contents(out) == before


def test_toolchains_start_without_a_shell(tmp_path):
    error = refusal("bench", SHAPES, env={"CC": f"true; touch {tmp_path}/mark; true"})
    assert "true; cannot be started" in error
    assert not (tmp_path / "mark").exists()
