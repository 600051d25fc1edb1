"""What a process gains in resident memory, at most, by loading a model and running it."""

import multiprocessing
from collections.abc import Callable
from pathlib import Path

from bench.generated import Loaded
from bench.models import Arrays
from bench.peers import peer_for
from bench.turns import Inference


def status_bytes(field: str) -> int:
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) * 1024


def start_weir(folder: Path, inputs: Arrays) -> Inference:
    loaded = Loaded(folder)
    return lambda: loaded.run(inputs)


def start_peer(file: Path, inputs: Arrays) -> Inference:
    return peer_for(file, inputs)[1]


Start = Callable[[Path, Arrays], Inference]


def growth(start: Start, path: Path, inputs: Arrays) -> int:
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = status_bytes("VmRSS")
    start(path, inputs)()
    return status_bytes("VmHWM") - before


def peak_memory(start: Start, path: Path, inputs: Arrays) -> int:
    """In a fresh process, which has imported the peers already."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(growth, (start, path, inputs))
