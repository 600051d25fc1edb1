"""Random models whose batch, length, height and width are left to run time. Each runs at its bounds, between them, and
at 0 or 1, and the oracle says what it must give there."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from onnxruntime.capi import onnxruntime_pybind11_state as ort

from cascades.random_models import CHANNELS, Named, OnnxGenerator, TfliteGenerator, resized
from control.random_models import SequenceModel
from random_graphs.trial import Trial, random_options
from support import onnx_models, tflite_models
from support.compare import assert_same
from support.tflite_models import Value

FAR = 2**31 - 1
REFUSALS = (ort.Fail, ort.InvalidArgument, ort.RuntimeException, RuntimeError, ValueError)


class OpenOnnx(OnnxGenerator):
    """Its layers hold no extent but the channels', which stay on axis 1. `shape` is what the bounds give."""

    def build(self, folder: Path) -> Path:
        self.input((self.choice([1, 1, 3]), self.choice(CHANNELS), *self.extents(self.choice([1, 2, 2]))))
        often = [(7, self.conv), (2, self.bottleneck), (3, self.pool), (2, self.activation), (2, self.attend)]
        rarely = [self.scale, self.pad, self.repeat, self.crop, self.enlarge, self.turn, self.flatten, self.normalize]
        rarely += [self.centre, self.running_sum, self.transposed_conv, self.same, self.count, self.pick, self.mix]
        outputs = self.grow(often + [(1, layer) for layer in rarely])
        return self.model.save(folder, [output.name for output in outputs])

    def place(self, x: Named) -> int:
        return self.randrange(2, len(x.shape))

    def amounts(self, shape: tuple[int, ...], reflects: bool) -> list[tuple[int, int]]:
        return [(0, 0), (0, 0), *super().amounts(shape[2:], reflects)]

    def scale(self, x: Named) -> Named:
        return self.op("Mul", x.shape, x, self.model.weights(x.shape[1], *[1] * (len(x.shape) - 2)))

    def repeat(self, x: Named) -> Named:
        axis = self.randrange(len(x.shape))
        return self.op("Concat", resized(x.shape, axis, 2 * x.shape[axis]), x, self.activation(x), axis=axis)

    def crop(self, x: Named) -> Named | None:
        axis, (start, end, step) = self.place(x), self.choice([(1, FAR, 1), (0, -1, 2), (-3, FAR, 1), (-1, -FAR, -1)])
        kept = len(range(x.shape[axis])[start:end:step])
        return self.op("Slice", resized(x.shape, axis, kept), x, [start], [end], [axis], [step]) if kept else None

    def enlarge(self, x: Named) -> Named | None:
        if len(x.shape) != 4:
            return None
        shape = (*x.shape[:2], 2 * x.shape[2], 2 * x.shape[3])
        return self.op("Resize", shape, x, None, [1.0, 1.0, 2.0, 2.0], mode=self.choice(["nearest", "linear"]))

    def turn(self, x: Named) -> Named:
        order = [0, 1, *reversed(range(2, len(x.shape)))]
        return self.op("Transpose", [x.shape[axis] for axis in order], x, perm=order)

    def flatten(self, x: Named) -> Named:
        return self.op("Reshape", (*x.shape[:2], int(np.prod(x.shape[2:]))), x, [0, 0, -1])

    def centre(self, x: Named) -> Named:
        kind, axes = self.choice(["ReduceMean", "ReduceMax"]), list(self.axes(x.shape))
        return self.op("Sub", x.shape, x, self.model.op(kind, x.name, axes))

    def same(self, x: Named) -> Named:
        kernel, strides = ([self.choice(choices) for _ in x.shape[2:]] for choices in ([2, 3, 5], [1, 2, 2]))
        channels, side = self.choice(CHANNELS), self.choice(["SAME_UPPER", "SAME_LOWER"])
        name = self.model.conv(x.name, x.shape[1], channels, tuple(kernel), strides=strides, auto_pad=side)
        return Named(name, (x.shape[0], channels, *(-(-n // s) for n, s in zip(x.shape[2:], strides, strict=True))))

    def attend(self, x: Named) -> Named | None:
        if len(x.shape) != 3 or x.shape[2] > 150:
            return None
        keys = self.op("Tanh", x.shape, x).name
        scores = self.model.op("MatMul", self.model.op("Transpose", keys, perm=[0, 2, 1]), keys)
        return self.op("MatMul", x.shape, x, self.model.op("Softmax", scores, axis=self.choice([1, 2])))

    def mix(self, x: Named) -> Named:
        """Through a matrix with a row for each position."""
        last = [0, *range(2, len(x.shape)), 1]
        moved = self.model.op("Transpose", x.name, perm=last)
        rows = self.model.op("Reshape", moved, [-1, x.shape[1]])
        rows = self.model.op("MatMul", rows, self.model.weights(x.shape[1], x.shape[1], spread=x.shape[1] ** -0.5))
        back = self.model.op("Reshape", rows, self.model.op("Shape", moved))
        return self.op("Transpose", x.shape, back, perm=[int(axis) for axis in np.argsort(last)])

    def count(self, x: Named) -> Named:
        """Adds each element's distance from the end of the last axis."""
        length = self.model.op("Gather", self.model.op("Shape", x.name), np.array(-1))
        steps = self.model.op("Range", length, np.array(0), np.array(-1))
        return self.op("Add", x.shape, x, self.model.op("Sin", self.model.op("Cast", steps, to=onnx.TensorProto.FLOAT)))

    def pick(self, x: Named) -> Named:
        """Changes some elements through a list of them. Only an input has signs that no rounding decides."""
        if x is not self.tensors[0]:
            return self.activation(x)
        marks = self.model.op("Transpose", self.model.op("NonZero", self.model.op("Less", x.name, 0.0)))
        return self.op("ScatterND", x.shape, x, marks, self.model.op("Cos", self.model.op("GatherND", x.name, marks)))


class OpenTflite(TfliteGenerator):
    def build(self, folder: Path) -> Path:
        self.input((self.choice([1, 1, 3]), *self.extents(2), self.choice(CHANNELS)))
        often = [(5, self.conv), (3, self.depthwise), (2, self.bottleneck), (3, self.pool), (2, self.centre)]
        rarely = [self.pad, self.activation, self.repeat, self.classify, self.softmax]
        return self.model.save(folder, self.grow(often + [(1, layer) for layer in rarely]))

    def amounts(self, shape: tuple[int, ...], reflects: bool) -> list[tuple[int, int]]:
        return [(0, 0), *super().amounts(shape[1:3], reflects), (0, 0)]

    def centre(self, x: Value) -> Value:
        return self.model.add(x, self.model.mean(x, (1, 2), keep_rank=True), self.fused(), "SUB")

    def repeat(self, x: Value) -> Value:
        axis = self.randrange(4)
        table = tflite_models.options("Concatenation", axis=axis)
        return self.model.op("CONCATENATION", x, x, table=table, shape=resized(x.shape, axis, 2 * x.shape[axis]))

    def classify(self, x: Value) -> Value:
        return self.model.dense(x, self.choice(CHANNELS), self.fused(), keep_rank=True)


@dataclasses.dataclass(frozen=True)
class OpenTrial(Trial):
    """`inputs` are at the bounds, and `smaller` holds corners of them."""

    smaller: list[list[np.ndarray]] = dataclasses.field(default_factory=list)

    def check(self) -> None:
        flags = self.options()
        for inputs in [self.inputs, *self.smaller]:
            sizes = f"at {inputs[0].shape} with {' '.join(flags)}"
            expected = self.answer(inputs)
            try:
                results = self.results(inputs, flags)
            except AssertionError as error:
                # Without an answer Weir may refuse the sizes too, but nothing else may go wrong.
                assert expected is None and "has no answer" in str(error), f"{sizes}: {error}"
                continue
            if expected is not None:
                assert_same(results, expected, [f"output {k} {sizes}" for k in range(len(expected))], scaled=True)

    def answer(self, inputs: list[np.ndarray]) -> list[np.ndarray] | None:
        """Nothing where a tensor is empty, since both oracles then crash or make up shapes."""
        try:
            if inputs is not self.inputs and not (inputs[0].size and fills_every_tensor(self.path, inputs)):
                return None
            return (tflite_models if self.path.suffix == ".tflite" else onnx_models).reference(self.path, inputs)
        except REFUSALS:
            assert inputs is not self.inputs
            return None


def fills_every_tensor(path: Path, inputs: list[np.ndarray]) -> bool:
    if path.suffix == ".tflite":
        interpreter = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
        interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], inputs[0].shape)
        interpreter.allocate_tensors()
        shapes = {tensor["index"]: tensor["shape"] for tensor in interpreter.get_tensor_details()}
        # LiteRT also answers where an axis is too short to reflect, which TensorFlow refuses.
        mirrors = [op["inputs"] for op in interpreter._get_ops_details() if op["op_name"] == "MIRROR_PAD"]
        fits = all((interpreter.get_tensor(amounts).max(1) < shapes[x]).all() for x, amounts in mirrors)
        return fits and all((shape > 0).all() for shape in shapes.values())
    model = onnx.load(path)
    for port, value in zip(model.graph.input, inputs, strict=True):
        for dimension, extent in zip(port.type.tensor_type.shape.dim, value.shape, strict=True):
            dimension.dim_value = extent
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    dimensions = [d for port in [*graph.value_info, *graph.output] for d in port.type.tensor_type.shape.dim]
    fits = windows_fit(graph)
    return fits and all(d.dim_value > 0 for d in dimensions if d.HasField("dim_value"))


def windows_fit(graph: onnx.GraphProto) -> bool:
    """Whether each pool's kernel fits in its padded image. Where it does not, onnxruntime rounds -0.5 outputs to 1."""
    shapes = {port.name: port.type.tensor_type.shape.dim for port in [*graph.input, *graph.value_info, *graph.output]}
    for node in graph.node:
        given = {attribute.name: list(attribute.ints) for attribute in node.attribute}
        if node.op_type in ("MaxPool", "AveragePool") and node.input[0] in shapes:
            pads = np.reshape(given["pads"], (2, -1)).sum(0)
            if any([d.dim_value for d in shapes[node.input[0]][2:]] + pads < given["kernel_shape"]):
                return False
    return True


def name_dimensions(path: Path, axes: list[int], count: int) -> None:
    """Opens these axes of the first `count` inputs."""
    model = onnx.load(path)
    for port in model.graph.input[:count]:
        for axis in axes:
            port.type.tensor_type.shape.dim[axis].dim_param = f"d{axis}"
    onnx.save(model, path)


def open_trial(seed: int, folder: Path) -> OpenTrial:
    random = Random(f"sizes {seed}")
    if seed % 5 == 4:
        model: Any = SequenceModel(seed)
        path, free, opened = model.save(folder, [model.result, *model.extras]), [0], 2
    else:
        generator = (OpenTflite if seed % 5 < 2 else OpenOnnx)(seed)
        path, model, opened = generator.build(folder), generator.model, 1
        free = [0, 1, 2] if path.suffix == ".tflite" else [0, *range(2, model.inputs[0].ndim)]
    bounds = model.inputs[0].shape
    axes = [axis for axis in free if random.random() < (0.8 if bounds[axis] > 1 else 0.1)] or free[-1:]
    least = random.choice([0, 1]) if min(bounds[axis] for axis in axes) > 1 else 0

    def corner(extent: Callable[[int], int]) -> list[np.ndarray]:
        kept = tuple(slice(extent(bound) if axis in axes else None) for axis, bound in enumerate(bounds))
        return [np.ascontiguousarray(x[kept]) if k < opened else x for k, x in enumerate(model.inputs)]

    if path.suffix == ".onnx":
        name_dimensions(path, axes, opened)
        flags = [f"--dim=d{axis}={least}..{bounds[axis]}" for axis in axes]
    else:
        flags = ["--shape=x0=" + "x".join(f"{least}..{n}" if axis in axes else str(n) for axis, n in enumerate(bounds))]
    options = random_options(f"open options {seed}", path, model.inputs, {})
    if options.target == "opencl" and path.suffix == ".onnx" and b"NonZero" in path.read_bytes():
        options = dataclasses.replace(options, target="host")
    smaller = [corner(lambda n: random.randint((n + 2) // 3, n)), corner(lambda n: random.choice([least, 1, 1, n]))]
    return OpenTrial(**{**vars(options), "flags": flags + options.flags}, smaller=smaller)
