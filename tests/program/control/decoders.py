"""Small decoders with KV caches, and a C program that takes one through many steps."""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import DTypeLike
from onnx import helper

from command_line.checks import printed
from support.compare import assert_same
from support.onnx_models import OnnxModel
from support.weir import SANITIZERS, compile_model

STATE = "--state=past.*=present.*"
HEADS, FEATURES = 2, 8
WRONG_SIZE = -22360
Declared = list[int | str | None]
Step = dict[str, np.ndarray]


class Decoder(OnnxModel):
    """Its ports have names, and its outputs may declare their shapes."""

    def __init__(self, opset: int = 23, dtype: DTypeLike = np.float32) -> None:
        super().__init__(opset)
        self.dtype = np.dtype(dtype)
        self._outputs: dict[str, Declared | None] = {}

    def port(self, name: str, *declared: int | str, dtype: DTypeLike = None) -> str:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype or self.dtype))
        self.graph.input.append(helper.make_tensor_value_info(name, kind, declared))
        return name

    def rows(self, name: str, length: int | str, heads: int = HEADS) -> str:
        return self.port(name, 1, heads, length, FEATURES)

    def give(self, name: str, tensor: str, declared: Declared | None = None) -> None:
        self.graph.node.append(helper.make_node("Identity", [tensor], [name], name))
        self._outputs[name] = declared

    def attend(self, queries: str, keys: str, values: str) -> str:
        """As PyTorch exports it, with half of the scale on the keys."""
        turned = self.op("Mul", self.op("Transpose", keys, perm=[0, 1, 3, 2]), 0.6)
        return self.op("MatMul", self.op("Softmax", self.op("MatMul", queries, turned), axis=-1), values)

    def file(self, folder: Path) -> Path:
        path = self.save(folder, list(self._outputs))
        model = onnx.load(path)
        kind = helper.np_dtype_to_tensor_dtype(self.dtype)
        for port, declared in zip(model.graph.output, self._outputs.values(), strict=True):
            if declared:
                port.CopyFrom(helper.make_tensor_value_info(port.name, kind, declared))
        onnx.save(model, path)
        return path


def by_concat(folder: Path, total: str = "total", features: int | str = FEATURES) -> Path:
    """Attention over x[1, 2, new, 8] and two caches of the length "past", whose outputs have the length `total`."""
    model = Decoder()
    x = model.rows("x", "new")
    keys, values = (
        model.op("Concat", model.port(f"past.{name}", 1, HEADS, "past", features), model.op(kind, x), axis=2)
        for name, kind in (("key", "Sin"), ("value", "Cos"))
    )
    model.give("y", model.attend(x, keys, values))
    model.give("present.key", keys, [1, HEADS, total, features])
    model.give("present.value", values, [1, HEADS, total, features])
    return model.file(folder)


def steps_of(*counts: int, dtype: DTypeLike = np.float32, heads: int = HEADS) -> list[Step]:
    random = np.random.default_rng(len(counts))
    return [{"x": random.standard_normal((1, heads, count, FEATURES)).astype(dtype)} for count in counts]


def followed(path: Path, steps: list[Step]) -> list[tuple[dict[str, int], Step]]:
    """For each step, the values of the dimensions and the outputs, from onnxruntime. A cache is empty at first."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(path, options)
    ports = onnx.load(path).graph.input
    declared = {port.name: [d.dim_param or d.dim_value for d in port.type.tensor_type.shape.dim] for port in ports}
    kinds = {port.name: helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type) for port in ports}
    state = {
        name: np.zeros([{"past": 0, "width": FEATURES}.get(extent, extent) for extent in shape], kinds[name])
        for name, shape in declared.items()
        if name not in steps[0]
    }
    history = []
    for step in steps:
        feed = step | state
        dims = {dim: n for name in feed for dim, n in zip(declared[name], feed[name].shape, strict=True)}
        outputs = dict(zip((port.name for port in session.get_outputs()), session.run(None, feed), strict=True))
        state = {name: outputs.pop(name.replace("past", "present")) for name in state}
        history.append((dims, outputs))
    return history


# Each array is a heap block of exactly its size. A step is its dimensions, and then the bytes of each array.
PROGRAM = """#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "m.h"

static void *junk(size_t size) {{
  void *block = NULL;
  if (posix_memalign(&block, 64, size ? size : 1) != 0) abort();
  return memset(block, 0xff, size);
}}

