"""Integer layers give the reference kernels' bits."""

from pathlib import Path

import numpy as np
import pytest

from support.tflite_models import TfliteModel
from support.weir import compile_model


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_stacked_and_ragged_layers(tmp_path: Path, target: str, dtype: type) -> None:
    model = TfliteModel()
    channels = 32 if target.endswith("bw") else 24  # That target has no products of half a register.
    x = model.conv(model.input(1, 6, 3, 3, dtype=dtype), channels, 3, activation="RELU")
    model.depthwise(x, 3, activation="RELU6")
    model.depthwise(x, (5, 2), stride=2)
    model.depthwise(model.conv(x, 13, 1), (2, 3), activation="RELU")
    model.check(tmp_path, target)
    compile_model(model.save(tmp_path), tmp_path, target)
    source = (tmp_path / "model.c").read_text()
    assert "weir_upper_word" in source
    assert "weir_interleave" in source or dtype == np.uint8  # Less their zero point, such weights are no bytes.


def test_a_long_chain_of_sums(tmp_path: Path, target: str) -> None:
    """They fuse into one formula, whose printing must not double with each."""
    model = TfliteModel()
    x = y = model.input(1, 2, 3, 32, dtype=np.int8)
    for _ in range(24):
        y = model.add(y, x, "NONE", "ADD")
    model.check(tmp_path, target)


def test_sums_of_every_pair_of_bytes(tmp_path: Path, target: str) -> None:
    model = TfliteModel()
    values = np.arange(-128, 128, dtype=np.int8)
    for kind, activation in [("ADD", "NONE"), ("ADD", "RELU"), ("SUB", "NONE"), ("SUB", "RELU6")]:
        x = model.input_of(np.repeat(values, 256), model.random_affine())
        model.add(x, model.input_of(np.tile(values, 256), model.random_affine()), activation, kind)
    model.check(tmp_path, target)
    compile_model(model.save(tmp_path), tmp_path, target)
    kernels = (tmp_path / "model.c").read_text().split("WEIR_KERNEL void")[1:]
    assert any("mul_high" not in kernel for kernel in kernels)
