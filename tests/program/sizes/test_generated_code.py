"""The header, the manifest and the entries of a model with sizes at run time."""

import numpy as np
import pytest

from cascades.test_warnings import assert_no_warnings
from command_line.checks import printed
from packed.test_entry import load
from sizes.callers import JOINED, added, joined, positives, rows
from support.cmake import cmake, configure, project
from support.compare import assert_same
from support.onnx_models import OnnxModel, reference
from support.weir import compile_model

CALLER = r"""#include <string.h>
#include "net.h"
static struct {
  _Alignas(64) char workspace[net_WORKSPACE_SIZE + 1];
  float product[net_OUTPUT0_SIZE / 4], sum[4];
} written, before;

int main(void) {
  static const float x[net_INPUT0_SIZE / 4] = {1, 0, 0, 0, 2, 0, 0, 0, 4}, y[net_INPUT1_SIZE / 4] = {8, 0, 0, 0, 16};
  const int32_t wrong[][2] = {{-1, 1}, {net_DIM_N_MAX + 1, 1}, {1, net_DIM_M_MIN - 1}, {1, INT32_MAX}, {INT32_MIN, 1}};
  int32_t shape[2];
  memset(&written, 0x55, sizeof written);
  memcpy(&before, &written, sizeof before);
  for (int k = 0; k < 5; ++k) {
    const int32_t n = wrong[k][0], m = wrong[k][1];
    if (net_run(n, m, x, y, written.product, written.sum, written.workspace) != net_WRONG_SIZE) return 1;
    if (memcmp(&written, &before, sizeof before) != 0 || net_output0_shape(n, m, shape) != 0) return 2;
  }
  if (net_output0_shape(2, 1, shape) != 36 || shape[0] != 3 || shape[1] != 3) return 3;
  if (net_run(2, 1, x, y, written.product, written.sum, written.workspace) != 0 || written.sum[0] != 11) return 4;
  return memcmp(written.product + 9, before.product + 9, sizeof before.product - 36) != 0 ? 5 : 0;
}
"""


def test_a_value_out_of_bounds_is_refused_and_nothing_is_written(tmp_path):
    source = project(
        tmp_path / "source",
        """find_package(Weir REQUIRED)
        weir_add_model(net MODEL model.onnx TARGET c OPTIONS --dim n=0..9 --shape x1=1..5x4)
        add_executable(main main.c)
        target_link_libraries(main net)""",
    )
    joined(source)
    (source / "main.c").write_text(CALLER)
    configure(source, tmp_path / "build")
    cmake("--build", tmp_path / "build")
    printed(tmp_path / "build" / "main")


def test_the_manifest_has_the_dimensions_and_the_extents(tmp_path):
    manifest = compile_model(joined(tmp_path, "z", "a"), tmp_path, "--dim=a=1..5", "--dim=z=0..9")
    assert manifest["dims"] == [{"name": "z", "min": 0, "max": 9}, {"name": "a", "min": 1, "max": 5}]
    assert manifest["inputs"][0] == {"name": "x0", "dtype": "float32", "shape": [9, 4], "extents": ["z", 4]}
    product, total = manifest["outputs"]
    assert product["shape"] == [14, 3] and product["extents"] in (["z + a", 3], ["a + z", 3])
    assert "extents" not in total and "sizes" not in manifest
    assert "int model_run(int32_t z, int32_t a, const float *input0," in (tmp_path / "model.h").read_text()


def test_a_range_of_one_value_is_fixed(tmp_path):
    manifest = compile_model(joined(tmp_path), tmp_path, "--dim=n=2..2", "--shape=x1=3..3x4")
    assert "dims" not in manifest and "extents" not in manifest["inputs"][0]
    assert "WRONG_SIZE" not in (tmp_path / "model.h").read_text()


def test_sizes_from_data_follow_the_outputs(tmp_path):
    manifest = compile_model(positives(tmp_path), tmp_path, "--dim=n=1..6")
    assert manifest["sizes"] == [{"output": 1, "axis": 1}]
    assert (manifest["outputs"][1]["shape"], manifest["outputs"][1]["extents"]) == ([2, 24], [2, "sizes[0]"])
    header = (tmp_path / "model.h").read_text()
    assert "2 x sizes[0], at most 2x24" in header and "int64_t *output1, int32_t *sizes, void *workspace" in header


def test_any_names_of_dimensions_give_clean_code(tmp_path):
    names = ["int", "class", "N", "n", "n_2", "a b*/c", "长度", "宽", "2d", "workspace", "input0", "shape", "NULL"]
    names += ["size_t", "t", "model_reader", "stdin", "dim_int", "read", "??/"]
    model = OnnxModel()
    inputs = [model.input_of(model.weights(1), [name]) for name in names]
    outputs = [model.op("Concat", *inputs[:8], axis=0), model.op("Add", inputs[5], inputs[-1])]
    flags = [f"--dim={name}=1..3" for name in names]
    assert_no_warnings(model.save(tmp_path, outputs), *flags, "--target=c", "--io=stream")
    header = (tmp_path / "model.h").read_text()
    assert len({line.split()[1] for line in header.splitlines() if line.endswith("_MAX 3")}) == len(names)


@pytest.mark.parametrize("io", ["separate", "shared"])
def test_a_packed_call_takes_the_dimensions_from_its_tensors(tmp_path, io):
    path = joined(tmp_path)
    module, _ = load(path, *JOINED, f"--io={io}", "--target=c")
    for inputs in (rows(0, 1), rows(9, 5), rows(3, 2)):
        expected = reference(path, inputs)
        outputs = [np.zeros_like(array) for array in expected]
        module.model(*inputs, *outputs)
        assert_same(outputs, expected, ["product", "sum"])
    with pytest.raises(ValueError, match=r'argument 1 \(input "x1"\) has the wrong shape; axis 0 must be in 1..5'):
        module.model(*rows(3, 6), *outputs)
    with pytest.raises(ValueError, match=r"argument 2 .* has the wrong shape; it must be float32 \(. \+ .\) x 3"):
        module.model(*rows(3, 3), *outputs)
    with pytest.raises(TypeError, match=r"argument 0 .* is no tensor"):
        module.model(7, inputs[1], *outputs)


def test_a_packed_call_gives_sizes_from_data(tmp_path):
    path = positives(tmp_path)
    module, _ = load(path, "--dim=n=1..6", "--target=c")
    (x,) = rows(3)
    places, sizes = np.zeros((2, 24), np.int64), np.zeros(1, np.int32)
    module.model(x, np.zeros_like(x), places, sizes)
    np.testing.assert_array_equal(places.ravel()[: 2 * sizes[0]].reshape(2, -1), np.nonzero(x > 0))


def test_a_packed_call_that_breaks_a_requirement_writes_nothing(tmp_path):
    flags = *JOINED, "--io=shared", "--target=c"
    module, _ = load(added(tmp_path), *flags)
    output = np.full((2, 4), 7, np.float32)
    with pytest.raises(ValueError, match="has no answer at these sizes"):
        module.model(*rows(3, 2), output)
    assert (output == 7).all()
    assert_no_warnings(added(tmp_path), *flags, "--packed")
