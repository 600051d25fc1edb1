"""Compiles a model with Weir, and calls the generated code."""

import ctypes
import json
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.models import ROOT, Arrays, Model

WEIR = ROOT / "build" / "bin" / "weir"
CACHE_LINE = 64

Manifest = dict[str, Any]


def printed_lines(*command: str) -> list[str]:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()


def compile_model(model: Model, folder: Path, *flags: str) -> Manifest:
    command = [str(WEIR), "compile", str(model.file), "--name", "model", "-o", str(folder), *model.flags, *flags]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return dict(json.loads((folder / "model.json").read_text()))


def build_library(folder: Path, manifest: Manifest) -> Path:
    command = ["cc", "-O2", *manifest["cflags"], "-shared", "-fPIC", *manifest["sources"], "-lm", "-o", "model.so"]
    subprocess.run(command, check=True, cwd=folder)
    return folder / "model.so"


def aligned_bytes(size: int) -> NDArray[np.uint8]:
    block = np.zeros(size + CACHE_LINE, np.uint8)
    return block[-block.ctypes.data % CACHE_LINE :][:size]


class Generated:
    """A compiled model in this process. `infer` fills `outputs` from `inputs`."""

    def __init__(self, model: Model, folder: Path, *flags: str) -> None:
        manifest = compile_model(model, folder, *flags)
        library = ctypes.CDLL(str(build_library(folder, manifest)))
        self.inputs: Arrays = [np.zeros(port["shape"], port["dtype"]) for port in manifest["inputs"]]
        self.outputs: Arrays = [np.zeros(port["shape"], port["dtype"]) for port in manifest["outputs"]]
        self.workspace = aligned_bytes(manifest["workspace_bytes"])
        pointers = [ctypes.c_void_p(array.ctypes.data) for array in (*self.inputs, *self.outputs, self.workspace)]
        self.infer: Callable[[], object] = partial(library.model_run, *pointers)

    def run(self, inputs: Arrays) -> Arrays:
        for held, given in zip(self.inputs, inputs, strict=True):
            np.copyto(held, given)
        self.infer()
        return self.outputs
