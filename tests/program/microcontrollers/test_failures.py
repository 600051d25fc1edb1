"""Code that goes wrong under QEMU, and tools that are missing, each give an error that says so."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from command_line.checks import refusal
from microcontrollers.boards import every_target, tool
from microcontrollers.planted import planted
from support.weir import input_flags

STORE_ANYWHERE = """
func store(at: const i32[1], y: u8[1], workspace: u8[SIZE]) {
  workspace[at[0]] = 7
  y[0] = 1
}
"""


def failure(folder: Path, target: str, statements: str, command: str = "bench", **variables: str) -> str:
    model, env = planted(folder, statements)
    flags = [*input_flags(folder, [np.zeros(1, np.float32)]), "-o", str(folder)] if command == "run" else []
    return refusal(command, model, "--target", target, *flags, env=env | variables)


@every_target
@pytest.mark.parametrize("command", ["run", "bench"])
def test_a_fault_names_the_function(tmp_path: Path, target: str, command: str) -> None:
    assert "the processor faulted in net_kernel" in failure(tmp_path, target, "*(volatile int *)-4 = 1", command)


def test_the_board_for_cortex_m0_refuses_unaligned_words(tmp_path: Path) -> None:
    unaligned = 'static int words[2]; int *p = words; __asm__("add %0, #1" : "+l"(p)); *(volatile int *)p = 1'
    assert "the processor faulted" in failure(tmp_path, "cortex-m0", unaligned)


def test_a_hang_is_cut_short(tmp_path: Path) -> None:
    assert "after 1 s, so it seems to hang" in failure(tmp_path, "cortex-m4", "for (;;) {}", WEIR_QEMU_SECONDS="1")


def test_the_time_limit_is_a_number(tmp_path: Path) -> None:
    assert "not a positive whole number" in failure(tmp_path, "cortex-m4", "", WEIR_QEMU_SECONDS="1h")


@pytest.mark.parametrize("at", [-1, 24])
def test_the_workspace_is_fenced(tmp_path: Path, at: int) -> None:
    (tmp_path / "store.weir").write_text(STORE_ANYWHERE.replace("SIZE", "24"))
    inputs = input_flags(tmp_path, [np.array([at], np.int32)])
    message = refusal("run", tmp_path / "store.weir", "--target", "cortex-m4", *inputs, "-o", tmp_path / "out")
    assert "wrote outside its workspace" in message
    assert not (tmp_path / "out").exists()


def test_a_workspace_too_large_for_the_board_is_refused(tmp_path: Path) -> None:
    (tmp_path / "store.weir").write_text(STORE_ANYWHERE.replace("SIZE", "20000000"))
    assert "overflow the memory" in refusal("bench", tmp_path / "store.weir", "--target", "cortex-m4")


@pytest.mark.parametrize(
    ("target", "present", "package"),
    [
        ("cortex-m4", [], "gcc-arm-none-eabi"),
        ("cortex-m4", ["gcc", "nm"], "qemu-system-arm"),
        ("riscv32", [], "gcc-riscv64-unknown-elf"),
        ("riscv32", ["gcc", "nm"], "qemu-system-misc"),
    ],
)
def test_a_missing_tool_names_its_package(tmp_path: Path, target: str, present: list[str], package: str) -> None:
    for name in present:
        (tmp_path / tool(target, name)).symlink_to(shutil.which(tool(target, name)))
    assert f"on Debian, install {package}" in failure(tmp_path, target, "", PATH=str(tmp_path))
