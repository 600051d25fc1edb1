"""Variants of ONNX operators that its own node tests leave out, against onnxruntime."""

import itertools
from pathlib import Path

import numpy as np
import pytest

from support.onnx_models import OnnxModel
from support.weir import run


@pytest.fixture(autouse=True)
def quick_builds(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("CFLAGS", "-O0")


def test_transposed_convolutions(tmp_path: Path) -> None:
    model = OnnxModel()
    x = model.input(2, 4, 5, 6)
    for kernel, window in [
        ((3, 3), {"strides": [2, 2], "pads": [1, 1, 1, 1], "output_padding": [1, 1]}),
        ((3, 2), {"dilations": [2, 3], "group": 2}),
        ((3, 3), {"strides": [3, 2], "dilations": [2, 2], "group": 4, "pads": [4, 0, 1, 3]}),
        ((1, 4), {"strides": [2, 3], "pads": [0, 5, 0, 0]}),
        ((3, 3), {"strides": [2, 2], "auto_pad": "SAME_LOWER"}),
        ((3, 3), {"strides": [2, 2], "output_shape": [10, 12]}),
    ]:
        model.op("ConvTranspose", x, model.weights(4, 3, *kernel), model.weights(3 * window.get("group", 1)), **window)
    model.check(tmp_path)


def test_transposed_convolution_in_stripes(tmp_path: Path) -> None:
    model = OnnxModel()
    x = model.op("Relu", model.conv(model.input(1, 2, 12, 5), 2, 8, pads=[1, 1, 1, 1]))
    up = model.op("ConvTranspose", x, model.weights(8, 8, 4, 4, spread=0.2), strides=[2, 2], pads=[1, 1, 1, 1])
    model.check(tmp_path, "--ram", "min", outputs=[model.conv(model.op("Relu", up), 8, 1)])


def test_windows(tmp_path: Path) -> None:
    model = OnnxModel(opset=19)
    x = model.input(2, 3, 6, 7)
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 1]}
    ties = model.op("Round", x)
    model.multi_op("MaxPool", 2, ties, storage_order=1, dilations=[1, 2], **window)
    model.op("MaxUnpool", *model.multi_op("MaxPool", 2, ties, **window), [2, 3, 6, 7], **window)
    model.op("MaxPool", model.input(1, 2, 5, 5, dtype=np.int8), **window)
    model.op("LpPool", x, p=3, **window)
    model.op("GlobalLpPool", x, p=1)
    model.op("LRN", x, size=3, alpha=0.5)
    model.op("Col2Im", model.input(2, 12, 9), [6, 7], [3, 2], strides=[2, 2], pads=[1, 0, 1, 1], dilations=[1, 2])
    model.op("ReduceProd", model.op("Add", model.op("Mul", model.input(3, 70, 2), 0.1), 1.0), [1, 2])
    for mode in ("reflect", "wrap", "edge"):
        model.op("Pad", x, [0, 0, -1, 2, 0, 0, 3, -2], mode=mode)
    model.check(tmp_path)


def test_reflection_longer_than_its_axis(tmp_path: Path) -> None:
    model = OnnxModel()
    model.op("Pad", model.input(1, 3), [2, 7, 0, 3], mode="reflect")
    (padded,) = run(model.save(tmp_path), model.inputs)
    np.testing.assert_array_equal(padded, np.pad(model.inputs[0], [(2, 0), (7, 3)], "reflect"))


def test_sampling(tmp_path: Path) -> None:
    model = OnnxModel(opset=20)
    x = model.input(2, 2, 5, 6)
    grid = model.input_of(model.weights(2, 3, 4, 2, spread=1.5))
    for mode, border, aligned in itertools.product(["linear", "nearest", "cubic"], ["zeros", "reflection"], [0, 1]):
        model.op("GridSample", x, grid, mode=mode, padding_mode=border, align_corners=aligned)
    model.op("GridSample", x, grid, padding_mode="border")
    boxes = np.float32([[1, 0, 1, 7, 5], [0, -3, 2.2, 3, 14], [1, 4, 4, 4.2, 4.1]])
    model.op("MaxRoiPool", x, model.input_of(boxes), pooled_shape=[2, 3], spatial_scale=0.8)
    regions = model.input_of(boxes[:, 1:].copy()), model.input_of(boxes[:, 0].astype(np.int64))
    for mode in ("half_pixel", "output_half_pixel"):
        bins = {"output_height": 2, "output_width": 3, "spatial_scale": 0.8, "sampling_ratio": 2}
        model.op("RoiAlign", x, *regions, coordinate_transformation_mode=mode, **bins)
    model.check(tmp_path)


