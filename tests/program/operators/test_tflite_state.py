"""TFLite's recurrent layers, variables and subgraphs, each over several runs."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from support.compare import assert_same
from support.tflite_models import RESOURCE, TfliteModel, Value, options
from support.tflite_runs import check_runs, micro
from support.weir import compile_model, run, weir

FLOAT = np.dtype(np.float32)


def vector(model, size):
    return model.constant(model.random.uniform(-1, 1, size).astype(np.float32))


def lstm_weights(model, x, hidden, width, coupled=False, peepholes=False, projected=False):
    """From the input gate's weights to the projection's bias."""
    inputs, biases = zip(*(model.weights(x, (width, x.shape[-1])) for _ in range(4)), strict=True)
    recurrent = [model.weights(hidden, (width, hidden.shape[1]))[0] for _ in range(4)]
    holes = [model.weights(x, (width,))[0] if peepholes else None for _ in range(3)]
    projection = model.weights(x, (hidden.shape[1], width)) if projected else (None, None)
    groups = [[None, *group[1:]] if coupled else group for group in (inputs, recurrent, holes, biases)]
    return [operand for group in (*groups, projection) for operand in group]


def float_lstm(model, kind, x, batch, table, normalized=False, **form):
    hidden, cell = model.variable(batch, 3 if form.get("projected") else 5), model.variable(batch, 5)
    norms = [vector(model, 5) if normalized and (k or not form.get("coupled")) else None for k in range(4)]
    model.op(kind, x, *lstm_weights(model, x, hidden, 5, **form), hidden, cell, *norms, table=table)


def rnn_operands(model, x, batch):
    weights, bias = model.weights(x, (5, x.shape[-1]))
    return weights, model.weights(x, (5, 5))[0], bias, model.variable(batch, 5)


@pytest.mark.parametrize("hybrid", [False, True])
def test_float_recurrent_layers(tmp_path, hybrid):
    model = TfliteModel()
    model.hybrid = hybrid
    x, row = model.input(2, 3, 6, dtype=FLOAT), model.input(2, 6, dtype=FLOAT)
    sequence = "UNIDIRECTIONAL_SEQUENCE_LSTM", x
    float_lstm(model, *sequence, 2, options("UnidirectionalSequenceLSTM", "TANH", cellClip=0.6))
    table = options("UnidirectionalSequenceLSTM", "RELU", timeMajor=True, projClip=0.4, asymmetricQuantizeInputs=True)
    float_lstm(model, *sequence, 3, table, coupled=True, peepholes=True, projected=True)
    float_lstm(model, "LSTM", row, 2, options("LSTM", "TANH"), normalized=True, peepholes=True)
    model.op("RNN", row, *rnn_operands(model, x, 2), table=options("RNN", "RELU6"))
    model.op("UNIDIRECTIONAL_SEQUENCE_RNN", x, *rnn_operands(model, x, 2), table=options("SequenceRNN", "TANH"))
    for rank in (1, 2):
        features, ages, bias = model.weights(x, (4, 6))[0], model.weights(x, (4, 3))[0], vector(model, 4 // rank)
        model.op("SVDF", row, features, ages, bias, model.variable(2, 12), table=options("SVDF", "RELU", rank=rank))
    check_runs(model, tmp_path)


def test_layers_in_both_directions(tmp_path):
    model = TfliteModel()
    x = model.input(4, 2, 3, dtype=FLOAT)
    states = [model.variable(2, 5) for _ in range(4)]
    weights = [operand for _ in range(2) for operand in lstm_weights(model, x, states[0], 5)]
    table = options("BidirectionalSequenceLSTM", "TANH")
    model.multi_op("BIDIRECTIONAL_SEQUENCE_LSTM", [x, x], x, *weights, *states, *[None] * 9, table=table)
    operands = *rnn_operands(model, x, 4), *rnn_operands(model, x, 4), None, None, None
    model.op(
        "BIDIRECTIONAL_SEQUENCE_RNN", x, *operands, table=options("BidirectionalSequenceRNN", "TANH", mergeOutputs=True)
    )
    check_runs(model, tmp_path, "--ram", "min")


def test_integer_recurrent_layers(tmp_path):
    model = TfliteModel()
    for dtype, cell_scale, clip, time_major in [
        (np.int8, 2**-11, 0, False),
        (np.int8, 2**-15, 0.7, True),
        (np.int16, 2**-12, 10, False),
    ]:
        x = model.input(3, 3, 7, dtype=dtype)
        hidden = model.variable(3, 9, dtype=dtype, affine=model.random_affine(0.8, dtype))
        cell = model.variable(3, 9, dtype=np.int16, affine=(cell_scale, 0))
        operands = *lstm_weights(model, x, hidden, 9), hidden, cell, *[None] * 4
        table = options("UnidirectionalSequenceLSTM", "TANH", cellClip=clip, timeMajor=time_major)
        model.op("UNIDIRECTIONAL_SEQUENCE_LSTM", x, *operands, table=table, shape=(3, 3, 9), affine=hidden.affine)
    x = model.input(2, 7)
    for dtype in (np.int8, np.int16):
        memory = model.variable(2, 8 * 3, dtype=dtype, affine=model.random_affine(4, dtype))
        steps = np.iinfo(dtype).max // 8
        ages = model.constant(model.random.integers(-steps, steps, (8, 3)).astype(dtype), (1 / steps, 0))
        scale = memory.affine[0] / steps
        bias = model.constant((model.random.uniform(-1, 1, 4) / scale).astype(np.int32), (scale, 0))
        operands = x, model.weights(x, (8, 7))[0], ages, bias, memory
        model.op("SVDF", *operands, table=options("SVDF", "RELU", rank=2), shape=(2, 4), affine=(0.03, -100))
    check_runs(model, tmp_path, oracle=micro)


def test_code_does_not_grow_with_the_steps(tmp_path):
    sizes = []
    for steps in (4, 400):
        model = TfliteModel()
        x = model.input(1, steps, 6, dtype=FLOAT)
        float_lstm(model, "UNIDIRECTIONAL_SEQUENCE_LSTM", x, 1, options("UnidirectionalSequenceLSTM", "TANH"))
        compile_model(model.save(tmp_path), tmp_path / "out")
        sizes.append((tmp_path / "out" / "model.c").stat().st_size)
    assert sizes[1] < 1.1 * sizes[0]


def handle(model, name):
    table = options("VarHandle", container="", sharedName=name)
    return model.multi_op("VAR_HANDLE", [Value(0, (), RESOURCE, None)], table=table)[0]


def read(model, name, like):
    return model.multi_op("READ_VARIABLE", [like], handle(model, name))[0]


def assign(model, name, value):
    model.multi_op("ASSIGN_VARIABLE", [], handle(model, name), value)


def initialize(model, **values):
    def assign_all():
        for name, (data, affine) in values.items():
            assign(model, name, model.constant(data, affine))
        return []

    model.multi_op("CALL_ONCE", [], table=options("CallOnce", initSubgraphIndex=model.subgraph(assign_all)))


def test_resource_variables(tmp_path):
    model = TfliteModel()
    x, frame = model.input(1, 4, dtype=FLOAT), model.input(1, 2, 3)
    start = model.random.standard_normal((1, 4)).astype(FLOAT)
    line = Value(0, (1, 5, 3), frame.dtype, frame.affine)
    initialize(model, cell=(start, None), frozen=(start * 2, None), line=(np.full(line.shape, 7, np.int8), line.affine))
    before = read(model, "cell", x)
    assign(model, "cell", model.add(model.add(before, read(model, "frozen", x), kind="MUL"), x))
    joined = model.op(
        "CONCATENATION", read(model, "line", line), frame, table=options("Concatenation", axis=1), shape=(1, 7, 3)
    )
    assign(model, "line", model.op("SLICE", joined, [0, 2, 0], [1, 5, 3], shape=line.shape))
    firmware = check_runs(model, tmp_path, outputs=[before, read(model, "cell", x), model.dense(joined, 4)])
    assert firmware.manifest["state_bytes"] in (16 + 15, 32), "a variable that is only read is a constant"


def counted_loop(model, limit, body, *values):
    """WHILE with a counter in front of the values. `body` takes that and them, and gives them."""
    start = model.constant(np.array(0, np.int32))
    condition = model.subgraph(lambda i, *_: [model.op("LESS", i, limit, dtype=np.bool_)], start, *values)
    step = model.subgraph(
        lambda i, *rest: [model.op("ADD", i, 1, table=options("Add")), *body(i, *rest)], start, *values
    )
    table = options("While", condSubgraphIndex=condition, bodySubgraphIndex=step)
    return model.multi_op("WHILE", [start, *values], start, *values, table=table)


def with_item(model, items, i, item):
    """items[i] = item, as TensorFlow's converter spells it."""
    join = options("Concatenation")
    size = model.op("CONCATENATION", model.op("RESHAPE", i, [1], shape=(1,)), [-1, -1], table=join)
    after = model.op("RESHAPE", model.op("ADD", i, 1, table=options("Add")), [1], shape=(1,))
    front = model.op("SLICE", items, [0, 0, 0], size)
    back = model.op("SLICE", items, model.op("CONCATENATION", after, [0, 0], table=join), [-1, -1, -1])
    return model.op("CONCATENATION", front, model.reshape(item, 1, *item.shape), back, table=join, shape=items.shape)


