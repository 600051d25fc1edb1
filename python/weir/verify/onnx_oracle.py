"""onnxruntime, with its graph optimizations off, so that it computes each node as the file has it."""

import copy
import os
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from weir.verify.oracle import Array, Feed, Tensor, blaming


def nodes_in_order(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """As the file has them, except that each comes after those that compute its inputs."""
    producers = {name: k for k, node in enumerate(graph.node) for name in node.output if name}
    sources = {k: [producers[name] for name in node.input if name in producers] for k, node in enumerate(graph.node)}
    turns: dict[int, int] = {}
    for k in TopologicalSorter(sources).static_order():
        turns[k] = max([k, *(turns[source] for source in sources[k])])
    return [graph.node[k] for k in sorted(turns, key=turns.__getitem__)]


def intercept(model: onnx.ModelProto, feed: Feed) -> tuple[dict[str, str], dict[str, Array]]:
    """Gives each change an input. Returns the new names of the nodes' own results, and the values of those inputs."""
    graph = model.graph
    own = {tensor.key: f"{tensor.key}:weir:computed" for tensor in (*feed.replaced, *feed.shifted)}
    for node in graph.node:
        node.output[:] = [own.get(name, name) for name in node.output]
    arrays = {tensor.key: array for tensor, array in feed.replaced.items()}
    for tensor, array in feed.shifted.items():
        shift = f"{tensor.key}:weir:shift"
        arrays[shift] = array
        graph.node.append(helper.make_node("Add", [own[tensor.key], shift], [tensor.key]))
    for name, array in arrays.items():
        graph.input.append(
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        )
    return own, arrays


def with_links_followed(model: onnx.ModelProto, folder: Path) -> Path:
    """Names the real files of external data, and returns their folder.

    onnxruntime follows no link out of the folder of a model from memory. Weir has checked where these lead.
    """
    tensors = onnx.external_data_helper._get_all_tensors(model)
    entries = [entry for tensor in tensors for entry in tensor.external_data if entry.key == "location"]
    files = [(folder / entry.value).resolve() for entry in entries]
    common = Path(os.path.commonpath([file.parent for file in files] or [folder]))
    for entry, file in zip(entries, files, strict=True):
        entry.value = str(file.relative_to(common))
    return common


class OnnxOracle:
    name = f"onnxruntime {onnxruntime.__version__}"
    doubt = ""

    def __init__(self, file: Path) -> None:
        self.model = onnx.load(file, format="protobuf", load_external_data=False)
        self.folder = with_links_followed(self.model, file.parent.absolute())
        graph = self.model.graph
        self.constants = {tensor.name: tensor for tensor in graph.initializer} | {
            node.output[0]: node.attribute[0].t
            for node in graph.node
            if node.op_type == "Constant" and node.attribute[0].name == "value"
        }
        readers = defaultdict(set)
        for node in graph.node:
            for name in node.input:
                readers[name].add(node.op_type)

        computed = {name: self._tensor(name, node) for node in graph.node for name in node.output if name}
        self.outputs = [computed.get(port.name, Tensor(port.name, port.name, "the file")) for port in graph.output]
        # The floats on either side of a quantized tensor are not computed at all, and asking would change the kernels.
        self.inner = [
            computed[name]
            for node in nodes_in_order(graph)
            for name in node.output
            if name and node.op_type not in ("Constant", "DequantizeLinear") and readers[name] - {"QuantizeLinear"}
        ]

    def _tensor(self, name: str, node: onnx.NodeProto) -> Tensor:
        source = f'node "{node.name or node.output[0]}" ({node.op_type})'
        if node.op_type != "DequantizeLinear" or node.input[1] not in self.constants:
            return Tensor(name, name, source)
        scales = numpy_helper.to_array(self.constants[node.input[1]], str(self.folder))
        return Tensor(name, name, source, float(np.abs(scales).max(initial=0)))

    def run(self, feed: Feed, tensors: list[Tensor]) -> dict[Tensor, Array]:
        model = copy.deepcopy(self.model)
        own, changes = intercept(model, feed)
        keys = [own.get(tensor.key, tensor.key) for tensor in tensors]
        declared = {port.name for port in model.graph.output}
        model.graph.output.extend(helper.make_empty_tensor_value_info(key) for key in set(keys) - declared)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 4
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(self.folder))
        options.add_session_config_entry("session.x64quantprecision", "1")  # Else its int8 sums saturate without VNNI.
        with blaming(self.name):
            session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
            named = feed.constants | changes
            names = [port.name for port in session.get_inputs() if port.name not in named]
            values = session.run(keys, dict(zip(names, feed.inputs, strict=True)) | named)
        return {tensor: value for tensor, value in zip(tensors, values, strict=True) if isinstance(value, np.ndarray)}
