"""Calls of models with sizes at run time."""

import numpy as np
import onnx
import pytest

import weir
from sizes.callers import added, joined, positives, rows
from support.compare import assert_same
from support.onnx_models import OnnxModel, reference
from support.package import require_package

require_package()

from weir import onnx_backend  # noqa: E402


@pytest.fixture
def built(monkeypatch):
    """For each model that is compiled, the bounds of its dimensions."""
    bounds, compile = [], weir.compile

    def recording(*arguments, **options):
        model = compile(*arguments, **options)
        bounds.append([dim["max"] for dim in model.manifest.get("dims", [])])
        return model

    monkeypatch.setattr(weir, "compile", recording)
    return bounds


@pytest.mark.parametrize("io", ["separate", "shared", "stream"])
def test_outputs_have_their_actual_shapes(tmp_path, io):
    path = joined(tmp_path)
    model = weir.compile(path, dim={"n": range(10)}, shape={"x1": ((1, 5), 4)}, io=io, target="c")
    for inputs in (rows(0, 1), rows(9, 5), [x[::-1] for x in rows(3, 2)]):
        assert_same(list(model(*inputs)), reference(path, inputs), ["product", "sum"])
    with pytest.raises(ValueError, match=r"input 1 .* the shape \('m', 4\), not \(6, 4\); m must be in 1..5"):
        model(*rows(3, 6))


@pytest.mark.parametrize("io", ["separate", "shared"])
def test_sizes_from_data(tmp_path, io):
    path = positives(tmp_path)
    model = weir.compile(path, dim={"n": "1..6"}, io=io, target="c")
    for x in (*rows(3), np.ones((6, 4), np.float32), np.zeros((2, 4), np.float32)):
        assert_same(list(model(x)), reference(path, [x]), ["negation", "coordinates"])


def test_sizes_that_disagree_are_refused(tmp_path):
    with pytest.raises(ValueError, match="an earlier axis has made n 2"):
        weir.compile(joined(tmp_path, "n", "n"), dim={"n": (1, 5)}, target="c")(*rows(2, 3))
    with pytest.raises(ValueError, match='no answer for the sizes of these inputs\n  node "Add_0"'):
        weir.compile(added(tmp_path), dim={"n": (1, 5), "m": (1, 5)}, target="c")(*rows(2, 3))


def check_backend(path, all_inputs, **options):
    prepared = onnx_backend.prepare(onnx.load(path), target="c", **options)
    for inputs in all_inputs:
        expected = reference(path, inputs)
        assert_same(list(prepared.run(inputs)), expected, ["output"] * len(expected), scaled=True)


def test_the_backend_compiles_again_only_past_a_bound(tmp_path, built):
    check_backend(joined(tmp_path), [rows(2, 3), rows(1, 64), rows(40, 1), rows(65, 2), rows(200, 9), rows(2, 3)])
    assert built == [[64, 64], [256, 64]]


def test_the_backend_keeps_within_a_budget_and_to_the_users_bounds(tmp_path, built):
    check_backend(joined(tmp_path), [rows(3, 1), rows(4, 2)], ram=1000, dim={"m": (1, 3)})
    assert built == [[4, 3]]


def test_the_backend_fixes_the_sizes_that_broadcast(tmp_path, built):
    check_backend(added(tmp_path), [rows(3, 3), rows(1, 3), rows(5, 5)])
    assert built == [[64, 64], []]


def test_the_backend_fixes_the_sizes_of_a_model_that_needs_them(tmp_path, built):
    model = OnnxModel()
    path = model.save(tmp_path, [model.op("Add", model.input_of(*rows(1), ["n", 4]), model.weights(3, 4))])
    check_backend(path, [rows(3), rows(1), rows(3)])
    assert built == [[], []]
