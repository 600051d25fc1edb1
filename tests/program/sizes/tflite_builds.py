"""One build of a TFLite model with open axes, called at many sizes."""

import ctypes
import math
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import OpResolverType

from command_line.checks import printed
from support.compare import assert_same
from support.tflite_models import reference
from support.weir import compile_model

Arrays = list[np.ndarray]
ALL_KERNELS = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
JUNK = 0xFF  # As a float it is a NaN, which spreads to whatever reads it.
ALIGNMENT = 64


def junk(size: int) -> np.ndarray:
    block = np.full(size + 2 * ALIGNMENT, JUNK, np.uint8)
    return block[-block.ctypes.data % ALIGNMENT :]


def room_for(port: dict[str, Any]) -> np.ndarray:
    return junk(math.prod(port["shape"]) * np.dtype(port["dtype"]).itemsize)


class Build:
    def __init__(self, model: Path, *flags: str) -> None:
        self.model = model
        folder = Path(tempfile.mkdtemp(dir=model.parent))
        self.manifest = compile_model(model, folder, "--name", "m", *flags)
        strict = ["-std=c99", "-O0", "-Wall", "-Wextra", "-Werror", *self.manifest["cflags"]]
        printed("cc", *strict, "-shared", "-fPIC", "m.c", "-lm", "-o", "m.so", cwd=folder)
        self._library = ctypes.CDLL(str(folder / "m.so"))
        self._state = [junk(self.manifest["state_bytes"]).ctypes] if self.manifest["state_bytes"] else []
        self.reset()

    def reset(self) -> None:
        if self._state:
            self._library.m_reset(*self._state)

    def run(self, inputs: Arrays) -> Arrays | None:
        """The outputs, or None if the run is refused. Junk follows each array, and must stay."""
        dims = {dim["name"]: 0 for dim in self.manifest.get("dims", [])}
        sources = []
        for port, x in zip(self.manifest["inputs"], inputs, strict=True):
            dims |= {name: n for name, n in zip(port.get("extents", []), x.shape, strict=False) if name in dims}
            sources.append(room_for(port))
            sources[-1][: x.nbytes] = np.frombuffer(x.tobytes(), np.uint8)
        blocks = [room_for(port) for port in self.manifest["outputs"]]
        sizes = np.zeros(len(self.manifest.get("sizes", [])), np.int32)
        arrays = [*sources, *blocks, *([sizes] if sizes.size else [])]
        workspace = junk(self.manifest["workspace_bytes"])
        if self._library.m_run(*dims.values(), *(x.ctypes for x in arrays), *self._state, workspace.ctypes):
            return None
        names = {"sizes": sizes, "select": lambda condition, a, b: a if condition else b, **dims}
        outputs = []
        for port, block in zip(self.manifest["outputs"], blocks, strict=True):
            shape = [eval(str(extent).replace("/", "//"), names) for extent in port.get("extents", port["shape"])]
            outputs.append(np.ndarray(shape, port["dtype"], block))
            assert (block[outputs[-1].nbytes :] == JUNK).all(), f"{port['name']} is written beyond {shape}"
        return outputs

    def expect(self, inputs: Arrays, expected: Arrays) -> None:
        shapes = [x.shape for x in inputs]
        outputs = self.run(inputs)
        assert outputs is not None, f"{shapes} are refused: {self.manifest.get('requirements')}"
        assert_same(outputs, expected, [f"{port['name']} for {shapes}" for port in self.manifest["outputs"]])

    def check(self, *inputs: np.ndarray, kernels: OpResolverType = ALL_KERNELS) -> None:
        self.expect(list(inputs), reference(self.model, list(inputs), kernels))
