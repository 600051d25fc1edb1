"""The C compiler's flags do not change a model's answers. Those that would, stop the build and say why."""

import shutil
import subprocess

import numpy as np
import pytest

from support.onnx_models import OnnxModel
from support.tflite_models import TfliteModel, options, reference
from support.true_values import TrueModel, assert_true
from support.weir import compile_model, run, weir


@pytest.fixture(params=["gcc", "clang"])
def compiler(request, monkeypatch):
    if not shutil.which(request.param):
        pytest.skip(f"needs {request.param}")
    monkeypatch.setenv("CC", request.param)
    return request.param


def check_syntax(folder, *command):
    return subprocess.run([*command, "-fsyntax-only", "model.c"], cwd=folder, capture_output=True, text=True)


def sigmoid(folder, dtype=np.float32):
    model = OnnxModel()
    model.op("Sigmoid", model.input_of(np.linspace(-200, 200, 64, dtype=dtype)))
    return model.save(folder), model.inputs


@pytest.mark.parametrize("flag", ["-Ofast", "-ffast-math", "-ffinite-math-only"])
def test_fast_math_stops_the_build_of_a_float_model(tmp_path, compiler, flag):
    compile_model(sigmoid(tmp_path)[0], tmp_path, "--target=c")
    done = check_syntax(tmp_path, compiler, flag)
    assert done.returncode != 0 and "Add -fno-fast-math" in done.stderr
    assert check_syntax(tmp_path, compiler, flag, "-fno-fast-math").returncode == 0


def test_reassociation_is_refused_or_undone(tmp_path, compiler, monkeypatch):
    model = TrueModel()
    x = model.given(np.full((1, 1, 2, 100_000), 0.1))
    truths = [model.running_sum(x, 3), model.total(x, (3,))]
    flags = ["-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math"]
    compile_model(model.save(tmp_path), tmp_path, "--target=c")
    if compiler == "gcc":
        assert "Add -fno-fast-math" in check_syntax(tmp_path, compiler, *flags).stderr
        return
    monkeypatch.setenv("CFLAGS", " ".join(flags))
    assert_true(run(tmp_path / "model.onnx", model.inputs), truths)


@pytest.mark.parametrize("flags", ["-fno-honor-nans", "-ffast-math -fhonor-infinities"])
def test_clang_is_stopped_where_it_defines_no_macro(tmp_path, flags):
    if not shutil.which("clang"):
        pytest.skip("needs clang")
    done = weir("bench", sigmoid(tmp_path)[0], "--target=c", env={"CC": "clang", "CFLAGS": flags})
    assert done.returncode == 1 and "Add -fno-fast-math" in done.stderr


def test_an_integer_model_is_right_under_fast_math(tmp_path, compiler, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-Ofast")
    model = TfliteModel()
    model.softmax(model.dense(model.conv(model.input(1, 6, 6, 3), 8), 10))
    model.check(tmp_path)


@pytest.mark.parametrize("target", ["host", "c"])
def test_products_are_not_fused_into_sums(tmp_path, compiler, monkeypatch, target):
    monkeypatch.setenv("CFLAGS", "-march=native")
    model = TfliteModel()
    x = model.input(1, 30, 30, 8, dtype=np.uint8)
    model.op("RESIZE_BILINEAR", x, [50, 100], table=options("ResizeBilinear", halfPixelCenters=True))
    path = model.save(tmp_path)
    assert (run(path, model.inputs, f"--target={target}")[0] == reference(path, model.inputs)[0]).all()

    model = OnnxModel()
    scores = model.input_of(model.weights(16, 24, spread=1e12))
    path = model.save(tmp_path, [model.op("Softmax", model.op("Mul", scores, 0.3))])
    assert (run(path, model.inputs, f"--target={target}")[0].max(1) == 1).all()


def test_a_narrow_int_stops_the_build(tmp_path):
    if not shutil.which("clang"):
        pytest.skip("needs clang")
    compile_model(sigmoid(tmp_path)[0], tmp_path, "--target=c")
    assert (
        "needs an int of at least 32 bits"
        in check_syntax(tmp_path, "clang", "--target=msp430", "-ffreestanding").stderr
    )


def test_narrow_doubles_stop_the_build_of_a_float64_model(tmp_path):
    compile_model(sigmoid(tmp_path, np.float64)[0], tmp_path, "--target=c")
    assert check_syntax(tmp_path, "gcc").returncode == 0
    assert "needs_64_bit_doubles" in check_syntax(tmp_path, "gcc", "-fsingle-precision-constant").stderr
