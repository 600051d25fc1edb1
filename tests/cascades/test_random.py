"""Random models against the oracles, under the sanitizers. WEIR_SEEDS=100:600 tries other seeds."""

import json
import os
from pathlib import Path
from random import Random

import pytest

from cascades.random_models import random_case
from support.compare import assert_same
from support.weir import compile_model, run, succeed

SEEDS = range(*map(int, os.environ.get("WEIR_SEEDS", "0:16").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_plan_of_a_random_model(tmp_path: Path, seed: int) -> None:
    case = random_case(seed, tmp_path)
    random = Random(seed)
    flags = ["--target", random.choice(["host", "host", "c"]), "--io", random.choice(["shared", "separate"])]
    front = json.loads(succeed("plan", case.path, "--json", *flags))["front"]
    budget = random.choice(front)["ram_bytes"]
    assert compile_model(case.path, tmp_path, *flags, f"--ram={budget}")["ram_bytes"] == budget
    assert compile_model(case.path, tmp_path, *flags, "--ram=min")["ram_bytes"] == front[0]["ram_bytes"]

    flags += random.choice([[], ["--no-cascade"], ["--ram=min"], ["--ram=min"], [f"--ram={budget}"]])
    names = [f"output {index} with {' '.join(flags)}" for index in range(len(case.expected))]
    assert_same(run(case.path, case.inputs, *flags, sanitize=True), case.expected, names)
