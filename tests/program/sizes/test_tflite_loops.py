"""WHILE over open lengths or until the data ends it, and TensorFlow's tensor lists.

LiteRT has no Flex operators, so a model with lists is compared with NumPy.
"""

import numpy as np
import pytest

from operators.test_tflite_state import assign, initialize, read, with_item
from sizes.test_tflite_sizes import FLOATS, INTEGERS, LONGS, PORTABLE, arithmetic, extent, floats, packed, scalar
from sizes.tflite_builds import Build
from support.tflite_models import VARIANT, TfliteModel, Value, options
from support.weir import succeed, weir

LIST = Value(0, (), VARIANT, None)


def while_loop(model, condition, body, *values):
    sides = model.subgraph(lambda *v: [condition(*v)], *values), model.subgraph(body, *values)
    table = options("While", condSubgraphIndex=sides[0], bodySubgraphIndex=sides[1])
    return model.multi_op("WHILE", list(values), *values, table=table)


def less(model, x, y):
    return model.op("LESS", x, y, dtype=np.bool_)


def for_loop(model, limit, body, *values, start=0):
    """As Keras's, whose limit is a value that the body hands on. `body` takes the counter and the values."""

    def step(i, n, *rest):
        return [arithmetic(model, "ADD", i, 1), n, *body(i, *rest)]

    return while_loop(model, lambda i, n, *_: less(model, i, n), step, model.constant(scalar(start)), limit, *values)[
        2:
    ]


def flex(model, kind, like, *operands, attributes=b""):
    results = model.custom(
        f"FlexTensorList{kind}", like if isinstance(like, list) else [like], *operands, table=attributes
    )
    return results if isinstance(like, list) else results[0]


def test_a_loop_that_the_data_ends(tmp_path):
    model = TfliteModel()
    x, limit = model.input(3, dtype=np.float32), model.input(dtype=np.float32)
    initialize(model, doublings=(scalar(0), None))

    def is_small(y, bound):
        return less(model, model.op("SUM", model.op("ABS", y), [0], table=options("Reducer")), bound)

    def double(y, bound):
        assign(model, "doublings", arithmetic(model, "ADD", read(model, "doublings", INTEGERS), 1))
        return [model.add(y, y), bound]

    doubled, _ = while_loop(model, is_small, double, x, limit)
    path = model.save(tmp_path, [doubled, read(model, "doublings", INTEGERS)])
    build = Build(path, "--shape=x0=1..6", *PORTABLE)
    for length, bound in [(1, 0), (4, 50), (6, 1e30)]:
        build.reset()
        build.check(floats(length), np.array(bound, np.float32))


def test_a_count_from_data_and_one_from_other_arithmetic(tmp_path):
    model = TfliteModel()
    x, count = model.input(2, dtype=np.float32), model.input(dtype=np.int32)
    outputs = for_loop(model, count, lambda _, y: [model.op("TANH", y)], x)

    def halve(n, y):
        return [arithmetic(model, "FLOOR_DIV", n, 2), model.add(y, y)]

    for start in (model.constant(scalar(100)), extent(model, x, 0)):
        outputs += while_loop(model, lambda n, _: less(model, 0, n), halve, start, x)
    build = Build(model.save(tmp_path, outputs), "--shape=x0=1..9", *PORTABLE)
    for length, steps in [(1, -3), (5, 1), (9, 40)]:
        build.check(floats(length), scalar(steps))


def lowered_list_model(start):
    """A recurrent layer whose list the converter has made a tensor."""
    model = TfliteModel()
    frames, state = model.input(5, 1, 4, dtype=np.float32), model.input(1, 4, dtype=np.float32)

    def step(i, items, hidden, x):
        frame = model.op("GATHER", x, i, table=options("Gather"), shape=hidden.shape)
        hidden = model.op("TANH", model.add(model.dense(hidden, 4), frame), shape=hidden.shape)
        return [with_item(model, items, i, hidden), hidden, x]

    return model, for_loop(model, extent(model, frames, 0), step, frames, state, frames, start=start)[:2]


@pytest.mark.parametrize(("start", "carried"), [(0, 2), (1, 3)])
def test_a_list_over_an_open_length(tmp_path, start, carried):
    model, outputs = lowered_list_model(start)
    build = Build(model.save(tmp_path, outputs), "--shape=x0=1..40x1x4", *PORTABLE)
    for length in (1, 7, 40):
        build.check(floats(length, 1, 4), floats(1, 4))
    graph = succeed("opt", build.model, "--shape=x0=1..40x1x4")
    assert f" {carried} carried " in graph, "a list that is filled in order is stacked"


