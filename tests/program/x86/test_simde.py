"""AVX-512 code on a machine without it, which QEMU makes Weir see."""

import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support.compare import assert_same
from support.onnx_models import OnnxModel, reference
from support.weir import WEIR, input_flags

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64") or not Path("/usr/include/simde").is_dir(),
    reason="needs an x86 machine with qemu-user and SIMDe",
)


def weir_on_haswell(*args: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["qemu-x86_64", "-cpu", "Haswell", WEIR, *args, "--target=x86-avx512"], capture_output=True, text=True
    )


def test_floats_and_bytes_in_both_widths(tmp_path: Path) -> None:
    model = OnnxModel()
    for channels in (29, 8, 5):
        x = model.input(1, channels)
        model.op("Softmax", model.op("Where", model.op("Less", x, 0.5), model.op("Erf", x), model.op("Floor", x)))
        model.op("Cast", model.op("Mul", x, 100.0), to=6)
        weights = model.random.integers(-127, 128, (7, channels), np.int8)
        model.op("MatMulInteger", model.input(1, 7, dtype=np.int8), weights)
    path = model.save(tmp_path)
    done = weir_on_haswell("run", path, *input_flags(tmp_path, model.inputs), "-o", tmp_path)
    assert done.returncode == 0, done.stderr
    names = [output.name for output in model.graph.output]
    outputs = [np.load(tmp_path / f"output_{index}.npy") for index in range(len(names))]
    assert_same(outputs, reference(path, model.inputs), names)


def test_it_is_not_timed(tmp_path: Path) -> None:
    model = OnnxModel()
    model.op("Relu", model.input(4))
    done = weir_on_haswell("bench", model.save(tmp_path))
    assert done.returncode == 1
    assert "cannot run code for the target x86-avx512" in done.stderr
