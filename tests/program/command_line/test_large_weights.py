import numpy as np

from support.onnx_models import OnnxModel
from support.weir import compile_model, succeed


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
