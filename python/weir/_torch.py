"""torch.compile(module, backend="weir", options={...}), for inference on the CPU.

PyTorch hands over graphs whose arguments are the inputs, the module's parameters and buffers, and any sizes that have
varied. A graph is exported through ONNX with bounds for those sizes, and again when one passes its bound. If PyTorch's
exporter or Weir needs them fixed, it is exported for each set of shapes.

PyTorch does not count every write to a weight: not a fused optimizer's, nor one through `.data`. So each call compares
the weights with a copy of those that were compiled in. If they keep changing, or comparing them would cost more than
packing them saves, they become inputs of the model.
"""

import copy
import functools
import operator
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import torch
from numpy.typing import NDArray

import weir
from weir._bounds import GrowingBounds, Ranges
from weir._torch_sizes import Opening, OpenSizes, value_at, values_in_trace

Graph = Callable[..., Sequence[Any]]

# Two, so that loading a checkpoint after a first call, or running a second module of one class, costs no speed.
MOST_WEIGHT_SETS = 2

# Comparing a byte takes about as long as packed weights save in this many multiply-adds.
MACS_PER_BYTE = 4
# Fewer bytes than this are compared in microseconds, which is not worth a second build.
FEW_BYTES = 256 * 1024

# Working out the results' strides at a new shape takes longer than a small model's run.
REMEMBERED_SHAPES = 1024


def is_weight(value: Any) -> bool:
    return isinstance(value, torch.nn.Parameter) or getattr(value, "_dynamo_static_input_type", None) is not None


def is_float_to_fix(placeholder: Any) -> bool:
    """With dynamic=True a Python float comes as a tensor. It can stay an input only as a term or factor of tensors."""
    if not getattr(placeholder.meta.get("grapharg"), "pass_arg_as_tensor", False):
        return False
    arithmetic = operator.add, operator.sub, operator.mul, operator.truediv
    uses = (use for item in placeholder.users for use in item.users)
    return all(item.target == "item" for item in placeholder.users) and not all(
        use.target in arithmetic and isinstance(use.meta.get("example_value"), torch.Tensor) for use in uses
    )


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
        is_known = all(isinstance(stride, int) and stride > 0 for stride in self.strides)
        if not is_known or tensor.stride() == self.strides:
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


def described_at(kind: Any, values: dict[Any, int]) -> Any:
    if isinstance(kind, Computed | View):
        return type(kind)(*(value_at(each, values) for each in vars(kind).values()))
    return value_at(kind, values)


@dataclass
class Trace:
    """What export saw. Its numbers are symbolic where they follow from open sizes."""

    results: list[Any]  # a description of each
    sizes: list[Any]  # of all axes of the inputs

    def results_at(self, *sizes: int) -> list[Any]:
        values = values_in_trace(self.sizes, sizes)
        return [described_at(kind, values) for kind in self.results]


class Bound(torch.nn.Module):  # type: ignore[misc]
    """A graph with its constants and numbers filled in. It takes the other tensors, and gives those it computes."""

    def __init__(
        self,
        graph: Graph,
        arguments: Sequence[Any],
        slots: list[int],
        sizes: dict[int, tuple[int, int]],
        note: Callable[[Trace], None],
    ) -> None:
        """`slots` are the arguments that stay inputs, and `sizes` those that are an axis of one."""
        super().__init__()
        self.note = note
        self.graph = graph
        self.slots = slots
        self.sizes = sizes
        self.numbers = [None if isinstance(value, torch.Tensor) else value for value in arguments]
        for k, value in enumerate(arguments):
            if isinstance(value, torch.Tensor) and k not in slots:
                self.register_buffer(f"weight{k}", value.detach())

    def forward(self, *inputs: Any) -> tuple[Any, ...]:
        given = dict(zip(self.slots, inputs, strict=True))
        given |= {k: given[slot].shape[axis] for k, (slot, axis) in self.sizes.items()}
        arguments = [given.get(k, getattr(self, f"weight{k}", number)) for k, number in enumerate(self.numbers)]
        results = self.graph(*arguments)
        described = [describe(result, arguments) for result in results]
        self.note(Trace(described, [size for x in inputs for size in x.shape]))
        return tuple(result for result, kind in zip(results, described, strict=True) if isinstance(kind, Computed))


