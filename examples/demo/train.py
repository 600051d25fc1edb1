"""Trains shapes.onnx, which tells circles, squares, triangles and crosses apart in noisy 64x64 pictures.

    .venv/bin/python examples/demo/train.py

It draws its own data, and takes about a minute on one core. Pictures are (batch, row, column, channel) here, and
channels first in the exported model, as ONNX has it.
"""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Floats = NDArray[np.float32]
Labels = NDArray[np.int64]

SHAPES = ("circle", "square", "triangle", "cross")
SIZE = 64
STEPS = 2000
BATCH = 32
PEAK_RATE = 0.01
HELD_OUT = 2000


def draw(random: np.random.Generator, count: int) -> tuple[Floats, Labels]:
    """Each shape has its own place, size, angle and brightness."""

    def uniform(low: float, high: float) -> Floats:
        return random.uniform(low, high, (count, 1, 1)).astype(np.float32)

    rows, columns = np.indices((SIZE, SIZE), np.float32)
    x, y = columns - uniform(24, 40), rows - uniform(24, 40)
    angle, radius = uniform(0, 2 * np.pi), uniform(13, 24)
    u = (x * np.cos(angle) + y * np.sin(angle)) / radius
    v = (y * np.cos(angle) - x * np.sin(angle)) / radius
    near, far = np.minimum(abs(u), abs(v)), np.maximum(abs(u), abs(v))
    masks = [u * u + v * v < 0.8, far < 0.7, (v > -0.5) & (1.732 * abs(u) + v < 1), (near < 0.25) & (far < 0.95)]
    labels = random.integers(len(SHAPES), size=count)
    inside = np.stack(masks)[labels, np.arange(count)]
    noise = random.standard_normal(inside.shape, np.float32) * uniform(0.05, 0.2)
    return (inside * uniform(0.6, 1) + noise).astype(np.float32)[..., None], labels


@dataclass
class Parameter:
    """Values, with the state that Adam keeps for them."""

    value: Floats
    gradient: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.mean = np.zeros_like(self.value)
        self.square = np.zeros_like(self.value)

    def descend(self, rate: float, step: int) -> None:
        self.mean += 0.1 * (self.gradient - self.mean)
        self.square += 0.01 * (self.gradient**2 - self.square)
        self.value -= rate * self.mean / (1 - 0.9**step) / (np.sqrt(self.square / (1 - 0.99**step)) + 1e-8)


def initial(random: np.random.Generator, terms: int, outputs: int) -> tuple[Parameter, Parameter]:
    """The weights and biases of `outputs` sums, scaled as a ReLU needs."""
    weights = random.normal(0, np.sqrt(2 / terms), (terms, outputs)).astype(np.float32)
    return Parameter(weights), Parameter(np.zeros(outputs, np.float32))


