"""What exporters and onnxruntime's optimizers write, beyond plain tensor operators."""

from functools import partial
from pathlib import Path

import numpy as np
import onnx.parser
import pytest

from support.compare import assert_same
from support.onnx_models import OnnxModel, reference
from support.weir import run


@pytest.fixture(autouse=True)
def quick_builds(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("CFLAGS", "-O0")


def test_sequences_and_constant_masks(tmp_path: Path) -> None:
    model = OnnxModel()
    x = model.input(2, 5, 3)
    uneven = model.op("SplitToSequence", x, 2, axis=1)
    rows = model.op("SplitToSequence", x, axis=-1, keepdims=0)
    first = model.op("SequenceAt", rows, 0)
    edited = model.op("SequenceInsert", model.op("SequenceErase", rows, -2), model.op("Neg", first), -1)
    mask = np.array([[1, 0, 0, 1, 1], [0, 0, 1, 0, 0]], bool)
    outputs = [
        model.op("SequenceAt", uneven, -1),
        model.op("SequenceLength", uneven),
        model.op(
            "ConcatFromSequence", model.op("SequenceErase", model.op("SplitToSequence", x, [1, 0, 4], axis=1)), axis=1
        ),
        model.op("ConcatFromSequence", model.op("SequenceInsert", edited, first), axis=-1, new_axis=1),
        model.op("GatherND", x, model.op("Transpose", model.op("NonZero", mask))),
        model.op("Compress", x, mask[0], axis=1),
        model.op("Compress", x, mask.ravel()),
    ]
    model.check(tmp_path, outputs=outputs)


def test_loops_that_must_be_unrolled(tmp_path: Path) -> None:
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["" : 18]>
        main (float[4,3] x) => (float[] joined, float[] grown, float[] sums)
            <int64 steps = {3}, bool yes = {1}, int64[1] zero = {0}, int64[1] two = {2}> {
          none = SequenceEmpty ()
          list, grown, sums = Loop (steps, yes, none, x) <body = step (int64 i, bool go, seq(float[]) s, float[] g)
              => (bool again, seq(float[]) t, float[] h, float[] sum) {
            again = Identity (go)
            start = Unsqueeze (i, zero)
            end = Add (start, two)
            window = Slice (x, start, end)
            t = SequenceInsert (s, window)
            h = Concat <axis = 0> (g, window)
            sum = ReduceSum (h, zero)
          }>
          mapped = SequenceMap (list, sums) <body = each (float[] a, float[] b) => (float[] c) { c = Mul (a, b) }>
          joined = ConcatFromSequence <axis = 1> (mapped)
        }""")
    onnx.save(model, path := tmp_path / "model.onnx")
    inputs = [OnnxModel().weights(4, 3)]
    assert_same(run(path, inputs), reference(path, inputs), ["joined", "grown", "sums"])


def test_fused_layers(tmp_path: Path) -> None:
    model = OnnxModel()
    fused = partial(model.op, domain="com.microsoft")
    image, rows, cube = model.input(1, 2, 4, 4), model.input(3, 4), model.input(2, 3, 4)
    weights = model.weights(2, 2, 3, 3), model.weights(2)
    fused("FusedConv", image, *weights, activation="Clip", activation_params=[-1.0, 2.0], strides=[2, 1])
    fused("FusedConv", image, *weights, image, activation="HardSigmoid", activation_params=[0.3, 0.4], pads=[1] * 4)
    fused(
        "FusedGemm", rows, model.weights(5, 4), model.weights(5), transB=1, activation="LeakyRelu", activation_alpha=0.2
    )
    fused("FusedMatMul", cube, cube, transA=1, alpha=0.5)
    fused("FusedMatMul", cube, cube, transBatchA=1, transBatchB=1, transB=1)
    fused("Gelu", cube)
    fused("BiasGelu", cube, model.weights(4))
    fused("FastGelu", cube, model.weights(4))
    fused("QuickGelu", cube)
    model.op("SimplifiedLayerNormalization", cube, model.weights(4), epsilon=0.1)
    model.check(tmp_path)


def test_fused_transformer(tmp_path: Path) -> None:
    model = OnnxModel()
    fused = partial(model.multi_op, domain="com.microsoft")
    words, segments = (model.input_of(model.random.integers(0, top, (2, 5), np.int32)) for top in (7, 2))
    mask = model.input_of(np.int32([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]]))
    tables = [model.weights(rows, 8) for rows in (7, 6, 2)]
    norm = model.weights(8), model.weights(8)
    x, lengths, _ = fused("EmbedLayerNormalization", 3, words, segments, *tables, *norm, mask)
    projection = model.weights(8, 24, spread=0.3), model.weights(24)
    (y,) = fused("Attention", 1, x, *projection, lengths, num_heads=2)
    fused("Attention", 1, x, *projection, mask, num_heads=4, unidirectional=1, scale=0.3)
    fused("MultiHeadAttention", 1, x, y, y, model.weights(24), mask, model.weights(1, 2, 5, 5), num_heads=2)
    fused("SkipLayerNormalization", 4, y, x, *norm, model.weights(8))
    fused("SkipSimplifiedLayerNormalization", 4, y, x, norm[0], epsilon=0.1)
    model.check(tmp_path)


def test_dynamically_quantized_lstm(tmp_path: Path) -> None:
    model = OnnxModel()
    x = model.input(4, 1, 6)
    weights = [model.random.integers(-60, 60, (2, depth, 20), np.int8) for depth in (6, 5)]
    for shape in [(2,), (2, 20)]:
        scales = model.random.uniform(0.005, 0.01, shape).astype(np.float32), np.zeros(shape, np.int8)
        operands = x, *weights, model.weights(2, 40), None, None, None, None, *scales, *scales
        model.multi_op(
            "DynamicQuantizeLSTM", 3, *operands, domain="com.microsoft", hidden_size=5, direction="bidirectional"
        )
    model.check(tmp_path)


def test_what_old_converters_write(tmp_path: Path) -> None:
    model = OnnxModel(opset=8)
    x = model.input(1, 3, 6, 7)
    model.op("ImageScaler", x, scale=0.5, bias=[1.0, 2.0, 3.0])
    model.op("Affine", x, alpha=2.0, beta=-1.0)
    model.op("Crop", x, border=[1, 2, 3, 0])
    model.op("Crop", x, border=[1, 2, 0, 0], scale=[3, 5])
    model.op("Scaler", model.input(2, 3), offset=[1.0, 2.0, 3.0], scale=[0.5, 2.0, -1.0], domain="ai.onnx.ml")
    model.op("MaxPool", x, kernel_shape=[3, 3], auto_pad="VALID", pads=[1] * 4, __origin="a tool's note")
    model.check(tmp_path)


def test_linear_resize_of_bytes(tmp_path: Path) -> None:
    model = OnnxModel()
    for dtype in (np.uint8, np.int8):
        model.op("Resize", model.input(1, 2, 3, 4, dtype=dtype), None, [1.0, 1.0, 2.0, 4.0], mode="linear")
    model.check(tmp_path)
