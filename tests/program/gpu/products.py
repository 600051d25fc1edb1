"""Models whose time goes into products: the benchmark's, at any size."""

import numpy as np

from support.onnx_models import OnnxModel

MOBILENET_STAGES = [
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
]


class Products(OnnxModel):
    def __init__(self, dtype=np.float16) -> None:
        super().__init__(opset=20)
        self.dtype = dtype

    def data(self, *shape):
        """A large input is only declared."""
        large = np.prod(shape) > 100_000
        return self.input_of(np.broadcast_to(self.number(0), shape) if large else self.weights(*shape))

    def weights(self, *shape, spread=1.0):
        return super().weights(*shape, spread=spread).astype(self.dtype)

    def number(self, value):
        return np.array(value, self.dtype)

    def dense(self, x, before, after):
        return self.op("Gemm", x, self.weights(after, before, spread=before**-0.5), self.weights(after), transB=1)

    def same(self, x, before, after, size, stride=1, group=1):
        return self.conv(x, before, after, (size, size), pads=[size // 2] * 4, strides=[stride] * 2, group=group)

    def relu6(self, x):
        return self.op("Clip", x, self.number(0), self.number(6))

    def block(self, x, before, after, stride=1, expansion=6):
        wide = before * expansion
        y = self.relu6(self.same(x, before, wide, 1)) if expansion > 1 else x
        y = self.same(self.relu6(self.same(y, wide, wide, 3, stride, wide)), wide, after, 1)
        return self.op("Add", x, y) if stride == 1 and before == after else y

    def inverted_residual(self, batch=128, size=56, channels=24):
        return self.block(self.data(batch, channels, size, size), channels, channels)

    def espcn(self, rows=1080, columns=1920):
        x = self.op("Tanh", self.same(self.data(1, 1, rows, columns), 1, 64, 5))
        x = self.same(self.op("Tanh", self.same(x, 64, 32, 3)), 32, 4, 3)
        return self.op("DepthToSpace", x, blocksize=2, mode="CRD")

    def tiny_mlp(self, rows=2**20):
        x = self.data(rows, 64)
        for _ in range(4):
            x = self.op("Relu", self.dense(x, 64, 64))
        return self.dense(x, 64, 16)

    def gemm(self, rows=4096, depth=4096, columns=4096):
        return self.op("Relu", self.dense(self.data(rows, depth), depth, columns))

    def attention(self, heads=(8, 16), queries=2048, keys=2048, features=64, mask=None):
        q, k, v = (self.data(*heads, length, features) for length in (queries, keys, keys))
        scores = self.op("Mul", self.op("MatMul", q, self.op("Transpose", k, perm=[0, 1, 3, 2])), self.number(0.125))
        if mask is not None:
            scores = self.op("Add", scores, self.input_of(mask.astype(self.dtype)))
        return self.op("MatMul", self.op("Softmax", scores, axis=-1), v)

    def mobilenet_v2(self, batch=1, size=224, stages=MOBILENET_STAGES):
        x, before = self.relu6(self.same(self.data(batch, 3, size, size), 3, 32, 3, 2)), 32
        for expansion, after, repeats, stride in stages:
            for k in range(repeats):
                x, before = self.block(x, before, after, 1 if k else stride, expansion), after
        x = self.op("GlobalAveragePool", self.relu6(self.same(x, before, 4 * before, 1)))
        return self.dense(self.op("Flatten", x), 4 * before, 1000)
