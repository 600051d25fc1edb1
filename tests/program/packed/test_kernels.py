"""Users' kernels for custom operators and for single nodes."""

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import helper

from cascades.test_warnings import assert_no_warnings
from command_line.checks import printed, refusal
from packed.test_entry import load
from support.compare import assert_same
from support.onnx_models import OnnxModel, reference
from support.tflite_models import TfliteModel, Value
from support.weir import compile_model, run, succeed, weir

# y = x * gain + offsets[last index], and the number of dimensions as a second output. It checks all that it is given.
SCALE = """
#include "weir_packed.h"
#define TENSOR(k) (arguments[k].as.tensor)

int scale(void *handle, const weir_any *arguments, int32_t count, weir_any *result) {
  if (handle || count != 5 || result->type_index != WEIR_NONE) return 1;
  for (int k = 0; k < count; ++k) {
    const weir_tensor *tensor = TENSOR(k);
    int64_t stride = 1;
    if (arguments[k].type_index != WEIR_TENSOR || arguments[k].zero_padding || tensor->byte_offset) return 2;
    if (tensor->device.device_type != WEIR_CPU || tensor->device.device_id || tensor->dtype.lanes != 1) return 3;
    for (int axis = tensor->ndim; axis-- > 0; stride *= tensor->shape[axis]) {
      if (tensor->strides[axis] != stride) return 4;
    }
  }
  const float gain = *(const float *)TENSOR(1)->data, *x = (const float *)TENSOR(0)->data;
  if (gain < 0) return 42;
  if (TENSOR(2)->dtype.code != WEIR_INT || TENSOR(2)->dtype.bits != 64) return 5;
  for (int i = 0; i < TENSOR(0)->shape[0] * TENSOR(0)->shape[1]; ++i) {
    ((float *)TENSOR(3)->data)[i] = x[i] * gain + (float)((const int64_t *)TENSOR(2)->data)[i % TENSOR(2)->shape[0]];
  }
  *(int32_t *)TENSOR(4)->data = TENSOR(0)->ndim;
  return 0;
}
"""

# For int8 rows [1, 3, W, C]: the largest of each column, divided by the first byte of the options.
TALLEST = """
#include "weir_packed.h"

int tallest(void *handle, const weir_any *arguments, int32_t count, weir_any *result) {
  const weir_tensor *x = arguments[0].as.tensor;
  const int8_t *rows = (const int8_t *)x->data;
  (void)handle, (void)result;
  if (count != 4 || x->shape[1] != 3) return 1;
  for (int i = 0; i < x->strides[1]; ++i) {
    int8_t most = rows[i];
    for (int k = 1; k < 3; ++k) if (rows[k * x->strides[1] + i] > most) most = rows[k * x->strides[1] + i];
    ((int8_t *)arguments[3].as.tensor->data)[i] = most / *(const uint8_t *)arguments[1].as.tensor->data;
  }
  return 0;
}
"""

# Reverses the floats of the first argument into the last, as far as that is long, and fails on a first one of -1.
REVERSE = """\ufeff#include <math.h>
#include "weir_packed.h"

int reverse(void *handle, const weir_any *arguments, int32_t count, weir_any *result) {
  const weir_tensor *x = arguments[0].as.tensor, *y = arguments[count - 1].as.tensor;
  const float *end = (const float *)x->data + x->shape[0];
  (void)handle, (void)result;
  for (int i = 0; i < y->shape[0]; ++i) ((float *)y->data)[i] = end[-1 - i % x->shape[0]];
  return y->shape[0] > 0 && *(const float *)x->data == -1 ? -1 : 0;
}"""

FUNCTIONS = """
extern func elsewhere(x: const f32[3], y: f32[3]) packed elsewhere

func roomy(x: const f32[3], y: f32[3]) {
  allocate spare: f32[9] {
    for i in 0..3 { spare[i] = x[i] }
    for i in 0..3 { y[i] = spare[2 - i] }
  }
}

const weights: f32[3] = [1.0, 10.0, 100.0]

func reverse(x: const f32[3], y: f32[3]) { for i in 0..3 { y[i] = x[2 - i] * weights[i] } }

func sums(x: const f32[4, 3], axes: const i64[1], y: f32[4]) {
  for parallel row in 0..4 {
    allocate line: f32[3] {
      view all: const f32[12] = x
      call reverse(all[row * 3], line)
      y[row] = line[0] + line[1] + line[2]
    }
  }
}

func difference(x: const f32[2, 2, 5], row: const i32[], y: f32[1, 2, 1, 5]) {
  for c in 0..2 { for i in 0..5 { y[0, c, 0, i] = x[c, 1, i] - x[c, 0, i] + cast<f32>(row[]) } }
}
"""


