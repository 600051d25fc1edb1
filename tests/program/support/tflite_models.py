"""Builds small TFLite models, and checks Weir against the reference kernels on them.

A layer has its input's type, float32 or quantized. Weights are random, and sized so that real values stay near 1 and
quantized values use their range without living at its ends.

model = TfliteModel()
x = model.conv(model.input(1, 16, 16, 3), 8, stride=2, activation="RELU6")
y = model.add(x, model.conv(model.depthwise(x), 8, kernel=1))
model.check(tmp_path, "--ram", "min", outputs=[model.dense(model.mean(y), 10)])
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import DTypeLike

from support.compare import assert_same, random_array
from support.weir import run

Shape = tuple[int, ...]
Pair = int | tuple[int, int]  # rows and columns
Affine = tuple[Any, int]  # a scale, or one for each channel, and a zero point
QUANTIZED = (np.int8, np.uint8, np.int16)
RESOURCE = np.dtype(object)  # the type of a variable's handle
VARIANT = np.dtype("V1")  # the type of a tensor list


@dataclass(frozen=True)
class Value:
    index: int
    shape: Shape  # Empty if the operator was not told it. Weir and the interpreter both work shapes out.
    dtype: np.dtype
    affine: Affine | None


# None leaves an input out, and numbers become int32 constants.
Operand = Value | None | list[Any] | int


def options(kind: str, activation: str | None = None, **fields: Any) -> Any:
    """An options table: options("Softmax", beta=1.0)."""
    table = getattr(schema, f"{kind}OptionsT")()
    if activation:
        fields["fusedActivationFunction"] = getattr(schema.ActivationFunctionType, activation)
    for field, value in fields.items():
        assert hasattr(table, field), field
        setattr(table, field, value)
    return table


class TfliteModel:
    def __init__(self, seed: int = 0, kernels: OpResolverType = OpResolverType.BUILTIN_REF) -> None:
        self.kernels = kernels  # those that `check` compares with
        self.random = np.random.default_rng(seed)
        self.inputs: list[np.ndarray] = []  # a value for each input
        self.hybrid = False  # whether float layers get int8 weights
        self.graph = _empty_graph()
        self.model = schema.ModelT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.operatorCodes, self.model.buffers = [], [schema.BufferT()]

    def random_affine(self, reach: float = 4.0, dtype: DTypeLike = np.int8) -> Affine:
        """For values of about -reach to reach."""
        scale, zero_point = reach / 128 * self.random.uniform(0.7, 1.4), int(self.random.integers(-30, 30))
        return (scale / 256, 0) if dtype == np.int16 else (scale, zero_point + 128 * (dtype == np.uint8))

    def input(self, *shape: int, dtype: DTypeLike = np.int8, affine: Affine | None = None) -> Value:
        return self.input_of(random_array(self.random, shape, dtype), affine)

    def input_of(self, value: np.ndarray, affine: Affine | None = None) -> Value:
        affine = affine or (self.random_affine(2.0, value.dtype) if value.dtype in QUANTIZED else None)
        tensor = self._tensor(f"x{len(self.inputs)}", value.shape, value.dtype, affine)
        self.graph.inputs.append(tensor.index)
        self.inputs.append(value)
        return tensor

    def constant(self, data: np.ndarray, affine: Affine | None = None, axis: int = 0) -> Value:
        tensor = self._tensor(f"c{len(self.model.buffers)}", data.shape, data.dtype, affine, axis)
        self.graph.tensors[-1].buffer = len(self.model.buffers)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(data.tobytes(), np.uint8)
        return tensor

    def variable(self, *shape: int, dtype: DTypeLike = np.float32, affine: Affine | None = None) -> Value:
        tensor = self._tensor(f"v{len(self.graph.tensors)}", shape, np.dtype(dtype), affine)
        self.graph.tensors[-1].isVariable = True
        return tensor

    def subgraph(self, build: Callable[..., list[Value]], *like: Value) -> int:
        """Gives the index of a new subgraph, whose nodes `build` adds when it is called with its inputs."""
        outer, self.graph = self.graph, _empty_graph()
        index = len(self.model.subgraphs)
        self.model.subgraphs.append(self.graph)
        inputs = [self._tensor(f"s{index}_{k}", v.shape, v.dtype, v.affine) for k, v in enumerate(like)]
        self.graph.inputs = [value.index for value in inputs]
        self.graph.outputs = [value.index for value in build(*inputs)]
        self.graph = outer
        return index

    def custom(self, name: str, like: list[Value], *operands: Operand, table: bytes) -> list[Value]:
        results = self.multi_op("CUSTOM", like, *operands)
        self.model.operatorCodes[-1].customCode = name
        self.graph.operators[-1].customOptions = list(table)
        return results

    def op(
        self,
        kind: str,
        *operands: Operand,
        table: Any = None,
        shape: Shape = (),
        dtype: DTypeLike = None,
        affine: Affine | None = None,
    ) -> Value:
        """Any builtin with one result. By default that has the type and quantization of the first operand."""
        first = next(operand for operand in operands if isinstance(operand, Value))
        like = Value(0, shape, np.dtype(dtype or first.dtype), affine or (None if dtype else first.affine))
        return self.multi_op(kind, [like], *operands, table=table)[0]

    def multi_op(self, kind: str, like: list[Value], *operands: Operand, table: Any = None) -> list[Value]:
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, kind)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        name = f"{kind}_{len(self.graph.operators)}"
        results = [self._tensor(name + "'" * k, v.shape, v.dtype, v.affine) for k, v in enumerate(like)]
        node = schema.OperatorT()
        node.opcodeIndex = len(self.model.operatorCodes)
        node.inputs = [self._index_of(operand) for operand in operands]
        node.outputs = [result.index for result in results]
        if table:
            node.builtinOptionsType = getattr(schema.BuiltinOptions, type(table).__name__.removesuffix("T"))
            node.builtinOptions = table
        self.model.operatorCodes.append(code)
        self.graph.operators.append(node)
        return results

    def conv(
        self,
        x: Value,
        channels: int,
        kernel: Pair = 3,
        stride: Pair = 1,
        dilation: Pair = 1,
        padding: str = "SAME",
        activation: str = "NONE",
        groups: int = 1,
        per_channel: bool = True,
        affine: Affine | None = None,
    ) -> Value:
        extents, fields = _window(x, kernel, stride, dilation, padding)
        weights = self.weights(x, (channels, *_pair(kernel), x.shape[3] // groups), 0, per_channel)
        table = options("Conv2D", activation, **fields, **_dilations(dilation))
        return self._layer("CONV_2D", (x, *weights), table, (*extents, channels), affine)

    def depthwise(
        self,
        x: Value,
        kernel: Pair = 3,
        stride: Pair = 1,
        dilation: Pair = 1,
        padding: str = "SAME",
        activation: str = "NONE",
        multiplier: int = 1,
        per_channel: bool = True,
    ) -> Value:
        extents, fields = _window(x, kernel, stride, dilation, padding)
        channels = x.shape[3] * multiplier
        weights = self.weights(x, (1, *_pair(kernel), channels), 3, per_channel)
        table = options("DepthwiseConv2D", activation, depthMultiplier=multiplier, **fields, **_dilations(dilation))
        return self._layer("DEPTHWISE_CONV_2D", (x, *weights), table, (*extents, channels))

    def dense(
        self,
        x: Value,
        channels: int,
        activation: str = "NONE",
        per_channel: bool = False,
        bias: bool = True,
        keep_rank: bool = False,
    ) -> Value:
        """Over all axes but the first, or with `keep_rank` over the last."""
        outer = x.shape[:-1] if keep_rank else x.shape[:1]
        weights, biases = self.weights(x, (channels, math.prod(x.shape[len(outer) :])), 0, per_channel)
        table = options("FullyConnected", activation, keepNumDims=keep_rank)
        return self._layer("FULLY_CONNECTED", (x, weights, biases if bias else None), table, (*outer, channels))

    def add(self, x: Value, y: Value, activation: str = "NONE", kind: str = "ADD") -> Value:
        """`kind` may also be SUB or MUL."""
        return self._layer(kind, (x, y), options(kind.title(), activation), np.broadcast_shapes(x.shape, y.shape))

    def pool(
        self, x: Value, kind: str, kernel: Pair = 2, stride: Pair = 2, padding: str = "VALID", activation: str = "NONE"
    ) -> Value:
        """`kind` is MAX or AVERAGE."""
        extents, fields = _window(x, kernel, stride, 1, padding)
        height, width = _pair(kernel)
        table = options("Pool2D", activation, filterHeight=height, filterWidth=width, **fields)
        return self.op(f"{kind}_POOL_2D", x, table=table, shape=(*extents, x.shape[3]))

    def mean(self, x: Value, axes: Shape = (1, 2), keep_rank: bool = False) -> Value:
        shape = np.zeros(x.shape).sum(axes, keepdims=keep_rank).shape
        return self._layer("MEAN", (x, list(axes)), options("Reducer", keepDims=keep_rank), shape)

    def pad(self, x: Value, amounts: list[tuple[int, int]]) -> Value:
        return self.op("PAD", x, amounts, shape=np.pad(np.zeros(x.shape), amounts).shape)

    def reshape(self, x: Value, *shape: int) -> Value:
        return self.op("RESHAPE", x, list(shape), shape=np.zeros(x.shape).reshape(shape).shape)

    def softmax(self, x: Value, beta: float = 1.0) -> Value:
        return self._layer("SOFTMAX", (x,), options("Softmax", beta=beta), x.shape, probabilities(x.dtype))

    def weights(self, x: Value, shape: Shape, axis: int = 0, per_channel: bool = False) -> tuple[Value, Value]:
        """With their biases. The output channels lie along `axis`."""
        channels = shape[axis]
        limit = math.sqrt(3 * channels / math.prod(shape))
        weights, biases = self.random.uniform(-1, 1, shape), self.random.uniform(-0.5, 0.5, channels)
        if not x.affine and not self.hybrid:
            return self.constant((weights * limit).astype(np.float32)), self.constant(biases.astype(np.float32))
        legacy = x.dtype == np.uint8
        scales = limit / 127 * self.random.uniform(0.7, 1.4, channels if per_channel and not legacy else 1)
        zero_point = int(self.random.integers(110, 146)) if legacy else 0
        steps = np.round(weights * 127) + zero_point
        stored = self.constant(
            steps.clip(0, 255).astype(np.uint8) if legacy else steps.astype(np.int8), (scales, zero_point), axis
        )
        if not x.affine:
            return stored, self.constant(biases.astype(np.float32))
        bias_scales = scales * x.affine[0]
        bias_type = np.int64 if x.dtype == np.int16 else np.int32
        return stored, self.constant(np.round(biases / bias_scales).astype(bias_type), (bias_scales, 0))

    def save(self, folder: Path, outputs: list[Value] | None = None) -> Path:
        """Without `outputs`, the result of every operator is one."""
        every = [index for node in self.graph.operators for index in node.outputs]
        self.graph.outputs = [value.index for value in outputs] if outputs else every
        return write_model(self.model, folder / "model.tflite")

    def check(self, folder: Path, *flags: str, outputs: list[Value] | None = None, sanitize: bool = False) -> None:
        path = self.save(folder, outputs)
        names = [self.graph.tensors[index].name for index in self.graph.outputs]
        expected = reference(path, self.inputs, self.kernels)
        assert_same(run(path, self.inputs, *flags, sanitize=sanitize), expected, names)

    def _layer(
        self, kind: str, operands: tuple[Any, ...], table: Any, shape: Shape, affine: Affine | None = None
    ) -> Value:
        affine = (affine or self.random_affine(dtype=operands[0].dtype)) if operands[0].affine else None
        return self.op(kind, *operands, table=table, shape=shape, affine=affine)

    def _tensor(self, name: str, shape: Shape, dtype: np.dtype, affine: Affine | None, axis: int = 0) -> Value:
        tensor = schema.TensorT()
        tensor.name, tensor.shape = name, list(shape)
        tensor.type = getattr(
            schema.TensorType, {RESOURCE: "RESOURCE", VARIANT: "VARIANT"}.get(dtype, dtype.name.upper())
        )
        if affine:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = np.atleast_1d(affine[0]).tolist()
            tensor.quantization.zeroPoint = [affine[1]] * len(tensor.quantization.scale)
            tensor.quantization.quantizedDimension = axis
        self.graph.tensors.append(tensor)
        return Value(len(self.graph.tensors) - 1, tuple(shape), dtype, affine)

    def _index_of(self, operand: Operand) -> int:
        if operand is None:
            return -1
        return (operand if isinstance(operand, Value) else self.constant(np.array(operand, np.int32))).index


def probabilities(dtype: np.dtype) -> Affine:
    """The quantization of a softmax's or a sigmoid's result."""
    return (2**-15, 0) if dtype == np.int16 else (1 / 256, 0 if dtype == np.uint8 else -128)


def read_model(path: Path) -> Any:
    return schema.ModelT.InitFromPackedBuf(path.read_bytes())


def write_model(model: Any, path: Path) -> Path:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return path


def reference(
    path: Path, inputs: list[np.ndarray], kernels: OpResolverType = OpResolverType.BUILTIN_REF
) -> list[np.ndarray]:
    """What TFLite's interpreter gives."""
    interpreter = Interpreter(model_content=path.read_bytes(), experimental_op_resolver_type=kernels)
    for port, value in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.resize_tensor_input(port["index"], value.shape)
    interpreter.allocate_tensors()
    for port, value in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(port["index"], value)
    interpreter.invoke()
    # The interpreter cannot give an empty tensor.
    return [
        np.zeros(port["shape"], port["dtype"]) if 0 in port["shape"] else interpreter.get_tensor(port["index"])
        for port in interpreter.get_output_details()
    ]


def _empty_graph() -> Any:
    graph = schema.SubGraphT()
    graph.tensors, graph.operators, graph.inputs = [], [], []
    return graph


def _pair(value: Pair) -> tuple[int, int]:
    return (value, value) if isinstance(value, int) else value


def _dilations(dilation: Pair) -> dict[str, int]:
    return dict(zip(("dilationHFactor", "dilationWFactor"), _pair(dilation), strict=True))


def _window(x: Value, kernel: Pair, stride: Pair, dilation: Pair, padding: str) -> tuple[Shape, dict[str, int]]:
    """The output's batch, rows and columns, and the fields that convolutions and pools share."""
    axes = zip(x.shape[1:3], _pair(kernel), _pair(stride), _pair(dilation), strict=True)
    extents = [math.ceil((n if padding == "SAME" else n - (k - 1) * d) / s) for n, k, s, d in axes]
    rows, columns = _pair(stride)
    return (x.shape[0], *extents), {"padding": getattr(schema.Padding, padding), "strideH": rows, "strideW": columns}
