"""Placing tensors and weights among the memories of a target file."""

import re
from pathlib import Path

import numpy as np
import pytest

from command_line.checks import printed, refusal
from memories.firmware import Firmware
from memories.models import camera, stages, thumbnail
from support.weir import ROOT, run


def memory(name: str, holds: str, size: int, bandwidth: float, more: str = "") -> str:
    return f'[[memory]]\nname = "{name}"\nholds = "{holds}"\nsize = {size}\nbandwidth = {bandwidth}\n{more}\n'


def board(folder: Path, *memories: str, extends: str = "c", head: str = "") -> tuple[str, str]:
    path = folder / "board.toml"
    path.write_text(f'format = 1\nextends = "{extends}"\n{head}\n' + "".join(memories))
    return "--target", str(path)


def used(plan: dict) -> dict[str, int]:
    return {bank["name"]: bank["workspace_bytes"] for bank in plan["memories"]}


def test_one_memory_needs_no_context_and_limits_the_plan(tmp_path):
    network = camera(tmp_path)
    least = network.plan("--target", "c", "--ram", "min")["workspace_bytes"]
    firmware = Firmware(network.path, *board(tmp_path, memory("sram", "tensors", least, 4, 'section = ".ram"')))
    assert firmware.members == []
    assert firmware.manifest["target"] == "board"
    assert firmware.macros["WORKSPACE_SIZE"] == least
    assert '#define m_WORKSPACE_SECTION ".ram"' in firmware.header
    error = refusal("plan", network.path, *board(tmp_path, memory("sram", "tensors", least - 1, 4)))
    assert re.search(r"do not fit the memories of the target board \(sram .*at least 1 more byte", error)


def test_more_fast_memory_is_used_and_is_faster(tmp_path):
    network = camera(tmp_path)
    cycles = []
    for size in (1, 600, 1 << 16):
        plan = network.plan(
            *board(tmp_path, memory("slow", "tensors", 1 << 20, 0.1), memory("fast", "tensors", size, 4))
        )
        assert size // 2 <= used(plan)["fast"] <= size or used(plan)["slow"] == 0
        cycles.append(plan["cycles"])
    assert cycles[0] > cycles[1] > cycles[2]
    assert used(plan)["slow"] == 0


@pytest.mark.parametrize("io", ["separate", "stream"])
def test_a_model_that_fits_no_memory_alone(tmp_path, io):
    network = camera(tmp_path)
    size = network.plan("--target", "c", "--io", io, "--ram", "min")["workspace_bytes"] * 3 // 4
    target = board(tmp_path, memory("a", "tensors", size, 4), memory("b", "tensors", size, 1), head='workspace = "b"')
    firmware = Firmware(network.path, *target, "--io", io)
    assert firmware.members == ["workspace_a"]
    sizes = [firmware.macros["WORKSPACE_SIZE"], firmware.macros["WORKSPACE_A_SIZE"]]
    assert 0 < min(sizes) <= max(sizes) <= size
    assert firmware.manifest["ram_bytes"] == network.plan(*target, "--io", io)["ram_bytes"]
    assert firmware.run(network.inputs) == 0
    network.expect(firmware.outputs)


def test_shared_arrays_stay_in_the_workspace(tmp_path):
    network = thumbnail(tmp_path)
    flags = (
        *board(tmp_path, memory("slow", "tensors", 1 << 20, 0.1), memory("fast", "tensors", 1 << 16, 4)),
        "--io=shared",
    )
    assert used(network.plan(*flags))["slow"] >= network.inputs[0].nbytes
    network.check(*flags)


def test_weights_fill_the_fast_memory_and_lie_in_their_sections(tmp_path):
    network = camera(tmp_path, np.float32)
    near = memory("near", "weights", 1200, 4, 'section = ".near"')
    firmware = Firmware(network.path, *board(tmp_path, memory("far", "weights", 1 << 20, 3, 'section = ".far"'), near))
    assert 600 < firmware.macros["WEIGHTS_NEAR_SIZE"] <= 1200
    sections = dict(re.findall(r"^\.(near|far) +(\d+)", printed("size", "-A", firmware.folder / "m.so"), re.MULTILINE))
    for name in ("near", "far"):
        assert int(sections[name]) == pytest.approx(firmware.macros[f"WEIGHTS_{name.upper()}_SIZE"], rel=0.1)
    assert firmware.run(network.inputs) == 0
    network.expect(firmware.outputs)
    assert "do not fit the target's memories" in refusal(
        "compile", network.path, "-o", tmp_path, *board(tmp_path, near)
    )


