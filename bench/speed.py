"""The time and memory of one inference: Weir with and without cascades, and the peers."""

import ctypes
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.chart import draw_speedups
from bench.generated import Generated
from bench.memory import peak_memory, start_peer, start_weir
from bench.models import ROOT, Model
from bench.peers import open_vino, peer_for
from bench.table import print_heading, print_row
from bench.turns import time_in_turns


@dataclass
class Figures:
    model: Model
    peer_name: str
    seconds: dict[str, float]  # by contestant
    share_of_peak: float
    workspaces: tuple[int, int]  # with cascades and without
    memory: tuple[int, int]  # Weir's and the peer's

    def ratio(self, contestant: str) -> float:
        return self.seconds[contestant] / self.seconds["Weir"]

    def speedup(self) -> float:
        """Over the fastest of the other runtimes."""
        return min(self.ratio(name) for name in ("peer", "OpenVINO") if name in self.seconds)


def peak_loop(folder: Path, of_bytes: bool) -> Callable[[], int]:
    """It returns its multiply-adds."""
    command = ["cc", "-O2", "-march=native", "-shared", "-fPIC", str(ROOT / "bench" / "peak.c"), "-o", "peak.so"]
    subprocess.run(command, check=True, cwd=folder)
    loop = ctypes.CDLL(str(folder / "peak.so"))["peak_of_bytes" if of_bytes else "peak_of_floats"]
    loop.restype = ctypes.c_int64
    return loop


def measure(model: Model) -> Figures:
    with tempfile.TemporaryDirectory() as scratch:
        weir = Generated(model, Path(scratch, "cascaded"))
        layered = Generated(model, Path(scratch, "layered"), "--no-cascade")
        peer_name, peer = peer_for(model.file, weir.given)
        peak = peak_loop(Path(scratch), of_bytes=weir.inputs[0].itemsize == 1)
        contestants = {"Weir": weir.infer, "--no-cascade": layered.infer, "peer": peer, "peak": peak}
        with suppress(RuntimeError):
            contestants["OpenVINO"] = open_vino(model.file, weir.given)
        seconds = dict(zip(contestants, time_in_turns(*contestants.values()), strict=True))
        memory = peak_memory(start_weir, weir.folder, weir.given), peak_memory(start_peer, model.file, weir.given)
    share = weir.manifest["macs"] / seconds["Weir"] / (peak() / seconds["peak"])
    workspaces = weir.manifest["workspace_bytes"], layered.manifest["workspace_bytes"]
    return Figures(model, peer_name, seconds, share, workspaces, memory)


def print_times(results: list[Figures]) -> None:
    contestants = ("Weir", "--no-cascade", "peer", "OpenVINO")
    title = "One inference on one thread, in microseconds. A ratio above 1 means that Weir is faster."
    print_heading(title, "model", *contestants, "--no-cascade / Weir", "fastest other / Weir", "share of peak")
    for figures in results:
        times = [f"{figures.seconds[name] * 1e6:,.1f}" if name in figures.seconds else "fails" for name in contestants]
        ratios = [f"{ratio:.2f}" for ratio in (figures.ratio("--no-cascade"), figures.speedup())]
        print_row(figures.model.name, *times, *ratios, f"{figures.share_of_peak:.0%}")
    medians = median(figures.ratio("--no-cascade") for figures in results), median(map(Figures.speedup, results))
    print_row("median", *[""] * len(contestants), *[f"{ratio:.2f}" for ratio in medians], "")
    print("\nPeers:", ", ".join(sorted({figures.peer_name for figures in results})))
    if unchecked := [figures.model.name for figures in results if not figures.model.case]:
        print("Without stored outputs to check:", ", ".join(unchecked))


def print_memory(results: list[Figures]) -> None:
    title = "Memory in kB: the workspace, and the most that a process gains by loading and running the model."
    print_heading(title, "model", "workspace", "with --no-cascade", "peak: Weir", "peak: peer")
    for figures in results:
        print_row(figures.model.name, *[f"{size / 1000:,.0f}" for size in (*figures.workspaces, *figures.memory)])


def report(models: list[Model], chart: Path | None = None) -> None:
    # LiteRT logs as it starts, so the tables wait until everything is measured.
    results = [measure(model) for model in models]
    print_times(results)
    print_memory(results)
    if chart:
        draw_speedups({figures.model.name: figures.speedup() for figures in results}, chart)
