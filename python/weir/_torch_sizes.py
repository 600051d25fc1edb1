"""The sizes that PyTorch has left symbolic in a graph, as the dimensions of one model."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from weir._bounds import Ranges, Sizes


def symbol_of(value: Any) -> str | None:
    return str(value.node.expr) if isinstance(value, torch.SymInt) and value.node.expr.is_Symbol else None


def order_of(tensor: Any) -> str | None:
    """In these two orders, the strides follow from the shape."""
    if tensor.is_contiguous():
        return "row-major"
    return "channels last" if tensor.dim() == 4 and tensor.is_contiguous(memory_format=torch.channels_last) else None


class OpenSizes:
    """Arguments are known by their positions, and sizes by PyTorch's symbols."""

    def __init__(self, graph: Any) -> None:
        examples = [node.meta.get("example_value") for node in graph.graph.find_nodes(op="placeholder")]
        self.axes: dict[int, dict[int, str]] = {}
        self.homes: dict[str, tuple[int, int]] = {}  # the first argument and axis that has each
        self._limits: Ranges = {}
        for k, example in enumerate(examples):
            for axis, size in enumerate(example.shape if isinstance(example, torch.Tensor) else ()):
                if symbol := symbol_of(size):
                    self.axes.setdefault(k, {})[axis] = symbol
                    self.homes.setdefault(symbol, (k, axis))
                    limits = size.node.shape_env.bound_sympy(size.node.expr)
                    self._limits[symbol] = int(max(limits.lower, 0)), int(min(limits.upper, sys.maxsize))
        symbols = {k: symbol_of(example) or "" for k, example in enumerate(examples)}
        self.numbers = {k: self.homes[symbol] for k, symbol in symbols.items() if symbol in self.homes}

    def sizes_in(self, arguments: Sequence[Any]) -> Sizes:
        return {symbol: arguments[k].shape[axis] for symbol, (k, axis) in self.homes.items()}

    def can_serve(self, arguments: Sequence[Any], weights: Sequence[int]) -> bool:
        """PyTorch's export takes a size of 0 or 1 for a fixed one."""
        is_dense = all(k not in weights and order_of(arguments[k]) for k in self.axes)
        return is_dense and min(self.sizes_in(arguments).values(), default=0) > 1

    def shape(self, k: int, tensor: Any, sizes: dict[str, Any]) -> tuple[Any, ...]:
        """That of an argument, with something else in place of each symbol."""
        axes = self.axes.get(k, {})
        return tuple(sizes[axes[axis]] if axis in axes else size for axis, size in enumerate(tensor.shape))

    def input_bytes(self, arguments: Sequence[Any], sizes: Sizes) -> int:
        return sum(arguments[k].itemsize * math.prod(self.shape(k, arguments[k], sizes)) for k in self.axes)

    def within_limits(self, ranges: Ranges) -> Ranges:
        """PyTorch passes the graph no size beyond those that it has assumed."""
        return {
            symbol: (max(low, self._limits[symbol][0]), min(high, self._limits[symbol][1]))
            for symbol, (low, high) in ranges.items()
        }


@dataclass(frozen=True)
class Opening:
    """Ranges for a graph's open sizes."""

    sizes: OpenSizes
    ranges: tuple[tuple[str, tuple[int, int]], ...]

    def key_of(self, k: int, value: Any) -> object:
        """What a model must know of an argument that has or is such a size."""
        if k in self.sizes.numbers:
            return None
        return self.shape(k, value), order_of(value), value.dtype

    def shape(self, k: int, tensor: Any) -> tuple[Any, ...]:
        return self.sizes.shape(k, tensor, dict(self.ranges))

    def for_export(self, slots: Sequence[int]) -> Any:
        """Export may assume more of these sizes than their ranges, which `values_in_trace` checks."""
        dims = {symbol: torch.export.Dim.DYNAMIC(min=low, max=high) for symbol, (low, high) in self.ranges}
        return (tuple({axis: dims[symbol] for axis, symbol in self.sizes.axes.get(k, {}).items()} for k in slots),)


def values_in_trace(traced: Sequence[Any], sizes: Sequence[int]) -> dict[Any, int]:
    """The value of each of a trace's symbols. Raises ValueError for sizes that break what the trace assumed."""
    pairs = [(each.node, size) for each, size in zip(traced, sizes, strict=True) if isinstance(each, torch.SymInt)]
    if not pairs:
        return {}
    values = {node.expr: size for node, size in pairs if node.expr.is_Symbol}
    known = pairs[0][0].shape_env
    assumed = [*known.guards, *(each for group in known.deferred_runtime_asserts.values() for each in group)]
    results = [known.replace(each.expr).subs(values) for each in assumed]
    fits = all(node.expr.subs(values) == size and size in known.bound_sympy(node.expr) for node, size in pairs)
    if not fits or not all(result for result in results if not result.free_symbols):
        raise ValueError("the exported graph does not hold for these sizes")
    return values


def value_at(number: Any, values: dict[Any, int]) -> Any:
    """A number of a trace, with values for the trace's symbols. One that depends on the data stays as it is."""
    if isinstance(number, tuple):
        return tuple(value_at(each, values) for each in number)
    if not isinstance(number, torch.SymInt):
        return number
    formula = number.node.expr
    return int(formula.subs(values)) if formula.free_symbols <= values.keys() else number