def write(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


X = np.float32([1, 2, 3])


def parsed(folder, nodes, functions=""):
    """A model from `x` to `y` in ONNX's text, with a constant `c`, and the flag that makes my.R reverse."""
    text = f"""<ir_version: 9, opset_import: ["": 18, "my": 1]>
        g (float[3] x) => (float[?] y) <float[3] c = {{10, 20, 30}}, int64 n = {{3}}, bool yes = {{1}}> {{ {nodes} }}"""
    onnx.save(onnx.parser.parse_model(text + functions), folder / "model.onnx")
    return folder / "model.onnx", f"--kernel=my.R={write(folder, 'reverse.c', REVERSE)}"


def scaled(folder, gain=2.0, x=None):
    model = OnnxModel()
    given = model.input(4, 3)
    first = model.op("Relu", given) if x is None else x
    y, rank = model.multi_op("Scale", 2, first, domain="my", offsets=[1, 2, 3], gain=gain)
    model.graph.value_info.append(helper.make_tensor_value_info(y, onnx.TensorProto.FLOAT, ["batch", 3]))
    model.graph.value_info.append(helper.make_tensor_value_info(rank, onnx.TensorProto.INT32, []))
    path = model.save(folder, [model.op("Neg", y), rank])
    return path, model.inputs, f"--kernel=my.Scale={write(folder, 'scale.c', SCALE)}"


@pytest.mark.parametrize("flags", ["--io=shared --weights=extern", "--io=stream --hook", "--target=cortex-m4"])
def test_a_c_function_gets_complete_tensors_and_the_attributes(tmp_path, flags):
    path, inputs, kernel = scaled(tmp_path)
    expected = [-(np.maximum(inputs[0], 0) * 2 + np.float32([1, 2, 3])), np.array(2, np.int32)]
    assert_same(run(path, inputs, kernel, *flags.split(), sanitize=True), expected, ["y", "rank"])


def test_a_c_function_of_constants_runs_with_the_model(tmp_path):
    path, inputs, kernel = scaled(tmp_path, x=np.ones((1, 3), np.float32))
    assert run(path, inputs, kernel)[0].tolist() == [[-3, -4, -5]]


def test_a_status_reaches_the_caller(tmp_path):
    path, inputs, kernel = scaled(tmp_path, gain=-1.0)
    with pytest.raises(RuntimeError, match="stopped by a kernel, with the status 42"):
        load(path, kernel)[0].model(*inputs, np.zeros_like(inputs[0]), np.zeros((), np.int32))


def test_a_status_of_minus_one_is_told_though_the_kernel_raised_nothing(tmp_path):
    path, kernel = parsed(tmp_path, "y = my.R(x)")
    with pytest.raises(RuntimeError, match="stopped by a kernel, with the status -1"):
        load(path, kernel)[0].model(-X, X.copy())
    np.save(tmp_path / "x.npy", -X)
    done = weir("run", path, kernel, "--packed", "--target=cortex-m4", "--input", tmp_path / "x.npy", "-o", tmp_path)
    assert "the model returned the status -1\n" in done.stderr


def test_a_kernels_own_error_is_passed_on(tmp_path):
    (tmp_path / "in").mkdir()
    inner = write(tmp_path, "inner.weir", "func f(x: const f32[4], y: f32[4]) { for i in 0..4 { y[i] = x[i] } }")
    compile_model(inner, tmp_path / "in", "--packed")
    path, _ = parsed(tmp_path, "y = my.R(x)")
    module, _ = load(path, "--kernel=my.R=__tvm_ffi_inner", linked=["in/inner.c"])
    with pytest.raises(ValueError, match="wrong shape; it must be float32 4"):
        module.model(X, X.copy())


LOOP = "z = Loop(n, yes, c) <body = b (int64 i, bool go, float[3] v) => (bool o, float[3] w) { w = my.R(v) %s }>"


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        (LOOP % "o = Identity(go)" + "y = Add(z, x)", [31, 22, 13]),
        (
            LOOP % "d = Sub(w, c) s = ReduceMax<keepdims=0>(d) o = Cast<to=9>(s)" + "y = Add(z, x)",
            [11, 22, 33],
        ),
        ("e = Slice(x, none, none) r = my.R(e) y = Concat<axis=0>(r, x) none = Constant<value_ints=[0]>()", [1, 2, 3]),
        ("unused = my.R(x) y = Neg(x)", [-1, -2, -3]),
    ],
    ids=["a loop of constants", "a loop that it ends", "empty", "unused"],
)
def test_the_compiler_never_runs_a_c_function(tmp_path, nodes, expected):
    path, kernel = parsed(tmp_path, nodes)
    assert run(path, [X], kernel)[0].tolist() == expected


