"""Short random float models on the inputs that fast kernels get wrong: NaNs, infinities, huge fills, small integers,
and flat data under long sums. They are held to their true values."""

import dataclasses
import math
from pathlib import Path
from random import Random

import numpy as np

from random_graphs.trial import Trial, random_options
from support.true_values import TrueModel, Truth, assert_true

KINDS = ["nan", "infinity", "fill", "integers", "flat"]
CHANNELS = [1, 3, 16, 16, 17, 24]
MOST_ELEMENTS = 60_000


@dataclasses.dataclass(frozen=True)
class EdgeTrial(Trial):
    truths: list[Truth] = dataclasses.field(default_factory=list)

    def check(self) -> None:
        flags = self.options()
        assert_true(self.results(self.inputs, flags), self.truths, " ".join(flags))


class EdgeGenerator(Random):
    def __init__(self, seed: int) -> None:
        super().__init__(f"edges {seed}")
        self.kind = KINDS[seed % len(KINDS)]
        self.model = TrueModel(seed=seed)
        # Few models would suit Winograd by chance, so these are made to.
        self.wide = self.kind != "flat" and self.random() < 0.4
        self.channels = [count for count in CHANNELS if count >= 16 or not self.wide]

    def image(self) -> np.ndarray:
        if self.kind == "flat":
            long = self.randint(4000, 50_000)
            return np.full(self.choice([(1, 1, 1, long), (1, 1, long, 3), (1, 2, long // 150, 150)]), self.random())
        shape = (self.choice([1, 1, 2]), self.choice(self.channels), self.randint(3, 9), self.randint(15, 23))
        if self.kind == "integers":
            return self.model.random.integers(0, self.choice([2, 9]), shape)
        image = self.model.random.standard_normal(shape)
        for _ in range(self.randint(1, 3)):
            spot = [self.choice([slice(None), self.randrange(n), self.randrange(n)]) for n in shape[:3]]
            values = {"nan": [np.nan], "infinity": [np.inf, -np.inf], "fill": [-1e9, 1e20]}[self.kind]
            image[*spot, self.randrange(shape[3])] = self.choice(values)
        return image

    def weights(self, *shape: int) -> np.ndarray:
        if self.kind == "integers":
            return self.model.random.integers(-2, 3, shape).astype(np.float32)
        return np.full(shape, self.random(), np.float32) if self.kind == "flat" else self.model.weights(*shape)

    def kernel(self, x: Truth) -> list[int]:
        return [min(extent, 3 if self.wide else self.choice([1, 2, 3, 3, 3, 5])) for extent in x.shape[2:]]

    def convolve(self, x: Truth) -> Truth:
        weights = self.weights(self.choice(self.channels), x.shape[1], *self.kernel(x))
        if self.kind == "fill" and self.random() < 0.2:
            weights[:, :, -1, -1] = 0
        strides = [1 if self.wide else self.choice([1, 1, 2]) for _ in range(2)]
        y = self.model.convolve(x, weights, [self.randint(0, 1) for _ in range(4)], strides)
        return self.model.add(x, y) if y.shape == x.shape else y

    def spread(self, x: Truth) -> Truth:
        weights = self.weights(x.shape[1], self.choice([1, 3, 8]), *self.kernel(x))
        strides, dilations = ([self.choice(choices) for _ in range(2)] for choices in ([1, 2, 2, 3], [1, 1, 1, 2]))
        pads = [self.randint(0, min(1, extent - 1)) for extent in x.shape[2:]]
        return self.model.spread(x, weights, strides, dilations, [*pads, 0, 0])

    def pool(self, x: Truth) -> Truth:
        return self.choice([self.model.average_pool, self.model.max_pool])(x, self.kernel(x))

    def sum_up(self, x: Truth) -> Truth:
        longest = int(np.argmax(x.shape))
        if self.random() < 0.2:
            return self.model.running_sum(x, longest)
        if self.random() < 0.25:
            return self.model.dense(x, self.weights(x.shape[-1], self.choice([1, 3, 9])))
        axes = tuple(sorted({longest, *self.sample(range(4), self.randrange(3))}))
        return self.choice([self.model.total, self.model.mean])(x, axes)

    def layers(self) -> list[Truth]:
        """Each is an output, but for a few that are left to be fused."""
        x, outputs = self.model.given(self.image()), []
        layers = [self.convolve] * (12 if self.wide else 3) + [
            self.spread,
            self.spread,
            self.pool,
            self.sum_up,
            self.model.relu,
        ]
        for _ in range(self.randint(1, 3)):
            y = self.sum_up(x) if self.kind == "flat" else self.choice(layers)(x)
            outputs = [*outputs[: -1 if self.random() < 0.5 and self.kind != "flat" else None], y]
            x = y if self.kind != "flat" and math.prod(y.shape) < MOST_ELEMENTS // 10 else x
        return outputs


def edge_trial(seed: int, folder: Path) -> EdgeTrial:
    generator = EdgeGenerator(seed)
    truths = generator.layers()
    path = generator.model.save(folder, [truth.name for truth in truths])
    options = random_options(f"edge options {seed}", path, generator.model.inputs, {})
    if generator.wide:
        options = dataclasses.replace(options, target="host", budget=None)
    return EdgeTrial(**vars(options), truths=truths)
