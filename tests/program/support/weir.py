"""Weir's command line, as functions for tests."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[3]
WEIR = Path(os.environ.get("WEIR", ROOT / "build" / "bin" / "weir"))
# -O2 -g takes three times as long.
SANITIZERS = "-O1 -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
CHECKS_AS_CALLS = "--param=asan-instrumentation-with-call-threshold=0"  # They build faster than inline ones.
# These put a `cc` first that keeps immintrin.h precompiled.
QUICK_COMPILER = {
    "PATH": f"{Path(__file__).with_name('bin')}{os.pathsep}{os.environ['PATH']}",
    "WEIR_PRECOMPILED": str(ROOT / "build" / "precompiled"),
}


def weir(*args: str | Path, env: Mapping[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    """Runs the command, with `env` added to the environment. The caller checks the exit status."""
    environment = {**os.environ, **QUICK_COMPILER, **(env or {})}
    return subprocess.run([WEIR, *args], capture_output=True, text=True, errors="replace", env=environment, timeout=600)


def succeed(*args: str | Path, env: Mapping[str, str] | None = None) -> str:
    """Runs a command that must succeed, and returns what it prints."""
    done = weir(*args, env=env)
    assert done.returncode == 0, f"exit status {done.returncode}\n{done.stderr}"
    return done.stdout


def input_flags(folder: Path, inputs: list[np.ndarray]) -> list[str]:
    """Saves the arrays in the folder, and returns the flags that pass them to `weir run`."""
    paths = [folder / f"input_{index}.npy" for index in range(len(inputs))]
    for path, array in zip(paths, inputs, strict=True):
        np.save(path, array)
    return [f"--input={path}" for path in paths]


def run(
    model: Path, inputs: list[np.ndarray], *flags: str, sanitize: bool = False, cflags: str = ""
) -> list[np.ndarray]:
    """The model's outputs. With `sanitize`, a stray access or undefined behaviour fails the test."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        env = {"CFLAGS": f"{cflags or SANITIZERS} {CHECKS_AS_CALLS}"} if sanitize else {}
        succeed("run", model, *input_flags(folder, inputs), "-o", folder, *flags, env=env)
        count = len(list(folder.glob("output_*.npy")))
        return [np.load(folder / f"output_{index}.npy") for index in range(count)]


def compile_model(model: Path, folder: Path, *flags: str) -> dict[str, Any]:
    """Compiles the model into the folder, and returns its manifest."""
    with tempfile.TemporaryDirectory() as scratch:
        # The folder may hold other models already; alone, this one's manifest is easy to find.
        succeed("compile", model, "-o", scratch, *flags)
        (manifest,) = Path(scratch).glob("*.json")
        shutil.copytree(scratch, folder, dirs_exist_ok=True)
        return dict(json.loads(manifest.read_text()))


def shared_models() -> Path:
    """The folder of real models beside the repository. Skips the test if it is absent."""
    folder = ROOT.parent / "shared" / "models"
    if not folder.is_dir():
        pytest.skip(f"needs the real models in {folder}", allow_module_level=True)
    return folder