def test_ir_text_of_constants_need_not_fill_its_scratch(tmp_path):
    path, _ = parsed(tmp_path, "r = my.R(c) y = Add(r, x)")
    assert run(path, [X], f"--kernel=my.R={write(tmp_path, 'k.weir', FUNCTIONS)}:roomy")[0].tolist() == [31, 22, 13]


@pytest.mark.parametrize(("body", "length"), [("b = Concat<axis=0>(a, a)", 6), ("b = my.Unknown(a)", 3)])
def test_a_local_function_gives_the_shape_if_it_can(tmp_path, body, length):
    function = f'<domain: "my", opset_import: ["": 18, "my": 1]> R (a) => (b) {{ {body} }}'
    path, kernel = parsed(tmp_path, "y = my.R(x)", function)
    assert compile_model(path, tmp_path, kernel)["outputs"][0]["shape"] == [length]


def test_a_node_with_a_graph_is_refused(tmp_path):
    path, _ = parsed(tmp_path, LOOP % "o = Identity(go)" + "y = Add(z, x)")
    assert "a node that holds a graph" in refusal("compile", path, "--kernel=Loop=f", "-o", tmp_path / "out")


def test_a_tflite_scalar_is_no_unknown_shape(tmp_path):
    model = TfliteModel()
    x = model.input(3, dtype=np.float32)
    known, unknown = model.custom("Sums", [Value(0, (), x.dtype, None)] * 2, x, table=b"")
    model.graph.tensors[known.index].hasRank = True
    manifest = compile_model(model.save(tmp_path, [known, unknown]), tmp_path, "--kernel=Sums=f")
    assert [output["shape"] for output in manifest["outputs"]] == [[], [3]]


@pytest.mark.parametrize(("rows", "told"), [("2,0,1", True), ("2,0,1,2", False), ("2,0,1,4", True)])
def test_a_stride_that_does_not_suit_is_told(tmp_path, rows, told):
    model = OnnxModel()
    path = model.save(tmp_path, [model.op("MaxPool", model.input(1, 1, 7, 4), kernel_shape=[2, 2], strides=[2, 2])])
    done = weir("plan", path, "--kernel=MaxPool=f", f"--kernel-rows=MaxPool={rows}")
    assert (done.returncode, "check --kernel-rows" in done.stderr) == (0, told)


def test_two_models_share_a_kernel_in_c_and_cxx(tmp_path):
    path, kernel = parsed(tmp_path, "y = my.R(x)")
    for name in "ab":
        compile_model(path, tmp_path, kernel, "--packed", f"--name={name}", "--target=c")
    main = '#include "a.h"\n#include "b.h"\nfloat x[3] = {1, 2, 3}, y[3], z[3];\n'
    write(tmp_path, "main.c", main + "int main(void) { return a_run(x, y, 0) || b_run(y, z, 0) || z[0] != 1; }")
    languages = ["-xc", "main.c", "b.c", "a.kernel0.c", "-xc++", "a.c", "b.kernel0.c"]
    printed("cc", "-Wall", "-Wextra", "-Werror", *languages, "-o", "both", cwd=tmp_path)
    printed(tmp_path / "both")


