"""Calling a weir.Model."""

import pickle
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import weir
from support.compare import assert_same
from support.onnx_models import OnnxModel, reference
from support.package import require_package
from support.weir import ROOT

require_package()


class Foreign:
    """An array of another library: it has only DLPack."""

    def __init__(self, array):
        self.__dlpack_device__ = array.__dlpack_device__
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """Its file, its inputs, and onnxruntime's outputs."""
    model = OnnxModel()
    hidden = model.op("Relu", model.conv(model.input(1, 1, 9, 7), 1, 4, pads=[1, 1, 1, 1]))
    outputs = [model.conv(hidden, 4, 2), model.op("Neg", model.input(3, dtype=np.int32))]
    path = model.save(tmp_path_factory.mktemp("network"), outputs)
    return path, model.inputs, reference(path, model.inputs)


def check(outputs, expected):
    assert type(outputs) is tuple
    assert_same(list(outputs), expected, ["first", "second"])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"target": "c", "io": "shared", "ram": "min", "hook": True},
        {"target": "c", "io": "stream", "weights": "extern", "ram": 4096, "name": "weir_glue"},
    ],
)
def test_every_form_of_the_entry_agrees_with_onnxruntime(network, options):
    path, inputs, expected = network
    check(weir.compile(path, **options)(*inputs), expected)


def test_a_target_file_with_several_memories(network, tmp_path):
    path, inputs, expected = network
    memory = '[[memory]]\nname = "{}"\nholds = "tensors"\nsize = {}\nbandwidth = {}\n'
    board = tmp_path / "board.toml"
    board.write_text('format = 1\nextends = "c"\n' + memory.format("fast", 2048, 4) + memory.format("slow", 9000, 1))
    model = weir.compile(path, target=board)
    assert model.manifest["other_workspaces"][0]["bytes"] > 0
    check(model(*inputs), expected)


def misaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def strided(array):
    return np.repeat(array, 2, axis=-1)[..., ::2]


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


@pytest.mark.parametrize(
    "form", [Foreign, misaligned, strided, read_only, np.asfortranarray, lambda array: Foreign(strided(array))]
)
def test_takes_arrays_in_any_form(network, form):
    path, inputs, expected = network
    check(weir.compile(path)(*map(form, inputs)), expected)


@pytest.fixture(scope="module")
def total(tmp_path_factory):
    """It sums 4 MiB."""
    model = OnnxModel()
    model.op("ReduceSum", model.input(1024, 1024))
    return weir.compile(model.save(tmp_path_factory.mktemp("total")))


@pytest.mark.parametrize(("form", "copies"), [(np.asarray, 0), (Foreign, 0), (read_only, 0), (np.transpose, 1)])
def test_copies_only_what_is_not_dense(total, form, copies):
    array = np.ones((1024, 1024), np.float32)
    given = form(array)
    tracemalloc.start()
    (result,) = total(given)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (result.item(), peak // array.nbytes) == (array.size, copies)


def test_another_thread_runs_during_a_call(total):
    """With so long an interval, a thread gets the GIL only if its holder lets go."""
    array = np.ones((1024, 1024), np.float32)
    go, ran = threading.Event(), []
    thread = threading.Thread(target=lambda: go.wait() and ran.append(True))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread.start()
        go.set()
        assert any(total(array) and ran for _ in range(10_000))
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_threads_call_one_model_at_once():
    model = weir.compile(ROOT / "examples/demo/shapes.onnx", target="c")
    pictures = list(np.random.default_rng(0).random((200, 1, 1, 64, 64), np.float32))
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(model, pictures)), list(map(model, pictures)))


def test_keeps_no_reference_to_an_input_or_output(network):
    path, inputs, _ = network
    model = weir.compile(path)
    before = sys.getrefcount(inputs[0])
    output = model(*inputs)[0]
    with pytest.raises(TypeError):
        model(inputs[0], None)
    after, of_output = sys.getrefcount(inputs[0]), sys.getrefcount(output)
    assert (after, of_output) == (before, 2)


def test_every_kind_of_element_with_scalars_and_empty_arrays(tmp_path):
    model = OnnxModel()
    dtypes = [np.bool_, np.uint8, np.int64, np.float16, np.float64, ml_dtypes.bfloat16]
    for array in [*(np.arange(3).astype(dtype) for dtype in dtypes), np.array(5, np.int16), np.ones((0, 2), "f")]:
        model.op("Identity", model.input_of(array))
    compiled = weir.compile(model.save(tmp_path))
    for ours, theirs in zip(compiled(*model.inputs[:-2], np.int16(5), model.inputs[-1]), model.inputs, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    with pytest.raises(TypeError, match=r"input 5 \('x5'\) must be bfloat16, not float16"):
        compiled(*model.inputs[:5], model.inputs[3], *model.inputs[6:])


def test_each_model_has_its_own_state(tmp_path):
    model = OnnxModel()
    carried = model.op("Add", model.input(1), model.input(1))
    path = model.save(tmp_path, [carried, model.op("Neg", carried)])
    first, second = (weir.compile(path, state={"x1": carried}) for _ in range(2))
    one = np.float32([1])
    assert [each(one)[0].item() for each in (first, first, second, first)] == [-1, -2, -1, -3]
    first.reset()
    assert [each(one)[0].item() for each in (first, second)] == [-1, -2]


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        (lambda x, n: (x,), TypeError, r"each of the inputs \['x0', 'x1'\], but was given 1"),
        (lambda x, n: (x, n.astype(np.float32)), TypeError, r"input 1 \('x1'\) must be int32, not float32"),
        (lambda x, n: (x, Foreign(n.astype(np.uint32))), TypeError, "must be int32, not uint32"),
        (lambda x, n: (x.astype(">f4"), n), TypeError, "must be float32, not >f4"),
        (lambda x, n: (x, n.tolist()), TypeError, "must be a NumPy or DLPack array, not list"),
        (lambda x, n: (x[0], n), ValueError, r"input 0 \('x0'\) must have the shape \(1, 1, 9, 7\), not \(1, 9, 7\)"),
        (lambda x, n: (x.reshape(1, 1, 7, 9), n), ValueError, "must have the shape"),
    ],
)
def test_wrong_arguments_are_named(network, change, kind, message):
    path, inputs, _ = network
    with pytest.raises(kind, match=message):
        weir.compile(path)(*change(*inputs))


def test_code_for_another_machine_cannot_be_called_or_pickled(network):
    path, inputs, _ = network
    model = weir.compile(path, target="cortex-m4")
    with pytest.raises(weir.Error, match="does not run code for the target cortex-m4"):
        model(*inputs)
    with pytest.raises(TypeError, match=r"call weir\.compile again"):
        pickle.dumps(model)
