"""A signal leaves no temporary file, and no program running."""

import signal
import sys

import pytest

from command_line.stalling import SIGNALS, assert_ends_tidily, stalling_program, start
from support.weir import WEIR


@pytest.mark.parametrize("number", SIGNALS)
def test_while_building(tmp_path, pair, number):
    process = start(tmp_path, [WEIR, "bench", pair], {"CC": str(stalling_program(tmp_path))})
    assert_ends_tidily(tmp_path, process, number)


@pytest.mark.parametrize(
    ("variable", "arguments"),
    [("WEIR_RUNNER", ["bench"]), ("NVCC", ["tune", "--target=cuda", "-o", "model.tune"]), ("CC", ["verify"])],
)
def test_in_other_commands(tmp_path, pair, monkeypatch, variable, arguments):
    monkeypatch.chdir(tmp_path)
    env = {variable: str(stalling_program(tmp_path)), "PYTHON": sys.executable}
    assert_ends_tidily(tmp_path, start(tmp_path, [WEIR, *arguments, pair], env), signal.SIGTERM)


def test_a_grandchild_that_ignores_the_signal(tmp_path, pair):
    process = start(tmp_path, [WEIR, "bench", pair], {"CC": str(stalling_program(tmp_path, "trap '' TERM"))})
    assert_ends_tidily(tmp_path, process, signal.SIGTERM)


def test_a_signal_that_is_ignored_changes_nothing(tmp_path, pair):
    process = start(tmp_path, [WEIR, "bench", pair], {"CC": str(stalling_program(tmp_path))}, signal.SIG_IGN)
    process.send_signal(signal.SIGHUP)
    (tmp_path / "go").touch()
    assert "stall exited with status 7" in process.communicate(timeout=60)[1]