def test_indices_from_data_stay_inside(tmp_path: Path) -> None:
    model = OnnxModel(opset=20)
    x = model.input(2, 2, 3, 3)
    wild = model.input_of(np.array([2**40, -(2**63)]))
    far = model.input_of(np.resize(np.float32([np.nan, np.inf, -1e30, 3e9]), (2, 1, 2, 2)))
    model.op("GatherND", x, wild)
    model.op("GatherElements", x, model.op("Reshape", wild, [1, 1, 1, 2]), axis=3)
    model.op("ReverseSequence", x, wild, batch_axis=0, time_axis=1)
    model.op("NegativeLogLikelihoodLoss", model.input(2, 3), wild)
    model.op("RoiAlign", x, model.op("Reshape", far, [2, 4]), wild, sampling_ratio=1)
    for border in ("zeros", "reflection"):
        model.op("GridSample", x, far, padding_mode=border)
    picked, *_ = run(model.save(tmp_path), model.inputs, "--target", "c", sanitize=True)
    np.testing.assert_array_equal(picked, model.inputs[0][1, 0])


def test_einsum(tmp_path: Path) -> None:
    model = OnnxModel()
    for equation, *shapes in [
        ("bij,jk,kl->lbi", (2, 3, 4), (4, 5), (5, 2)),
        ("...ij,...jk", (2, 1, 3, 4), (2, 5, 4, 2)),
        ("iij,jb", (3, 3, 2), (2, 4)),
        ("b a, c", (2, 3), (4,)),
        (",i->i", (), (3,)),
    ]:
        model.op("Einsum", *(model.input(*shape) for shape in shapes), equation=equation)
    model.op("MatMul", model.input(3, 4, dtype=np.int64), model.input(4, 2, dtype=np.int64))
    model.check(tmp_path)


def test_meanings_of_old_versions(tmp_path: Path) -> None:
    model = OnnxModel(opset=7)
    x = model.input(2, 3, 4)
    model.op("Hardmax", x)
    model.op("LogSoftmax", x, axis=0)
    model.op("BatchNormalization", x, *(np.abs(model.weights(3, 4)) for _ in range(4)), spatial=0)
    model.op("Upsample", model.input(1, 1, 2, 3), scales=[1.0, 1.0, 2.0, 1.5], mode="linear")
    model.op("Clip", x, min=-0.5)
    model.check(tmp_path)


def test_ties_and_open_ends(tmp_path: Path) -> None:
    model = OnnxModel()
    x = model.input(7, 20)
    for mapping, rounding in itertools.product(
        ["asymmetric", "half_pixel"], ["round_prefer_ceil", "round_prefer_floor"]
    ):
        for sizes in ([4, 6], [18, 13]):
            model.op("Resize", x, None, None, sizes, coordinate_transformation_mode=mapping, nearest_mode=rounding)
    model.op("Slice", x, [-2, 9], [2**63 - 1, 2**31 - 1], [0, 1], [-1, -2])
    model.check(tmp_path)


def test_filtered_resizes(tmp_path: Path) -> None:
    model = OnnxModel(opset=19)
    x = model.input(1, 2, 9, 11)
    for mode, antialias, excluded in [("cubic", 0, 0), ("cubic", 0, 1), ("cubic", 1, 1), ("linear", 1, 1)]:
        model.op("Resize", x, None, None, [1, 2, 4, 17], mode=mode, antialias=antialias, exclude_outside=excluded)
    model.check(tmp_path)
