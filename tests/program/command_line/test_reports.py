"""`weir bench` and `weir plan`."""

import json
import re

import pytest

from command_line.models import SHAPES
from support.weir import compile_model, succeed


@pytest.mark.parametrize("io", ["separate", "shared"])
def test_bench_json_is_the_manifest_and_the_time(out, io):
    report = json.loads(succeed("bench", SHAPES, "--json", "--io", io))
    seconds = report.pop("seconds")
    assert report == compile_model(SHAPES, out, "--io", io)
    assert 1e8 < report["macs"] / seconds < 1e12, "no core is this slow, or this fast"


def test_bench_prints_one_line(pair):
    assert re.fullmatch(r"pair on c: [\d.]+ us per inference, 96 B of RAM, .*\n", succeed("bench", pair, "--target=c"))


def test_plan_json_agrees_with_the_manifest(out):
    plan = json.loads(succeed("plan", SHAPES, "--json", "--ram=min"))
    assert plan["ram_bytes"] == compile_model(SHAPES, out, "--ram=min")["ram_bytes"]


def test_plan_names_the_layers():
    assert "stem" in succeed("plan", SHAPES)
