"""If, Scan and Loop against onnxruntime, and their subgraphs in plans."""

import json

import numpy as np
import pytest

from command_line.checks import refusal
from control.models import branch, subgraph
from support.onnx_models import OnnxModel
from support.weir import compile_model, succeed

FLOAT, COUNTER = np.float32, (np.int64, np.bool_)


def nested():
    """A scan with a branch and a call in its body, loops with and without an early end, and a constant If."""
    model = OnnxModel()
    xs, outer, weights = model.input(3, 5, 4), model.input(3, 4), model.weights(4, 4, spread=0.5)

    def step(first, second, x, constant):
        positive = model.op("Greater", model.op("ReduceSum", x, keepdims=0), 0.0)
        mixed, kept = branch(
            model,
            positive,
            lambda: [model.op("Tanh", model.op("MatMul", model.op("Add", first, x), weights)), outer],
            lambda: [model.op("CumSum", model.op("Mul", second, model.op("Exp", outer)), np.array(1)), first],
        )
        return [second, mixed, model.op("Mul", kept, constant), positive, mixed]

    body = subgraph(model, step, FLOAT, FLOAT, FLOAT, FLOAT)
    axes = {"scan_input_axes": [1, 0], "scan_output_axes": [-1, 0, 1]}
    directions = {"scan_input_directions": [1, 0], "scan_output_directions": [0, 0, 1]}
    operands = [outer, model.weights(3, 4), xs, model.weights(5, 4)]
    model.multi_op("Scan", 5, *operands, body=body, num_scan_inputs=2, **axes, **directions)

    def add_row(number, going, total):
        return [going, model.op("Add", total, model.op("Gather", xs, number, axis=1)), total]

    def double(number, going, value):
        doubled = model.op("Add", value, value)
        return [model.op("Less", model.op("ReduceMax", doubled, keepdims=0), 40.0), doubled]

    def count_up(_, going, counter, limit, factor):
        following = model.op("Add", counter, np.array(2))
        return [
            model.op("Less", following, limit),
            following,
            limit,
            factor,
            model.op("Flatten", model.op("Expand", outer, model.op("Unsqueeze", factor, [0]))),
        ]

    counting = subgraph(model, count_up, *COUNTER, np.int64, np.int64, np.int64)
    model.multi_op("Loop", 4, None, np.array(True), np.array(1), np.array(8), np.array(1), body=counting)
    model.multi_op("Loop", 2, np.array(5), np.array(True), outer, body=subgraph(model, add_row, *COUNTER, FLOAT))
    for start in (np.array(True), model.input_of(np.array(False))):
        model.op("Loop", np.array(30), start, outer, body=subgraph(model, double, *COUNTER, FLOAT))
    branch(model, np.array(False), lambda: [outer], lambda: [model.op("Neg", xs)])
    return model


@pytest.mark.parametrize(
    "flags",
    [
        ("--io", "shared", "--ram", "min"),
        ("--io", "stream", "--hook", "--weights", "extern", "--no-cascade", "--target", "c"),
    ],
)
def test_nested_subgraphs(tmp_path, flags):
    nested().check(tmp_path, *flags, sanitize=True)


def convolutions_in_a_branch():
    model = OnnxModel()
    x = model.input(1, 2, 24, 24)

    def chain(channels):
        return [model.conv(model.op("Relu", model.conv(x, 2, channels, pads=[1] * 4)), channels, 2, pads=[1] * 4)]

    branch(model, model.input_of(np.array([True])), lambda: chain(16), lambda: chain(8))
    return model


def test_a_budget_reaches_inside_a_branch(tmp_path):
    model = convolutions_in_a_branch()
    path = model.save(tmp_path)
    plan = json.loads(succeed("plan", path, "--json", "--ram", "min"))
    (stage,) = plan["cascades"][0]["stages"]
    assert (stage["routine"], len(stage["subgraphs"])) == ("branch", 2)
    assert plan["workspace_bytes"] < 16 * 24 * 24 * 4 / 4
    for point in (plan["front"][0], plan["front"][-1]):
        assert compile_model(path, tmp_path, "--ram", str(point["ram_bytes"]))["ram_bytes"] == point["ram_bytes"]
    assert "1b.1" in succeed("plan", path)
    model.check(tmp_path, "--ram", "min", sanitize=True)


def test_what_changes_its_form_is_refused(tmp_path):
    def message(build):
        model = OnnxModel()
        build(model, model.input(2), model.input(dtype=np.bool_))
        return refusal("compile", model.save(tmp_path), "-o", tmp_path / "out")

    def uneven(model, x, condition):
        branch(model, condition, lambda: [x], lambda: [model.op("Unsqueeze", x, [0])])

    def growing(model, x, going):
        body = subgraph(
            model, lambda _, again, value: [again, model.op("Concat", value, value, axis=0)], *COUNTER, FLOAT
        )
        model.op("Loop", np.array(3), going, x, body=body)

    assert "(If): result 0 of the branches is first float32 of shape 2 and then float32 of shape 1x2" in message(uneven)
    assert "carried value grows by more in later steps than in the first" in message(growing)