@pytest.mark.parametrize("extends", ["c", "cortex-m4"])
def test_weights_are_copied_only_where_that_pays(tmp_path, extends):
    network = camera(tmp_path)

    def flags(bandwidth: float) -> tuple[str, str]:
        flash = memory("flash", "weights", 1 << 20, bandwidth)
        return board(tmp_path, memory("sram", "tensors", 1 << 16, 4), flash, extends=extends)

    assert not any(stage.get("weights_copied") for stage in stages(network.plan(*flags(4))))
    copied = {stage["layers"][0]: stage.get("weights_copied") for stage in stages(network.plan(*flags(0.05)))}
    assert copied["CONV_2D_0"]
    assert not copied["FULLY_CONNECTED_7"]  # It reads each weight once.
    network.expect(run(network.path, network.inputs, *flags(0.05)))


def test_a_file_of_weights_lies_in_one_memory(tmp_path):
    network = camera(tmp_path)
    command = ("compile", network.path, "-o", tmp_path / "out", "--weights", "extern")
    small = memory("small", "weights", 100, 1)
    assert "but the memory small has 100" in refusal(*command, *board(tmp_path, small))
    assert "only one memory" in refusal(*command, *board(tmp_path, small, memory("large", "weights", 1 << 20, 1)))


def test_the_example_board(tmp_path):
    network = camera(tmp_path)
    target = ("--target", str(ROOT / "targets" / "example-board.toml"))
    assert used(network.plan(*target))["dtcm"] > 0
    network.expect(run(network.path, network.inputs, *target))


GOOD = 'format = 1\nextends = "c"\n[[memory]]\nname = "ram"\nholds = "tensors"\nsize = "4 KiB"\nbandwidth = 2\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1: format: this key is missing"),
        ("format = 1\nextends = ", "2: this is not TOML"),
        ("format = 2\nnovelty = 3", "1: format: this Weir reads version 1, and not 2; use a newer Weir"),
        ("format = true", "1: format: expected"),
        ('format = 1\nextends = "z80"', '2: extends: there is no target "z80"'),
        ('format = 1\nextends = "c"\nmemories = 3', "3: memories: there is no such key"),
        ('format = 1\nextends = "c"\n[memory]', "3: memory: expected tables that each start with [[memory]]"),
        ('workspace = "rom"\n' + GOOD, "1: workspace: no memory that holds tensors is named rom"),
        (GOOD + "latancy = 3", "8: latancy: there is no such key; the keys here are name, holds, size"),
        (GOOD + "latency = -1", "8: latency: expected a number of cycles"),
        (GOOD + "latency = nan", "8: latency: expected a number of cycles"),
        (GOOD + "burst = 0", "8: burst: expected a size above 0"),
        (GOOD + "section = '\"); evil'", "8: section: expected a section"),
        (GOOD + GOOD[GOOD.index("[[") :], "9: name: an earlier memory is also named ram"),
        (GOOD.replace("bandwidth = 2\n", ""), "3: bandwidth: this key is missing"),
        (GOOD.replace("bandwidth = 2", "bandwidth = 0"), "7: bandwidth: expected a number of bytes a cycle"),
        (GOOD.replace('"ram"', '"Fast RAM"'), "4: name: expected a name"),
        (GOOD.replace('"tensors"', '"code"'), '5: holds: expected "tensors" or "weights"'),
        (GOOD.replace('"4 KiB"', '"lots"'), "6: size: expected a size"),
        (GOOD.replace('"4 KiB"', "2.5"), "6: size: expected a size"),
        (GOOD.replace('"4 KiB"', '"99999999999G"'), "6: size: the size 99999999999G overflows"),
    ],
)
def test_a_wrong_file(tmp_path, text, message):
    path = tmp_path / "board.toml"
    path.write_text(text)
    assert f"error: {path}:{message}" in refusal("plan", "model.onnx", "--target", path)


def test_a_missing_file(tmp_path):
    assert "absent.toml" in refusal("plan", "model.onnx", "--target", tmp_path / "absent.toml")
