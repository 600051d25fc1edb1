"""ONNX models with quantizers in them, and a comparison that allows for ties."""

import numpy as np
import onnx

from support.onnx_models import OnnxModel, reference
from support.weir import run

MICROSOFT = "com.microsoft"


class QuantizedModel(OnnxModel):
    def __init__(self, dtype=np.int8):
        super().__init__(opset=21)
        self.dtype = np.dtype(dtype)
        self.limits = np.iinfo(dtype)

    def parameters(self, span, dtype=None):
        """A scale with which the type covers about `span`, and a zero point somewhat off its middle."""
        limits = np.iinfo(dtype or self.dtype)
        steps = limits.max - limits.min
        zero_point = limits.min + steps // 2 + self.random.integers(-steps // 8, steps // 8)
        return np.float32(span / steps * self.random.uniform(0.9, 1.1)), limits.dtype.type(zero_point)

    def stored(self, *shape, dtype=None):
        limits = np.iinfo(dtype or self.dtype)
        return self.random.integers(limits.min, limits.max, shape, limits.dtype, endpoint=True)

    def operand(self, *shape, span=4.0):
        """An input, its scale and its zero point."""
        return [self.input(*shape, dtype=self.dtype), *self.parameters(span)]

    def real_input(self, *shape):
        return self.op("DequantizeLinear", *self.operand(*shape))

    def real_weights(self, *shape, axis=0):
        scales = self.random.uniform(0.5, 1, shape[axis]) / 64 / (np.prod(shape) / shape[axis]) ** 0.5
        return self.op("DequantizeLinear", self.stored(*shape, dtype=np.int8), scales.astype(np.float32), axis=axis)

    def quantized(self, x, span=8.0):
        return self.op("QuantizeLinear", x, *self.parameters(span))

    def microsoft(self, kind, *operands, **attributes):
        return self.op(kind, *operands, domain=MICROSOFT, **attributes)

    def save(self, folder, outputs=None):
        path = super().save(folder, outputs)
        model = onnx.load(path)
        model.ir_version = 10
        onnx.save(model, path)
        return path

    def check_steps(self, folder, outputs, *flags, share=0.002):
        """At most this share of each output, or one value, may be a step off, as ties are."""
        path = self.save(folder, outputs)
        results = zip(outputs, run(path, self.inputs, *flags), reference(path, self.inputs), strict=True)
        for name, ours, theirs in results:
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), name
            assert len(np.unique(theirs)) > 4, f"{name} is saturated, and so tests little"
            apart = np.abs(ours.astype(int) - theirs)
            assert apart.max() <= 1 and apart.sum() <= max(1, share * apart.size), f"{name}: {apart.sum()} steps"
        return path