def test_a_kernels_own_file_is_never_replaced(tmp_path):
    path, kernel = parsed(tmp_path, "y = my.R(x)")
    assert "would replace the input" in refusal("compile", path, kernel, "--name=reverse", "-o", tmp_path)
    assert (tmp_path / "reverse.c").read_text() == REVERSE
    succeed("compile", path, kernel, "-o", tmp_path)
    assert (tmp_path / "model.kernel0.c").exists()
    succeed("compile", path, "--kernel=my.R=linked", "-o", tmp_path)
    assert not (tmp_path / "model.kernel0.c").exists()


def test_ir_text_calls_a_packed_function_whatever_its_parameters_are_named(tmp_path):
    text = "extern func f(reverse: const f32[3], y: f32[3]) packed reverse\n"
    path = write(tmp_path, "model.weir", text + "func g(x: const f32[3], y: f32[3]) { call f(x, y) }")
    assert "packed reverse" in succeed("opt", path, "--pass=simplify")
    write(tmp_path, "reverse.c", REVERSE)
    y = np.zeros_like(X)
    load(path, linked=["reverse.c"])[0].model(X, y)
    assert y.tolist() == [3, 2, 1]


TENSORS = """
extern func f(x: const f32[3], y: f32[3]) packed reverse
func inner(x: const tensor f32[3], y: tensor f32[3]) {
  allocate between: f32[3] {
    call f(x, between)
    between[0] = between[0] + 10.0 * x[1]
    call f(between, y)
    y[0] = -y[0]
  }
}
func g(x: const f32[3], y: f32[3]) { call inner(x, y) }
"""


def test_tensors_pass_through_a_function_and_the_result_of_the_pass_compiles(tmp_path):
    path = write(tmp_path, "model.weir", succeed("opt", write(tmp_path, "in.weir", TENSORS), "--pass=packed-calls"))
    assert_no_warnings(path, "--target=c")
    write(tmp_path, "reverse.c", REVERSE)
    y = np.zeros_like(X)
    load(path, linked=["reverse.c"])[0].model(X, y)
    assert y.tolist() == [-1, 2, 23]


def test_a_tensor_needs_no_packed_function(tmp_path):
    text = "func g(x: const f32[3], y: f32[3]) { view t: const tensor f32[2] = x[1]  for i in 0..3 { y[i] = t[1] } }"
    assert run(write(tmp_path, "model.weir", text), [X], sanitize=True)[0].tolist() == [3, 3, 3]


def test_a_symbol_is_left_to_the_linker_and_a_guess_is_told(tmp_path):
    path, _, _ = scaled(tmp_path)
    assert_no_warnings(path, "--kernel=my.Scale=elsewhere", "--target=c")
    done = weir("compile", path, "--kernel=my.Scale=elsewhere", "-o", tmp_path)
    assert "leaves the shape of output 0 open, so it is taken to be float32 4x3" in done.stderr


@pytest.mark.parametrize("target", ["host", "opencl"])
def test_ir_text_overrides_one_node(tmp_path, target):
    model = OnnxModel()
    x = model.input(4, 3)
    outputs = [model.op("ReduceSum", x, [1]), model.op("ReduceSum", x, [1])]
    path = model.save(tmp_path, outputs)
    kernel = f"--kernel={outputs[1]}={write(tmp_path, 'k.weir', FUNCTIONS)}:sums"
    expected = [reference(path, model.inputs)[0], model.inputs[0] @ np.float32([[100], [10], [1]])]
    assert_same(run(path, model.inputs, kernel, "--target", target, sanitize=target == "host"), expected, outputs)


def test_ir_text_by_rows_with_a_stride(tmp_path):
    model = OnnxModel()
    path = model.save(tmp_path, [model.op("Difference", model.op("Abs", model.input(1, 2, 7, 5)), domain="my")])
    flags = [f"--kernel=my.Difference={write(tmp_path, 'k.weir', FUNCTIONS)}"]
    x = np.pad(abs(model.inputs[0]), [(0, 0), (0, 0), (0, 1), (0, 0)])
    expected = x[:, :, 1::2] - x[:, :, ::2] + np.arange(4, dtype=np.float32)[:, None]
    assert_same(
        run(path, model.inputs, *flags, "--kernel-rows=my.Difference=2,0,1,2", sanitize=True), [expected], ["y"]
    )