class Specialized:
    def __init__(self, model: weir.Model | None, trace: Trace, slots: list[int]) -> None:
        self.model = model  # There is none if the graph computes nothing.
        self.slots = slots  # the arguments that are the model's inputs
        self._results_at = functools.lru_cache(REMEMBERED_SHAPES)(trace.results_at)

    def __call__(self, arguments: Sequence[Any]) -> list[Any]:
        inputs = [arguments[k].detach().contiguous() for k in self.slots]
        kinds = self._results_at(*(size for x in inputs for size in x.shape))
        outputs = iter(self.model(*inputs) if self.model else ())
        results = [kind.from_array(next(outputs)) if isinstance(kind, Computed) else kind for kind in kinds]
        return [kind.of(arguments) if isinstance(kind, View) else kind for kind in results]


def compile_program(program: Any, shapes: list[tuple[Any, ...]] | None, options: dict[str, Any]) -> weir.Model:
    """`shapes` has the ranges of any open sizes."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "graph.onnx")
        inputs = torch.onnx.export(program, f=path, dynamo=True, verbose=False).model.graph.inputs
        if shapes:
            options = options | {"shape": {x.name: shape for x, shape in zip(inputs, shapes, strict=True) if shape}}
        return weir.compile(path, **options)


def specialize(
    graph: Graph, arguments: Sequence[Any], constants: Sequence[int], opening: Opening | None, options: dict[str, Any]
) -> Specialized:
    slots = [k for k, value in enumerate(arguments) if isinstance(value, torch.Tensor) and k not in constants]
    traces: list[Trace] = []
    bound = Bound(graph, arguments, slots, opening.sizes.numbers if opening else {}, traces.append).eval()
    # Stand-ins, since export would take one tensor that is passed twice as one input.
    inputs = tuple(torch.empty_strided(x.shape, x.stride(), dtype=x.dtype) for x in (arguments[k] for k in slots))
    dims = opening.for_export(slots) if opening else None
    program = torch.export.export(bound, inputs, dynamic_shapes=dims, strict=False).run_decompositions({})
    results = traces[0].results_at(*(size for x in inputs for size in x.shape))
    if program.graph_signature.user_inputs_to_mutate or program.graph_signature.buffers_to_mutate:
        raise weir.Error("the graph writes to an input or a buffer, which Weir cannot; is the module in eval mode?")
    if not all(isinstance(kind, Computed | View | int | float | None) for kind in results):
        raise weir.Error("the graph returns a number that depends on the data; Weir returns only tensors")
    shapes = [opening.shape(k, arguments[k]) for k in slots] if opening else None
    model = compile_program(program, shapes, options) if any(isinstance(kind, Computed) for kind in results) else None
    return Specialized(model, traces[0], slots)


@dataclass(frozen=True)
class Signature:
    """All that a model is built for, but the values of its weights."""

    places: tuple[int, ...]  # of the weights among the arguments
    keys: tuple[object, ...]
    opening: Opening | None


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
        self.floats = {k for k, node in enumerate(graph.graph.find_nodes(op="placeholder")) if is_float_to_fix(node)}
        self.open = OpenSizes(graph)
        self.bounds = GrowingBounds()
        self.sets: list[WeightSet] = []
        self.general: dict[object, Specialized | None] = {}  # whose weights are inputs, or None if that failed
        self.uncompared: dict[object, Specialized] = {}  # those of them that serve every call
        self.frozen: dict[object, tuple[Specialized, list[Any]]] = {}  # Holding the weights keeps their ids unique.

    def run(self, *given: Any) -> Sequence[Any]:
        if self.floats:  # A NumPy scalar has the `item` that the graph calls, and counts as a number.
            given = tuple(value.numpy()[()] if k in self.floats else value for k, value in enumerate(given))
        arguments = (*given, *self.attributes.values())
        tensors = [value for value in arguments if isinstance(value, torch.Tensor)]
        if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
            raise weir.Error("Weir computes no gradients; call the module under torch.no_grad()")
        if not all(tensor.is_cpu for tensor in tensors):
            raise weir.Error("this backend runs on the CPU, but a tensor is on another device")
        places = tuple(k for k, value in enumerate(arguments) if k >= len(given) or is_weight(value))
        if self.open.can_serve(arguments, places) and (model := self._with_open_sizes(arguments, places)):
            with suppress(ValueError):  # The trace or the model rules these sizes out, but fixed ones may serve.
                return model(arguments)
        return self._find(Signature(places, tuple(map(key_of, arguments)), None), arguments)(arguments)

    def _with_open_sizes(self, arguments: Sequence[Any], places: tuple[int, ...]) -> Specialized | None:
        def find(ranges: Ranges) -> Specialized:
            opening = Opening(self.open, tuple(self.open.within_limits(ranges).items()))
            is_open = self.open.axes.keys() | self.open.numbers.keys()
            keys = (opening.key_of(k, value) if k in is_open else key_of(value) for k, value in enumerate(arguments))
            try:
                return self._find(Signature(places, tuple(keys), opening), arguments)
            except Exception as error:  # The exporters' refusals have no common class. A real fault recurs when fixed.
                raise weir.Error(str(error)) from error

        return self.bounds.serve(
            self.open.sizes_in(arguments), functools.partial(self.open.input_bytes, arguments), find
        )

    def _find(self, signature: Signature, arguments: Sequence[Any]) -> Specialized:
        return (self._by_identity if self.is_frozen else self._by_content)(signature, arguments)

    def _by_identity(self, signature: Signature, arguments: Sequence[Any]) -> Specialized:
        weights = [arguments[k] for k in signature.places]
        key = signature, *map(id, weights)
        if key not in self.frozen:
            self.frozen[key] = self._specialize(signature, arguments, signature.places), weights
        return self.frozen[key][0]

    def _by_content(self, signature: Signature, arguments: Sequence[Any]) -> Specialized:
        if signature in self.uncompared:
            return self.uncompared[signature]
        contents = [bytes_of(arguments[k]) for k in signature.places]
        known = next((each for each in self.sets if each.contents == contents), None)
        if not known:
            if len(self.sets) >= MOST_WEIGHT_SETS and (general := self._general(signature, arguments)):
                return general
            known = WeightSet(list(map(bytearray, contents)))
        if signature not in known.models:
            packed = self._specialize(signature, arguments, signature.places)
            macs = packed.model.manifest["macs"] if packed.model else 0
            size = sum(map(len, contents))
            if size > FEW_BYTES and macs < MACS_PER_BYTE * size and (general := self._general(signature, arguments)):
                return self.uncompared.setdefault(signature, general)
            if not known.models:
                self.sets = [*self.sets, known][-MOST_WEIGHT_SETS:]
            known.models[signature] = packed
        return known.models[signature]

    def _general(self, signature: Signature, arguments: Sequence[Any]) -> Specialized | None:
        if signature not in self.general:
            try:
                self.general[signature] = self._specialize(signature, arguments, ())
            except weir.Error:  # Inputs count against a budget of RAM, and some operands must be constants.
                self.general[signature] = None
        return self.general[signature]

    def _specialize(self, signature: Signature, arguments: Sequence[Any], constants: Sequence[int]) -> Specialized:
        count = len(arguments) - len(self.attributes)

        def call(*values: Any) -> Any:
            attributes = dict(zip(self.attributes, values[count:], strict=True))
            return torch.func.functional_call(self.graph, attributes, values[:count])

        return specialize(call, arguments, constants, signature.opening, self.options)


def backend(graph: Any, example_inputs: Sequence[Any], options: dict[str, Any] | None = None) -> Graph:
    return Compiled(graph, options or {}).run
