"""Small models for testing the command line."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from support.weir import ROOT

SHAPES = ROOT / "examples" / "demo" / "shapes.onnx"
PICTURE = np.random.default_rng(0).random((1, 1, 64, 64), np.float32)
X = np.array([[1, 2, 3], [4, 5, 6]], np.float32)
Y = np.array([[0.5, -1, 8], [0, 2, -3]], np.float32)
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{64 * '0'}\nsize 12345\n"

Shape = Sequence[int | str]


def save(path: Path, nodes: list[onnx.NodeProto], inputs: list[str], outputs: list[str], shape: Shape) -> Path:
    """A model whose inputs and outputs are all float32 of one shape."""

    def ports(names: list[str]) -> list[onnx.ValueInfoProto]:
        return [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name in names]

    graph = helper.make_graph(nodes, "test", ports(inputs), ports(outputs))
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)
    path.write_bytes(model.SerializeToString())
    return path


def sum_and_difference(path: Path, x: str = "x", y: str = "y", shape: Shape = X.shape) -> Path:
    nodes = [helper.make_node("Add", [x, y], ["sum"]), helper.make_node("Sub", [x, y], ["difference"])]
    return save(path, nodes, [x, y], ["sum", "difference"], shape)
