"""Attention over a KV cache, and rotary embeddings, against onnxruntime."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.typing import DTypeLike

from support.compare import assert_same
from support.onnx_models import OnnxModel, Operand, reference
from support.weir import input_flags, run, succeed, weir

FEATURES = 16
CHECKED = "-O0 -fsanitize=address,undefined -fno-sanitize-recover=all"


@pytest.fixture(autouse=True)
def quick_builds(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("CFLAGS", "-O0")


def tables(model: OnnxModel, rows: int, pairs: int, dtype: DTypeLike = np.float32) -> list[Operand]:
    angles = model.weights(rows, pairs)
    return [np.cos(angles).astype(dtype), np.sin(angles).astype(dtype)]


def grouped(model: OnnxModel, *operands: Operand, **attributes: Any) -> list[str]:
    return model.multi_op(
        "GroupQueryAttention", 3, *operands, domain="com.microsoft", num_heads=4, kv_num_heads=2, **attributes
    )


def operands(
    model: OnnxModel, queries: int, past: int, lengths: list[int], dtype: DTypeLike = np.float32, features: int = 16
) -> list[Operand]:
    """The first seven inputs, for a batch with these lengths after the step."""
    new = [model.input(len(lengths), queries, heads * features, dtype=dtype) for heads in (4, 2, 2)]
    old = [model.input(len(lengths), 2, past, features, dtype=dtype) if past else None for _ in range(2)]
    return [*new, *old, model.input_of(np.int32(lengths) - 1), np.array(max(lengths), np.int32)]


def test_prompts_and_tokens(tmp_path: Path) -> None:
    model = OnnxModel()
    rotary = tables(model, 40, 8)
    bias = model.weights(1, 4, 3, 21)
    outputs = [
        *grouped(model, *operands(model, 19, 0, [19, 12]), *rotary, do_rotary=1, scale=0.4),
        *grouped(model, *operands(model, 3, 18, [21]), None, None, None, bias, softcap=2.0, local_window_size=5),
        *grouped(model, *operands(model, 1, 4, [5], features=32), *rotary, do_rotary=1, rotary_interleaved=1),
        *grouped(model, *operands(model, 1, 20, [21, 3]), *rotary, None, None, model.weights(4), do_rotary=1),
        grouped(model, *operands(model, 2, 3, [5]), *rotary, np.int64([[7, 30]]), do_rotary=1, smooth_softmax=1)[0],
        grouped(model, *operands(model, 2, 0, [2]), *rotary, np.int64([[7, 8]]), do_rotary=1, causal=0)[0],
    ]
    model.check(tmp_path, outputs=outputs)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_unused_rows_of_a_buffer_may_hold_anything(tmp_path: Path, dtype: DTypeLike) -> None:
    model = OnnxModel()
    inputs = operands(model, 1, 40, [26, 9], dtype)
    for past in model.inputs[3:5]:
        past[0, :, 25:] = past[1, :, 8:] = np.nan
    path = model.save(tmp_path, grouped(model, *inputs, *tables(model, 26, 8, dtype), do_rotary=1))
    ours, theirs = run(path, model.inputs), reference(path, model.inputs)
    assert [(x.dtype, x.shape) for x in ours] == [(x.dtype, x.shape) for x in theirs]
    for got, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(got, expected, atol=2e-5 if dtype is np.float32 else 4e-3, equal_nan=False)


def decoder(folder: Path, rows: int) -> tuple[OnnxModel, Path]:
    """One node with packed inputs, whose lengths come from a mask, as exporters write it."""
    model = OnnxModel()
    x = model.input_of(np.float32(0), [1, "n", 8 * FEATURES])
    past = [model.input_of(np.float32(0), [1, 2, "past", FEATURES]) for _ in range(2)]
    mask = model.input_of(np.int64(0), [1, "total"])
    last = model.op("Cast", model.op("Sub", model.op("ReduceSum", mask, [1], keepdims=0), [1]), to=6)
    total = model.op("Cast", model.op("Gather", model.op("Shape", mask), 1), to=6)
    outputs = grouped(model, x, None, None, *past, last, total, *tables(model, rows, 8), do_rotary=1)
    return model, model.save(folder, outputs)


def step(model: OnnxModel, queries: int, past: int, total: int) -> list[np.ndarray]:
    caches = [model.weights(1, 2, past, FEATURES) for _ in range(2)]
    return [model.weights(1, queries, 8 * FEATURES), *caches, np.ones((1, total), np.int64)]


DIMS = "--dim=n=1..12", "--dim=past=0..39", "--dim=total=1..40"


@pytest.mark.parametrize(
    ("queries", "past", "flag"), [(11, 0, "--target=c"), (1, 39, "--threads=2"), (5, 13, "--ram=min")]
)
def test_open_lengths(tmp_path: Path, queries: int, past: int, flag: str) -> None:
    model, path = decoder(tmp_path, 40)
    inputs = step(model, queries, past, past + queries)
    ours = run(path, inputs, *DIMS, flag, sanitize=True, cflags=CHECKED)
    assert_same(ours, reference(path, inputs), ["result", "keys", "values"])


@pytest.mark.parametrize(
    ("past", "total", "reason"), [(30, 31, "30 rows of the rotary tables"), (3, 9, "total length")]
)
def test_lengths_without_an_answer_are_refused(tmp_path: Path, past: int, total: int, reason: str) -> None:
    model, path = decoder(tmp_path, 30)
    done = weir("run", path, *DIMS, *input_flags(tmp_path, step(model, 1, past, total)), "-o", tmp_path)
    assert done.returncode == 1 and reason in done.stderr


def test_a_long_cache_in_vectors(tmp_path: Path) -> None:
    """The scores add their lanes in fours, and the weighted sum goes in blocks of keys."""
    model = OnnxModel()
    new = [model.input(2, 1, heads * 64) for heads in (6, 2, 2)]
    past = [model.input(2, 2, 101, 64) for _ in range(2)]
    lengths = model.input_of(np.int32([101, 32])), np.array(102, np.int32)
    results = model.multi_op(
        "GroupQueryAttention", 3, *new, *past, *lengths, domain="com.microsoft", num_heads=6, kv_num_heads=2
    )
    model.check(tmp_path, outputs=results[:1])


def test_a_query_stops_at_its_last_key(tmp_path: Path) -> None:
    """Any product with the later values would be NaN."""
    model = OnnxModel(opset=24)
    model.op("Attention", *(model.input(1, 1, 20, FEATURES) for _ in range(3)), is_causal=1)
    path = model.save(tmp_path)
    (expected,) = reference(path, model.inputs)
    model.inputs[2][:, :, 9:] = expected[:, :, 9:] = np.nan
    assert_same(run(path, model.inputs), [expected], ["result"])


def test_quantized_caches_are_refused(tmp_path: Path) -> None:
    model = OnnxModel()
    grouped(model, *operands(model, 1, 2, [3]), k_quant_type="PER_TENSOR")
    done = weir("plan", model.save(tmp_path))
    assert done.returncode == 1 and 'k_quant_type "PER_TENSOR" is not supported' in done.stderr


def test_rotary_embedding(tmp_path: Path) -> None:
    model = OnnxModel()
    packed, split = model.input(2, 3, 32), model.input(2, 2, 3, 16)
    ids, first = model.input_of(model.random.integers(0, 9, (2, 3))), model.input_of(np.int64([4]))
    for x, positions, pairs, attributes in [
        (packed, ids, 8, {}),
        (packed, first, 4, {"interleaved": 1, "rotary_embedding_dim": 8, "num_heads": 2}),
        (split, first, 8, {}),
        (split, ids, 2, {"rotary_embedding_dim": 4, "num_heads": 2}),
    ]:
        model.op("RotaryEmbedding", x, positions, *tables(model, 9, pairs), domain="com.microsoft", **attributes)
    model.check(tmp_path)


def test_causal_masks_of_other_operators(tmp_path: Path) -> None:
    """Their tiles span several queries, each of which stops at a key of its own."""
    model = OnnxModel(opset=24)
    x = [model.input(1, 21, 2 * FEATURES) for _ in range(3)]
    split = [model.input(2, 2, 19, FEATURES) for _ in range(3)]
    past = [model.input(1, 2, 6, FEATURES) for _ in range(2)]
    hidden = np.ones((19, 19), bool)
    hidden[4] = False
    model.multi_op(
        "MultiHeadAttention", 3, *x, None, None, None, *past, domain="com.microsoft", num_heads=2, unidirectional=1
    )
    model.multi_op("Attention", 3, *x, None, *past, is_causal=1, q_num_heads=2, kv_num_heads=2)
    model.op("Attention", *split, hidden, is_causal=1)
    model.op("Attention", *split, None, None, None, model.input_of(np.int64([19, 7])))
    model.check(tmp_path)


def test_causal_halves_stay_narrow_on_a_gpu(tmp_path: Path) -> None:
    """Tensor cores take the second product only if its weights are rounded."""
    model = OnnxModel(opset=24)
    model.op("Attention", *(model.input(1, 2, 64, 32, dtype=np.float16) for _ in range(3)), is_causal=1)
    assert "f16[2, 64, 64]" in succeed("opt", model.save(tmp_path), "--target=cuda", "--pass=cascade")
