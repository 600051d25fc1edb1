"""What a second thread gains, beside what a second process does, which is as much as the machine has to give."""

import sys
import tempfile
from pathlib import Path

from bench.generated import Generated
from bench.models import Model
from bench.table import print_heading, print_row
from bench.turns import time_rounds


def measure(model: Model) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        one = Generated(model, Path(scratch, "one"))
        two = Generated(model, Path(scratch, "two"), "--threads=2")
        if [y.tobytes() for y in one.outputs] != [y.tobytes() for y in two.outputs]:
            sys.exit(f"error: {model.name}: two threads give other outputs than one")
        alone, threads, processes = time_rounds(one.infer, two.infer)
    microseconds = [f"{seconds * 1e6:,.1f}" for seconds in (alone, threads)]
    gains = [f"{alone / threads:.2f}", f"{alone / processes:.2f}", f"{processes / threads:.0%}"]
    return [*microseconds, *gains, *(f"{generated.workspace.size:,}" for generated in (one, two))]


def report(models: list[Model]) -> None:
    title = "One inference, in microseconds, and the gain in inferences a second. Workspaces are in bytes."
    columns = ["1 thread", "2 threads", "gain", "gain of 2 processes", "share of that", "workspace", "with 2 threads"]
    print_heading(title, "model", *columns)
    for model in models:
        print_row(model.name, *measure(model))
