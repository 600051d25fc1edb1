"""The RAM that real models are promised on a Cortex-M4, and their outputs within it."""

from pathlib import Path

import numpy as np
import pytest

from microcontrollers.boards import bench
from support.weir import compile_model, run, shared_models

KIB = 1024
STACK_LIMIT = 512


def assert_stored_outputs(folder: Path, *flags: str) -> None:
    case = folder / "cases" / "0"
    (output,) = run(folder / "model.tflite", [np.load(case / "input_0.npy")], *flags)
    np.testing.assert_array_equal(output, np.load(case / "output_0.npy"))


@pytest.mark.parametrize(
    ("name", "io", "budget"),
    [
        ("kws_int8", "shared", 6 * KIB),
        ("resnet8_int8", "shared", 15 * KIB),
        ("person_detect_int8", "shared", 16 * KIB),
        ("vww_int8", "shared", 32 * KIB),
        ("vww_int8", "stream", 14 * KIB),
    ],
)
def test_fits_with_its_stack(name: str, io: str, budget: int) -> None:
    folder = shared_models() / "tflite" / name
    flags = ["--io", io, "--ram", str(budget - STACK_LIMIT)]
    figures = bench(folder / "model.tflite", "cortex-m4", *flags)
    assert figures["stack_bytes"] < STACK_LIMIT
    assert figures["ram_bytes"] + figures["stack_bytes"] <= budget
    assert_stored_outputs(folder, "--target", "cortex-m4", *flags)


def test_mobilenet_v2_runs_in_128_kib_with_nothing_recomputed(tmp_path: Path) -> None:
    folder = shared_models() / "tflite" / "mobilenet_v2_1.0_224_int8"
    arrays = sum(np.load(path).nbytes for path in (folder / "cases" / "0").glob("*.npy"))
    flags = ["--target", "cortex-m4", "--ram", str(128 * KIB + arrays)]
    manifest = compile_model(folder / "model.tflite", tmp_path, *flags)
    assert manifest["workspace_bytes"] <= 128 * KIB
    assert manifest["recomputed_macs"] == 0
    assert_stored_outputs(folder, *flags)


def test_mobilenet_v2_needs_at_most_96_kib(tmp_path: Path) -> None:
    model = shared_models() / "tflite" / "mobilenet_v2_1.0_224_int8" / "model.tflite"
    assert compile_model(model, tmp_path, "--target", "cortex-m4", "--ram", "min")["workspace_bytes"] <= 96 * KIB