int main(void) {{
  void *state = junk(m_STATE_SIZE), *saved = junk(m_STATE_SIZE), *workspace = junk(m_WORKSPACE_SIZE), *arrays[{arrays}];
  int32_t dims[{dims} + 1], sizes[{arrays}];
  m_reset(state{stream});
  while (fread(dims, 4, {dims} + 1, stdin) == {dims} + 1) {{
    for (int k = 0; k < {arrays}; ++k) {{
      if (fread(&sizes[k], 4, 1, stdin) != 1) abort();
      if (fread(arrays[k] = junk(sizes[k]), 1, sizes[k], stdin) != (size_t)sizes[k]) abort();
    }}
    memcpy(saved, state, m_STATE_SIZE);
    memset(workspace, 0xff, m_WORKSPACE_SIZE);
    const int32_t status = m_run({arguments}, state, workspace{stream}), next = {next};
    if (status != 0 && memcmp(saved, state, m_STATE_SIZE) != 0) abort();
    fwrite(&status, 4, 1, stdout);
    fwrite(&next, 4, 1, stdout);
    for (int k = 0; k < {arrays}; ++k) {{
      if (k >= {inputs}) fwrite(arrays[k], 1, sizes[k], stdout);
      free(arrays[k]);
    }}
  }}
  free(state), free(saved), free(workspace);
  return 0;
}}
"""
C_TYPES = {"float32": "float", "float16": "uint16_t", "int64": "int64_t", "int32": "int32_t"}


def built_program(folder: Path, manifest: dict[str, Any]) -> Path:
    dims = [f"dims[{k}]" for k in range(len(manifest.get("dims", [])))]
    ports = manifest["inputs"] + manifest["outputs"]
    arrays = [f"({C_TYPES[port['dtype']]} *)arrays[{k}]" for k, port in enumerate(ports)]
    lengths = [f"{length['function']}({', '.join(dims)})" for length in manifest.get("cache_lengths", [])]
    on_gpu = manifest["target"] == "cuda"
    text = PROGRAM.format(
        dims=len(dims),
        arrays=len(ports),
        inputs=len(manifest["inputs"]),
        arguments=", ".join(dims + arrays),
        next=lengths[0] if lengths else 0,
        stream=", NULL" if on_gpu else "",
    )
    if on_gpu:
        (folder / "main.cpp").write_text(text)
        printed(Path(__file__).parents[1] / "gpu" / "fake_cuda" / "nvcc", "main.cpp", "m.cu", cwd=folder)
    else:
        (folder / "main.c").write_text(text)
        flags = ["-std=gnu99", "-Wall", "-Wextra", "-Werror", *SANITIZERS.split(), *manifest["cflags"]]
        printed("cc", *flags, "main.c", "m.c", "-lm", cwd=folder)
    return folder / "a.out"


def check_steps(path: Path, steps: list[Step], *flags: str, refused: int = 0) -> dict[str, Any]:
    """Compares each step with onnxruntime's, but for the last `refused`, which must write nothing."""
    folder = Path(tempfile.mkdtemp(dir=path.parent))
    target = [] if any(flag.startswith("--target") for flag in flags) else ["--target=c"]  # It builds the quickest.
    manifest = compile_model(path, folder, "--name=m", STATE, *target, *flags)
    history = followed(path, steps)
    given = b""
    for step, (dims, outputs) in zip(steps, history, strict=True):
        given += np.array([*(dims[dim["name"]] for dim in manifest.get("dims", [])), 0], np.int32).tobytes()
        for array in [*(step[port["name"]] for port in manifest["inputs"]), *map(np.zeros_like, outputs.values())]:
            given += np.int32(array.nbytes).tobytes() + array.tobytes()
    done = subprocess.run([built_program(folder, manifest)], input=given, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()

    rest = done.stdout
    for k, (_, outputs) in enumerate(history):
        (status, following), rest = np.frombuffer(rest, np.int32, 2), rest[8:]
        got = []
        for array in outputs.values():
            got.append(np.frombuffer(rest, array.dtype, array.size).reshape(array.shape))
            rest = rest[array.nbytes :]
        if k >= len(steps) - refused:
            assert status == WRONG_SIZE and not any(array.any() for array in got)
            continue
        assert status == 0
        if "cache_lengths" in manifest and k + 1 < len(steps):
            assert following == history[k + 1][0]["past"]
        if got[0].dtype == np.float16:
            np.testing.assert_allclose(got, list(outputs.values()), atol=4e-3)
        else:
            assert_same(got, list(outputs.values()), [f"{name} of step {k}" for name in outputs])
    return manifest
