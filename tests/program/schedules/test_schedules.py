"""A printed schedule is its plan, and an edited one gives the model's answers. tests/lit/schedules has the errors."""

import re
import sys

import numpy as np
import pytest

from command_line.checks import contents, refusal
from random_graphs.trial import random_model
from stripes.networks import bottleneck, wide_image
from support.tflite_models import TfliteModel
from support.weir import ROOT, compile_model, succeed

BOARD = ROOT / "tests" / "program" / "random_graphs" / "board.toml"


def printed(path, *flags):
    schedule = path.with_suffix(".schedule")
    schedule.write_text(succeed("opt", path, "--pass=cascade", *flags))
    return schedule


@pytest.fixture
def image(tmp_path):
    model = TfliteModel()
    return model.save(tmp_path, [wide_image(model)])


@pytest.mark.parametrize("seed", [0, 1, 4])
@pytest.mark.parametrize("budget", [[], ["--ram=min"]])
@pytest.mark.parametrize("flags", [[], ["--target=cortex-m4", "--io=shared"], ["--threads=3"], ["--target=cuda"]])
def test_a_printed_schedule_gives_the_same_files(tmp_path, seed, budget, flags):
    path, _, _ = random_model(seed, tmp_path)
    succeed("compile", path, "-o", tmp_path / "searched", *flags, *budget)
    succeed("compile", path, "-o", tmp_path / "stated", *flags, "--schedule", printed(path, *flags, *budget))
    assert contents(tmp_path / "stated") == contents(tmp_path / "searched")


@pytest.mark.parametrize(
    "loops",
    [
        "rolling rows by 3 { A B C }",
        "rolling rows by 1 scattered { A recomputed B C }",
        "recomputing i2 by 2 edges 3 { rolling rows by 2 { A B C } }",
        "recomputing i2 by 5 { rolling rows by 1 { A } rolling rows by 1 { B C } } C joined",
        "reducing r2 by 7 { rolling rows by 1 { A B C } }",
        "rolling rows by 1 scattered { reducing r2 by 8 { A recomputed B C } }",
        "parallel rows in 2 { rolling rows by 1 { A B C } }",
        "parallel pixels in 2 { A } rolling rows by 2 { B parallel channels in 2 { C } }",
    ],
)
def test_a_written_schedule_is_followed(tmp_path, loops):
    model = TfliteModel()
    check_followed(tmp_path, model, bottleneck(model, model.input(1, 7, 13, 3), 24, 4), loops, "c")


@pytest.mark.parametrize(
    "loops",
    ["reducing r2 by 3 { A rolling rows by 16 { B C } }", "parallel pixels in 2 { A } rolling rows by 2 { B C }"],
)
def test_copied_weights_with_a_stripe_of_one_channel_or_with_tasks(tmp_path, loops):
    model = TfliteModel()
    check_followed(
        tmp_path, model, bottleneck(model, model.input(1, 16, 38, 11, dtype=np.float32), 40, 4), loops, BOARD
    )


def check_followed(tmp_path, model, y, loops, target):
    flags = [f"--target={target}", "--threads=2"]
    path = model.save(tmp_path, [y])
    schedule = printed(path, "--target=c", "--no-cascade")
    tensors = dict(zip("ABC", re.findall(r"^ *(t\d+)", schedule.read_text(), re.MULTILINE), strict=True))
    schedule.write_text(f"schedule plain {{ {loops.translate(str.maketrans(tensors))} }}")
    followed = succeed("opt", path, "--pass=cascade", f"--schedule={schedule}", *flags)
    assert re.sub("//.*", "", followed).split() == schedule.read_text().split()
    model.check(tmp_path, f"--schedule={schedule}", *flags, outputs=[y], sanitize=True)


def test_a_schedule_as_windows_saves_it(tmp_path, image):
    schedule = printed(image, "--ram=min")
    expected = compile_model(image, tmp_path, f"--schedule={schedule}")
    schedule.write_text(schedule.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert compile_model(image, tmp_path, f"--schedule={schedule}") == expected


def test_a_budget_still_holds(tmp_path, image):
    least = compile_model(image, tmp_path, "--ram=min")["ram_bytes"]
    schedule = printed(image)
    needed = compile_model(image, tmp_path, f"--schedule={schedule}")["ram_bytes"]
    assert f"(--ram {needed})" in refusal("plan", image, "--schedule", schedule, f"--ram={least}")


def test_verify_takes_a_schedule(image):
    succeed("verify", image, "--schedule", printed(image, "--ram=min"), "--all", env={"PYTHON": sys.executable})


def test_options_that_choose_a_plan_are_refused(image):
    assert "--no-cascade" in refusal("plan", image, "--schedule", printed(image), "--no-cascade")
