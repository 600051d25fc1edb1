"""Shrinks a failing trial. It drops options, and cuts out nodes: what a cut node gave becomes an input, with the value
that the oracle computed for it, so that the other nodes see the same numbers."""

import dataclasses
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import onnx
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from onnx import helper

from random_graphs.trial import Trial
from support import onnx_models, tflite_models


def names_read(node: onnx.NodeProto) -> list[str]:
    inner = [name for attribute in node.attribute for part in attribute.g.node for name in names_read(part)]
    return [*node.input, *inner]


def ports(reads: list, writes: list, outputs: list, known: dict) -> tuple[list, list]:
    """The inputs and outputs of some nodes. `known` has every tensor that is no constant."""
    inputs = [name for name in dict.fromkeys(reads) if name in known and name not in writes]
    return inputs, [name for name in writes if name in outputs or name not in reads]


def onnx_without(trial: Trial, position: int, folder: Path) -> Trial:
    model, path = onnx.load(trial.path), folder / "model.onnx"
    graph = model.graph
    outputs = [port.name for port in graph.output]

    def save(names: list[str]) -> None:
        del graph.output[:]
        graph.output.extend(map(helper.make_empty_tensor_value_info, names))
        onnx.save(model, path)

    every = [name for node in graph.node for name in node.output]
    save(every)
    values = dict(zip((port.name for port in graph.input), trial.inputs, strict=True))
    values.update(zip(every, onnx_models.reference(path, trial.inputs), strict=True))
    del graph.node[position]
    reads = [name for node in graph.node for name in names_read(node)]
    inputs, outputs = ports(reads, [name for node in graph.node for name in node.output], outputs, values)
    constants = [tensor for tensor in graph.initializer if tensor.name in reads]
    del graph.input[:], graph.initializer[:]
    graph.initializer.extend(constants)
    for name in inputs:
        kind = helper.np_dtype_to_tensor_dtype(values[name].dtype)
        graph.input.append(helper.make_tensor_value_info(name, kind, values[name].shape))
    save(outputs)
    carried = {name: source for name, source in trial.carried.items() if name in inputs and source in outputs}
    carried = carried if len(carried) < len(outputs) else {}
    return dataclasses.replace(trial, path=path, inputs=[values[name] for name in inputs], carried=carried)


def tflite_without(trial: Trial, position: int, folder: Path) -> Trial:
    model = tflite_models.read_model(trial.path)
    graph = model.subgraphs[0]
    kernels = OpResolverType.BUILTIN_REF
    oracle = Interpreter(str(trial.path), experimental_op_resolver_type=kernels, experimental_preserve_all_tensors=True)
    oracle.allocate_tensors()
    for index, value in zip(graph.inputs, trial.inputs, strict=True):
        oracle.set_tensor(index, value)
    oracle.invoke()
    computed = [index for node in graph.operators for index in node.outputs]
    values = {index: oracle.get_tensor(index) for index in [*graph.inputs, *computed]}
    del graph.operators[position]
    reads = [index for node in graph.operators for index in node.inputs]
    writes = [index for node in graph.operators for index in node.outputs]
    graph.inputs, graph.outputs = ports(reads, writes, list(graph.outputs), values)
    path = tflite_models.write_model(model, folder / "model.tflite")
    return dataclasses.replace(trial, path=path, inputs=[values[index] for index in graph.inputs])


def node_count(trial: Trial) -> int:
    if trial.path.suffix == ".onnx":
        return len(onnx.load(trial.path).graph.node)
    return len(tflite_models.read_model(trial.path).subgraphs[0].operators)


def plainer(trial: Trial) -> Iterator[Trial]:
    if trial.budget is not None:
        yield dataclasses.replace(trial, budget=None)
    if trial.edits is not None:
        yield dataclasses.replace(trial, edits=None)
    if trial.carried:
        yield dataclasses.replace(trial, carried={})
    for flag in trial.flags:
        yield dataclasses.replace(trial, flags=[other for other in trial.flags if other != flag])


def shrunk(trial: Trial, fails: Callable[[Trial], bool], scratch: Path) -> Trial:
    """A trial that still fails, but not without one more node or option. Its model lies somewhere in `scratch`."""
    without = onnx_without if trial.path.suffix == ".onnx" else tflite_without
    while True:
        before = trial
        for position in reversed(range(node_count(trial))):
            if node_count(trial) > 1 and fails(cut := without(trial, position, Path(tempfile.mkdtemp(dir=scratch)))):
                trial = cut
        while simpler := next(filter(fails, plainer(trial)), None):
            trial = simpler
        if trial is before:
            return trial
