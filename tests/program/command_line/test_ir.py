"""IR text on the command line: as a model, and through `weir opt`. tests/lit has the passes themselves."""

import numpy as np
import pytest

from command_line.checks import refusal
from command_line.models import X
from support.weir import compile_model, run, succeed

RUNNING_SUM = """
func running_sum(x: const f32[2, 3], y: f32[2, 3]) {
  allocate sums: f32[16] {
    for row in 0..2 {
      sums[0] = 0.0
      for unrolled i in 0..3 { sums[i + 1] = sums[i] + x[row, i] }
      for i in 0..3 { y[row, i] = sums[i + 1] }
    }
  }
}
"""


@pytest.fixture
def module(tmp_path):
    path = tmp_path / "kernel.weir"
    path.write_text(RUNNING_SUM)
    return path


@pytest.mark.parametrize("io", ["separate", "shared"])
def test_runs_as_a_model(module, io):
    np.testing.assert_array_equal(run(module, [X], "--io", io, sanitize=True), [X.cumsum(axis=1)])


@pytest.mark.parametrize("io", ["separate", "shared"])
def test_any_name_and_any_size_will_do(module, io):
    module.write_text("""
const `one; two`: f32[2] = [1.0, 2.0]
func `f(x)`(`a b`: const f32[2, 3], none: f32[0], a_b: f32[2], workspace: f32[1]) {
  allocate `t*/`: f32[2] {
    for `i-1` in 0..2 { `t*/`[`i-1`] = `a b`[`i-1`, 0] + `one; two`[`i-1`] }
    for int in 0..2 { a_b[int] = `t*/`[1 - int] }
  }
  workspace[0] = 7.0
}
""")
    _, sums, seven = run(module, [X], "--io", io, sanitize=True)
    assert (sums.tolist(), seven.tolist()) == ([X[1, 0] + 2, X[0, 0] + 1], [7])


def test_is_told_by_content_and_states_its_workspace(module, out):
    manifest = compile_model(module.rename(module.with_suffix(".onnx")), out)
    assert manifest["inputs"] == [{"name": "x", "dtype": "float32", "shape": [2, 3]}]
    assert manifest["workspace_bytes"] == 64


def test_opt_runs_the_passes_that_it_is_given(module):
    assert "unrolled" in succeed("opt", module)
    text = succeed("opt", "--pass", "unroll", "--pass", "workspace", module)
    assert "unrolled" not in text
    assert "workspace 64" in text


def test_opt_errors_have_file_line_and_column(module):
    module.write_text(RUNNING_SUM.replace("sums[0]", "sums[nowhere]"))
    assert refusal("opt", module) == f"error: {module}:5:12: nowhere is not declared\n"
