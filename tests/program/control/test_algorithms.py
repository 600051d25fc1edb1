"""The operators that are calls: against onnxruntime, or against NumPy where that is the better oracle."""

import numpy as np

from cascades.test_warnings import assert_no_warnings
from command_line.checks import refusal
from control.models import branch
from support.compare import assert_same
from support.onnx_models import OnnxModel, reference
from support.weir import compile_model, run


def test_sorting_and_running_sums(tmp_path):
    model = OnnxModel()
    x, ties = model.input(3, 37, 2), model.input(2, 50, dtype=np.int32)
    for k in (1, 2, 3, 8, 36, 37):
        model.multi_op("TopK", 2, x, [k], axis=1, largest=k % 2)
    for k, largest in ((7, 1), (50, 0), (50, 1)):
        model.multi_op("TopK", 2, ties, [k], largest=largest)
    model.multi_op("TopK", 2, model.weights(9), [4])
    for axis, exclusive, reverse in ((0, 0, 0), (1, 1, 0), (-1, 0, 1), (1, 1, 1)):
        model.op("CumSum", x, np.array(axis), exclusive=exclusive, reverse=reverse)
    model.op("CumSum", ties, np.array(1))
    model.op("Det", model.input(2, 3, 5, 5))
    model.op("Det", model.input_of(np.array([[0, 1, 2], [0, 3, 4], [0, 5, 7]], np.float32)))
    model.check(tmp_path, sanitize=True)


def test_a_nan_sorts_as_the_largest(tmp_path):
    model = OnnxModel()
    x = model.input_of(np.array([1, np.nan, -np.inf, np.inf, np.nan, 0], np.float32))
    outputs = [model.multi_op("TopK", 2, x, [k], largest=largest)[1] for k, largest in ((4, 1), (6, 0))]
    got = run(model.save(tmp_path, outputs), model.inputs)
    assert [indices.tolist() for indices in got] == [[1, 4, 3, 0], [2, 5, 0, 3, 1, 4]]


def test_scatters(tmp_path):
    model = OnnxModel()
    x = model.input(4, 5, 3)
    along = model.input_of(model.random.integers(-5, 5, (3, 7, 2)))
    tuples = model.input_of(model.random.integers(-4, 4, (2, 6, 2)))
    for reduction in ("none", "add", "mul", "max", "min"):
        model.op("ScatterElements", x, along, model.input(3, 7, 2), axis=1, reduction=reduction)
        model.op("ScatterND", x, tuples, model.input(2, 6, 3), reduction=reduction)
    box = np.stack(np.meshgrid([1, 3], [-5, -3, -1], indexing="ij"), axis=-1)
    for indices in (box, box[::-1], box[:, :1], box.reshape(6, 2)[:5], np.array([[2, 1], [2, 1]])):
        model.op("ScatterND", x, indices.copy(), model.input(*indices.shape[:-1], 3), reduction="add")
    model.check(tmp_path, sanitize=True)


def test_an_assignment_to_a_slice_needs_no_table(tmp_path):
    model = OnnxModel()
    box = np.stack(np.meshgrid(range(5, 25), range(0, 40, 2), indexing="ij"), axis=-1)
    model.op("ScatterND", model.input(30, 40), box, model.input(20, 20))
    assert compile_model(model.save(tmp_path), tmp_path)["constant_bytes"] == 0


def test_an_index_outside_its_axis_is_dropped_or_refused(tmp_path):
    model = OnnxModel()
    x, updates = model.input(4), model.input(5)
    indices = np.array([4, -5, 1, 2**32 + 2, -(2**63)])
    model.op("ScatterElements", x, model.input_of(indices), updates)
    model.op("ScatterND", x, model.input_of(indices[:, None]), updates)
    expected = model.inputs[0].copy()
    expected[1] = model.inputs[1][2]
    assert_same(run(model.save(tmp_path), model.inputs, sanitize=True), [expected] * 2, ["elements", "nd"])
    model.op("ScatterElements", x, indices, updates)
    assert "the index 4 is outside an axis of 4" in refusal("compile", model.save(tmp_path), "-o", tmp_path / "out")


