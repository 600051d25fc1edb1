"""Random sequence models: recurrent layers, scans, branches and calls among ordinary layers, one inside another."""

import numpy as np

from control.models import branch, recurrent, subgraph
from support.onnx_models import OnnxModel


class SequenceModel(OnnxModel):
    """Each layer takes a tensor of the shape [steps, batch, width] to another."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed=seed)
        self.steps, self.batch, self.width = self.pick(2, 3, 9, 20, 37), self.pick(1, 1, 3), self.pick(1, 4, 10, 24)
        self.extras: list[str] = []  # further results of the outermost layers
        self.depth = 0
        x = self.input(self.steps, self.batch, self.width)
        self.previous = self.input(self.steps, self.batch, self.width)
        self.hidden = self.input(1, self.batch, self.width)
        self.condition = self.input(dtype=np.bool_)
        self.result = self.layers(x, self.pick(2, 3, 5))

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def layers(self, x: str, count: int) -> str:
        values = [x]
        for _ in range(count):
            kinds = [self.dense, self.along_time, self.cell, self.cell, self.scan, self.running_sum]
            y = self.pick(*kinds, *([self.choice, self.repeat] if self.depth < 2 else []))(values[-1])
            values.append(self.op("Add", y, self.pick(self.previous, *values)) if self.pick(0, 0, 1) else y)
        return values[-1]

    def inner_layers(self, x: str) -> str:
        self.depth += 1
        result = self.layers(x, self.pick(0, 1, 2))
        self.depth -= 1
        return result

    def keep(self, *results: str) -> None:
        self.extras += [result for result in results if self.depth == 0 and self.pick(0, 1)]

    def dense(self, x: str) -> str:
        return self.op("Tanh", self.op("MatMul", x, self.weights(self.width, self.width, spread=self.width**-0.5)))

    def along_time(self, x: str) -> str:
        y = self.conv(self.op("Transpose", x, perm=[1, 2, 0]), self.width, self.width, (3,), pads=[2, 0])
        return self.op("Transpose", y, perm=[2, 0, 1])

    def running_sum(self, x: str) -> str:
        return self.op("Tanh", self.op("CumSum", x, np.array(self.pick(0, 2))))

    def cell(self, x: str) -> str:
        kind, direction = self.pick("RNN", "GRU", "LSTM"), self.pick("forward", "forward", "reverse")
        initial = self.pick(None, self.hidden)
        steps, *last = recurrent(self, kind, x, self.width, self.width, None, initial, direction=direction)
        self.keep(*last)
        return self.op("Squeeze", steps, [1]) if self.pick(1, 1, 1, 0) else self.op("Mul", x, last[-1])

    def scan(self, x: str) -> str:
        def step(mean, row, other):
            whole = self.op("Gather", self.pick(x, self.previous), np.array(1))
            mixed = self.op("Mul", self.op("Add", self.op("Add", mean, row), self.pick(other, whole)), 0.3)
            results = [mixed, self.pick(mean, row, mixed), self.op("Sub", other, mixed)]
            return [self.op("Reshape", y, [self.batch, self.width]) for y in results]  # onnxruntime needs shapes

        body = subgraph(self, step, *[np.float32] * 3)
        operands = [self.op("Squeeze", self.hidden, [0]), x, self.pick(x, self.previous)]
        last, first, second = self.multi_op("Scan", 3, *operands, body=body, num_scan_inputs=2)
        self.keep(last, first, second)
        return self.pick(first, second) if self.pick(0, 1) else self.op("Add", first, second)

    def choice(self, x: str) -> str:
        condition = self.op("Not", self.condition) if self.pick(0, 1) else self.condition
        return branch(self, condition, lambda: [self.inner_layers(x)], lambda: [self.inner_layers(x)])[0]

    def repeat(self, x: str) -> str:
        body = subgraph(self, lambda _, going, value: [going, self.inner_layers(value)], np.int64, np.bool_, np.float32)
        return self.op("Loop", np.array(self.pick(0, 1, 2, 3)), np.array(True), x, body=body)
