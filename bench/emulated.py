"""A model on an emulated microcontroller."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from bench.generated import WEIR
from bench.models import Model, load_arrays

Figures = dict[str, Any]


class RefusedError(Exception):
    """Weir cannot serve the request, as when no plan fits a budget."""


def weir(command: str, model: Model, *flags: str) -> str:
    done = subprocess.run([str(WEIR), command, str(model.file), *model.flags, *flags], capture_output=True, text=True)
    if done.returncode != 0:
        raise RefusedError(done.stderr)
    return done.stdout


def check_outputs(model: Model, *flags: str) -> None:
    assert model.case
    inputs = [f"--input={model.file.parent}/cases/0/input_{index}.npy" for index in range(len(model.case.inputs))]
    with tempfile.TemporaryDirectory() as scratch:
        weir("run", model, *inputs, "-o", scratch, *flags)
        if not model.case.matches(load_arrays(Path(scratch), "output")):
            sys.exit(f"error: {model.name} {' '.join(flags)}: Weir's outputs differ from the stored ones")


def plan(model: Model, *flags: str) -> Figures:
    return dict(json.loads(weir("plan", model, "--json", *flags)))


def count(model: Model, *flags: str) -> Figures:
    """What `weir bench --json` prints, once the same code has given the stored outputs."""
    check_outputs(model, *flags)
    return dict(json.loads(weir("bench", model, "--json", *flags)))
