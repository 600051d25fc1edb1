"""The chart in docs/benchmarks.md."""

from pathlib import Path

from matplotlib.figure import Figure


def draw_speedups(speedups: dict[str, float], file: Path) -> None:
    figure = Figure(figsize=(7, 0.9 + 0.27 * len(speedups)), layout="constrained")
    axes = figure.subplots()
    names = sorted(speedups, key=lambda name: speedups[name])
    bars = axes.barh(names, [speedups[name] - 1 for name in names], left=1, color="#2a6f97")
    axes.bar_label(bars, [f"{speedups[name]:.2f}" for name in names], padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(x=0.08, y=0.01)
    axes.set_xlabel("times as fast as the fastest of LiteRT, onnxruntime and OpenVINO")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(file, dpi=100)