def test_loops_and_branches(tmp_path):
    model = TfliteModel()
    x, hidden, flag = model.input(5, 1, 4, dtype=FLOAT), model.input(1, 4, dtype=FLOAT), model.input(1, dtype=np.bool_)
    initialize(model, total=(np.ones((1, 4), FLOAT), None))

    def step(i, items, state, frames):
        frame = model.op("GATHER", frames, i, table=options("Gather"), shape=state.shape)
        state = model.op("TANH", model.add(model.dense(state, 4), frame), shape=state.shape)
        assign(model, "total", model.add(read(model, "total", state), state))
        return [with_item(model, items, i, state), state, frames]

    def halve(y):
        half = model.add(read(model, "total", y), model.constant(np.float32([0.5])), kind="MUL")
        assign(model, "total", half)
        return [model.add(y, half)]

    def square_twice(y):
        return counted_loop(model, 2, lambda _, z: [model.add(z, z, kind="MUL")], y)[1:]

    results = counted_loop(model, 5, step, model.constant(np.zeros(x.shape, FLOAT)), hidden, x)
    sides = {
        "thenSubgraphIndex": model.subgraph(halve, hidden),
        "elseSubgraphIndex": model.subgraph(square_twice, hidden),
    }
    chosen = model.multi_op("IF", [hidden], flag, results[2], table=options("If", **sides))
    never = counted_loop(model, 0, lambda _, z: [model.op("NEG", z, shape=z.shape)], hidden)
    check_runs(model, tmp_path, outputs=[*results[:3], *chosen, never[1], read(model, "total", hidden)], count=6)


