"""Bounds for sizes that nobody has bounded, so that one build serves many shapes."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from weir._command import Error

Sizes = dict[str, int]
Ranges = dict[str, tuple[int, int]]
Build = TypeVar("Build")

# A size gets at least this bound, if it is the only one and if it is not. A workspace grows with their product.
LONE_BOUND, SHARED_BOUND = 512, 64
# Those bounds are halved while the inputs would be larger than this.
MOST_INPUT_BYTES = 16 << 20


def power_of_two_from(size: int) -> int:
    return 1 << max(size - 1, 1).bit_length()


class GrowingBounds:
    """The ranges of the latest build. They grow when a size passes them, until the compiler refuses."""

    def __init__(self) -> None:
        self._ranges: Ranges | None = None
        self._may_grow = True

    def serve(
        self, sizes: Sizes, input_bytes: Callable[[Sizes], int], build: Callable[[Ranges], Build]
    ) -> Build | None:
        """What `build` gives for ranges that hold the sizes. None means that they need a build of their own."""
        if self._ranges and all(low <= sizes[name] <= high for name, (low, high) in self._ranges.items()):
            try:
                return build(self._ranges)
            except Error:
                self._ranges, self._may_grow = None, False
        for ranges in self._wider(sizes, input_bytes) if self._may_grow else ():
            try:
                built = build(ranges)
            except Error:
                continue
            self._ranges = ranges
            return built
        self._may_grow = False
        return None

    def _wider(self, sizes: Sizes, input_bytes: Callable[[Sizes], int]) -> Iterator[Ranges]:
        """Generous ones, and then tight ones, which a budget of RAM may still allow."""
        before = self._ranges or dict.fromkeys(sizes, (1, 0))
        lows = {name: min(size, before[name][0]) for name, size in sizes.items()}
        tight = {name: max(power_of_two_from(size), before[name][1]) for name, size in sizes.items()}
        roomy = {name: bound if bound == before[name][1] else 2 * bound for name, bound in tight.items()}
        floor = LONE_BOUND if len(sizes) == 1 else SHARED_BOUND
        while floor > 1 and input_bytes({name: max(floor, bound) for name, bound in roomy.items()}) > MOST_INPUT_BYTES:
            floor //= 2
        generous = {name: max(floor, bound) for name, bound in roomy.items()}
        for bounds in [generous] if generous == tight else [generous, tight]:
            yield {name: (lows[name], bound) for name, bound in bounds.items()}
