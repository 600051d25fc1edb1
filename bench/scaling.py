"""How a compile's time and memory grow with a model's nodes, width, length, image area and weights."""

import resource
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.generated import WEIR
from bench.table import print_heading, print_row

TURNS = 3


def model_of(nodes: list[onnx.NodeProto], shape: list[int], weights: dict[str, list[int]]) -> onnx.ModelProto:
    random = np.random.default_rng(0)
    constants = [numpy_helper.from_array(random.random(size, np.float32), name) for name, size in weights.items()]
    x = helper.make_tensor_value_info(nodes[0].input[0], onnx.TensorProto.FLOAT, shape)
    graph = helper.make_graph(
        nodes, "scaled", [x], [helper.make_empty_tensor_value_info(nodes[-1].output[0])], constants
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def residual_blocks(count: int, side: int) -> onnx.ModelProto:
    """Each is four nodes."""
    nodes: list[onnx.NodeProto] = []
    weights: dict[str, list[int]] = {}
    for k in range(count):
        weights |= {f"u{k}": [8, 8, 3, 3], f"v{k}": [8, 8, 1, 1]}
        nodes += [
            helper.make_node("Conv", [f"x{k}", f"u{k}"], [f"a{k}"], pads=[1] * 4),
            helper.make_node("Relu", [f"a{k}"], [f"b{k}"]),
            helper.make_node("Conv", [f"b{k}", f"v{k}"], [f"c{k}"]),
            helper.make_node("Add", [f"x{k}", f"c{k}"], [f"x{k + 1}"]),
        ]
    return model_of(nodes, [1, 8, side, side], weights)


def maps(count: int, kinds: tuple[str, ...] = ("Sin", "Abs", "Neg", "Tanh")) -> onnx.ModelProto:
    nodes = [helper.make_node(kinds[k % len(kinds)], [f"x{k}"], [f"x{k + 1}"]) for k in range(count)]
    return model_of(nodes, [16, 16], {})


def quantized_layers(count: int) -> onnx.ModelProto:
    """Each is four nodes, with weights of four bits."""
    nodes = []
    constants = [numpy_helper.from_array(np.array(0.1, np.float32), "scale")]
    for k in range(count):
        constants.append(helper.make_tensor(f"w{k}", onnx.TensorProto.INT4, [8, 8], [(i + k) % 7 for i in range(64)]))
        nodes += [
            helper.make_node("QuantizeLinear", [f"x{k}", "scale"], [f"q{k}"]),
            helper.make_node("DequantizeLinear", [f"q{k}", "scale"], [f"a{k}"]),
            helper.make_node("DequantizeLinear", [f"w{k}", "scale"], [f"b{k}"]),
            helper.make_node("MatMul", [f"a{k}", f"b{k}"], [f"x{k + 1}"]),
        ]
    model = model_of(nodes, [1, 8], {})
    model.graph.initializer.extend(constants)
    model.opset_import[0].version = 21
    return model


def recurrent_layers(count: int) -> onnx.ModelProto:
    """Each is two nodes."""
    nodes = []
    for k in range(count):
        nodes.append(helper.make_node("RNN", [f"x{k}", "w", "r"], [f"y{k}"], hidden_size=4))
        nodes.append(helper.make_node("ReduceMax", [f"y{k}"], [f"x{k + 1}"], axes=[1], keepdims=0))
    return model_of(nodes, [6, 1, 4], {"w": [1, 4, 4], "r": [1, 4, 4]})


def dense_layers(width: int) -> onnx.ModelProto:
    nodes = [helper.make_node("MatMul", [f"x{k}", f"w{k}"], [f"x{k + 1}"]) for k in range(2)]
    return model_of(nodes, [1, 500], {"w0": [500, width], "w1": [width, 500]})


def joined_convolutions(count: int) -> onnx.ModelProto:
    nodes = [helper.make_node("Conv", ["x", f"w{k}"], [f"y{k}"], pads=[1] * 4) for k in range(count)]
    nodes.append(helper.make_node("Concat", [f"y{k}" for k in range(count)], ["y"], axis=1))
    return model_of(nodes, [1, 4, 16, 16], {f"w{k}": [2, 4, 3, 3] for k in range(count)})


def audio_encoder(seconds: int) -> onnx.ModelProto:
    """Five convolutions over 16 kHz, each of which halves the rate."""
    nodes = [helper.make_node("Conv", [f"x{k}", "w" if k else "first"], [f"x{k + 1}"], strides=[2]) for k in range(5)]
    return model_of(nodes, [1, 1, 16_000 * seconds], {"first": [16, 1, 3], "w": [16, 16, 3]})


# Each makes a model at the scale 1 or 10.
SERIES: dict[str, Callable[[int], onnx.ModelProto]] = {
    "1,000 nodes of residual blocks": lambda scale: residual_blocks(250 * scale, 16),
    "1,000 nodes of maps": lambda scale: maps(1000 * scale),
    "1,000 transposes, which become one part": lambda scale: maps(1000 * scale, ("Transpose",)),
    "1,000 nodes of quantized layers": lambda scale: quantized_layers(250 * scale),
    "100 recurrent layers": lambda scale: recurrent_layers(100 * scale),
    "a Concat of 1,000 convolutions": lambda scale: joined_convolutions(1000 * scale),
    "a minute of audio": lambda scale: audio_encoder(60 * scale),
    "an image of 320 by 320": lambda scale: residual_blocks(8, round(320 * scale**0.5)),
    "4 MB of weights": lambda scale: dense_layers(1000 * scale),
}


def cost_of(model: onnx.ModelProto) -> tuple[float, float]:
    """CPU seconds and the most MiB in memory. `time` measures the latter, since a child of ours would count ours."""
    with tempfile.TemporaryDirectory() as scratch:
        path, kibibytes = Path(scratch, "model.onnx"), Path(scratch, "kibibytes")
        onnx.save(model, path)
        command = ["time", "-f", "%M", "-o", str(kibibytes), str(WEIR), "compile", str(path), "-o", scratch]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, int(kibibytes.read_text()) / 1024


def report() -> None:
    title = "CPU seconds and MiB to compile for the host, and the same for ten times as much: the fastest turn."
    print_heading(title, "model", "seconds", "tenfold", "ratio", "MiB", "tenfold", "ratio")
    for name, make in SERIES.items():
        models = make(1), make(10)
        turns = [[cost_of(model) for model in models] for _ in range(TURNS)]
        (seconds, memory), (more_seconds, more_memory) = map(min, zip(*turns, strict=True))
        times = f"{seconds:.2f}", f"{more_seconds:.2f}", f"{more_seconds / seconds:.1f}"
        print_row(name, *times, f"{memory:.0f}", f"{more_memory:.0f}", f"{more_memory / memory:.1f}")
