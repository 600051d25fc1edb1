"""torch.compile(module, backend="weir", options={...}), for inference on the CPU.

PyTorch hands over graphs whose arguments are the inputs, the module's parameters and buffers, and any sizes that have
varied. Weir packs weights and fixes shapes as it compiles, so a graph is exported through ONNX for each set of shapes.

PyTorch does not count every write to a weight: not a fused optimizer's, nor one through `.data`. So each call compares
the weights with a copy of those that were compiled in. If they keep changing, or comparing them would cost more than
packing them saves, they become inputs of the model.
"""

import copy
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import torch
from numpy.typing import NDArray

import weir

Graph = Callable[..., Sequence[Any]]

# Two, so that loading a checkpoint after a first call, or running a second module of one class, costs no speed.
MOST_WEIGHT_SETS = 2

# Comparing a byte takes about as long as packed weights save in this many multiply-adds.
MACS_PER_BYTE = 4
# Fewer bytes than this are compared in microseconds, which is not worth a second build.
FEW_BYTES = 256 * 1024


def is_weight(value: Any) -> bool:
    return isinstance(value, torch.nn.Parameter) or getattr(value, "_dynamo_static_input_type", None) is not None


def key_of(value: Any) -> object:
    return (value.shape, value.stride(), value.dtype) if isinstance(value, torch.Tensor) else value


def bytes_of(tensor: Any) -> Any:
    return tensor.detach().contiguous().view(-1).view(torch.uint8).numpy().data


def tensor_of(array: NDArray[Any]) -> Any:
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


@dataclass
class Computed:
    """A result that the model gives. The code after the graph may count on PyTorch's strides."""

    strides: tuple[int, ...]

    def from_array(self, array: NDArray[Any]) -> Any:
        tensor = tensor_of(array)
        if tensor.stride() == self.strides or 0 in self.strides:
            return tensor
        return torch.empty_strided(tensor.shape, self.strides, dtype=tensor.dtype).copy_(tensor)


@dataclass
class View:
    """A result that shares an argument's memory, so that a later write to one must show in the other."""

    argument: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    def of(self, arguments: Sequence[Any]) -> Any:
        base = arguments[self.argument]
        return base.as_strided(self.shape, self.strides, base.storage_offset() + self.offset)


def describe(result: Any, arguments: Sequence[Any]) -> Any:
    if not isinstance(result, torch.Tensor):
        return result
    for k, base in enumerate(arguments):
        is_alike = isinstance(base, torch.Tensor) and base.dtype == result.dtype
        if is_alike and base.untyped_storage() is result.untyped_storage():
            return View(k, tuple(result.shape), result.stride(), result.storage_offset() - base.storage_offset())
    return Computed(result.stride())


class Bound(torch.nn.Module):  # type: ignore[misc]
    """A graph with its constants and numbers filled in. It takes the other tensors, and gives those it computes."""

    def __init__(
        self, graph: Graph, arguments: Sequence[Any], slots: list[int], note: Callable[[list[Any]], None]
    ) -> None:
        """`slots` are the arguments that stay inputs. `note` is given a description of each result, as it is traced."""
        super().__init__()
        self.note = note
        self.graph = graph
        self.slots = slots
        self.numbers = [None if isinstance(value, torch.Tensor) else value for value in arguments]
        for k, value in enumerate(arguments):
            if isinstance(value, torch.Tensor) and k not in slots:
                self.register_buffer(f"weight{k}", value.detach())

    def forward(self, *inputs: Any) -> tuple[Any, ...]:
        given = dict(zip(self.slots, inputs, strict=True))
        arguments = [given.get(k, getattr(self, f"weight{k}", number)) for k, number in enumerate(self.numbers)]
        results = self.graph(*arguments)
        described = [describe(result, arguments) for result in results]
        self.note(described)
        return tuple(result for result, kind in zip(results, described, strict=True) if isinstance(kind, Computed))


@dataclass
class Specialized:
    model: weir.Model | None  # There is none if the graph computes nothing.
    results: list[Any]
    slots: list[int]  # the arguments that are the model's inputs

    def __call__(self, arguments: Sequence[Any]) -> list[Any]:
        inputs = (arguments[k].detach().contiguous() for k in self.slots)
        outputs = iter(self.model(*inputs) if self.model else ())
        results = [kind.from_array(next(outputs)) if isinstance(kind, Computed) else kind for kind in self.results]
        return [kind.of(arguments) if isinstance(kind, View) else kind for kind in results]


def compile_program(program: Any, options: dict[str, Any]) -> weir.Model:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "graph.onnx")
        torch.onnx.export(program, f=path, dynamo=True, verbose=False)
        return weir.compile(path, **options)