def test_only_the_axis_of_rows_may_be_open(tmp_path):
    model = OnnxModel()
    x = model.input_of(model.weights(1, 2, 5, 5), [1, 2, "n", 5])
    path = model.save(tmp_path, [model.op("Difference", x, domain="my")])
    flags = [f"--kernel=my.Difference={write(tmp_path, 'k.weir', FUNCTIONS)}", "--dim=n=1..9"]
    padded = np.pad(model.inputs[0], [(0, 0), (0, 0), (0, 1), (0, 0)])
    expected = padded[:, :, 1::2] - padded[:, :, ::2] + np.arange(3, dtype=np.float32)[:, None]
    assert_same(
        run(path, model.inputs, *flags, "--kernel-rows=my.Difference=2,0,1,2", sanitize=True), [expected], ["y"]
    )
    assert "(my.Difference): a kernel takes fixed shapes" in refusal("compile", path, *flags, "-o", tmp_path / "out")


def test_a_tflite_operator_is_in_a_cascade_on_a_microcontroller(tmp_path):
    model = TfliteModel()
    wide = model.conv(model.input(1, 40, 12, 2), 16)
    (tall,) = model.custom("Tallest", [Value(0, wide.shape, wide.dtype, wide.affine)], wide, table=b"\x02")
    path = model.save(tmp_path, [model.conv(tall, 2)])
    flags = [f"--kernel=Tallest={write(tmp_path, 'tallest.c', TALLEST)}", "--kernel-rows=Tallest=1,1,1", "--ram=min"]
    assert compile_model(path, tmp_path, *flags, "--target=cortex-m4")["workspace_bytes"] < 40 * 12 * 16 // 3

    cascaded = run(path, model.inputs, *flags, "--target=cortex-m4")
    *layered, x, y = run(
        path, model.inputs, *flags, f"--tensor=#{wide.index}", f"--tensor=#{tall.index}", sanitize=True
    )
    padded = np.pad(x, [(0, 0), (1, 1), (0, 0), (0, 0)], constant_values=wide.affine[1])
    most = np.maximum.reduce([padded[:, k : k + 40] for k in range(3)])
    assert_same([*cascaded, y], [*layered, np.trunc(most / 2).astype(np.int8)], ["output", "the kernel's"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "(my.Scale): this operator is not supported"),
        ("--kernel=my.Scal=f", 'the model has no node or operator "my.Scal"'),
        ("--kernel=my.Scale=f();", '"f();" is not a C identifier'),
        ("--kernel=my.Scale=k.cpp:f", "is not SYMBOL, FILE.c"),
        ("--kernel=my.Scale=scale.c:absent", "scale.c has no function absent"),
        ("--kernel=my.Scale=model_run", "a kernel cannot be named model_run"),
        ("--kernel=my.Scale=weir_extents", "a kernel cannot be named weir_extents"),
        ("--kernel=my.Scale=k.weir:elsewhere", "function elsewhere is external"),
        ("--kernel=my.Scale=absent.c", "absent.c"),
        ("--kernel=my.Scale=k.weir:absent", "k.weir: there is no function absent"),
        (
            "--kernel=my.Scale=k.weir:sums",
            "must take (x0: const f32[4, 3], x1: const f32[], x2: const i64[3], y0: f32[",
        ),
        ("--kernel=my.Scale=f --target=cuda", "a GPU cannot call"),
        ("--kernel=my.Scale=f --kernel-rows=my.Scale=2,0,0", "along axis 2, but its first input is 4x3"),
        ("--kernel=my.Scale=f --kernel-rows=my.Scale=0,0,0", "its outputs must all have that axis"),
        ("--kernel-rows=my.Scale=0,0,0", 'there is no --kernel for "my.Scale"'),
    ],
)
def test_refusals(tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, "k.weir", FUNCTIONS)
    assert message in refusal("compile", scaled(tmp_path)[0], "-o", tmp_path / "out", *flags.split())
    assert not (tmp_path / "out").exists()
