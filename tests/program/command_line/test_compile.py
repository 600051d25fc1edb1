"""`weir compile`: its options, its manifest, and the generated files as a C or C++ program sees them."""

import os
import re
import shutil

import numpy as np
import pytest

from command_line.checks import contents, printed
from command_line.models import SHAPES, Y, sum_and_difference
from support.weir import compile_model, shared_models, succeed, weir

STRICT = ["-O2", "-Wall", "-Wextra", "-Werror"]


def test_writes_three_files_and_one_line(pair, out):
    summary = succeed("compile", pair, "-o", out)
    assert sorted(contents(out)) == ["pair.c", "pair.h", "pair.json"]
    assert re.fullmatch(r"wrote pair\.c, pair\.h, pair\.json to .*out: \d+ B of RAM, .*\n", summary)


def test_manifest(pair, out):
    manifest = compile_model(pair, out, "--target=c", "--name=Net", "--threads=1", "--weights=source")
    assert manifest == {
        "format": 1,
        "name": "Net",
        "target": "c",
        "io": "separate",
        "sources": ["Net.c"],
        "cflags": [],
        "inputs": [{"name": name, "dtype": "float32", "shape": [2, 3]} for name in ("x", "y")],
        "outputs": [{"name": name, "dtype": "float32", "shape": [2, 3]} for name in ("sum", "difference")],
        "workspace_bytes": 0,
        "state_bytes": 0,
        "ram_bytes": 4 * Y.nbytes,
        "constant_bytes": 0,
        "macs": 0,
        "recomputed_macs": 0,
    }


def test_manifest_of_a_quantized_model(out):
    manifest = compile_model(shared_models() / "tflite/kws_int8/model.tflite", out, "--io=shared")
    assert manifest["outputs"] == [
        {"name": "Identity", "dtype": "int8", "shape": [1, 12], "scale": 1 / 256, "zero_point": -128}
    ]
    assert (manifest["io"], manifest["ram_bytes"]) == ("shared", manifest["workspace_bytes"])
    assert manifest["macs"] == 2656768


def test_same_bytes_from_anywhere(tmp_path):
    succeed("compile", SHAPES, "-o", tmp_path / "first", "--target=x86-avx2")
    succeed("compile", shutil.copy(SHAPES, tmp_path), "-o", tmp_path / "second", "--target=x86-avx2")
    assert contents(tmp_path / "first") == contents(tmp_path / "second")


def test_cascades_save_ram(out):
    def ram(*flags):
        return compile_model(SHAPES, out, "--io=shared", *flags)["ram_bytes"]

    assert ram("--ram=MIN") <= ram() <= ram("--no-cascade")
    assert ram("--ram=min") < ram("--no-cascade") / 2


@pytest.mark.parametrize(
    ("spelling", "size"),
    [
        *((spelling, 20480) for spelling in ["20480", "20480B", "20k", "20K", "20KB", "20kb", "20KiB", "20 KiB"]),
        *((spelling, 1572864) for spelling in ["1.5M", "1.5MB", "1.5 mib", "1536k"]),
        ("27.9KiB", 28569),
    ],
)
def test_size_spellings(tmp_path, out, spelling, size):
    def fits(elements):
        model = sum_and_difference(tmp_path / "model.onnx", shape=[elements])
        return weir("compile", model, "-o", out, "--ram", spelling).returncode == 0

    # The model needs its four arrays of floats, and nothing else.
    assert fits(size // 16)
    assert not fits(size // 16 + 1)


def test_lone_batch_dimension_defaults_to_one_with_a_notice(tmp_path, out):
    done = weir("compile", sum_and_difference(tmp_path / "model.onnx", shape=["batch", 3]), "-o", out)
    assert done.returncode == 0
    assert done.stderr.startswith("notice: ")
    assert "48 B of RAM" in done.stdout


def test_input_names_may_hold_separators(tmp_path, out):
    model = sum_and_difference(tmp_path / "model.onnx", "serving:0=a", "b=c:1", ["rows", "columns"])
    np.save(tmp_path / "y.npy", Y)
    manifest = compile_model(model, out, "--shape", "serving:0=a=2x3", "--const", f"b=c:1={tmp_path}/y.npy")
    assert manifest["inputs"] == [{"name": "serving:0=a", "dtype": "float32", "shape": [2, 3]}]


@pytest.mark.parametrize(
    ("file", "name"),
    [
        (b"3d-pose.v2.onnx", "model_3d_pose_v2"),
        (b"my model's $(x).tflite", "my_model_s___x_"),
        (b"int", "int"),
        (b"caf\xe9\n\\.onnx", "caf___7ad1d475"),
    ],
)
def test_awkward_file_names(tmp_path, out, file, name):
    manifest = compile_model(sum_and_difference(tmp_path / os.fsdecode(file)), out)
    assert manifest["name"] == name
    printed("cc", "-std=c99", *STRICT, *manifest["cflags"], "-c", f"{name}.c", cwd=out)


@pytest.mark.parametrize(
    "names", [("*/ /*", 'a\n"b\\'), ("int", "workspace"), ("a.b", "a/b"), ("0", "??/"), ("{}%s", "größe")]
)
def test_awkward_tensor_names(tmp_path, out, names):
    manifest = compile_model(sum_and_difference(tmp_path / "model.onnx", *names), out)
    assert tuple(port["name"] for port in manifest["inputs"]) == names
    printed("cc", "-std=c99", *STRICT, *manifest["cflags"], "-c", "model.c", cwd=out)


def test_tensor_name_that_is_not_utf8(tmp_path, out):
    model = sum_and_difference(tmp_path / "model.onnx", "caf#")
    model.write_bytes(model.read_bytes().replace(b"caf#", b"caf\xe9"))
    assert compile_model(model, out)["inputs"][0]["name"] == "caf\N{REPLACEMENT CHARACTER}"


TWO_MODELS = """
#include <algorithm>
#include <cstdio>
#include "first.h"
#include "second.h"

static_assert(first_INPUT1_SIZE == 24 && second_OUTPUT0_SIZE == 24 && first_STATE_SIZE == 0);
alignas(64) static char workspace[std::max<size_t>(first_WORKSPACE_SIZE, second_WORKSPACE_SIZE)];

int main() {
  const float x[6] = {1, 2, 3, 4, 5, 6}, y[6] = {10, 10, 10, 10, 10, 10};
  float sum[6], difference[6];
  if (first_run(x, y, sum, difference, workspace) != 0) return 1;
  std::copy_n(sum, 6, second_input0(workspace));
  std::copy_n(difference, 6, second_input1(workspace));
  if (second_run(workspace) != 0) return 1;
  std::printf("%g %g", second_output0(workspace)[5], second_output1(workspace)[5]);
}
"""


def test_two_models_share_a_cpp_program_and_a_workspace(pair, out):
    compile_model(pair, out, "--name=first", "--target=c")
    compile_model(pair, out, "--name=second", "--target=c", "--io=shared")
    (out / "main.cpp").write_text(TWO_MODELS)
    printed("cc", "-std=c99", "-pedantic", *STRICT, "-c", "first.c", "second.c", cwd=out)
    printed("c++", "-std=c++17", *STRICT, "main.cpp", "first.o", "second.o", "-o", "main", cwd=out)
    assert printed(out / "main") == "12 20"
