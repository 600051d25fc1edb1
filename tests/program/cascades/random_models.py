"""Random valid models: chains of layers that fork and join, on ragged shapes. A seed fixes the model and its inputs.

A layer is a method that takes a tensor and returns another, or None if it does not suit that tensor.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from onnx import TensorProto

from support import onnx_models, tflite_models
from support.tflite_models import Shape, Value, options

CHANNELS = [1, 2, 3, 4, 5, 7, 8, 8, 9, 12, 16, 16, 17, 24, 33]
MOST_ELEMENTS = 40_000


@dataclass(frozen=True)
class Case:
    path: Path
    inputs: list[np.ndarray]
    expected: list[np.ndarray]
    carried: dict[str, str] = field(default_factory=dict)  # inputs that start at zero, and outputs of their shapes


@dataclass(frozen=True)
class Named:
    name: str
    shape: Shape


class Generator(Random):
    """What the formats share. Tensors need only a shape. A `varied` model also has other types, state and routines."""

    def __init__(self, seed: int, varied: bool = False) -> None:
        super().__init__(seed)
        self.varied = varied
        self.tensors: list[Any] = []

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def extents(self, rank: int) -> Shape:
        longest = {1: 70, 2: 26, 3: 9}[rank]
        return tuple(self.randint(longest // 3 if self.chance(0.85) else 1, longest) for _ in range(rank))

    def batch(self) -> int:
        return self.choice([1, 1, 1, 1, 2, 3])

    def window(self, extent: int, dilates: bool = True) -> tuple[int, int, int]:
        """A kernel, stride and dilation that fit without padding."""
        kernel, dilation = self.choice([1, 2, 3, 3, 3, 4, 5]), self.choice([1, 1, 1, 2, 3]) if dilates else 1
        return (kernel, self.choice([1, 1, 1, 2, 2, 3]), dilation) if (kernel - 1) * dilation < extent else (1, 1, 1)

    def groups(self, channels: int) -> int:
        return self.choice([n for n in range(1, channels + 1) if channels % n == 0])

    def cut(self, shape: Shape) -> list[range]:
        """The positions that a slice keeps on each axis."""
        kept = [range(extent) for extent in shape]
        for axis in self.sample(range(len(shape)), min(len(shape), self.randint(1, 2))):
            margin = shape[axis] // 3
            inside = kept[axis][self.randint(0, margin) : shape[axis] - self.randint(0, margin)]
            kept[axis] = inside[:: self.choice([1, 1, 1, 2, 3, -1, -2])]
        return kept

    def amounts(self, shape: Shape, reflects: bool) -> list[tuple[int, int]]:
        limits = [min(3, extent - 1 if reflects else 3) if self.chance(0.5) else 0 for extent in shape]
        return [(self.randint(0, limit), self.randint(0, limit)) for limit in limits]

    def regrouped(self, shape: Shape) -> Shape:
        """Another shape with as many elements."""
        left, result = math.prod(shape), []
        if self.chance(0.4) and len(shape) > 1:
            axis = self.randrange(len(shape) - 1)
            return (*shape[:axis], shape[axis] * shape[axis + 1], *shape[axis + 2 :])
        for axis in range(self.choice([1, 2, 3, 3, 3])):
            result.append(1 if axis == 0 and self.chance(0.7) else self.groups(left))
            left //= result[-1]
        return (*result, left)

    def axes(self, shape: Shape) -> Shape:
        return tuple(sorted(self.sample(range(len(shape)), self.randint(1, max(1, len(shape) - 1)))))

    def partner(self, x: Any, suits: Callable[[Any], bool]) -> Any:
        """An earlier tensor to join with, or else `x` itself."""
        return self.choice([other for other in self.tensors if other is not x and suits(other)] or [x])

    def grow(self, layers: Sequence[tuple[int, Callable[[Any], Any]]]) -> list[Any]:
        """Adds layers, each as often as its weight says, and returns the outputs."""
        weights, methods = zip(*layers, strict=True)
        x, outputs, length = self.tensors[0], [], self.randint(2, 10)
        while length > 0:
            y = self.choices(methods, weights)[0](x)
            if y is None or math.prod(y.shape) > MOST_ELEMENTS:
                continue
            self.tensors.append(y)
            length -= 1
            forks = self.chance(0.12)
            if length == 0 or self.chance(0.6 if forks else 0.06):
                outputs.append(y)
            x = self.choice(self.tensors) if forks else y
        return outputs


def differs_only_on(axis: int, shape: Shape, other: Shape) -> bool:
    return len(shape) == len(other) and all(
        k == axis or a == b for k, (a, b) in enumerate(zip(shape, other, strict=True))
    )


def resized(shape: Shape, axis: int, extent: int) -> Shape:
    return (*shape[:axis], extent, *shape[axis + 1 :])


def padded(shape: Shape, amounts: list[tuple[int, int]]) -> Shape:
    return tuple(extent + sum(pair) for extent, pair in zip(shape, amounts, strict=True))


class OnnxGenerator(Generator):
    """float32, with channels before one to three spatial axes."""

    def __init__(self, seed: int, varied: bool = False) -> None:
        super().__init__(seed, varied)
        self.model = onnx_models.OnnxModel(opset=19, seed=seed)
        self.carried: dict[str, str] = {}

    def case(self, folder: Path) -> Case:
        self.input((self.batch(), self.choice(CHANNELS), *self.extents(self.choice([1, 2, 2, 2, 2, 3]))))
        if self.chance(0.1):
            self.model.input(3, 5)  # Nothing reads it.
        often = [(7, self.conv), (2, self.bottleneck), (3, self.pool), (3, self.arithmetic), (2, self.activation)]
        rarely = [self.pad, self.concat, self.slice, self.resize, self.transpose, self.reshape, self.dense]
        rarely += [self.normalize, self.reduce, self.gather, self.shuffle_pixels]
        if self.varied:
            rarely += [self.mask, self.integers, self.doubles, self.remember, self.running_sum, self.transposed_conv]
        outputs = self.grow(often + [(1, layer) for layer in rarely])
        path = self.model.save(folder, [output.name for output in outputs] + list(self.carried.values()))
        return Case(path, self.model.inputs, onnx_models.reference(path, self.model.inputs), self.carried)

    def input(self, shape: Shape) -> Named:
        self.tensors.append(Named(self.model.input(*shape), shape))
        return self.tensors[-1]

    def op(self, kind: str, shape: Sequence[int], *operands: Any, **attributes: Any) -> Named:
        names = [operand.name if isinstance(operand, Named) else operand for operand in operands]
        return Named(self.model.op(kind, *names, **attributes), tuple(shape))

    def sliding(self, x: Named, dilates: bool) -> tuple[Shape, Shape, dict[str, Any]]:
        """The kernel, the output's extents, and the attributes that convolutions and pools share."""
        kernel, strides, dilations = zip(*(self.window(extent, dilates) for extent in x.shape[2:]), strict=True)
        pads = [(self.randrange(k), self.randrange(k)) if self.chance(0.5) else (k // 2, k // 2) for k in kernel]
        axes = zip(padded(x.shape[2:], pads), kernel, strides, dilations, strict=True)
        extents = tuple((n - (k - 1) * d - 1) // s + 1 for n, k, s, d in axes)
        flat = [pair[side] for side in (0, 1) for pair in pads]
        return kernel, extents, {"strides": strides, "dilations": dilations, "pads": flat}

    def conv(self, x: Named, depthwise: bool = False) -> Named | None:
        if not 3 <= len(x.shape) <= 5 or x.shape[1] > 100:
            return None
        groups = x.shape[1] if depthwise else self.choice([1, 1, 1, x.shape[1], self.groups(x.shape[1])])
        channels = self.choice(CHANNELS) if groups == 1 else groups * self.choice([1, 1, 1, 2, 3, 8])
        kernel, extents, attributes = self.sliding(x, dilates=True)
        name = self.model.conv(x.name, x.shape[1], channels, kernel, group=groups, **attributes)
        return Named(name, (x.shape[0], channels, *extents))

    def pointwise(self, x: Named, channels: int) -> Named:
        name = self.model.conv(x.name, x.shape[1], channels, (1,) * (len(x.shape) - 2))
        return Named(name, resized(x.shape, 1, channels))

    def bottleneck(self, x: Named) -> Named | None:
        if not 3 <= len(x.shape) <= 5 or x.shape[1] > 17:
            return None
        wide = self.conv(self.activation(self.pointwise(x, x.shape[1] * self.randint(2, 5))), depthwise=True)
        y = self.pointwise(wide, x.shape[1])
        return self.op("Add", x.shape, x, y) if y.shape == x.shape else y

    def pool(self, x: Named) -> Named | None:
        if not 3 <= len(x.shape) <= 5:
            return None
        kind = self.choice(["MaxPool", "AveragePool"])
        if self.chance(0.2):
            return self.op("Global" + kind, x.shape[:2] + (1,) * (len(x.shape) - 2), x)
        kernel, extents, attributes = self.sliding(x, dilates=False)
        if kind == "AveragePool":
            attributes["count_include_pad"] = self.randrange(2)
        return self.op(kind, x.shape[:2] + extents, x, kernel_shape=kernel, **attributes)

    def arithmetic(self, x: Named) -> Named:
        shape = tuple(self.choice([1, extent]) for extent in x.shape)
        if self.chance(0.3):
            y = self.model.weights(*shape)
        elif self.chance(0.2):
            y = self.input(self.choice([shape, x.shape]))
        elif self.chance(0.2):
            y = self.reduce(x, keep_rank=True)
        else:
            y = self.partner(x, lambda other: other.shape == x.shape)
        return self.op(self.choice(["Add", "Add", "Sub", "Mul", "Max"]), x.shape, *self.sample([x, y], 2))

    def activation(self, x: Named) -> Named:
        return self.op(self.choice(["Relu", "Relu", "LeakyRelu", "Sigmoid", "Tanh", "HardSwish", "Abs"]), x.shape, x)

    def pad(self, x: Named) -> Named:
        mode = self.choice(["constant", "constant", "reflect", "edge"])
        amounts = self.amounts(x.shape, mode == "reflect")
        flat = [pair[side] for side in (0, 1) for pair in amounts]
        return self.op("Pad", padded(x.shape, amounts), x, flat, self.choice([0.0, 0.5]), mode=mode)

    def concat(self, x: Named) -> Named:
        axis = self.randrange(len(x.shape))
        others = [self.partner(x, lambda y: differs_only_on(axis, x.shape, y.shape)) for _ in range(self.randint(1, 2))]
        pieces = self.sample([x, *others], len(others) + 1)
        return self.op("Concat", resized(x.shape, axis, sum(piece.shape[axis] for piece in pieces)), *pieces, axis=axis)

    def slice(self, x: Named) -> Named:
        kept = self.cut(x.shape)
        starts, steps = [axis.start for axis in kept], [axis.step for axis in kept]
        ends = [axis.stop if axis.stop >= 0 else -(2**31) for axis in kept]
        return self.op("Slice", [len(axis) for axis in kept], x, starts, ends, list(range(len(kept))), steps)

    def resize(self, x: Named) -> Named | None:
        if len(x.shape) != 4:
            return None
        # Other factors put samples exactly between two pixels, where rounding decides.
        scales = [1.0, 1.0, *(self.choice([1.0, 2.0, 2.0, 3.0, 0.5 if n % 2 == 0 else 1.0]) for n in x.shape[2:])]
        shape = [int(extent * scale) for extent, scale in zip(x.shape, scales, strict=True)]
        return self.op("Resize", shape, x, None, scales, mode=self.choice(["nearest", "linear"]))

    def transpose(self, x: Named) -> Named:
        order = self.sample(range(len(x.shape)), len(x.shape))
        return self.op("Transpose", [x.shape[axis] for axis in order], x, perm=order)

    def reshape(self, x: Named) -> Named:
        shape = self.regrouped(x.shape)
        return self.op("Reshape", shape, x, list(shape))

    def dense(self, x: Named) -> Named:
        if self.chance(0.5):
            x = self.op("Flatten", (x.shape[0], math.prod(x.shape[1:])), x)
        shape = (x.shape[-1], self.choice(CHANNELS))
        constant = self.model.weights(*shape, spread=shape[0] ** -0.5)
        weights = Named(self.model.input_of(constant), shape) if self.chance(0.25) else constant
        return self.op("MatMul", (*x.shape[:-1], shape[1]), x, weights)

    def normalize(self, x: Named) -> Named:
        if len(x.shape) < 2 or self.chance(0.6):
            return self.op("Softmax", x.shape, x, axis=self.randrange(len(x.shape)))
        scale, bias, mean, variance = (self.model.weights(x.shape[1]) for _ in range(4))
        return self.op("BatchNormalization", x.shape, x, scale, bias, mean, abs(variance) + 1)

    def reduce(self, x: Named, keep_rank: bool = False) -> Named:
        axes, keep_rank = self.axes(x.shape), keep_rank or len(x.shape) == 1 or self.chance(0.6)
        shape = np.zeros(x.shape).sum(axes, keepdims=keep_rank).shape
        return self.op(self.choice(["ReduceMean", "ReduceMax"]), shape, x, list(axes), keepdims=keep_rank)

    def gather(self, x: Named) -> Named:
        axis = self.randrange(len(x.shape))
        positions = np.array(self.choices(range(x.shape[axis]), k=self.randint(1, 9)))
        indices = self.model.input_of(positions) if self.chance(0.5) else positions
        return self.op("Gather", resized(x.shape, axis, len(positions)), x, indices, axis=axis)

    def shuffle_pixels(self, x: Named) -> Named | None:
        if len(x.shape) != 4:
            return None
        n, c, h, w = x.shape
        if c % 4 == 0:
            return self.op("DepthToSpace", (n, c // 4, h * 2, w * 2), x, blocksize=2, mode=self.choice(["DCR", "CRD"]))
        return None if h % 2 or w % 2 else self.op("SpaceToDepth", (n, c * 4, h // 2, w // 2), x, blocksize=2)

    def broadcasting(self, x: Named, dtype: type) -> str:
        return self.model.input(*(self.choice([1, extent]) for extent in x.shape), dtype=dtype)

    def mask(self, x: Named) -> Named:
        y = self.partner(x, lambda other: other.shape == x.shape)
        return self.op("Where", x.shape, self.broadcasting(x, np.bool_), x, self.choice([y, 0.25]))

    def integers(self, x: Named) -> Named:
        dtype = self.choice([np.int32, np.int64])
        y = self.model.op(self.choice(["Add", "Mul", "Max"]), *(self.broadcasting(x, dtype) for _ in range(2)))
        y = self.model.op(self.choice(["Div", "Mod"]), y, np.array(self.choice([-9, 8, 13]), dtype))
        return self.op("Add", x.shape, x, self.model.op("Mul", self.model.op("Cast", y, to=TensorProto.FLOAT), 0.1))

    def doubles(self, x: Named) -> Named:
        y = self.op("Cast", x.shape, x, to=TensorProto.DOUBLE)
        y = self.op("Mul", x.shape, y, self.broadcasting(x, np.float64))
        return self.op("Cast", x.shape, y, to=TensorProto.FLOAT)

    def remember(self, x: Named) -> Named | None:
        """Mixes in what the run before left, and leaves its input or its result for the next."""
        before = self.model.input_of(np.zeros(x.shape, np.float32))
        y = self.op("Add", x.shape, x, before)
        self.carried[before] = self.op("Tanh", x.shape, self.choice([x, y])).name
        return y

    def running_sum(self, x: Named) -> Named:
        axis = self.randrange(len(x.shape))
        y = self.op("CumSum", x.shape, x, np.array(axis), reverse=self.randrange(2), exclusive=self.randrange(2))
        return self.op("Mul", x.shape, y, x.shape[axis] ** -0.5)

    def transposed_conv(self, x: Named) -> Named | None:
        if not 3 <= len(x.shape) <= 4 or x.shape[1] > 33:
            return None
        kernel, strides = ([self.randint(1, most) for _ in x.shape[2:]] for most in (4, 3))
        channels = self.choice(CHANNELS)
        weights = self.model.weights(x.shape[1], channels, *kernel, spread=(x.shape[1] * 2) ** -0.5)
        extents = [(n - 1) * s + k for n, k, s in zip(x.shape[2:], kernel, strides, strict=True)]
        return self.op("ConvTranspose", (x.shape[0], channels, *extents), x, weights, strides=strides)


class TfliteGenerator(Generator):
    """Mostly int8, with channels last."""

    def __init__(self, seed: int, varied: bool = False) -> None:
        super().__init__(seed, varied)
        self.model = tflite_models.TfliteModel(seed)
        self.dtype = np.int8 if self.chance(0.8) else np.float32

    def case(self, folder: Path) -> Case:
        self.input((self.batch(), *self.extents(2), self.choice(CHANNELS)))
        if self.chance(0.1):
            self.model.input(3, 5)  # Nothing reads it.
        often = [(5, self.conv), (3, self.depthwise), (2, self.bottleneck), (3, self.pool), (3, self.arithmetic)]
        rarely = [self.pad, self.concat, self.slice, self.resize, self.transpose, self.reshape, self.dense]
        rarely += [self.activation, self.mean, self.softmax]
        if self.varied and self.dtype == np.int8:
            often += [(3, self.in_another_type)]
        path = self.model.save(folder, self.grow(often + [(1, layer) for layer in rarely]))
        return Case(path, self.model.inputs, tflite_models.reference(path, self.model.inputs))

    def input(self, shape: Shape) -> Value:
        self.tensors.append(self.model.input(*shape, dtype=self.dtype))
        return self.tensors[-1]

    def fused(self) -> str:
        return self.choice(["NONE", "NONE", "RELU", "RELU6"])

    def sliding(self, x: Value) -> dict[str, Any]:
        kernel, stride, dilation = zip(*map(self.window, x.shape[1:3]), strict=True)
        padding = self.choice(["SAME", "SAME", "VALID"])
        return {"kernel": kernel, "stride": stride, "dilation": dilation, "padding": padding}

    def conv(self, x: Value) -> Value | None:
        if len(x.shape) != 4 or x.shape[3] > 100:
            return None
        groups = self.groups(x.shape[3]) if self.chance(0.2) else 1
        channels = self.choice(CHANNELS) if groups == 1 else groups * self.choice([1, 2, 3, 8])
        return self.model.conv(
            x, channels, activation=self.fused(), groups=groups, per_channel=self.chance(0.8), **self.sliding(x)
        )

    def depthwise(self, x: Value) -> Value | None:
        if len(x.shape) != 4:
            return None
        multiplier = self.choice([1, 1, 1, 1, 2, 3, 8])
        return self.model.depthwise(x, activation=self.fused(), multiplier=multiplier, **self.sliding(x))

    def bottleneck(self, x: Value) -> Value | None:
        if len(x.shape) != 4 or x.shape[3] > 17:
            return None
        wide = self.model.conv(x, x.shape[3] * self.randint(2, 5), kernel=1, activation="RELU6")
        y = self.model.conv(self.model.depthwise(wide, self.choice([3, 5]), self.choice([1, 1, 2])), x.shape[3], 1)
        return self.model.add(x, y) if y.shape == x.shape else y

    def pool(self, x: Value) -> Value | None:
        if len(x.shape) != 4:
            return None
        window = {"kernel": x.shape[1:3]} if self.chance(0.2) else self.sliding(x)
        window.pop("dilation", None)
        return self.model.pool(x, self.choice(["MAX", "AVERAGE"]), **window)

    def arithmetic(self, x: Value) -> Value:
        if self.chance(0.3):
            y = self.input(tuple(self.choice([1, extent, extent]) for extent in x.shape))
        elif self.chance(0.2):
            y = self.model.mean(x, self.axes(x.shape), keep_rank=True)
        else:
            y = self.partner(x, lambda other: other.shape == x.shape)
        return self.model.add(*self.sample([x, y], 2), self.fused(), self.choice(["ADD", "ADD", "SUB", "MUL"]))

    def activation(self, x: Value) -> Value:
        kind, affine = self.choice([("LOGISTIC", (1 / 256, -128)), ("TANH", (1 / 128, 0)), ("RELU", x.affine)])
        return self.model.op(kind, x, shape=x.shape, affine=x.affine and affine)

    def pad(self, x: Value) -> Value:
        if self.chance(0.75):
            return self.model.pad(x, self.amounts(x.shape, reflects=False))
        amounts = self.amounts(x.shape, reflects=True)
        return self.model.op("MIRROR_PAD", x, amounts, table=options("MirrorPad"), shape=padded(x.shape, amounts))

    def concat(self, x: Value) -> Value:
        axis = self.randrange(len(x.shape))
        y = self.partner(x, lambda other: differs_only_on(axis, x.shape, other.shape))
        if y.affine != x.affine:
            y = self.model.op("QUANTIZE", y, shape=y.shape, affine=x.affine)
        shape = resized(x.shape, axis, x.shape[axis] + y.shape[axis])
        return self.model.op("CONCATENATION", x, y, table=options("Concatenation", axis=axis), shape=shape)

    def slice(self, x: Value) -> Value:
        kept = self.cut(x.shape)
        starts, ends, steps = ([getattr(axis, field) for axis in kept] for field in ("start", "stop", "step"))
        table = options("StridedSlice", endMask=sum(1 << axis for axis, end in enumerate(ends) if end < 0))
        return self.model.op("STRIDED_SLICE", x, starts, ends, steps, table=table, shape=tuple(map(len, kept)))

    def resize(self, x: Value) -> Value | None:
        if len(x.shape) != 4:
            return None
        size = [self.choice([2 * extent, self.randint(1, 2 * extent)]) for extent in x.shape[1:3]]
        kind = self.choice(["NEAREST_NEIGHBOR", "BILINEAR"])
        table = options("Resize" + kind.title().replace("_", ""), halfPixelCenters=self.chance(0.5))
        return self.model.op(f"RESIZE_{kind}", x, size, table=table, shape=(x.shape[0], *size, x.shape[3]))

    def transpose(self, x: Value) -> Value:
        order = self.sample(range(len(x.shape)), len(x.shape))
        return self.model.op("TRANSPOSE", x, order, shape=tuple(x.shape[axis] for axis in order))

    def reshape(self, x: Value) -> Value:
        return self.model.reshape(x, *self.regrouped(x.shape))

    def dense(self, x: Value) -> Value | None:
        if len(x.shape) < 2:
            return None
        return self.model.dense(x, self.choice(CHANNELS), self.fused(), keep_rank=self.chance(0.4))

    def mean(self, x: Value) -> Value:
        axes = (1, 2) if len(x.shape) == 4 and self.chance(0.6) else self.axes(x.shape)
        return self.model.mean(x, axes, keep_rank=len(x.shape) == 1 or self.chance(0.6))

    def softmax(self, x: Value) -> Value | None:
        return self.model.softmax(x) if x.shape[-1] < 512 else None  # LiteRT aborts if the terms sum to that much.

    def in_another_type(self, x: Value) -> Value | None:
        if len(x.shape) != 4:
            return None
        dtype = self.choice([np.uint8, np.int16])
        y = x if dtype == np.uint8 else self.model.op("DEQUANTIZE", x, shape=x.shape, dtype=np.float32)
        y = self.model.op("QUANTIZE", y, shape=x.shape, dtype=dtype, affine=self.model.random_affine(dtype=dtype))
        y = self.choice([self.depthwise, self.pool, self.mean, lambda it: self.model.add(it, it)])(y)
        return self.model.op("QUANTIZE", y, shape=y.shape, dtype=np.int8, affine=self.model.random_affine())


def random_case(seed: int, folder: Path, varied: bool = False) -> Case:
    return (TfliteGenerator if seed % 2 else OnnxGenerator)(seed, varied).case(folder)
