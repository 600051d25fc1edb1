import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from command_line.checks import printed, refusal
from support.compare import assert_same
from support.onnx_models import OnnxModel
from support.tflite_models import TfliteModel, options
from support.weir import WEIR, compile_model, run, succeed

MIB = 1 << 20

# A child inherits the peak of the process that starts it, so that must be a small one.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def peak_bytes(*args: str | Path) -> int:
    return int(printed(sys.executable, "-S", "-c", MEASURE, WEIR, *args)) << (0 if sys.platform == "darwin" else 10)


def sparse_chain(folder: Path, layers: int, width: int) -> tuple[Path, np.ndarray, np.ndarray]:
    """MatMuls with external data that is mostly holes. Gives the model, an input, and the output for that.

    Each matrix takes elements 0 and -1 to each other's places, and adds the layer's number to the second's factor."""
    model = OnnxModel()
    y = model.input(1, width)
    expected = np.zeros((1, width), np.float32)
    first, last = model.inputs[0][0, [0, -1]]
    size = 4 * width * width
    with (folder / "data").open("wb") as file:
        file.truncate(layers * size)
        for k in range(layers):
            weights = model.graph.initializer.add(name=f"w{k}", data_type=onnx.TensorProto.FLOAT, dims=[width, width])
            weights.data_location = onnx.TensorProto.EXTERNAL
            weights.external_data.add(key="location", value="data")
            weights.external_data.add(key="offset", value=str(k * size))
            for position, factor in (width - 1, 1), ((width - 1) * width, 1 + k):
                file.seek(k * size + 4 * position)
                file.write(np.float32(factor).tobytes())
            first, last = last * (1 + k), first
            y = model.op("MatMul", y, weights.name)
    expected[0, [0, -1]] = first, last
    return model.save(folder, [y]), model.inputs[0], expected


def dense_chain(folder: Path, kind: str) -> Path:
    """48 MiB of weights."""
    if kind == "external":
        return sparse_chain(folder, 12, 1024)[0]
    matrices = (np.full((1024, 1024), 0.3 + k, np.float32) for k in range(12))
    if kind == "tflite":
        lite = TfliteModel()
        value = lite.input(1, 1024, dtype=np.float32)
        for weights in matrices:
            table = options("FullyConnected")
            value = lite.op("FULLY_CONNECTED", value, lite.constant(weights), None, table=table, shape=(1, 1024))
        return lite.save(folder, [value])
    model = OnnxModel()
    y = model.input(1, 1024)
    for weights in matrices:
        y = model.op("MatMul", y, model.op("Transpose", weights) if kind == "transposed" else weights)
    return model.save(folder, [y])


@pytest.mark.parametrize(
    ("kind", "place", "copies"),
    [("external", "source", 1), ("onnx", "extern", 1), ("tflite", "extern", 1), ("transposed", "extern", 2)],
)
def test_compiling_holds_only_the_packed_weights_and_any_that_it_computed(tmp_path, kind, place, copies):
    model = dense_chain(tmp_path, kind)
    assert peak_bytes("compile", model, f"--weights={place}", "-o", tmp_path / "out") < (48 * copies + 36) * MIB
    assert peak_bytes("plan", model) < (48 * (copies - 1) + 36) * MIB


@pytest.mark.parametrize(("size", "message"), [(0, "was cut short"), (9 * MIB, "data: it changed while Weir was")])
def test_data_that_changes_during_a_compile_is_an_error(tmp_path, size, message):
    model, _, _ = sparse_chain(tmp_path, 2, 1024)
    schedule = succeed("opt", model, "--pass=cascade")
    pipe = tmp_path / "schedule"
    os.mkfifo(pipe)
    command = [WEIR, "compile", model, f"--schedule={pipe}", "-o", tmp_path / "out"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as compiler:
        with pipe.open("w") as file:  # Weir opens it once it has imported the model.
            os.truncate(tmp_path / "data", size)
            file.write(schedule)
        errors = compiler.communicate()[1]
    assert compiler.returncode == 1
    assert errors.startswith("error: ")
    assert message in errors
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("layers", "width", "flags", "message"),
    [
        (10, 8192, [], "the limit for those in C source is 2000.0 MiB; --weights extern"),
        (10, 8192, ["--weights=extern", "--target=cortex-m4"], "the target cortex-m4 reaches only 2 GiB"),
        (10, 8192, ["--weights=extern", "--target=opencl"], "the target opencl reaches only 2 GiB"),
        (1, 24000, ["--weights=extern"], 'tensor "w0": a tensor of shape 24000x24000 is larger than 2 GiB'),
    ],
)
def test_too_many_weights_are_refused(tmp_path, layers, width, flags, message):
    model, _, _ = sparse_chain(tmp_path, layers, width)
    assert message in refusal("compile", model, *flags, "-o", tmp_path / "out")


def test_a_run_maps_large_weights(tmp_path):
    model, x, expected = sparse_chain(tmp_path, 5, 2048)
    assert_same(run(model, [x], "--weights=extern", "--target=c"), [expected], ["y"])


@pytest.mark.skipif("WEIR_LARGE" not in os.environ, reason="needs 3 GiB of memory and of disk; `make large` runs it")
def test_weights_past_2_gib(tmp_path):
    model, x, expected = sparse_chain(tmp_path, 10, 8192)
    assert_same(run(model, [x], "--weights=extern", "--threads=2"), [expected], ["y"])

    folder = tmp_path / "out"
    assert peak_bytes("compile", model, "--weights=extern", "-o", folder) < 3072 * MIB
    size = (folder / "model.weights").stat().st_size
    (folder / "model.weights").unlink()
    assert 2500 * MIB < size == json.loads((folder / "model.json").read_text())["weights_bytes"]
    assert f"#define model_WEIGHTS_SIZE {size}\n" in (folder / "model.h").read_text()


def test_a_short_last_stripe_shares_the_packed_weights(tmp_path):
    model = OnnxModel()
    weights = model.weights(256, 256, spread=0.06)
    y = model.op("MatMul", model.input(13, 256), weights)
    path = model.save(tmp_path, [y])
    (tensor,) = re.findall(r"^ *(t\d+)", succeed("opt", path, "--pass=cascade", "--no-cascade"), re.MULTILINE)
    schedule = tmp_path / "schedule"
    schedule.write_text(f"schedule plain {{ rolling rows by 12 {{ {tensor} }} }}")
    for target in "c", "x86-avx2", "x86-avx512", "arm-neon":
        manifest = compile_model(path, tmp_path / target, f"--schedule={schedule}", f"--target={target}")
        assert manifest["constant_bytes"] < 1.1 * weights.nbytes, target
    model.check(tmp_path, f"--schedule={schedule}", outputs=[y])


def test_long_constants_get_sources_of_their_own(tmp_path):
    model = OnnxModel()
    rows = model.input_of(np.array([0, 777, -1]))
    for _ in range(3):
        # Letters are the bytes that a compiler reads fastest.
        model.op("Gather", model.random.integers(ord("a"), ord("z"), (22 << 10, 1024), np.uint8), rows)
    model.check(tmp_path)

    folder = tmp_path / "generated"
    manifest = compile_model(tmp_path / "model.onnx", folder)
    assert manifest["sources"] == ["model.c", "model.weights0.c", "model.weights1.c", "model.weights2.c"]
    assert (folder / "model.c").stat().st_size < 20_000

    small = OnnxModel()
    small.op("Relu", small.input(3))
    succeed("compile", small.save(tmp_path), "-o", folder)
    assert [path.name for path in folder.glob("*.c")] == ["model.c"]
