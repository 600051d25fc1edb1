"""--packed, called through apache-tvm-ffi and checked against its header."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tvm_ffi

from cascades.test_warnings import assert_no_warnings
from command_line.checks import printed, refusal
from memories.models import retrained
from support.compare import assert_same
from support.onnx_models import OnnxModel, reference
from support.weir import ROOT, compile_model

TVM_HEADERS = Path(tvm_ffi.__file__).parent / "include"


def load(path, *flags, linked=()):
    folder = path.parent
    manifest = compile_model(path, folder, "--packed", *flags)
    sources = [*manifest["sources"], *linked]
    printed("cc", "-O1", *manifest["cflags"], "-shared", "-fPIC", *sources, "-lm", "-o", "m.so", cwd=folder)
    return tvm_ffi.load_module(folder / "m.so"), manifest


def aligned(size, offset=0):
    block = np.zeros(size + 128, np.uint8)
    return block[-block.ctypes.data % 64 + offset :][:size]


def network(folder):
    model = OnnxModel()
    x = model.conv(model.op("Relu", model.conv(model.input(1, 3, 9, 6), 3, 8)), 8, 2)
    path = model.save(folder, [x, model.op("Not", model.input(dtype=np.bool_)), model.op("Neg", model.input(0, 2))])
    return path, model.inputs, reference(path, model.inputs)


def accumulator(folder):
    model = OnnxModel()
    total = model.op("Add", model.input(4), model.input(4))
    return model.save(folder, [model.op("Neg", total), total]), f"--state=x1={total}"


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    path, inputs, expected = network(tmp_path_factory.mktemp("packed"))
    return *load(path), inputs, expected


@pytest.mark.parametrize("flags", ["", "--io=shared --hook", "--weights=extern"])
def test_gives_the_models_outputs(tmp_path, flags):
    path, inputs, expected = network(tmp_path)
    module, manifest = load(path, *flags.split())
    if "weights" in manifest:
        inputs.append(aligned(manifest["weights_bytes"]))
        inputs[-1][:] = np.fromfile(tmp_path / manifest["weights"], np.uint8)
    size = manifest["workspace_bytes"]
    for workspace in ([], [aligned(size)], [aligned(size + 63, 1)]):
        outputs = [np.zeros_like(array) for array in expected]
        module.model(*inputs, *outputs, *workspace)
        assert_same(outputs, expected, ["image", "flag", "nothing"])
    outputs = [np.zeros_like(array) for array in expected]
    module.model(*map(tvm_ffi.from_dlpack, inputs + outputs))
    assert_same(outputs, expected, ["image", "flag", "nothing"])


def test_weights_of_another_build_are_refused(tmp_path):
    own, other = retrained(tmp_path)
    flags = "--weights=extern", "--io=shared"
    module, manifest = load(own, *flags)
    compile_model(other, tmp_path, *flags)
    weights, y = aligned(manifest["weights_bytes"]), np.full((64, 64), 7, np.float32)
    weights[:] = np.fromfile(tmp_path / "model.weights", np.uint8)
    with pytest.raises(ValueError, match="the weights are not this build's"):
        module.model(np.ones_like(y), weights, y)
    assert (y == 7).all()


def test_state_is_the_callers_or_fresh(tmp_path):
    module, manifest = load(*accumulator(tmp_path))
    x, y, state = np.ones(4, np.float32), np.zeros(4, np.float32), aligned(manifest["state_bytes"])
    for arguments, total in [([state], 1), ([state, aligned(manifest["workspace_bytes"])], 2), ([], 1), ([state], 3)]:
        module.model(x, y, *arguments)
        assert y.tolist() == [-total] * 4
    module.model_reset(state)
    module.model(x, y, state)
    assert y[0] == -1
    with pytest.raises(ValueError, match="the state starts at a misaligned"):
        module.model(x, y, aligned(200, 4))


@pytest.mark.parametrize(
    ("position", "change", "error", "message"),
    [
        (0, lambda x: 3, TypeError, r'argument 0 \(input "x0"\) is no tensor; it must be float32 1x3x9x6'),
        (0, lambda x: x.astype(np.int32), TypeError, "argument 0 .* wrong element type"),
        (1, lambda x: x.astype(np.uint8), TypeError, "argument 1 .* must be bool"),
        (0, lambda x: x[0], ValueError, "argument 0 .* wrong shape"),
        (3, lambda y: y.reshape(1, 2, 2, 5), ValueError, r"argument 3 \(output .* wrong shape"),
        (0, np.asfortranarray, ValueError, "argument 0 .* wrong strides"),
        (0, lambda x: aligned(x.nbytes, 2).view(np.float32).reshape(x.shape), ValueError, "argument 0 .* misaligned"),
        (6, lambda workspace: workspace[:-1], ValueError, "the workspace has the wrong shape"),
    ],
)
def test_names_the_wrong_argument(loaded, position, change, error, message):
    module, manifest, inputs, expected = loaded
    arguments = [*inputs, *map(np.zeros_like, expected), aligned(manifest["workspace_bytes"])]
    arguments[position] = change(arguments[position])
    with pytest.raises(error, match=message):
        module.model(*arguments)
    assert not arguments[3].any()


def test_refuses_the_wrong_count_and_overlaps(loaded):
    module, _, inputs, expected = loaded
    with pytest.raises(TypeError, match=r"takes 3 input\(s\), 3 output\(s\), and then optionally the workspace"):
        module.model(*inputs)
    with pytest.raises(ValueError, match=r"argument 3 .* overlaps argument 0"):
        module.model(*inputs, inputs[0].ravel()[:20].reshape(expected[0].shape), *map(np.zeros_like, expected[1:]))


@pytest.mark.parametrize("target", ["c", "cuda"])
def test_from_tvms_own_types(tmp_path, target):
    path, state = accumulator(tmp_path)
    (source,) = compile_model(path, tmp_path, "--packed", state, "--target", target)["sources"]
    includes = [f"-I{folder}" for folder in (tmp_path, TVM_HEADERS, ROOT / "tests/program/gpu/fake_cuda")]
    caller = [f"-DDEVICE={'kDLCUDA' if target == 'cuda' else 'kDLCPU'}", Path(__file__).with_name("caller.cpp")]
    printed("c++", "-std=c++17", *includes, *caller, "-x", "c++", source, "-o", "caller", cwd=tmp_path)
    assert printed(tmp_path / "caller").splitlines() == [
        "-2 -3 -4 -5",
        *(["the stream of device 0"] if target == "cuda" else []),
        'ValueError: argument 1 (output "Neg_1") is on the wrong device; all must be on '
        + ("one CUDA device" if target == "cuda" else "the CPU"),
    ]


def test_builds_cleanly_whatever_the_names(tmp_path):
    model = OnnxModel()
    x = model.input(3)
    model.graph.input[0].name = name = x + '"%s%n\\??/\n*/é'
    path = model.save(tmp_path, [model.op("Neg", name)])
    assert_no_warnings(path, "--packed", "--target=c")
    with pytest.raises(TypeError, match="x0'%s%n"):
        load(path)[0].model(1, 2)


def test_cuda_builds_cleanly(tmp_path):
    if not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    path, state = accumulator(tmp_path)
    compile_model(path, tmp_path, "--packed", state, "--target=cuda")
    printed("nvcc", "-Werror=all-warnings", "-Xcompiler=-Wall,-Wextra,-Werror", "-c", "model.cu", cwd=tmp_path)


@pytest.mark.parametrize("flag", ["--io=stream", "--target=opencl"])
def test_refuses_what_it_cannot_serve(tmp_path, flag):
    assert "--packed cannot" in refusal("compile", accumulator(tmp_path)[0], "-o", tmp_path / "out", "--packed", flag)
