"""A stand-in for a program that takes long, and the checks on a command that is interrupted while it waits for one."""

import os
import signal
import subprocess
import time
from pathlib import Path

SIGNALS = [signal.SIGTERM, signal.SIGINT, signal.SIGHUP]


def stalling_program(folder: Path, before: str = "") -> Path:
    """Like cc, it has a child, and a temporary file that it removes on SIGTERM. It runs until `go` exists."""
    program = folder / "stall"
    program.write_text(f"""#!/bin/sh
        file=$(mktemp)
        trap 'rm -f "$file"; exit 1' TERM
        ({before}
         sh -c 'echo $PPID' > "{folder}/child"
         until [ -e "{folder}/go" ]; do sleep 0.05; done) &
        until [ -s "{folder}/child" ]; do sleep 0.01; done
        echo $$ > "{folder}/starting" && mv "{folder}/starting" "{folder}/started"
        wait
        rm "$file"
        exit 7""")
    program.chmod(0o755)
    return program


def start(folder: Path, command: list, env: dict[str, str], handling=signal.SIG_DFL) -> subprocess.Popen:
    """Returns once the stalling program runs."""
    (folder / "tmp").mkdir()
    process = subprocess.Popen(
        command,
        env=os.environ | env | {"TMPDIR": str(folder / "tmp")},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: [signal.signal(number, handling) for number in SIGNALS],
    )
    while not (folder / "started").exists():
        assert process.poll() is None, process.communicate()[1]
        time.sleep(0.01)
    return process


def is_running(process: str) -> bool:
    try:
        return Path("/proc", process, "stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def assert_ends_tidily(folder: Path, process: subprocess.Popen, number: int) -> None:
    try:
        process.send_signal(number)
        process.communicate(timeout=60)
        assert process.returncode == -number
        assert not any(is_running((folder / name).read_text().strip()) for name in ("started", "child"))
        assert not list((folder / "tmp").iterdir())
    finally:
        (folder / "go").touch()
