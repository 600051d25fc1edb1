"""Calls of a model with KV caches."""

import onnx
import pytest

import weir
from control.decoders import by_concat, followed, steps_of
from support.compare import assert_same
from support.package import require_package

require_package()

from weir import onnx_backend  # noqa: E402

STATE = {"past.*": "present.*"}
DIMS = {"new": (1, 3), "total": (1, 7)}


@pytest.mark.parametrize("io", ["separate", "shared"])
def test_a_model_keeps_the_length_of_its_caches(tmp_path, io):
    path, steps = by_concat(tmp_path), steps_of(3, 1, 2, 1)
    expected = [outputs["y"] for _, outputs in followed(path, steps)]
    model = weir.compile(path, state=STATE, dim=DIMS, io=io, target="c")

    def check(*numbers):
        for k in numbers:
            assert_same(list(model(steps[k]["x"])), [expected[k]], [f"step {k}"])

    check(0, 1, 2)
    with pytest.raises(ValueError, match=r"no answer .* with past = 6"):
        model(steps[0]["x"])
    check(3)
    with pytest.raises(ValueError, match=r"past is 7, but must be in 0\.\.6; the cache is full"):
        model(steps[3]["x"])
    model.lengths["past"] = 3
    check(1, 2)
    model.reset()
    assert model.lengths == {"past": 0}
    check(0, 1)


def test_the_onnx_backend_takes_patterns(tmp_path):
    path, steps = by_concat(tmp_path), steps_of(3, 1)
    prepared = onnx_backend.prepare(onnx.load(path), state=STATE, dim=DIMS, target="c")
    for step, (_, outputs) in zip(steps, followed(path, steps), strict=True):
        assert_same(list(prepared.run(step)), [outputs["y"]], ["y"])
