"""Weir behind the interface of `onnx.backend`.

outputs = weir.onnx_backend.prepare(model, ram="min").run([x])
"""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper
from onnx.backend import base

import weir

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]

_Arrays = dict[str, NDArray[Any]]


def _is_static(port: onnx.ValueInfoProto) -> bool:
    tensor = port.type.tensor_type
    return tensor.HasField("shape") and all(d.HasField("dim_value") and d.dim_value >= 0 for d in tensor.shape.dim)


class _Prepared(base.BackendRep):
    """Compiles on the first run, and again for other shapes, or other values of inputs that decide a shape."""

    def __init__(self, model: onnx.ModelProto, options: dict[str, Any]) -> None:
        self._model = model.SerializeToString()
        self._options = copy.deepcopy(options)  # Otherwise a write to a constant would reach only later shapes.
        bound = {*(tensor.name for tensor in model.graph.initializer), *options.get("const", {})}
        ports = [port for port in model.graph.input if port.name not in {*bound, *options.get("state", {})}]
        self._names = [port.name for port in ports]
        self._dynamic = [port.name for port in ports if not _is_static(port)]
        self._constants: list[str] = []
        self._compiled: dict[object, tuple[weir.Model, type[tuple[Any, ...]]]] = {}

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        arrays = self._by_name(inputs)
        model, outputs = self._compile(arrays)
        return outputs(*model(*(array for name, array in arrays.items() if name not in self._constants)))

    def _by_name(self, inputs: Any) -> _Arrays:
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, Sequence) else [inputs]
            if len(values) != len(self._names):
                raise TypeError(f"the model has the inputs {self._names}, but was given {len(values)}")
            inputs = dict(zip(self._names, values, strict=True))
        if inputs.keys() != set(self._names):
            raise TypeError(f"the model has the inputs {self._names}, but was given {list(inputs)}")
        return {name: np.asarray(inputs[name]) for name in self._names}

    def _compile(self, arrays: _Arrays) -> tuple[weir.Model, type[tuple[Any, ...]]]:
        """Shapes, axes and scales are vectors or scalars. If one must be constant, those of integers go first."""
        small = [name for name, array in arrays.items() if array.ndim <= 1]
        for wider in ([name for name in small if arrays[name].dtype.kind == "i"], small):
            try:
                return self._specialize(arrays)
            except weir.Error as error:
                if "must be known at compile time" not in str(error):
                    raise
                self._constants = wider
        return self._specialize(arrays)

    def _specialize(self, arrays: _Arrays) -> tuple[weir.Model, type[tuple[Any, ...]]]:
        constants = {name: arrays[name] for name in self._constants}
        shapes = {name: arrays[name].shape for name in self._dynamic if arrays[name].ndim}
        key = (*shapes.items(), *((name, a.dtype, a.shape, a.tobytes()) for name, a in constants.items()))
        if key not in self._compiled:
            options = self._options | {"shape": shapes, "const": {**self._options.get("const", {}), **constants}}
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
