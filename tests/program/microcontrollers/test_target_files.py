"""A board with several memories runs on the emulated board of the target that it extends."""

from pathlib import Path

import pytest

from microcontrollers.boards import bench, classifier

BOARD = """
format = 1
extends = "{target}"
memory = [
  {{name = "dtcm", holds = "tensors", size = 512, bandwidth = 4, section = ".dtcm"}},
  {{name = "sram", holds = "tensors", size = "64 KiB", bandwidth = 0.5, section = ".sram"}},
  {{name = "qspi", holds = "weights", size = "1 MiB", bandwidth = 0.125, section = ".qspi"}},
]
"""


@pytest.mark.parametrize("target", ["cortex-m55", "riscv32"])
def test_each_memory_is_served_and_reported(tmp_path: Path, target: str) -> None:
    board = tmp_path / "board.toml"
    board.write_text(BOARD.format(target=target))
    model, outputs = classifier()
    model.check(tmp_path, "--target", str(board), outputs=outputs)

    figures = bench(model.save(tmp_path, outputs), str(board), "--io", "shared")
    (fast,), (weights,) = figures["other_workspaces"], figures["weight_stores"]
    assert (figures["workspace_section"], fast["section"], weights["section"]) == (".sram", ".dtcm", ".qspi")
    assert 0 < fast["bytes"] <= 512
    assert figures["ram_bytes"] == figures["workspace_bytes"] + fast["bytes"]
    assert figures["flash_bytes"] > weights["bytes"] + sum(layer["code_bytes"] for layer in figures["layers"]) - 256
