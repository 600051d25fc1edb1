"""Takes models from Hugging Face through `weir run`, compares them with onnxruntime, and prints what that took."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

from bench.generated import WEIR
from bench.hub.cost import cost_of
from bench.hub.export import EXPORTERS, exported
from bench.models import ROOT
from bench.table import print_heading, print_row

TOLERANCE = 1e-4  # of the largest value in an output


def largest_error(file: Path, inputs: list[Path], folder: Path) -> float:
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    feeds = {port.name: np.load(path) for port, path in zip(session.get_inputs(), inputs, strict=True)}
    errors = [
        np.abs(np.load(folder / f"output_{k}.npy") - expected).max() / np.abs(expected).max()
        for k, expected in enumerate(session.run(None, feeds))
    ]
    return float(np.max(errors))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.hub", description=__doc__)
    parser.add_argument("--only", choices=EXPORTERS, action="append", help="take this model; may be repeated")
    parser.add_argument("--cache", type=Path, default=ROOT / "build" / "hub", help="where the exported files stay")
    parser.add_argument("--weir", type=Path, default=WEIR, help="the program")
    arguments = parser.parse_args()
    models = {name: exported(name, arguments.cache) for name in arguments.only or EXPORTERS}

    columns = ["file (MB)", "seconds", "CPU seconds", "peak memory (MB)", "largest error"]
    print_heading("From file to answer with `weir run`.", "model", *columns)
    wrong = []
    for name, (file, inputs) in models.items():
        with tempfile.TemporaryDirectory() as folder:
            cost = cost_of(arguments.weir, "run", file, *(f"--input={path}" for path in inputs), "-o", folder)
            error = largest_error(file, inputs, Path(folder))
        size = sum(path.stat().st_size for path in file.parent.glob(f"{file.name}*"))
        figures = (size / 1e6, cost.seconds, cost.cpu_seconds, cost.peak_bytes / 1e6)
        print_row(name, *(f"{figure:,.0f}" for figure in figures), f"{error:.1e}")
        if not error <= TOLERANCE:
            wrong.append(name)
    if wrong:
        sys.exit(f"error: the answers of {', '.join(wrong)} differ from onnxruntime's")


if __name__ == "__main__":
    main()
