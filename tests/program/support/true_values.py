"""Float layers that are added to an ONNX model and also worked out in float64, since onnxruntime drifts on long sums
and has no fixed rule for NaNs. Each value has a size: the sum of the magnitudes that went into it, and of no others.
Rounding may cost it a share of that, so a huge input excuses only the outputs that read it."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from support.onnx_models import OnnxModel

SHARE_OF_SIZE = 256 / 2 * 2**-24  # The worst that the 256 steps between two carries can do to equal terms.
SHARE_OF_PRODUCTS = 2e-5  # Sums of products run longer between carries.
LARGEST_EXACT = 2**24
LEAST_FILL = 2**22


@dataclass(frozen=True)
class Truth:
    name: str
    value: np.ndarray
    size: np.ndarray
    share: float = SHARE_OF_SIZE
    whole: bool = False  # whether it comes from integers, by sums and products alone

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    def faults(self, got: np.ndarray) -> str:
        """Empty if there are none."""
        assert got.shape == self.shape, f"{self.name}: the shape {got.shape} should be {self.shape}"
        margin = np.where(self.whole & (self.size < LARGEST_EXACT), 0, self.share * self.size)
        with np.errstate(invalid="ignore"):
            close = np.isfinite(got) & np.isfinite(self.value) & ~(np.abs(got - self.value) > margin)
        wrong = ~(close | (got == self.value) | (np.isnan(got) & np.isnan(self.value)))
        if not wrong.any():
            return ""
        return f"{self.name}: {wrong.sum()} of {wrong.size}, {got[wrong][:4]} should be {self.value[wrong][:4]}"


def assert_true(results: list[np.ndarray], truths: list[Truth], context: str = "") -> None:
    faults = [fault for truth, got in zip(truths, results, strict=True) if (fault := truth.faults(got))]
    assert not faults, "\n".join([context, *faults])


def is_whole(values: np.ndarray) -> bool:
    return bool(np.all(values == np.round(values)))


def windows(x: np.ndarray, kernel, pads, strides, fill: float = 0) -> np.ndarray:
    """Batch, channel, row, column, and then the window's row and column."""
    padded = np.pad(x, [(0, 0), (0, 0), pads[0::2], pads[1::2]], constant_values=fill)
    return sliding_window_view(padded, kernel, (2, 3))[:, :, :: strides[0], :: strides[1]]


