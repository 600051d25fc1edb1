"""`weir run` with arrays, paths and names as people have them."""

import numpy as np
import onnx
import pytest
from onnx import helper

from command_line.checks import refusal
from command_line.models import X, Y, sum_and_difference
from support.tflite_models import TfliteModel
from support.weir import input_flags, run, succeed


def outputs_in(folder):
    return [np.load(folder / f"output_{index}.npy") for index in range(2)]


@pytest.mark.parametrize("batch", [1, "batch"])
def test_other_floats_and_a_missing_batch_axis(tmp_path, batch):
    model = sum_and_difference(tmp_path / "model.onnx", shape=[batch, "rows", 3])
    found = run(model, [np.asfortranarray(X, ">f8"), Y.astype(np.float16)])
    np.testing.assert_array_equal(found, np.array([[X + Y], [X - Y]]), strict=True)


def test_a_dimension_by_name(tmp_path):
    model = sum_and_difference(tmp_path / "model.onnx", shape=["rows", "columns"])
    flags = [f"--dim=rows={len(X)}", "--dim=columns=3"]
    np.testing.assert_array_equal(run(model, [X, Y], *flags), [X + Y, X - Y])
    assert '"x"' in refusal("run", model, *input_flags(tmp_path, [X, Y]), "-o", tmp_path / "out", "--dim=rows=7")
    assert "not one size" in refusal("plan", model, "--dim=rows=many", status=2)


def test_a_float64_constant(tmp_path, pair):
    np.save(tmp_path / "x.npy", X.astype(float))
    np.testing.assert_array_equal(run(pair, [Y], f"--const=x={tmp_path}/x.npy"), [X + Y, X - Y])


def test_integers_narrow_only_if_they_fit(tmp_path, out):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.INT32, [2]) for name in "xy")
    model = tmp_path / "model.onnx"
    graph = helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "test", [x], [y])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), model)
    np.testing.assert_array_equal(run(model, [np.array([7, -9])])[0], np.int32([-7, 9]), strict=True)
    error = refusal("run", model, *input_flags(tmp_path, [np.array([7, 2**31])]), "-o", out)
    assert "input_0.npy: element 1 is 2147483648, which int32 cannot hold" in error


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_goes_by_name_whatever_the_spelling(tmp_path, save):
    folder = tmp_path / """[l'été, "à" $HOME]"""
    folder.mkdir()
    x, y = 'z/"entrée" 1:0', "l'autre */ \\"
    model = sum_and_difference(folder / """mon "modèle" d'été.onnx""", x, y, ["rows", 3])
    save(folder / "mes données.npz", labels=np.arange(4), **{y: Y, x: X})
    succeed("run", model, "--input", folder / "mes données.npz", "-o", folder / "où 'ça'")
    np.testing.assert_array_equal(outputs_in(folder / "où 'ça'"), [X + Y, X - Y])


def test_arrays_without_names_fill_the_other_inputs(tmp_path, pair, out):
    np.savez(tmp_path / "both.npz", Y, x=X)
    succeed("run", pair, "--input", tmp_path / "both.npz", "-o", out)
    np.testing.assert_array_equal(outputs_in(out), [X + Y, X - Y])


def test_wrong_archives(tmp_path, pair, out):
    archive = tmp_path / "inputs.npz"
    command = ["run", pair, "-o", out, "--input", archive]
    np.savez(archive, x=X, z=Y)
    error = refusal(*command)
    assert 'input 1: "y", float32 2x3' in error
    assert 'inputs.npz: "z" is not the name of an input' in error
    assert 'inputs.npz: "x" is given twice' in refusal(*command, archive)
    np.savez(archive, x=X, y=Y.T)
    assert 'inputs.npz: "y": holds float32 3x2, but input 1 ("y") takes float32 2x3' in refusal(*command)
    whole = archive.read_bytes()
    for damaged in (whole[:-30], whole.replace(X.tobytes(), Y.tobytes())):
        archive.write_bytes(damaged)
        assert "inputs.npz: the .npz file is damaged or cut off" in refusal(*command)


def test_real_numbers_are_quantized_only_on_request(tmp_path, out):
    builder = TfliteModel()
    x = builder.input(1, 6, affine=(0.5, -3))
    builder.op("RESHAPE", x, builder.constant(np.int32([6])), shape=(6,))
    model, reals = builder.save(tmp_path), np.array([0, 0.25, -0.25, 10.1, 1e9, -np.inf])
    for array in (reals, np.zeros(6, np.uint8)):
        error = refusal("run", model, *input_flags(tmp_path, [array]), "-o", out)
        assert "with scale 0.5 and zero point -3: add --quantize" in error
    np.testing.assert_array_equal(run(model, [reals], "--quantize")[0], np.int8([-3, -2, -4, 17, 127, -128]))
    error = refusal("run", model, *input_flags(tmp_path, [reals + np.nan]), "-o", out, "--quantize")
    assert "element 0 is NaN" in error
