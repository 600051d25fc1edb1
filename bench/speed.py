"""The time of one inference: Weir with and without cascades, and the peer."""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median
from time import perf_counter

import numpy as np

from bench.generated import Generated
from bench.models import Arrays, Model
from bench.peers import Inference, peer_for
from bench.table import print_heading, print_row

ROUNDS = 15
TURN_SECONDS = 0.05


@dataclass
class Times:
    cascaded: float
    layered: float
    peer: float
    peer_name: str


def time_turn(infer: Inference) -> float:
    infer()  # The turn before has emptied the caches.
    marks = [perf_counter()]
    while marks[-1] - marks[0] < TURN_SECONDS:
        infer()
        marks.append(perf_counter())
    return float(np.median(np.diff(marks)))


def time_in_turns(*contestants: Inference) -> list[float]:
    """Short turns spread any change in the machine's speed evenly over the contestants."""
    rounds = [[time_turn(infer) for infer in contestants] for _ in range(ROUNDS)]
    return [median(turns) for turns in zip(*rounds, strict=True)]


def random_like(arrays: Arrays) -> Arrays:
    random = np.random.default_rng(0)
    return [(random.random(a.shape) * (100 if a.itemsize == 1 else 1)).astype(a.dtype) for a in arrays]


def measure(model: Model) -> Times:
    with tempfile.TemporaryDirectory() as scratch:
        cascaded = Generated(model, Path(scratch, "cascaded"))
        layered = Generated(model, Path(scratch, "layered"), "--no-cascade")
        inputs = model.case.inputs if model.case else random_like(cascaded.inputs)
        for generated in (cascaded, layered):
            outputs = generated.run(inputs)
            if model.case and not model.case.matches(outputs):
                sys.exit(f"error: {model.name}: Weir's outputs differ from the stored ones")
        peer_name, peer = peer_for(model.file, inputs)
        seconds = time_in_turns(cascaded.infer, layered.infer, peer)
        return Times(seconds[0], seconds[1], seconds[2], peer_name)


def report(models: list[Model]) -> None:
    # LiteRT logs as it starts, so the table waits until everything is measured.
    results = [measure(model) for model in models]
    title = "One inference on one thread, in microseconds. A ratio above 1 means that Weir is faster."
    print_heading(title, "model", "Weir", "--no-cascade", "peer", "--no-cascade / Weir", "peer / Weir")
    for model, times in zip(models, results, strict=True):
        microseconds = [f"{seconds * 1e6:,.1f}" for seconds in (times.cascaded, times.layered, times.peer)]
        ratios = [f"{seconds / times.cascaded:.2f}" for seconds in (times.layered, times.peer)]
        print_row(model.name if model.case else f"{model.name} (outputs unchecked)", *microseconds, *ratios)
    layered = geometric_mean(times.layered / times.cascaded for times in results)
    peer = geometric_mean(times.peer / times.cascaded for times in results)
    print_row("geometric mean", "", "", "", f"{layered:.2f}", f"{peer:.2f}")
    print("\nPeers:", ", ".join(sorted({times.peer_name for times in results})))
