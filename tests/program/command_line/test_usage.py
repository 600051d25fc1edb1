"""Help, and wrong usage, which exits with 2."""

import re

import pytest

from command_line.checks import refusal
from support.weir import succeed

COMMANDS = ["compile", "run", "verify", "bench", "plan", "opt"]


def test_version():
    assert re.fullmatch(r"weir \d+\.\d+\.\d+\n", succeed("--version"))


@pytest.mark.parametrize("command", COMMANDS)
def test_help(command):
    assert f"\n  {command} " in succeed("--help")
    assert f"Usage: weir {command} " in succeed(command, "--help")


@pytest.mark.parametrize("command", COMMANDS)
def test_examples_lack_only_their_files(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(rf"^  weir ({command} .*)", succeed(command, "--help"), re.MULTILINE)
    assert f"\n  weir {examples[0]} " in succeed("--help")
    for example in examples:
        assert "cannot be read" in refusal(*example.split())


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "command is required"),
        (["compiel"], "compiel"),
        (["compile", "-o", "out"], "MODEL is required"),
        (["compile", "model.onnx"], "--output is required"),
        (["run", "model.onnx"], "--output is required"),
        (["plan", "one.onnx", "two.onnx"], "two.onnx"),
        (["opt", "module.weir", "--pass", "nonsense"], "vectorize"),
    ],
)
def test_wrong_command(args, message):
    assert message in refusal(*args, status=2)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--fast"], "--fast"),
        (["--name", "9lives"], "not a C identifier"),
        (["--name", "a-b"], "not a C identifier"),
        (["--name", "../up"], "not a C identifier"),
        (["--name", ""], "not a C identifier"),
        (["--target", "z80"], "x86-avx2"),
        (["--io", "pipe"], "use separate, shared or stream"),
        *((["--threads", count], "--threads") for count in ["0", "-2", "65", "two"]),
        (["--weights", "flash"], "use source or extern"),
        (["--shape", "1x2"], "INPUT=VALUE"),
        (["--const", "x="], "INPUT=VALUE"),
        (["--ram", "1k", "--ram", "2k"], "--ram"),
        (["--ram", "99999999999G"], "overflows"),
        *((["--shape", f"x={shape}"], "not a shape") for shape in ["1x", "x1", "1,2", "1x-2", "1xx2", "9" * 20]),
        *(([f"--ram={size}"], "not a size") for size in ["lots", "k", "-1", "20 kilos", "1.2.3", "inf", "0x10"]),
    ],
)
def test_wrong_option(pair, out, flags, message):
    error = refusal("compile", pair, "-o", out, *flags, status=2)
    assert message in error
    assert "weir compile --help" in error
    assert not out.exists()