def test_fourier_transforms(tmp_path):
    model = OnnxModel(opset=20)
    complex_, real = model.input(2, 40, 3, 2), model.input(2, 40, 3, 1)
    z, x = model.inputs[0][..., 0] + 1j * model.inputs[0][..., 1], model.inputs[1][..., 0]
    cases = {}

    def add(signal, length, expected, **attributes):
        parts = [expected.real, expected.imag] if np.iscomplexobj(expected) else [expected]
        cases[model.op("DFT", signal, np.array(length), np.array(1), **attributes)] = np.stack(parts, -1)

    for length in (1, 13, 32, 42):  # 13 has no butterfly
        add(complex_, length, np.fft.fft(z, length, 1))
    for length in (2, 15, 22, 40):
        add(real, length, np.fft.rfft(x, length, 1), onesided=1)
    for length in (9, 16, 100):
        add(complex_, length, np.fft.irfft(z, length, 1), onesided=1, inverse=1)
    add(complex_, 11, np.fft.ifft(z, 11, 1), inverse=1)
    add(real, 6, np.fft.fft(x, 6, 1))
    signal, window = model.input(2, 50, 1), model.weights(16)
    frames = np.lib.stride_tricks.sliding_window_view(model.inputs[-1][..., 0], 16, 1)[:, ::5]
    spectra = np.fft.rfft(frames * window)
    cases[model.op("STFT", signal, np.array(5), window)] = np.stack([spectra.real, spectra.imag], -1)
    whole = np.fft.fft(frames * window)
    flat = model.op("Squeeze", signal, [2])
    cases[model.op("STFT", flat, np.array(5), window, onesided=0)] = np.stack([whole.real, whole.imag], -1)
    expected = [value.astype(np.float32) for value in cases.values()]
    assert_same(run(model.save(tmp_path, list(cases)), model.inputs), expected, list(cases))


def test_suppression_is_padded(tmp_path):
    model = OnnxModel()
    boxes, scores = np.abs(model.weights(2, 30, 4)), model.weights(2, 3, 30)
    given = model.input_of(boxes), model.input_of(scores)
    model.op("NonMaxSuppression", boxes, scores, [50], [0.2], [0.1])
    model.op("NonMaxSuppression", *given, [50], [0.2], model.input_of(np.array([0.1], np.float32)))
    model.op("NonMaxSuppression", *given, [4], center_point_box=1)
    path = model.save(tmp_path)
    exact, *others = reference(path, model.inputs)
    padded = [
        np.pad(rows, ((0, 2 * 3 * most - len(rows)), (0, 0)), constant_values=-1)
        for rows, most in zip(others, (30, 4), strict=True)
    ]
    assert_same(
        run(path, model.inputs, "--pad-nms", sanitize=True), [exact, *padded], ["constant", "corners", "centers"]
    )


def test_empty_tensors(tmp_path):
    model = OnnxModel()
    empty, x = model.input(0, 3), model.input(4, 3)
    model.multi_op("TopK", 2, x, [0])
    model.op("CumSum", empty, np.array(0))
    model.op("ScatterND", x, model.input_of(np.zeros((0, 1), np.int64)), empty)
    branch(model, model.input(dtype=np.bool_), lambda: [empty, x], lambda: [empty, model.op("Neg", x)])
    model.check(tmp_path, "--io", "stream")


def test_calls_fold(tmp_path):
    """The interpreter folds them, and so checks that their parallel lines are independent."""
    model = OnnxModel(opset=20)
    x = model.weights(2, 3, 3, 2)
    model.op("CumSum", x, np.array(1))
    model.op("DFT", x, np.array(8), np.array(1))
    model.op("Det", model.weights(2, 3, 3))
    model.op("ScatterElements", x, model.random.integers(0, 3, x.shape), x, axis=2, reduction="add")
    model.multi_op("TopK", 2, x, [2], axis=1)
    model.check(tmp_path)


def test_the_shortest_lines_give_no_warnings(tmp_path):
    model = OnnxModel(opset=20)
    x = model.input(1, 1, 1)
    model.multi_op("TopK", 2, x, [1])
    model.op("CumSum", x, np.array(0))
    model.op("Det", x)
    model.op("DFT", x)
    model.op("NonMaxSuppression", model.input(1, 1, 4), x, [1])
    assert_no_warnings(model.save(tmp_path), "--target", "c", "--pad-nms")
