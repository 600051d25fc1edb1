"""The examples that CMake builds."""

import re
import subprocess

from support.cmake import cmake, configure
from support.weir import ROOT


def test_two_models_share_a_workspace(tmp_path):
    configure(ROOT / "examples/two-models", tmp_path, "-DCMAKE_C_FLAGS=-Wall -Wextra -Wpedantic -Werror")
    cmake("--build", tmp_path)
    sizes, _, clean = subprocess.check_output([tmp_path / "two_models"], text=True).splitlines()
    shared, *needs = map(int, re.findall(r"\d+", sizes))
    assert shared == max(needs) < sum(needs)
    assert clean.startswith("clean: square")


def test_firmware_tells_shapes_from_a_streamed_camera(tmp_path):
    flags = "--toolchain=cortex-m4.cmake", "-DCMAKE_COMPILE_WARNING_AS_ERROR=ON"
    configure(ROOT / "examples/camera", tmp_path, *flags)
    assert "the camera was lost circle square triangle cross" in cmake("--build", tmp_path, "--target", "run")
