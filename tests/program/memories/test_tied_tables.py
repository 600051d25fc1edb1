"""A table that a gather and a product both read is stored once."""

from pathlib import Path

import numpy as np
import pytest

from support.compare import assert_same
from support.onnx_models import OnnxModel, reference
from support.weir import compile_model, run

WORDS = 16411


def tied(
    folder: Path, dtype: type, tokens: int, altered: bool = False, width: int = 68
) -> tuple[Path, list[np.ndarray], int]:
    """Gives the model, its inputs and the bytes of its table. Small integers keep every type's sums exact."""
    model = OnnxModel()
    table = model.random.integers(-4, 5, (WORDS, width)).astype(dtype)
    rows = model.op("Gather", table, model.input_of(np.linspace(0, WORDS - 1, tokens, dtype=np.int64)))
    weights = table.T.copy()
    weights[-1, -1] += altered
    if dtype == np.int8:
        y = model.op("MatMulInteger", rows, weights)
    else:
        y = model.op("Mul", model.op("MatMul", rows, weights), np.array(0.25, dtype))
    return model.save(folder, [y]), model.inputs, table.nbytes


@pytest.mark.parametrize(("dtype", "tokens"), [(np.float32, 1), (np.float32, 35), (np.float16, 5), (np.int8, 35)])
def test_a_tied_table_is_stored_once(tmp_path, dtype, tokens):
    path, inputs, size = tied(tmp_path, dtype, tokens)
    for target in "host", "cortex-m4", "cuda", "opencl":
        manifest = compile_model(path, tmp_path / target, "--weights=extern", f"--target={target}")
        assert size <= manifest["weights_bytes"] < 1.1 * size, target
    assert_same(run(path, inputs, "--weights=extern"), reference(path, inputs), ["y"])


def test_a_table_whose_rows_are_whole_vectors(tmp_path):
    path, inputs, _ = tied(tmp_path, np.float32, 1, width=64)
    assert_same(run(path, inputs, "--weights=extern"), reference(path, inputs), ["y"])


def test_weights_that_differ_in_one_element_are_not_the_table(tmp_path):
    path, inputs, _ = tied(tmp_path, np.float32, 2, altered=True)
    assert_same(run(path, inputs, "--weights=extern", "--target=c"), reference(path, inputs), ["y"])
