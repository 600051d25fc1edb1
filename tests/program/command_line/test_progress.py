"""The line of progress. Each slow step waits on a named pipe until the test has seen the line, so nothing is timed."""

import os
import pty
import re
import select
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from command_line.models import X, Y
from support.weir import WEIR, input_flags

ERASE = b"\r\x1b[K"
PATIENCE = 120  # Only a broken line waits this long.


class OnTerminal:
    """Weir, with a pseudo-terminal as its stdout and stderr."""

    def __init__(self, *args: str | Path, **env: str) -> None:
        self.screen, terminal = pty.openpty()
        self.shown = b""
        environment = {**os.environ, "TERM": "xterm", **env}
        self.process = subprocess.Popen([WEIR, *args], stdout=terminal, stderr=terminal, env=environment)
        os.close(terminal)

    def wait_for(self, text: bytes) -> None:
        while text not in self.shown:
            assert select.select([self.screen], [], [], PATIENCE)[0], self.shown
            self.shown += os.read(self.screen, 4096)

    def finish(self) -> tuple[int, bytes]:
        """The exit status, and all that was written."""
        with suppress(OSError):  # Linux's way to say that the terminal has closed.
            while more := os.read(self.screen, 4096):
                self.shown += more
        os.close(self.screen)
        return self.process.wait(), self.shown


def pipe(path: Path) -> Path:
    os.mkfifo(path)
    return path


def gated(folder: Path, name: str, command: str) -> tuple[str, Path]:
    """A script that runs the command once the pipe beside it has been written."""
    script, gate = folder / name, pipe(folder / f"{name}.gate")
    script.write_text(f'#!/bin/sh\ncat "{gate}"\nexec {command} "$@"\n')
    script.chmod(0o755)
    return str(script), gate


def after_progress(shown: bytes) -> bytes:
    """What stays on the screen. Every line of progress must come before it, and be erased."""
    _, *lines, rest = shown.split(ERASE)
    assert shown.startswith(ERASE)
    assert all(re.fullmatch(rb"[a-z]+ing\.\.\. \d+ s", line) for line in lines), shown
    return rest


def test_the_line_follows_the_work_and_is_erased(pair, out, tmp_path):
    compiler, may_build = gated(tmp_path, "compiler", "cc")
    runner, may_run = gated(tmp_path, "runner", "")
    run = OnTerminal("run", pair, *input_flags(tmp_path, [X, Y]), "-o", out, CC=compiler, WEIR_RUNNER=runner)
    run.wait_for(b"building... ")
    may_build.write_text("")
    run.wait_for(b"running... ")
    may_run.write_text("")
    status, shown = run.finish()
    assert status == 0
    assert after_progress(shown).startswith(b"output_0")


@pytest.mark.parametrize("valid", [True, False])
def test_only_a_terminal_that_can_erase_shows_it(pair, tmp_path, valid):
    models = [pipe(tmp_path / f"{name}.onnx") for name in ("piped", "dumb", "smart")]
    environment = {**os.environ, "TERM": "xterm"}
    piped = subprocess.Popen([WEIR, "plan", models[0]], stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment)
    dumb = OnTerminal("plan", models[1], TERM="dumb")
    feeds = [model.open("wb") for model in models[:2]]  # Both are reading now, and so have started their clocks.
    smart = OnTerminal("plan", models[2])
    smart.wait_for(b"reading... ")
    for feed in [*feeds, models[2].open("wb")]:
        with feed:
            feed.write(pair.read_bytes() if valid else b"junk")

    assert b"\x1b" not in b"".join(piped.communicate()) + dumb.finish()[1]
    status, shown = smart.finish()
    assert status == piped.returncode == (0 if valid else 1)
    assert after_progress(shown).startswith(b"smart.onnx for " if valid else b"error: ")
