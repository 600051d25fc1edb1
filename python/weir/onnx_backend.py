"""Weir behind the interface of `onnx.backend`.

outputs = weir.onnx_backend.prepare(model, ram="min").run([x])
"""

import copy
import itertools
import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper
from onnx.backend import base

import weir
from weir._bounds import GrowingBounds, Ranges, Sizes

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]

_Arrays = dict[str, NDArray[Any]]
_Compiled = tuple[weir.Model, type[tuple[Any, ...]]]

# What Weir says of an input that must be a constant.
_NEEDS_A_CONSTANT = "must be known at compile time", "no bound follows from the shapes"


def _is_fixed(dim: onnx.TensorShapeProto.Dimension) -> bool:
    return dim.HasField("dim_value") and dim.dim_value >= 0


def _is_static(port: onnx.ValueInfoProto) -> bool:
    tensor = port.type.tensor_type
    return tensor.HasField("shape") and all(map(_is_fixed, tensor.shape.dim))


def _open_axes(port: onnx.ValueInfoProto, rank: int) -> dict[int, str]:
    """A name for each dynamic axis. Those with one name get one range, so that Weir takes them for one dimension."""
    dims = list(port.type.tensor_type.shape.dim) or [onnx.TensorShapeProto.Dimension()] * rank
    return {
        axis: dim.dim_param if dim.dim_param not in ("", "?") else f"{port.name}[{axis}]"
        for axis, dim in enumerate(dims[:rank])
        if not _is_fixed(dim)
    }


def _shape(array: NDArray[Any], axes: dict[int, str], sizes: Mapping[str, Any]) -> tuple[Any, ...]:
    return tuple(sizes.get(axes.get(axis, ""), extent) for axis, extent in enumerate(array.shape))


def _carried_inputs(graph: onnx.GraphProto, state: Mapping[str, str]) -> set[str]:
    """Those that `state` names, and those that fit one of its patterns and have an output."""
    outputs = {port.name for port in graph.output}
    names = set(state)
    for (left, right), port in itertools.product(state.items(), graph.input):
        found = re.fullmatch("(.*?)".join(map(re.escape, left.split("*"))), port.name, re.DOTALL)
        if found and "".join(map("".join, zip(right.split("*"), [*found.groups(), ""], strict=False))) in outputs:
            names.add(port.name)
    return names