def test_flex_lists_with_an_open_batch_and_length(tmp_path):
    model = TfliteModel()
    x, state = model.input(5, 2, 3, dtype=np.float32), model.input(2, 3, dtype=np.float32)
    frames = flex(model, "FromTensor", LIST, x, [-1, 3])
    length = flex(model, "Length", INTEGERS, frames)
    blank, single = flex(model, "Reserve", LIST, [-1, 3], length), flex(model, "Reserve", LIST, -1, 1)

    def write(items, i, item):
        return flex(model, "SetItem", LIST, items, i, item)

    def step(i, forwards, backwards, last, evens, hidden, items, n):
        hidden = model.op("TANH", arithmetic(model, "ADD", flex(model, "GetItem", FLOATS, items, i, [-1, 3]), hidden))
        mirrored = arithmetic(model, "SUB", arithmetic(model, "SUB", n, 1), i)
        sides = {
            "thenSubgraphIndex": model.subgraph(lambda *v: [write(*v)], evens, i, hidden),
            "elseSubgraphIndex": model.subgraph(lambda kept, *_: [kept], evens, i, hidden),
        }
        is_even = less(model, arithmetic(model, "FLOOR_MOD", i, 2), 1)
        (evens,) = model.multi_op("IF", [LIST], is_even, evens, i, hidden, table=options("If", **sides))
        lists = write(forwards, i, hidden), write(backwards, mirrored, hidden), write(last, 0, hidden), evens
        return [*lists, hidden, items, n]

    lists = for_loop(model, length, step, blank, blank, single, blank, state, frames, length)[:4]
    outputs = [flex(model, "Stack", FLOATS, items, [-1, 3]) for items in lists]
    outputs += [flex(model, "Gather", FLOATS, lists[1], [0, 0], [-1, 3])]
    outputs += flex(model, "ConcatV2", [FLOATS, LONGS], lists[0], [-1, 3], model.constant(np.int64([])))
    outputs += [flex(model, "Stack", INTEGERS, blank, packed(model, length, 2))]
    build = Build(model.save(tmp_path, outputs), "--shape=x0=1..8x1..4x3", "--shape=x1=1..3x3", *PORTABLE)
    for steps, batch in [(1, 1), (5, 2), (8, 3)]:
        inputs = [floats(steps, batch, 3), floats(batch, 3)]
        states = inputs[0].copy()
        for i in range(steps):
            states[i] = np.tanh(states[i] + (states[i - 1] if i else inputs[1]))
        evens = states.copy()
        evens[1::2] = 0
        joined = states.reshape(-1, 3), np.full(steps, batch), np.zeros((steps, steps, 2), np.int32)
        build.expect(inputs, [states, states[::-1], states[-1:], evens, states[[-1, -1]], *joined])
    assert build.run([floats(2, 2, 3), floats(3, 3)]) is None


def growing_value(model, x):
    return for_loop(model, model.input(dtype=np.int32), lambda _, y: [model.op("TILE", y, [2])], x)


def growing_list(model, x):
    blank, grows = flex(model, "Reserve", LIST, -1, 0), b"resize_if_index_out_of_bounds\x12\x02\x28\x01"
    return [flex(model, "Stack", x, flex(model, "SetItem", LIST, blank, 0, x, attributes=grows), -1)]


def endless(model, x):
    return while_loop(model, lambda _: model.constant(np.array(True)), lambda y: [model.op("NEG", y)], x)


FAULTS = {
    "(WHILE): the loop's carried value 1 is first float32 of shape 2 and then float32 of shape 4": growing_value,
    "(WHILE): it never ends": endless,
    "a list that grows is not supported": growing_list,
    "a tensor list cannot be an output": lambda m, x: [flex(m, "FromTensor", LIST, x, -1)],
    "before anything tells the shape": lambda m, x: [flex(m, "Stack", x, flex(m, "Reserve", LIST, -1, 2), [-1])],
}


@pytest.mark.parametrize("message", FAULTS)
def test_faults(tmp_path, message):
    model = TfliteModel()
    done = weir("plan", model.save(tmp_path, FAULTS[message](model, model.input(2, dtype=np.float32))))
    assert done.returncode == 1
    assert message in done.stderr
