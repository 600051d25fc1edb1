"""Checks that the tests of the command line share."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

from support.weir import weir


def refusal(*args: str | Path, status: int = 1, env: Mapping[str, str] | None = None) -> str:
    """Runs a command that must fail in the documented way, and returns its message."""
    done = weir(*args, env=env)
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    assert done.stderr.startswith("error: ")
    assert "internal error" not in done.stderr
    return done.stderr


def contents(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def printed(*command: str | Path, cwd: Path | None = None) -> str:
    """What another program prints. It must succeed."""
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stderr
    return done.stdout
