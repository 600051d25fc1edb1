"""What an ONNX file may hold besides plain nodes: functions, data in other files, odd names, ports and constants."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import TensorProto, helper, numpy_helper

from command_line.models import LFS_POINTER
from support.compare import assert_same
from support.onnx_models import OnnxModel, reference
from support.weir import run, succeed, weir

X = np.array([[-2, 0.5, 3], [1, -1, 0]], np.float32)


def parsed(text: str, opset: int = 18) -> onnx.ModelProto:
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>\n{text}')


def saved(model: onnx.ModelProto, folder: Path) -> Path:
    path = folder / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return path


def check(model: onnx.ModelProto, folder: Path, inputs: list[np.ndarray], *flags: str) -> None:
    path = saved(model, folder)
    assert_same(run(path, inputs, *flags), reference(path, inputs), [port.name for port in model.graph.output])


def refusal(path: Path) -> str:
    done = weir("compile", path, "-o", path.parent / "out")
    assert done.returncode == 1, done.stderr
    return done.stderr


LOCAL = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'


def test_functions(tmp_path: Path) -> None:
    model = parsed(f"""
        main (float[2,3] x, bool c) => (float[2,3] y, float[2,3] t, float[2,3] u, float[2,3] v, float[2,3] w) {{
          t, y = local.Outer <slope = 0.5> (x)
          a, u = local.Outer (t)
          low = Constant <value = float {{-0.25}}> ()
          v = local.Bounded (a, low)
          b = local.Bounded (x)
          w = local.Chosen <slope = 3.0> (c, b)
        }}
        {LOCAL} Outer <slope: float = 2.0> (x) => (y, t) {{
          t = local.Inner <alpha: float = @slope> (x)
          y = local.Inner (t)
        }}
        {LOCAL} Inner <alpha> (t) => (x) {{ x = LeakyRelu <alpha: float = @alpha> (t) }}
        {LOCAL} Bounded (x, low) => (y) {{ y = Clip (x, low) }}
        {LOCAL} Chosen <slope> (c, x) => (y) {{
          y = If (c) <then_branch = a () => (float[2,3] p) {{ p = Elu <alpha: float = @slope> (x) }},
                      else_branch = b () => (float[2,3] q) {{ q = Neg (x) }}>
        }}""")
    check(model, tmp_path, [X, np.array(True)])


def test_function_overloads_and_opsets(tmp_path: Path) -> None:
    model = parsed("""
        main (float[1,2,3] x) => (float[1,2,3] a, float[1,2,3] b) { a = local.F:old (x)  b = local.F:new (x) }
        <domain: "local", overload: "old", opset_import: ["" : 11]> F (x) => (y) { y = Softmax (x) }
        <domain: "local", overload: "new", opset_import: ["" : 13]> F (x) => (y) { y = Softmax (x) }""")
    e = np.exp(X[None])
    assert_same(run(saved(model, tmp_path), [X[None]]), [e / e.sum(), e / e.sum(-1, keepdims=True)], ["a", "b"])


def test_recursion_is_refused(tmp_path: Path) -> None:
    model = parsed(f"""
        main (float[2] x) => (float[2] y) {{ y = local.F (x) }}
        {LOCAL} F (x) => (y) {{ y = local.G (x) }}
        {LOCAL} G (x) => (y) {{ y = local.F (x) }}""")
    assert "the function calls itself" in refusal(saved(model, tmp_path))


def test_unsupported_operators_are_found_at_any_depth(tmp_path: Path) -> None:
    model = parsed(f"""
        main (float[2] x, bool c) => (float[2] y) {{
          y = If (c) <then_branch = a () => (float[2] p) {{ p = local.F (x) }},
                      else_branch = b () => (float[2] q) {{ q = ImageDecoder (x) }}>
        }}
        {LOCAL} F (x) => (z) {{ z = Optional (x) }}
        {LOCAL} Unused (x) => (z) {{ z = StringSplit (x) }}""")
    message = refusal(saved(model, tmp_path))
    assert 'node "y" (If): node "p" (local.F): node "z" (Optional)' in message
    assert 'node "y" (If): node "q" (ImageDecoder)' in message
    assert "StringSplit" not in message


def external(name: str, **entries: object) -> TensorProto:
    tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=[3], data_location=TensorProto.EXTERNAL)
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def test_external_data(tmp_path: Path) -> None:
    values = np.arange(9, dtype=np.float32)
    (tmp_path / "real" / "data").mkdir(parents=True)
    values.tofile(tmp_path / "real" / "data" / "poids é.bin")
    (tmp_path / "real" / "link").symlink_to("data/poids é.bin")
    (tmp_path / "alias").symlink_to("real")
    model = parsed("main (float[2,3] x) => (float[2,3] y) { c = Constant <value = float {0}> () y = Sum (x, a, b, c) }")
    model.graph.initializer.append(external("a", location="data/poids é.bin", offset=12, length=12))
    model.graph.initializer.append(external("b", location="link"))
    model.graph.node[0].attribute[0].t.CopyFrom(external("", location="data/../link", offset=24))
    assert_same(run(saved(model, tmp_path / "alias"), [X]), [X + values.reshape(3, 3).sum(0)], ["y"])


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "../model-other/weights"}, "leads outside the model's folder"),
        ({"location": "{outside}/weights"}, "leads outside the model's folder"),
        ({"location": "file_link"}, "leads outside the model's folder"),
        ({"location": "folder_link/weights"}, "leads outside the model's folder"),
        ({"location": "pointer"}, '"pointer": it is a Git LFS pointer'),
        ({"location": "absent"}, '"absent", which cannot be read'),
        ({"location": "."}, "is not a file"),
        ({"location": "weights", "offset": 4}, "which has only 12"),
        ({"location": "weights", "offset": -4}, 'the offset of its data cannot be "-4"'),
        ({"location": "weights", "length": 2**62}, "which has only 12"),
        ({"location": "weights", "length": 8}, "takes 12 bytes, but there are 8"),
    ],
)
def test_bad_external_data(tmp_path: Path, entries: dict[str, object], message: str) -> None:
    inside, outside = tmp_path / "model", tmp_path / "model-other"
    for folder in (inside, outside):
        folder.mkdir()
        (folder / "weights").write_bytes(bytes(12))
    (inside / "pointer").write_text(LFS_POINTER)
    (inside / "file_link").symlink_to(outside / "weights")
    (inside / "folder_link").symlink_to(outside)
    model = parsed("main (float[3] x) => (float[3] y) { y = Add (x, w) }")
    model.graph.initializer.append(external("w", **{k: str(v).format(outside=outside) for k, v in entries.items()}))
    said = refusal(saved(model, inside))
    assert 'tensor "w"' in said
    assert message in said


def test_external_data_in_hugging_faces_cache(tmp_path: Path) -> None:
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main" / "onnx"
    snapshot.mkdir(parents=True)
    blobs.mkdir()
    for file in (blobs / "9ab2", tmp_path / "private"):
        X[0].tofile(file)
    (snapshot / "data").symlink_to("../../../blobs/9ab2")
    (snapshot / "astray").symlink_to("../../../private")
    path = snapshot / "model.onnx"
    path.symlink_to("../../../blobs/model.onnx")

    def refer_to(location: str) -> Path:
        model = parsed("main (float[2,3] x) => (float[2,3] y) { y = Add (x, w) }")
        model.graph.initializer.append(external("w", location=location))
        saved(model, blobs)
        return path

    assert_same(run(refer_to("data"), [X]), [X + X[0]], ["y"])
    succeed("verify", path, env={"PYTHON": sys.executable})
    for location in ("astray", "../../../blobs/9ab2", str(blobs / "9ab2")):
        assert "leads outside the model's folder" in refusal(refer_to(location))


def test_old_model_with_initializers_as_inputs(tmp_path: Path) -> None:
    model = parsed(
        """main (float[3] w, float[1,2,3] x) => (float[1,2,3] y, float[1,2,3] z) <float[3] w = {1, 2, 3}> {
          y = Mul (x, w)
          z = Softmax (y)
        }""",
        opset=9,
    )
    model.ir_version = 3
    check(model, tmp_path, [X[None]])
    np.save(tmp_path / "w.npy", X[0])
    assert_same(run(tmp_path / "model.onnx", [X[None]], f"--const=w={tmp_path / 'w.npy'}")[:1], [X[None] * X[0]], ["y"])


def test_nodes_out_of_order(tmp_path: Path) -> None:
    model = parsed("""
        main (float[2,3] x, bool c) => (float[2,3] y) {
          y = Add (u, t)
          u = If (c) <then_branch = a () => (float[2,3] p) { p = Neg (r)  r = Exp (t) },
                      else_branch = b () => (float[2,3] q) { q = Abs (x) }>
          t = Relu (x)
        }""")
    assert_same(run(saved(model, tmp_path), [X, np.array(True)]), [X.clip(0) - np.exp(X.clip(0))], ["y"])


def test_every_encoding_of_constants(tmp_path: Path) -> None:
    model = OnnxModel()
    expected = []
    for dtype in map(np.dtype, ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]):
        info = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype) if dtype.kind != "b" else None
        values = np.array([info.min, 1, info.max] if info else [0, 1, 1], dtype)
        listed = helper.make_tensor("", helper.np_dtype_to_tensor_dtype(dtype), [3], values.tolist())
        model.op("Constant", value=listed)
        model.op("Identity", values)
        expected += [values, values]
    for indices in ([1, 5], [[0, 1], [1, 2]]):
        parts = [numpy_helper.from_array(part) for part in (np.float32([7, 8]), np.array(indices))]
        model.op("Constant", sparse_value=helper.make_sparse_tensor(*parts, [2, 3]))
        expected.append(np.float32([[0, 7, 0], [0, 0, 8]]))
    assert_same(run(model.save(tmp_path), []), expected, [node.name for node in model.graph.node])


def test_constants_that_are_not_finite(tmp_path: Path) -> None:
    model = OnnxModel()
    for dtype in (np.float16, np.float32, np.float64):
        x = model.input(2, 5, dtype=dtype)
        special = np.array([-np.inf, np.inf, np.nan, np.finfo(dtype).min, np.finfo(dtype).smallest_subnormal], dtype)
        model.op("Where", model.op("IsNaN", special), x, model.op("Max", x, special))
        model.op("Softmax", model.op("Add", x, np.array([0, -np.inf, 0, np.finfo(dtype).min, 0], dtype)))
        model.op("Clip", x, special[0:1].reshape(()), special[1:2].reshape(()))
        for k in range(3):
            model.op("Mul", x, special[k : k + 1])
            model.op("Pad", x, [0, 1, 1, 0], special[k : k + 1])
    path = model.save(tmp_path)
    for ours, theirs in zip(run(path, model.inputs), reference(path, model.inputs), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=2e-3 if theirs.dtype == np.float16 else 1e-5, strict=True)


def test_awkward_names(tmp_path: Path) -> None:
    names = [
        "int",
        "0x",
        "a.b",
        "a/b",
        "a_b",
        "*/ exit(1); /*",
        "// \\",
        '"q"',
        "größe",
        "a\nb",
        "??/",
        "expf",
        "{0}%s",
    ]
    names += ["workspace", "input0", "t1", "i0", "x" * 300]
    ports = [helper.make_tensor_value_info(name, TensorProto.FLOAT, X.shape) for name in names]
    nodes = [helper.make_node("Sub", names[k - 2 : k], [names[k]], names[-k]) for k in range(2, len(names))]
    graph = helper.make_graph(nodes, "*/ main", ports[:2], ports[2:])
    check(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)]), tmp_path, [X, X * X])


@pytest.mark.parametrize("io", ["separate", "shared"])
def test_outputs_that_are_also_something_else(tmp_path: Path, io: str) -> None:
    model = OnnxModel()
    x = model.input(1, 2, 6, 6)
    model.input(3)
    inner = model.conv(x, 2, 2, pads=[1, 1, 1, 1])
    alias = model.op("Identity", inner)
    last = model.op("Add", model.conv(model.op("Relu", inner), 2, 2, pads=[1, 1, 1, 1]), x)
    flat = model.op("Reshape", x, [-1])
    outputs = [last, inner, alias, flat, x, model.op("Flatten", last), model.op("Shape", x), "c0"]
    model.check(tmp_path, "--io", io, "--ram", "min", outputs=outputs, sanitize=True)


def test_shapes_computed_from_a_dynamic_batch(tmp_path: Path) -> None:
    model = OnnxModel()
    x = model.input_of(model.weights(3, 4, 6), ["batch", 4, "width"])
    shape = model.op("Shape", x)
    batch = model.op("Unsqueeze", model.op("Gather", shape, 0), [0])
    rest = model.op("ReduceProd", model.op("Slice", shape, [1], [3]))
    half = model.op("Cast", model.op("Floor", model.op("Div", model.op("Cast", rest, to=1), 2.0)), to=7)
    halves = model.op("Reshape", x, model.op("Concat", batch, [-1], half, axis=0))
    steps = model.op("Range", 0, model.op("Squeeze", half), 1)
    model.op("Add", halves, model.op("Cast", model.op("Expand", steps, model.op("Shape", halves)), to=1))
    model.check(tmp_path)