@dataclass
class Convolution:
    """A convolution padded by half its kernel, and a ReLU."""

    name: str
    inputs: int
    outputs: int
    kernel: int = 3
    stride: int = 1
    depthwise: bool = False

    def initialize(self, random: np.random.Generator) -> None:
        terms = self.kernel**2 * (1 if self.depthwise else self.inputs)
        self.weights, self.bias = initial(random, terms, self.outputs)

    def taps(self, padded: Floats) -> list[Floats]:
        """For each position in the kernel, a view of what it reads."""
        span = padded.shape[1] - self.kernel + 1
        positions = np.ndindex(self.kernel, self.kernel)
        return [padded[:, y : y + span : self.stride, x : x + span : self.stride] for y, x in positions]

    def forward(self, x: Floats) -> Floats:
        half = (self.kernel // 2,) * 2
        self.padded = np.pad(x, ((0, 0), half, half, (0, 0)))
        taps = self.taps(self.padded)
        if self.depthwise:
            sums = sum(tap * weight for tap, weight in zip(taps, self.weights.value, strict=True))
        else:
            self.patches = np.concatenate(taps, axis=3)
            sums = np.tensordot(self.patches, self.weights.value, 1)
        self.result: Floats = np.maximum(sums + self.bias.value, 0)
        return self.result

    def backward(self, gradient: Floats) -> Floats:
        gradient = gradient * (self.result > 0)
        self.bias.gradient = np.einsum("nyxc->c", gradient)
        if self.depthwise:
            self.weights.gradient = np.stack([np.einsum("nyxc,nyxc->c", t, gradient) for t in self.taps(self.padded)])
            shares = [gradient * weight for weight in self.weights.value]
        else:
            self.weights.gradient = np.tensordot(self.patches, gradient, ((0, 1, 2), (0, 1, 2)))
            shares = np.split(np.tensordot(gradient, self.weights.value.T, 1), self.kernel**2, axis=3)
        padded = np.zeros_like(self.padded)
        for tap, share in zip(self.taps(padded), shares, strict=True):
            tap += share
        inner = slice(self.kernel // 2, padded.shape[1] - self.kernel // 2)
        return padded[:, inner, inner]


class Network:
    """Convolutions, a global average pool, a dense layer and a softmax."""

    def __init__(self, random: np.random.Generator) -> None:
        self.layers = [
            Convolution("stem", 1, 16, stride=2),
            Convolution("reduce", 16, 24, stride=2),
            Convolution("depthwise1", 24, 24, stride=2, depthwise=True),
            Convolution("pointwise1", 24, 48, kernel=1),
            Convolution("depthwise2", 48, 48, depthwise=True),
            Convolution("pointwise2", 48, 48, kernel=1),
        ]
        for layer in self.layers:
            layer.initialize(random)
        self.weights, self.bias = initial(random, self.layers[-1].outputs, len(SHAPES))

    def parameters(self) -> list[Parameter]:
        return [*(p for layer in self.layers for p in (layer.weights, layer.bias)), self.weights, self.bias]

    def forward(self, x: Floats) -> Floats:
        for layer in self.layers:
            x = layer.forward(x)
        self.pooled = x.mean(axis=(1, 2))
        scores = self.pooled @ self.weights.value + self.bias.value
        powers = np.exp(scores - scores.max(axis=1, keepdims=True))
        probabilities: Floats = powers / powers.sum(axis=1, keepdims=True)
        return probabilities

    def backward(self, probabilities: Floats, labels: Labels) -> None:
        """Sets every parameter's gradient of the mean cross-entropy."""
        error = (probabilities - np.eye(len(SHAPES), dtype=np.float32)[labels]) / len(labels)
        self.weights.gradient, self.bias.gradient = self.pooled.T @ error, error.sum(axis=0)
        _, rows, columns, _ = self.layers[-1].result.shape
        gradient = (error @ self.weights.value.T)[:, None, None] / (rows * columns)
        for layer in reversed(self.layers):
            gradient = layer.backward(gradient)


def train(network: Network, random: np.random.Generator) -> None:
    for step in range(1, STEPS + 1):
        pictures, labels = draw(random, BATCH)
        network.backward(network.forward(pictures), labels)
        rate = PEAK_RATE * min(step / 100, 1 - step / STEPS)
        for parameter in network.parameters():
            parameter.descend(rate, step)


def accuracy(network: Network, random: np.random.Generator) -> float:
    pictures, labels = draw(random, HELD_OUT)
    return float(np.mean(network.forward(pictures).argmax(axis=1) == labels))


def export(network: Network) -> onnx.ModelProto:
    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []

    def add(operator: str, name: str, *arrays: Floats, **attributes: int | list[int]) -> None:
        """Applies the operator to the last node's result."""
        own = [numpy_helper.from_array(array, f"{name}_{index}") for index, array in enumerate(arrays)]
        inputs = [nodes[-1].output[0] if nodes else "picture", *(constant.name for constant in own)]
        nodes.append(helper.make_node(operator, inputs, [name], name))
        nodes[-1].attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
        constants.extend(own)

    for layer in network.layers:
        weights = layer.weights.value.reshape(layer.kernel, layer.kernel, -1, layer.outputs).transpose(3, 2, 0, 1)
        strides, pads, group = [layer.stride] * 2, [layer.kernel // 2] * 4, layer.inputs if layer.depthwise else 1
        add("Conv", layer.name, weights, layer.bias.value, strides=strides, pads=pads, group=group)
        add("Relu", f"{layer.name}_relu")
    add("GlobalAveragePool", "pool")
    add("Flatten", "features")
    add("Gemm", "dense", network.weights.value, network.bias.value)
    add("Softmax", "probabilities")

    picture = helper.make_tensor_value_info("picture", onnx.TensorProto.FLOAT, [1, 1, SIZE, SIZE])
    probabilities = helper.make_tensor_value_info("probabilities", onnx.TensorProto.FLOAT, [1, len(SHAPES)])
    graph = helper.make_graph(nodes, "shapes", [picture], [probabilities], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)


def main() -> None:
    random = np.random.default_rng(0)
    network = Network(random)
    train(network, random)
    print(f"right on {accuracy(network, random):.2%} of {HELD_OUT} held-out pictures")
    onnx.save(export(network), Path(__file__).with_name("shapes.onnx"))


if __name__ == "__main__":
    main()
