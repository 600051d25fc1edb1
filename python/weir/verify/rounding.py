"""How far rounding alone moves a tensor.

Two right implementations differ in their last bits. A quantizer or a threshold turns that into a whole step now and
then, and the layers after it into many. To measure that, the oracle is run with its own last bits disturbed.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from weir.verify.comparison import Tolerance, distances, is_alike
from weir.verify.oracle import Array, Feed, Tensor

Values = dict[Tensor, Array]

DRAWS = 4  # Each gives two trials, of opposite signs, so that a value beside a threshold falls on both sides.
EPSILONS = 32  # A sum of some thousand floats is about this far from the same sum in another order.
MARGIN = 2  # A few trials do not find the worst case.
VALUES_PER_TIE = 20  # More integers than one in this many that are a step off show a bias, and not ties.


def has_fractions(array: Array) -> bool:
    return array.dtype.kind == "f" and bool(np.any(np.isfinite(array) & (array != np.round(array))))


def is_exact(array: Array) -> Array:
    """Whole numbers, and floats such as 2.5 that use at most half of their bits, were most likely never rounded."""
    if array.dtype.kind != "f":
        return np.ones(array.shape, bool)
    finite = np.where(np.isfinite(array), array, 0)
    leading = np.ldexp(np.frexp(finite)[0], np.finfo(array.dtype).nmant // 2)
    return np.asarray((finite == np.round(finite)) | (leading == np.round(leading)))


def noises(tolerance: Tolerance) -> Iterator[Callable[[Array], Array]]:
    """For each trial, a function that gives an error of the size of rounding for each float of an array."""
    for seed in range(DRAWS):
        for sign in (1, -1):
            random = np.random.default_rng(seed)

            def noise(array: Array, random: np.random.Generator = random, sign: int = sign) -> Array:
                epsilon = float(np.finfo(array.dtype).eps)
                # Halves are summed in float32 and rounded once. A tight tolerance asks for less noise too.
                size = epsilon if array.itemsize == 2 else min(EPSILONS * epsilon, tolerance.share / 10)
                shares = sign * size * random.uniform(-1, 1, array.shape)
                return np.asarray(np.where(is_exact(array), 0, array) * shares, array.dtype)

            yield noise


def disturbed(array: Array, noise: Callable[[Array], Array]) -> Array:
    return np.asarray(array + noise(array)) if array.dtype.kind == "f" else array


def with_rounded_inputs(feed: Feed, tolerance: Tolerance) -> Iterator[Feed]:
    """Trials in which every array that is given is disturbed."""
    for noise in noises(tolerance):
        replaced = {tensor: disturbed(array, noise) for tensor, array in feed.replaced.items()}
        yield replace(feed, inputs=[disturbed(array, noise) for array in feed.inputs], replaced=replaced)


def with_rounded_results(feed: Feed, inner: Values, tolerance: Tolerance) -> Iterator[Feed]:
    """Trials in which the inputs and the result of every node are disturbed. `inner` holds the undisturbed results."""
    for noise in noises(tolerance):
        shifted = {tensor: noise(array) for tensor, array in inner.items() if not is_exact(array).all()}
        yield replace(feed, inputs=[disturbed(array, noise) for array in feed.inputs], shifted=shifted)


def ties(got: Values, expected: Values) -> Values:
    """Of tensors that agree, those in which a few integers were rounded the other way."""
    return {
        tensor: array
        for tensor, array in got.items()
        if array.dtype.kind in "iu" and 0 < np.sum(array != expected[tensor]) <= 1 + array.size // VALUES_PER_TIE
    }


@dataclass
class Spread:
    """The farthest that trials moved a tensor. The mean keeps one value that flips from excusing all the others."""

    expected: Array
    largest: float = 0.0
    mean: float = 0.0

    def include(self, trial: Array) -> None:
        if is_alike(trial, self.expected) and trial.size:
            apart = np.nan_to_num(distances(trial, self.expected), posinf=0)
            self.largest, self.mean = max(self.largest, apart.max()), max(self.mean, apart.mean())

    def explain(self, got: Array, allowance: float) -> str | None:
        """Says so, if rounding accounts for what the allowance does not."""
        if not is_alike(got, self.expected):
            return None
        apart = distances(got, self.expected)
        excess = np.maximum(apart - allowance, 0)
        if excess.max() > MARGIN * self.largest or excess.mean() > MARGIN * self.mean:
            return None
        return f"off by up to {apart.max():.3g}, where rounding alone moves the oracle's by {self.largest:.3g}"
