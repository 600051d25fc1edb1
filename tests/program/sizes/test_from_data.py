"""ONNX operators whose results' sizes come from the data, and those that are calls, on open shapes."""

import itertools

import numpy as np
import pytest

from command_line.checks import refusal
from support.compare import assert_same
from support.onnx_models import OnnxModel, reference
from support.weir import compile_model, input_flags, run

PORTABLE = ("--target", "c")


def open_input(model, value, *declared):
    return model.input_of(np.asarray(value), list(declared))


@pytest.mark.parametrize(("rows", "threshold"), [(0, 0.0), (3, 9.0), (3, 0.0), (5, -9.0)])
def test_masks(tmp_path, rows, threshold):
    """No rows, no marks, some, and all at the bound."""
    model = OnnxModel()
    x = open_input(model, model.weights(2, rows, 3), 2, "n", 3)
    mask = model.op("Greater", x, model.input_of(np.array(threshold, np.float32)))
    where = model.op("Transpose", model.op("NonZero", mask))
    picked = model.op("Sin", model.op("GatherND", x, where))
    flat = model.op("Reshape", mask, [-1])
    outputs = [
        model.op("NonZero", model.op("Relu", x)),
        model.op("ScatterND", x, where, picked),
        model.op("ReduceSum", picked),
        model.op("CumSum", model.op("Compress", x, flat), np.array(0), reverse=1),
        model.op("Compress", x, model.input_of(np.array([True, False, True, True])), axis=1),
        model.op("Compress", x, np.array([False, True]), axis=2),
    ]
    model.check(tmp_path, "--dim=n=0..5", *PORTABLE, outputs=outputs, sanitize=True)


@pytest.mark.parametrize(("rows", "kinds"), [(1, 1), (13, 2), (20, 10**6)])
def test_unique(tmp_path, rows, kinds):
    model = OnnxModel()
    x = open_input(model, model.random.integers(0, kinds, (rows, 2)).astype(np.float32), "n", 2)
    model.multi_op("Unique", 4, x)
    model.multi_op("Unique", 4, x, axis=0, sorted=0)
    model.multi_op("Unique", 4, model.random.integers(0, 2, (2, 9)).astype(np.int8), axis=-1)
    model.check(tmp_path, "--dim=n=0..20", *PORTABLE, sanitize=True)


def test_unique_takes_all_nans_for_one_last_value(tmp_path):
    model = OnnxModel()
    model.multi_op("Unique", 4, model.input_of(np.float32([np.nan, 2, np.nan, -np.inf, 2])))
    expected = np.unique(model.inputs[0], return_index=True, return_inverse=True, return_counts=True)
    assert_same(run(model.save(tmp_path), model.inputs, *PORTABLE), list(expected), ["y", "first", "inverse", "counts"])


def top_k(length, k):
    model = OnnxModel()
    x = open_input(model, model.weights(2, length), 2, "n")
    model.multi_op("TopK", 2, x, model.input_of(np.array([k])))
    return model


@pytest.mark.parametrize(("length", "k"), [(4, 0), (7, 3), (9, 9)])
def test_top_k(tmp_path, length, k):
    top_k(length, k).check(tmp_path, "--dim=n=1..9", *PORTABLE, sanitize=True)


@pytest.mark.parametrize(("length", "k"), [(4, 5), (9, 10), (9, -1)])
def test_a_k_outside_the_axis_refuses_the_run(tmp_path, length, k):
    model = top_k(length, k)
    flags = [*input_flags(tmp_path, model.inputs), "--dim=n=1..9", *PORTABLE, "-o", tmp_path]
    assert "k must be from 0 to the axis's length" in refusal("run", model.save(tmp_path), *flags)


@pytest.mark.parametrize(("count", "limit"), [(0, 2), (7, 3), (12, 2**62)])
def test_suppression(tmp_path, count, limit):
    model = OnnxModel()
    boxes = open_input(model, np.abs(model.weights(2, count, 4)), 2, "n", 4)
    scores = open_input(model, model.weights(2, 3, count), 2, 3, "n")
    model.op("NonMaxSuppression", boxes, scores, model.input_of(np.array([limit])), [0.2], [0.1])
    model.op("NonMaxSuppression", boxes, scores, [2**63 - 1], [1.0])
    model.check(tmp_path, "--dim=n=0..12", *PORTABLE, sanitize=True)


def test_adaptive_sampling_has_fixed_shapes_and_takes_any_box(tmp_path):
    model = OnnxModel()
    x = model.input(2, 3, 9, 7)
    boxes = [[0, 1, 7, 5], [-30, 2.2, 3, 44], [4, 4, 4.2, 4.1], [3, 3, 3, 3], [5, 5, 1, 1], [-900, -700, 800, 600]]
    regions = model.input_of(np.float32(boxes)), model.input_of(np.array([1, 0, 1, 0, 0, 1]))
    for frame, mode in itertools.product(["half_pixel", "output_half_pixel"], ["avg", "max"]):
        bins = {"output_height": 2, "output_width": 1, "spatial_scale": 0.8}
        model.op("RoiAlign", x, *regions, coordinate_transformation_mode=frame, mode=mode, **bins)
    model.check(tmp_path, *PORTABLE)
    path = model.save(tmp_path)
    compile_model(path, tmp_path, "--target=cuda")
    wild = np.resize(np.float32([np.nan, np.inf, -1e30, 3e9, -3e9, 0, 1e-40]), (6, 4))
    run(path, [model.inputs[0], wild, np.array([2**40, -(2**63), 2, -3, 0, 1])], *PORTABLE, sanitize=True)


@pytest.mark.parametrize(("batch", "length"), [(2, 4), (3, 9)])
def test_calls_and_samples_on_open_shapes(tmp_path, batch, length):
    model = OnnxModel(opset=20)
    x = open_input(model, model.weights(batch, 2, length, 3), "b", 2, "n", 3)
    signal = open_input(model, model.weights(batch, length, 1), "b", "n", 1)
    indices = open_input(model, model.random.integers(-length, length, (batch, 1, 3, 2)), "b", 1, 3, 2)
    boxes = open_input(model, np.sort(np.abs(model.weights(length, 4, spread=3))), "n", 4)
    images = open_input(model, model.random.integers(0, batch, length), "n")
    grid = open_input(model, model.weights(batch, length, 2, 2), "b", "n", 2, 2)
    model.op("CumSum", x, np.array(1), exclusive=1)
    model.op("ScatterElements", x, indices, model.op("Cast", indices, to=1), axis=2, reduction="add")
    model.multi_op("TopK", 2, x, [3], axis=2)
    model.op("Det", open_input(model, model.weights(batch, length, length), "b", "n", "n"))
    model.op("DFT", signal, np.array(8), np.array(1))
    model.op("STFT", signal, np.array(2), model.weights(4), np.array(4))
    model.op("GridSample", x, grid, padding_mode="reflection")
    model.op("AffineGrid", open_input(model, model.weights(batch, 2, 3), "b", 2, 3), model.op("Shape", x))
    for samples in (0, 2):
        model.op("RoiAlign", x, boxes, images, sampling_ratio=samples, output_height=2)
    path = model.save(tmp_path)
    ours = run(path, model.inputs, "--dim=b=1..3", "--dim=n=4..9", *PORTABLE, sanitize=True)
    assert_same(ours, reference(path, model.inputs), [port.name for port in model.graph.output])
