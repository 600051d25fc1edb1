"""Valid files of each kind, for damage to start from."""

import io
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from conformance.node_tests import as_array, families, generate, is_reachable, shaping_tensors
from random_graphs.trial import random_model
from support.weir import ROOT, succeed

LARGEST = 16_000


def random_files(suffix: str) -> Iterator[bytes]:
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(200):
            path, _, _ = random_model(seed, Path(scratch))
            if path.suffix == suffix:
                yield path.read_bytes()


def operator_files() -> Iterator[bytes]:
    """Two node tests of each operator, with constants for the inputs that decide shapes."""
    for family in families():
        cases = [case for case in generate(family) if is_reachable(case) and "expanded" not in case.name]
        for case in cases[:1] + cases[1:][-1:]:
            model = onnx.ModelProto.FromString(case.model.SerializeToString())
            shaping = shaping_tensors(model.graph)
            for port, value in zip(model.graph.input, case.data_sets[0][0], strict=True):
                if port.name in shaping:
                    model.graph.initializer.append(numpy_helper.from_array(as_array(value), port.name))
            yield model.SerializeToString()


def printed(*flags: str) -> Iterator[bytes]:
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(100):
            yield succeed("opt", random_model(seed, Path(scratch))[0], *flags).encode()


def array_files() -> Iterator[bytes]:
    for array in (np.float32(1), np.arange(6, dtype=">i2").reshape(2, 3).T, np.zeros((0, 2), bool)):
        np.save(file := io.BytesIO(), array)
        yield file.getvalue()


def seeds_of(reader: str) -> list[bytes]:
    files = {
        "onnx": lambda: [*random_files(".onnx"), *operator_files()],
        "tflite": lambda: random_files(".tflite"),
        "weir": lambda: [path.read_bytes() for path in sorted((ROOT / "tests").rglob("*.weir"))],
        "graph": printed,
        "schedule": lambda: [*printed("--pass=cascade", "--ram=min"), *printed("--pass=cascade", "--target=cuda")],
        "target": lambda: [path.read_bytes() for path in sorted((ROOT / "targets").glob("*.toml"))],
        "npy": array_files,
    }
    return [file for file in files[reader]() if len(file) <= LARGEST]
