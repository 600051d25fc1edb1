"""What `make demo` shows."""

import re
import subprocess

import pytest

from support.weir import ROOT, WEIR


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo's program, and what the whole demo prints."""
    folder = tmp_path_factory.mktemp("demo")
    return folder / "demo", subprocess.check_output([ROOT / "examples/demo/run.sh", WEIR, folder], text=True)


def test_tells_every_shape(demo):
    for shape in ("circle", "square", "triangle", "cross"):
        assert subprocess.check_output([demo[0], shape], text=True).endswith(f"The model sees a {shape}.\n")


def test_shows_the_answer_the_time_and_less_ram_with_cascades(demo):
    assert "The model sees a triangle." in demo[1]
    layered, cascaded, least = map(float, re.findall(r"s per inference, ([\d.]+) KiB of RAM", demo[1]))
    assert least <= cascaded < layered