class TrueModel(OnnxModel):
    """Images are NCHW."""

    def given(self, value: np.ndarray) -> Truth:
        exact = value.astype(np.float32).astype(np.float64)
        return Truth(self.input_of(value.astype(np.float32)), exact, np.abs(exact), whole=is_whole(exact))

    def _linear(self, name: str, x: Truth, function, whole: bool = True) -> Truth:
        with np.errstate(invalid="ignore"):
            return Truth(name, function(x.value), function(x.size), x.share, x.whole and whole)

    def _weighted(self, name: str, x: Truth, function, weights: np.ndarray, excused=0) -> Truth:
        with np.errstate(invalid="ignore"):
            value, size = function(x.value, weights.astype(np.float64)), function(x.size, np.abs(weights)) + excused
        return Truth(name, value, size, SHARE_OF_PRODUCTS, x.whole and is_whole(weights))

    def convolve(self, x: Truth, weights: np.ndarray, pads=(0, 0, 0, 0), strides=(1, 1)) -> Truth:
        """Winograd rounds by a filter's largest tap, but not for huge fills, whole weights or masked taps."""

        def function(data, kernel):
            return np.einsum("nchwyx,ocyx->nohw", windows(data, kernel.shape[2:], pads, strides), kernel)

        largest = np.abs(weights).max((2, 3), keepdims=True) * (weights != 0).any(1, keepdims=True)
        excused = (
            0 if is_whole(weights) else function(np.where(np.abs(x.value) < LEAST_FILL, np.abs(x.value), 0), largest)
        )
        return self._weighted(
            self.op("Conv", x.name, weights, pads=pads, strides=strides), x, function, weights, excused
        )

    def spread(self, x: Truth, weights: np.ndarray, strides, dilations=(1, 1), pads=(0, 0, 0, 0)) -> Truth:
        def function(data, kernel):
            spans = [(n - 1) * s + 1 for n, s in zip(data.shape[2:], strides, strict=True)]
            extents = [n + (k - 1) * d for n, k, d in zip(spans, kernel.shape[2:], dilations, strict=True)]
            result = np.zeros((len(data), kernel.shape[1], *extents))
            for tap in np.ndindex(kernel.shape[2:]):
                at = [slice(k * d, k * d + n, s) for k, d, n, s in zip(tap, dilations, spans, strides, strict=True)]
                result[:, :, *at] += np.einsum("nchw,co->nohw", data, kernel[:, :, *tap])
            return result[:, :, pads[0] : extents[0] - pads[2], pads[1] : extents[1] - pads[3]]

        name = self.op("ConvTranspose", x.name, weights, strides=strides, dilations=dilations, pads=pads)
        return self._weighted(name, x, function, weights)

    def dense(self, x: Truth, weights: np.ndarray) -> Truth:
        def function(data, matrix):
            return np.einsum("...k,kn->...n", data, matrix)

        return self._weighted(self.op("MatMul", x.name, weights), x, function, weights)

    def average_pool(self, x: Truth, kernel) -> Truth:
        name = self.op("AveragePool", x.name, kernel_shape=kernel)
        return self._linear(name, x, lambda data: windows(data, kernel, [0] * 4, (1, 1)).mean((4, 5)), whole=False)

    def max_pool(self, x: Truth, kernel, pads=(0, 0, 0, 0)) -> Truth:
        def function(data):
            """A NaN comes through only where nothing is above -inf."""
            taps = windows(data, kernel, pads, (1, 1), -np.inf)
            greatest = np.fmax.reduce(taps, (4, 5), initial=-np.inf)
            return np.where(greatest > -np.inf, greatest, taps.max((4, 5)))

        return self._linear(self.op("MaxPool", x.name, kernel_shape=kernel, pads=pads), x, function)

    def maxima_among_nans(self) -> list[Truth]:
        """Windows of several shapes over some NaNs, nothing but NaNs, and nothing but -inf."""
        image = self.weights(1, 8, 6, 40)
        image[self.random.random(image.shape) < 0.2] = np.nan
        image[0, 1], image[0, 2], image[0, 3, :4] = np.nan, -np.inf, np.nan
        x = self.given(image)
        truths = [self.max_pool(x, kernel) for kernel in ([2, 2], [1, 37], [6, 1], [6, 40], [6, 7])]
        return [*truths, self.max_pool(x, [3, 3], [1] * 4)]

    def total(self, x: Truth, axes: tuple[int, ...]) -> Truth:
        return self._linear(self.op("ReduceSum", x.name, list(axes)), x, lambda data: data.sum(axes, keepdims=True))

    def mean(self, x: Truth, axes: tuple[int, ...]) -> Truth:
        name = self.op("ReduceMean", x.name, list(axes))
        return self._linear(name, x, lambda data: data.mean(axes, keepdims=True), whole=False)

    def running_sum(self, x: Truth, axis: int) -> Truth:
        return self._linear(self.op("CumSum", x.name, np.array(axis)), x, lambda data: data.cumsum(axis))

    def relu(self, x: Truth) -> Truth:
        return Truth(self.op("Relu", x.name), np.maximum(x.value, 0), x.size, x.share, x.whole)

    def add(self, x: Truth, y: Truth) -> Truth:
        with np.errstate(invalid="ignore"):
            value = x.value + y.value
        return Truth(self.op("Add", x.name, y.name), value, x.size + y.size, max(x.share, y.share), x.whole and y.whole)
