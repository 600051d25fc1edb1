import ctypes.util
import shutil
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def opencl() -> str:
    if not (ctypes.util.find_library("OpenCL") and Path("/usr/include/CL").is_dir()):
        pytest.skip("needs OpenCL")
    return "--target=opencl"


@pytest.fixture(params=["opencl", "fake_cuda", "real_cuda"])
def device(request, monkeypatch) -> str:
    """The flag for a GPU target, with the environment in which `weir run` runs it."""
    if request.param == "opencl":
        request.getfixturevalue("opencl")
    if request.param == "real_cuda" and not (shutil.which("nvidia-smi") and shutil.which("nvcc")):
        pytest.skip("needs an NVIDIA GPU and nvcc")
    if request.param == "fake_cuda":
        monkeypatch.setenv("NVCC", str(Path(__file__).parent / "fake_cuda" / "nvcc"))
    return "--target=" + request.param.split("_")[-1]