class _Prepared(base.BackendRep):
    """Compiles on the first run, and again if a size passes its bound, or an input that decides a shape changes."""

    def __init__(self, model: onnx.ModelProto, options: dict[str, Any]) -> None:
        self._model = model.SerializeToString()
        self._options = copy.deepcopy(options)  # Otherwise a write to a constant would reach only later shapes.
        bound = {*(tensor.name for tensor in model.graph.initializer), *options.get("const", {})}
        bound |= _carried_inputs(model.graph, options.get("state", {}))
        ports = [port for port in model.graph.input if port.name not in bound]
        self._names = [port.name for port in ports]
        self._dynamic = [
            copy.deepcopy(port) for port in ports if not _is_static(port) and port.name not in options.get("shape", {})
        ]
        self._constants: list[str] = []
        self._bounds: dict[object, GrowingBounds] = defaultdict(GrowingBounds)
        self._compiled: dict[object, _Compiled] = {}

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Shapes, axes and scales are vectors or scalars. If one must be constant, those of integers go first."""
        arrays = self._by_name(inputs)
        small = [name for name, array in arrays.items() if array.ndim <= 1]
        for wider in ([name for name in small if arrays[name].dtype.kind == "i"], small):
            try:
                return self._run(arrays)
            except weir.Error as error:
                if not any(words in str(error) for words in _NEEDS_A_CONSTANT):
                    raise
                self._constants = wider
        return self._run(arrays)

    def _by_name(self, inputs: Any) -> _Arrays:
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, Sequence) else [inputs]
            if len(values) != len(self._names):
                raise TypeError(f"the model has the inputs {self._names}, but was given {len(values)}")
            inputs = dict(zip(self._names, values, strict=True))
        if inputs.keys() != set(self._names):
            raise TypeError(f"the model has the inputs {self._names}, but was given {list(inputs)}")
        return {name: np.asarray(inputs[name]) for name in self._names}

    def _run(self, arrays: _Arrays) -> tuple[Any, ...]:
        inputs = [array for name, array in arrays.items() if name not in self._constants]
        ports = (port for port in self._dynamic if port.name not in self._constants and arrays[port.name].ndim)
        axes = {port.name: _open_axes(port, arrays[port.name].ndim) for port in ports}
        if found := self._with_open_sizes(arrays, axes):
            with suppress(ValueError):  # A size of 1 broadcasts only if it is fixed.
                return found[1](*found[0](*inputs))
        model, outputs = self._compile(arrays, axes, {})
        return outputs(*model(*inputs))

    def _with_open_sizes(self, arrays: _Arrays, axes: dict[str, dict[int, str]]) -> _Compiled | None:
        sizes = {dim: arrays[name].shape[axis] for name in axes for axis, dim in axes[name].items()}
        sizes = {dim: size for dim, size in sizes.items() if dim not in self._options.get("dim", {})}
        if not sizes or "state" in self._options:  # The next build would lose the state.
            return None

        def input_bytes(bounds: Sizes) -> int:
            return sum(arrays[name].itemsize * math.prod(_shape(arrays[name], axes[name], bounds)) for name in axes)

        bounds = self._bounds[self._constants_key(arrays), *(arrays[name].ndim for name in axes)]
        return bounds.serve(sizes, input_bytes, lambda ranges: self._compile(arrays, axes, ranges))

    def _constants_key(self, arrays: _Arrays) -> object:
        return tuple((name, (a := arrays[name]).dtype, a.shape, a.tobytes()) for name in self._constants)

    def _compile(self, arrays: _Arrays, axes: dict[str, dict[int, str]], ranges: Ranges) -> _Compiled:
        shapes = {name: _shape(arrays[name], axes[name], ranges | self._options.get("dim", {})) for name in axes}
        key = repr(shapes), self._constants_key(arrays)
        if key not in self._compiled:
            constants = {**self._options.get("const", {}), **{name: arrays[name] for name in self._constants}}
            options = self._options | {"shape": {**self._options.get("shape", {}), **shapes}, "const": constants}
            model = weir.compile(self._model, **cast(weir.Options, options))
            names = [port["name"] for port in model.manifest["outputs"]]
            self._compiled[key] = model, base.namedtupledict("Outputs", names)
        return self._compiled[key]


def supports_device(device: str) -> bool:
    return device.partition(":")[0] == "CPU"


def is_compatible(model: onnx.ModelProto, device: str = "CPU", **options: Any) -> bool:
    """Looks only at the device. Whether Weir has the model's operators shows when it first runs."""
    return supports_device(device)


def prepare(model: onnx.ModelProto, device: str = "CPU", **options: Any) -> base.BackendRep:
    """The options are those of `weir.compile`."""
    if not supports_device(device):
        raise ValueError(f"this backend runs on the CPU, not on {device}")
    return _Prepared(model, options)


def run_model(model: onnx.ModelProto, inputs: Any, device: str = "CPU", **options: Any) -> tuple[Any, ...]:
    return prepare(model, device, **options).run(inputs)


def run_node(
    node: onnx.NodeProto,
    inputs: Sequence[Any],
    device: str = "CPU",
    outputs_info: object = None,
    opset_version: int | None = None,
    **options: Any,
) -> tuple[Any, ...]:
    """Runs a node of ONNX's own domain. There is an array for each input that the node names."""
    arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in arrays.items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    opset = helper.make_opsetid("", opset_version or onnx.defs.onnx_opset_version())
    model = helper.make_model(helper.make_graph([node], "node", ports, results), opset_imports=[opset])
    return run_model(model, arrays, device, **options)
