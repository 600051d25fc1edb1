"""`weir run`: arrays in, arrays out, and the C compiler between."""

import numpy as np
import onnxruntime
import pytest

from command_line.checks import refusal
from command_line.models import PICTURE, SHAPES, X, Y, sum_and_difference
from support.weir import SANITIZERS, input_flags, run, succeed


@pytest.mark.parametrize("io", ["separate", "shared"])
def test_inputs_and_outputs_keep_their_order(pair, io):
    np.testing.assert_array_equal(run(pair, [X, Y], "--io", io, sanitize=True), [X + Y, X - Y], strict=True)


@pytest.mark.parametrize("flags", [[], ["--target=c", "--io=shared", "--ram=min"], ["--no-cascade"]])
def test_agrees_with_onnxruntime_within_the_stated_bytes(flags):
    expected = onnxruntime.InferenceSession(SHAPES).run(None, {"picture": PICTURE})
    np.testing.assert_allclose(run(SHAPES, [PICTURE], *flags, sanitize=True), expected, rtol=1e-3)


def test_prints_each_output(tmp_path, pair, out):
    input_flags(tmp_path, [X, Y])
    assert succeed("run", pair, "--input", tmp_path / "input_0.npy", tmp_path / "input_1.npy", "-o", out) == (
        'output_0.npy: "sum", float32 2x3: 1.5 1 11 4 7 3\noutput_1.npy: "difference", float32 2x3: 0.5 3 -5 4 3 9\n'
    )


@pytest.mark.parametrize("shape", [(5, 7), (1, 1), (0, 3)])
def test_dynamic_dimensions_come_from_the_arrays(tmp_path, shape):
    model = sum_and_difference(tmp_path / "model.onnx", shape=["rows", "columns"])
    ones = np.ones(shape, np.float32)
    np.testing.assert_array_equal(run(model, [ones, 3 * ones]), [4 * ones, -2 * ones], strict=True)


def test_constant_inputs_take_no_array(tmp_path, pair):
    np.save(tmp_path / "x.npy", X)
    np.testing.assert_array_equal(run(pair, [Y], f"--const=x={tmp_path}/x.npy"), [X + Y, X - Y])


def test_big_endian_and_column_major_arrays(pair):
    np.testing.assert_array_equal(run(pair, [X.astype(">f4"), np.asfortranarray(Y)]), [X + Y, X - Y])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ([], 'the model has 2 inputs, but --input gives 0\n  input 0: "x", float32 2x3\n  input 1: "y", float32 2x3'),
        ([X], "the model has 2 inputs, but --input gives 1"),
        ([X, Y, X], "the model has 2 inputs, but --input gives 3"),
        ([X, X.astype(np.uint8)], 'input_1.npy: holds uint8 2x3, but input 1 ("y") takes float32 2x3\n  convert it'),
        ([X, Y.astype(float) * 1e300], "input_1.npy: element 0 is 5e+299, which float32 cannot hold"),
        ([X.T, Y], 'input_0.npy: holds float32 3x2, but input 0 ("x") takes float32 2x3'),
        ([X.ravel(), Y], 'input_0.npy: holds float32 6, but input 0 ("x") takes float32 2x3'),
        ([X, Y.astype(np.complex64)], "input_1.npy: the dtype '<c8' is not supported"),
    ],
)
def test_wrong_arrays(tmp_path, pair, out, arrays, message):
    assert message in refusal("run", pair, *input_flags(tmp_path, arrays), "-o", out)
    assert not out.exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.unlink(), "cannot be read"),
        (lambda file: file.write_bytes(b""), "the file is empty"),
        (lambda file: file.write_bytes(X.tobytes()), "not a .npy file"),
        (lambda file: file.write_bytes(file.read_bytes()[:-1]), "the .npy file is cut off"),
    ],
)
def test_damaged_array_files(tmp_path, pair, out, damage, message):
    flags = input_flags(tmp_path, [X, Y])
    damage(tmp_path / "input_1.npy")
    assert f"input_1.npy: {message}" in refusal("run", pair, *flags, "-o", out)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"CC": "no-such-compiler"}, "no-such-compiler cannot be started"),
        ({"CC": "cc -include absent.h"}, "absent.h"),
        ({"CFLAGS": "-g  -include absent.h"}, "absent.h"),
    ],
)
def test_compiler_failures_are_shown(tmp_path, pair, out, env, message):
    assert message in refusal("run", pair, *input_flags(tmp_path, [X, Y]), "-o", out, env=env)


@pytest.mark.parametrize("size", ["WORKSPACE_SIZE", "INPUT0_SIZE", "OUTPUT0_SIZE"])
def test_sanitizers_catch_a_header_that_claims_too_little(tmp_path, out, size):
    compiler = tmp_path / "compiler"
    halve = rf"s/(define shapes_{size} +\(?[0-9]+u?)/\1 \/ 2/"
    compiler.write_text(f'#!/bin/sh\nsed -i -E "{halve}" {tmp_path}/.weir-*/shapes.h\nexec cc "$@" -O0\n')
    compiler.chmod(0o755)
    env = {"CC": str(compiler), "CFLAGS": SANITIZERS, "TMPDIR": str(tmp_path)}
    error = refusal("run", SHAPES, *input_flags(tmp_path, [PICTURE]), "-o", out, "--target=c", env=env)
    assert "AddressSanitizer" in error


def test_leaves_no_temporary_files(tmp_path, pair, out):
    temporary = tmp_path / "it's $(temporary)"
    temporary.mkdir()
    command = ["run", pair, *input_flags(tmp_path, [X, Y]), "-o", out]
    succeed(*command, env={"TMPDIR": str(temporary)})
    refusal(*command, env={"TMPDIR": str(temporary), "CC": "false"})
    assert not list(temporary.iterdir())
