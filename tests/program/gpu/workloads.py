"""Models whose speed is that of memory if they are one launch, at any size."""

import numpy as np

from support.onnx_models import OnnxModel


class Workload(OnnxModel):
    def __init__(self, name: str, rows: int, columns: int, half=np.float16) -> None:
        super().__init__(opset=20)
        self.half = half
        self.result = getattr(self, name)(rows, columns)

    def softmax(self, rows, columns):
        return self.op("Softmax", self.input(rows, columns))

    def layer_norm(self, rows, columns):
        x, residual = (self.input(rows, columns, dtype=self.half) for _ in range(2))
        return self.op("LayerNormalization", self.op("Add", x, residual), *self.weights(2, columns).astype(self.half))

    def gelu(self, rows, columns):
        x = self.input(rows, columns, dtype=self.half)
        return self.op("Gelu", self.op("Add", x, self.weights(columns).astype(self.half)))

    def transpose(self, rows, columns):
        return self.op("Transpose", self.input(rows, columns))

    def corners(self, rows, columns):
        x = self.input(1, 1, rows, columns)
        dx, dy = self.stencil(x), self.stencil(x)
        xx, yy, xy = (self.stencil(self.op("Mul", *pair)) for pair in ((dx, dx), (dy, dy), (dx, dy)))
        return self.op("Sub", self.op("Mul", xx, yy), self.op("Mul", xy, xy))

    def blurs(self, rows, columns):
        x = self.input(1, 3, rows, columns)
        for _ in range(4):
            x = self.stencil(x, 3)
        return x

    def stencil(self, x, channels=1):
        return self.op("Conv", x, self.weights(channels, 1, 3, 3, spread=0.2), pads=[1] * 4, group=channels)


WORKLOADS = ["softmax", "layer_norm", "gelu", "transpose", "corners", "blurs"]
