"""ONNX's random operators. The noise is seeded, so each statistic is the same in every run of a test."""

import math

import numpy as np
import pytest

from control.models import subgraph
from memories.firmware import Firmware
from support.compare import assert_same
from support.onnx_models import OnnxModel
from support.weir import compile_model, run

COUNT = 1 << 16
PORTABLE = ("--target", "c")


def assert_uniform(x):
    """By Kolmogorov and Smirnov, at a level of 0.001."""
    assert np.abs(np.sort(x.ravel()) - (np.arange(x.size) + 0.5) / x.size).max() < 1.95 / math.sqrt(x.size)


def assert_independent(x, y):
    """Pairs of uniform numbers fill 16 by 16 cells evenly: chi-squared is within four deviations of its mean."""
    cells, *_ = np.histogram2d(x.ravel(), y.ravel(), 16, [(0, 1), (0, 1)])
    assert abs(((cells - cells.mean()) ** 2).sum() / cells.mean() - 255) < 4 * math.sqrt(2 * 255)


def test_distributions(tmp_path):
    model = OnnxModel()
    chances = model.input_of(np.tile(np.float32([0, 0.1, 0.5, 1]), (COUNT, 1)))
    logits = model.input_of(np.float32([[0, -np.inf, 1, 2], [-np.inf, 900, 900, -np.inf]]))
    model.op("RandomUniform", shape=[COUNT], low=-1.0, high=3.0)
    model.op("RandomNormal", shape=[2, COUNT], mean=5.0, scale=2.0, dtype=11)
    model.op("RandomUniformLike", model.input(3, dtype=np.int8), dtype=10)
    model.op("Bernoulli", chances, dtype=9)
    model.op("Multinomial", logits, sample_size=COUNT, dtype=7)
    uniform, normal, halves, coins, samples = results = run(model.save(tmp_path), model.inputs)
    assert [y.dtype for y in results] == [np.float32, np.float64, np.float16, np.bool_, np.int64]
    assert (uniform.min() >= -1, uniform.max() < 3, halves.shape) == (True, True, (3,))
    assert_uniform((uniform + 1) / 4)
    assert_uniform((np.vectorize(math.erf)((normal - 5) / 2 / math.sqrt(2)) + 1) / 2)
    weights = np.exp(model.inputs[1] - model.inputs[1].max(1, keepdims=True))
    shares = np.stack([coins.mean(0), *(np.bincount(row, minlength=4) / COUNT for row in samples)])
    expected = np.vstack([model.inputs[0][0], weights / weights.sum(1, keepdims=True)])
    assert (np.abs(shares - expected) <= 4 * np.sqrt(expected * (1 - expected) / COUNT)).all()


def test_runs_nodes_steps_and_seeds_are_independent_and_a_reset_repeats(tmp_path):
    model = OnnxModel()

    def noise(**seed):
        return model.op("RandomUniform", shape=[COUNT], **seed)

    noise()
    noise()
    looped = subgraph(model, lambda _, again: [again, noise()], np.int64, np.bool_)
    model.op("Loop", np.array(2), np.array(True), body=looped)
    model.op("Scan", model.input(2, 1), body=subgraph(model, lambda _: [noise()], np.float32), num_scan_inputs=1)
    path = model.save(tmp_path)

    def drawn(firmware):
        assert firmware.run(model.inputs) == 0
        return np.vstack(firmware.outputs)

    firmware, other = Firmware(path, *PORTABLE), Firmware(path, *PORTABLE, "--seed=1")
    assert firmware.manifest["state_bytes"] == 8
    firmware.reset()
    other.reset()
    first = drawn(firmware)
    streams = [*first, *drawn(firmware), *drawn(other)]
    for k, stream in enumerate(streams):
        assert_uniform(stream)
        assert_independent(stream[::2], stream[1::2])
        for earlier in streams[:k]:
            assert_independent(earlier, stream)
    firmware.reset()
    np.testing.assert_array_equal(drawn(firmware), first)


def like_input(folder, **seed):
    model = OnnxModel()
    x = model.input_of(model.weights(3, 5), ["n", "m"])
    model.op("RandomUniformLike", x, **seed)
    model.op("RandomNormalLike", x)
    return model.save(folder), model.inputs


@pytest.mark.parametrize("flags", [("--dim=n=1..4", "--dim=m=0..9"), ("--target=cortex-m4",), ("--target=opencl",)])
def test_bounds_and_targets_do_not_change_the_noise(tmp_path, flags):
    path, inputs = like_input(tmp_path)
    expected = run(path, inputs, *PORTABLE, sanitize=True)
    assert_same(run(path, inputs, *flags), expected, ["uniform", "normal"])


def test_a_nodes_seed_changes_only_its_own_noise(tmp_path):
    (uniform, normal), (seeded, same) = (run(*like_input(tmp_path, **seed), *PORTABLE) for seed in ({}, {"seed": 7.0}))
    assert (uniform != seeded).all()
    np.testing.assert_array_equal(normal, same)


def test_unused_noise_needs_no_state(tmp_path):
    model = OnnxModel()
    x = model.input(3)
    model.op("RandomNormalLike", x)
    assert not compile_model(model.save(tmp_path, [model.op("Neg", x)]), tmp_path).get("state_bytes")
