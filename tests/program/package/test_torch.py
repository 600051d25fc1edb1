"""The PyTorch example, and the backend for torch.compile."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import weir
from support.package import require_package

require_package()


@pytest.mark.skipif(not (find_spec("torch") and find_spec("onnxscript")), reason="needs PyTorch; run `make torch`")
def test_the_example_and_the_backend(tmp_path):
    environment = {**os.environ, "PYTHONPATH": str(Path(weir.__file__).parents[1])}
    script = Path(__file__).with_name("torch_checks.py")
    done = subprocess.run([sys.executable, script, tmp_path], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("agrees with PyTorch") == 2
    manifest = json.loads((tmp_path / "net.json").read_text())
    assert (manifest["target"], manifest["io"]) == ("cortex-m4", "stream")
    assert manifest["ram_bytes"] <= 8192