def specialize(
    graph: Graph, arguments: Sequence[Any], constants: Sequence[int], options: dict[str, Any]
) -> Specialized:
    slots = [k for k, value in enumerate(arguments) if isinstance(value, torch.Tensor) and k not in constants]
    traces: list[list[Any]] = []
    bound = Bound(graph, arguments, slots, traces.append).eval()
    # Stand-ins, since export would take one tensor that is passed twice as one input.
    inputs = tuple(torch.empty_strided(x.shape, x.stride(), dtype=x.dtype) for x in (arguments[k] for k in slots))
    program = torch.export.export(bound, inputs, strict=False).run_decompositions({})
    results = traces[0]
    if program.graph_signature.user_inputs_to_mutate or program.graph_signature.buffers_to_mutate:
        raise weir.Error("the graph writes to an input or a buffer, which Weir cannot; is the module in eval mode?")
    if not all(isinstance(kind, Computed | View | int | float | None) for kind in results):
        raise weir.Error("the graph returns a number that depends on the data; Weir returns only tensors")
    model = compile_program(program, options) if any(isinstance(kind, Computed) for kind in results) else None
    return Specialized(model, results, slots)


@dataclass
class WeightSet:
    """Values of a graph's weights, and the models that have them compiled in."""

    contents: list[bytearray]  # A bytearray compares with any buffer by memcmp, so NaN equals NaN and 0 is not -0.
    models: dict[object, Specialized] = field(default_factory=dict)


class Compiled:
    """A graph, with the models that have been built for it."""

    def __init__(self, graph: Any, options: dict[str, Any]) -> None:
        self.graph = graph
        self.options = copy.deepcopy(options)
        self.is_frozen = self.options.pop("freeze_weights", False)
        # A tensor whose address is static is an attribute of the graph. Here it follows the other arguments.
        self.attributes = dict([*graph.named_parameters(), *graph.named_buffers()])
        self.sets: list[WeightSet] = []
        self.general: dict[object, Specialized | None] = {}  # whose weights are inputs, or None if that failed
        self.uncompared: dict[object, Specialized] = {}  # those of them that serve every call
        self.frozen: dict[object, tuple[Specialized, list[Any]]] = {}  # Holding the weights keeps their ids unique.

    def run(self, *given: Any) -> Sequence[Any]:
        arguments = (*given, *self.attributes.values())
        tensors = [value for value in arguments if isinstance(value, torch.Tensor)]
        if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
            raise weir.Error("Weir computes no gradients; call the module under torch.no_grad()")
        if not all(tensor.is_cpu for tensor in tensors):
            raise weir.Error("this backend runs on the CPU, but a tensor is on another device")
        places = tuple(k for k, value in enumerate(arguments) if k >= len(given) or is_weight(value))
        find = self._by_identity if self.is_frozen else self._by_content
        return find((places, *map(key_of, arguments)), arguments, places)(arguments)

    def _by_identity(self, shapes: object, arguments: Sequence[Any], places: Sequence[int]) -> Specialized:
        weights = [arguments[k] for k in places]
        key = shapes, *map(id, weights)
        if key not in self.frozen:
            self.frozen[key] = self._specialize(arguments, places), weights
        return self.frozen[key][0]

    def _by_content(self, shapes: object, arguments: Sequence[Any], places: Sequence[int]) -> Specialized:
        if shapes in self.uncompared:
            return self.uncompared[shapes]
        contents = [bytes_of(arguments[k]) for k in places]
        known = next((each for each in self.sets if each.contents == contents), None)
        if not known:
            if len(self.sets) >= MOST_WEIGHT_SETS and (general := self._general(shapes, arguments)):
                return general
            known = WeightSet(list(map(bytearray, contents)))
        if shapes not in known.models:
            packed = self._specialize(arguments, places)
            macs = packed.model.manifest["macs"] if packed.model else 0
            size = sum(map(len, contents))
            if size > FEW_BYTES and macs < MACS_PER_BYTE * size and (general := self._general(shapes, arguments)):
                return self.uncompared.setdefault(shapes, general)
            if not known.models:
                self.sets = [*self.sets, known][-MOST_WEIGHT_SETS:]
            known.models[shapes] = packed
        return known.models[shapes]

    def _general(self, shapes: object, arguments: Sequence[Any]) -> Specialized | None:
        if shapes not in self.general:
            try:
                self.general[shapes] = self._specialize(arguments, ())
            except weir.Error:  # Inputs count against a budget of RAM, and some operands must be constants.
                self.general[shapes] = None
        return self.general[shapes]

    def _specialize(self, arguments: Sequence[Any], constants: Sequence[int]) -> Specialized:
        count = len(arguments) - len(self.attributes)

        def call(*values: Any) -> Any:
            attributes = dict(zip(self.attributes, values[count:], strict=True))
            return torch.func.functional_call(self.graph, attributes, values[:count])

        return specialize(call, arguments, constants, self.options)


def backend(graph: Any, example_inputs: Sequence[Any], options: dict[str, Any] | None = None) -> Graph:
    return Compiled(graph, options or {}).run
