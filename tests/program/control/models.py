"""ONNX models with graphs in their nodes' attributes."""

from collections.abc import Callable

import numpy as np
import onnx
from onnx import helper

from support.onnx_models import OnnxModel


def subgraph(model: OnnxModel, build: Callable[..., list[str]], *dtypes: type) -> onnx.GraphProto:
    """The nodes that `build` adds to the model, as a graph with an input of each type."""
    first = len(model.graph.node)
    label = f"g{model.random.integers(1 << 30)}"
    inputs = [f"{label}_input{k}" for k in range(len(dtypes))]
    outputs = [model.op("Identity", result) for result in build(*inputs)]
    nodes = list(model.graph.node[first:])
    names = {name: f"{label}_{name}" for node in nodes for name in node.output}
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), _shape(dtype))
        for name, dtype in zip(inputs, dtypes, strict=True)
    ]
    graph = helper.make_graph(nodes, label, ports, [helper.make_empty_tensor_value_info(names[y]) for y in outputs])
    del model.graph.node[first:]
    _rename(graph, names)
    return graph


def _shape(dtype: type) -> list[int] | None:
    """onnxruntime must be told that a loop's counter and condition are scalars."""
    return None if np.dtype(dtype).kind == "f" else []


def _rename(graph: onnx.GraphProto, names: dict[str, str]) -> None:
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _rename(attribute.g, names)


def branch(
    model: OnnxModel, condition: str | np.ndarray, then: Callable[[], list[str]], otherwise: Callable[[], list[str]]
) -> list[str]:
    sides = {"then_branch": subgraph(model, then), "else_branch": subgraph(model, otherwise)}
    return model.multi_op("If", len(sides["then_branch"].output), condition, **sides)


def recurrent(
    model: OnnxModel, kind: str, x: str, features: int, width: int, *rest: str | np.ndarray | None, **attributes: object
) -> list[str]:
    """An RNN, GRU or LSTM with random weights and biases. `rest` are its inputs from sequence_lens on."""
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    rows = width * {"RNN": 1, "GRU": 3, "LSTM": 4}[kind]
    weights = [model.weights(directions, rows, depth, spread=depth**-0.5) for depth in (features, width)]
    biases = model.weights(directions, 2 * rows, spread=0.3)
    return model.multi_op(kind, 3 if kind == "LSTM" else 2, x, *weights, biases, *rest, hidden_size=width, **attributes)