def test_a_loop_that_runs_itself_is_refused(tmp_path):
    model = TfliteModel()
    counted_loop(model, 3, lambda _, z: [z], model.input(dtype=np.int32))
    model.graph.operators[0].builtinOptions.bodySubgraphIndex = 0
    model.input(dtype=np.int32)
    done = weir("compile", model.save(tmp_path), "-o", tmp_path / "out")
    assert done.returncode == 1
    assert "(WHILE): subgraph 0 runs itself" in done.stderr


def test_signatures_and_composites(tmp_path):
    model = TfliteModel()
    x = model.input(3, dtype=FLOAT)
    negation = model.subgraph(lambda y: [model.op("NEG", y, shape=y.shape)], x)
    model.op("STABLEHLO_COMPOSITE", model.op("EXP", x, shape=x.shape), shape=x.shape)
    node = model.graph.operators[-1]
    node.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    node.builtinOptions2 = schema.StableHLOCompositeOptionsT()
    node.builtinOptions2.decompositionSubgraphIndex = negation
    model.model.signatureDefs = [schema.SignatureDefT(), schema.SignatureDefT()]
    for index, key in enumerate(("encode", "decode")):
        model.model.signatureDefs[index].signatureKey, model.model.signatureDefs[index].subgraphIndex = key, index
    path, (value,) = model.save(tmp_path), model.inputs
    assert_same(run(path, [value]), [np.exp(value), -np.exp(value)], ["exp", "composite"])
    assert_same(run(path, [value], "--signature", "decode"), [-value], ["decode"])
    assert "--signature picks" in weir("plan", path).stderr
    assert 'no signature "train"; it has "encode", "decode"' in weir("plan", path, "--signature", "train").stderr
