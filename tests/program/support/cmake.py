"""Projects that use find_package(Weir), with the build folder as the prefix."""

import subprocess
from pathlib import Path

from support.weir import WEIR

BUILD = WEIR.parent.parent


def cmake(*arguments: str | Path, fails: bool = False) -> str:
    """What it prints, with each run of white space as one space, since CMake wraps its messages."""
    done = subprocess.run(["cmake", *arguments], capture_output=True, text=True, timeout=600)
    assert (done.returncode != 0) == fails, done.stdout + done.stderr
    return " ".join((done.stdout + done.stderr).split())


def configure(source: Path, folder: Path, *arguments: str, prefix: Path = BUILD, fails: bool = False) -> str:
    return cmake("-G", "Ninja", "-S", source, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}", *arguments, fails=fails)


def project(folder: Path, commands: str, languages: str = "C") -> Path:
    folder.mkdir(exist_ok=True)
    (folder / "CMakeLists.txt").write_text(f"cmake_minimum_required(VERSION 3.20)\nproject(P {languages})\n{commands}")
    return folder
