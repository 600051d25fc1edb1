"""ONNX's Loop, Scan and If, where the steps or the shapes are known only at run time."""

import numpy as np
import pytest

from command_line.checks import refusal
from control.models import branch, subgraph
from support.onnx_models import OnnxModel
from support.weir import compile_model, input_flags, run

FLOAT, COUNTER = np.float32, (np.int64, np.bool_)
PORTABLE = ("--target", "c")


def doubling(model, trips, going, x, stacked):
    """Doubles x until an element reaches 100. The node's name is that of its first output."""

    def step(number, _, value):
        doubled = model.op("Add", value, value)
        again = model.op("Less", model.op("ReduceMax", doubled, keepdims=0), 100.0)
        return [again, doubled, *([value, number] if stacked else [])]

    return model.multi_op("Loop", 3 if stacked else 1, trips, going, x, body=subgraph(model, step, *COUNTER, FLOAT))


@pytest.mark.parametrize(("start", "trips", "length"), [(60, 4, 3), (10, 2, 1), (2, 2**40, 4)])
def test_loops_stop_when_they_are_done(tmp_path, start, trips, length):
    """They take one step, end at their trip counts, and take all six that --dim allows."""
    model = OnnxModel()
    x = model.input_of(np.linspace(start, 0, length, dtype=FLOAT), ["n"])
    given, going = model.input_of(np.array(trips)), np.array(True)
    size = model.op("Size", x)
    doubling(model, None, going, x, False)
    doubling(model, given, going, x, False)
    doubling(model, np.array(5), going, x, True)
    doubling(model, size, going, x, True)
    unbounded = [doubling(model, limit, going, x, True)[0] for limit in (None, given, np.array(2**63 - 1))]
    counted = subgraph(model, lambda number, again, total: [again, model.op("Add", total, x), number], *COUNTER, FLOAT)
    model.multi_op("Loop", 2, size, going, x, body=counted)
    bounds = [f"--dim={name}=0..6" for name in unbounded]
    model.check(tmp_path, "--dim=n=1..4", *bounds, *PORTABLE, sanitize=True)


def test_a_loop_of_no_steps_has_empty_stacks(tmp_path):
    model = OnnxModel()
    doubling(model, np.array(5), model.input_of(np.array(False)), model.input(3), True)
    last, values, numbers = run(model.save(tmp_path), model.inputs, *PORTABLE, sanitize=True)
    assert (last.tolist(), values.shape, numbers.shape) == (model.inputs[1].tolist(), (0, 3), (0,))


def test_a_loop_needs_a_bound_for_its_stacks_and_does_not_pass_it(tmp_path):
    model = OnnxModel()
    name, *_ = doubling(model, None, np.array(True), model.input_of(FLOAT([2])), True)
    path = model.save(tmp_path)
    assert f"--dim {name}=0.." in refusal("compile", path, "-o", tmp_path / "out")
    flags = [*input_flags(tmp_path, model.inputs), f"--dim={name}=0..5", *PORTABLE, "-o", tmp_path]
    assert "must be in 0..5" in refusal("run", path, *flags)


def test_sizes_that_follow_from_the_step_stay_fixed(tmp_path):
    """A GPU takes no sizes from data, so the loop must be unrolled."""
    model = OnnxModel()
    x = model.input(6)

    def step(number, again):
        first = model.op("Slice", x, [0], model.op("Add", model.op("Unsqueeze", number, [0]), [1]))
        return [again, model.op("ReduceMax", first)]

    model.op("Loop", np.array(4), np.array(True), body=subgraph(model, step, *COUNTER))
    compile_model(model.save(tmp_path), tmp_path, "--target=cuda")
    model.check(tmp_path, *PORTABLE)


@pytest.mark.parametrize(("steps", "width", "condition"), [(1, 4, False), (3, 2, True), (5, 1, True)])
def test_scans_and_branches(tmp_path, steps, width, condition):
    """The carried value has another name for the width than the slices that are added to it."""
    model = OnnxModel()
    xs = model.input_of(model.weights(steps, width), ["n", "m"])
    first, choice = model.input_of(model.weights(width), ["width"]), model.input_of(np.array(condition))

    def positive(x):
        return model.op("Compress", x, model.op("Greater", model.op("Reshape", x, [-1]), 0.0))

    def step(total, x):
        return [model.op("Add", x, total), model.op("ReduceSum", positive(x))]

    body = subgraph(model, step, FLOAT, FLOAT)
    model.multi_op("Scan", 2, first, xs, body=body, num_scan_inputs=1, scan_input_directions=[1])
    branch(model, choice, lambda: [model.op("Neg", xs)], lambda: [xs])
    branch(
        model,
        choice,
        lambda: [positive(xs), xs],
        lambda: [model.op("Identity", model.weights(0)), model.op("Concat", xs, xs, axis=1)],
    )
    model.check(tmp_path, "--dim=n=1..5", "--dim=m=1..4", "--dim=width=1..6", *PORTABLE, sanitize=True)


def decoder(model, trips, prompt):
    """Appends twice the last value until that reaches 100."""

    def step(_, __, so_far):
        doubled = model.op("Mul", model.op("Slice", so_far, [-1], [2**31], [1]), 2.0)
        again = model.op("Less", model.op("ReduceMax", doubled, keepdims=0), 100.0)
        return [again, model.op("Concat", so_far, doubled, axis=1)]

    return model.op("Loop", trips, np.array(True), prompt, body=subgraph(model, step, *COUNTER, FLOAT))


@pytest.mark.parametrize("prompt", [[1, 60], [5, 1, 2]])
def test_a_carried_value_grows(tmp_path, prompt):
    model = OnnxModel()
    x = model.input_of(np.array([prompt], FLOAT), [1, "n"])
    decoder(model, np.array(4), x)
    name = decoder(model, None, x)
    model.check(tmp_path, "--dim=n=1..3", f"--dim={name}=0..6", *PORTABLE, sanitize=True)


def test_a_value_that_would_outgrow_its_bound_is_not_cut_short(tmp_path):
    model = OnnxModel()
    name = decoder(model, None, model.input_of(np.ones((1, 1), FLOAT)))
    flags = [*input_flags(tmp_path, model.inputs), f"--dim={name}=0..6", "-o", tmp_path, *PORTABLE]
    assert "has no answer" in refusal("run", model.save(tmp_path), *flags)
