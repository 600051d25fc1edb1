"""A budget that fails says what holds the peak, and what would lower it."""

import re

import pytest

from support.tflite_models import TfliteModel
from support.weir import compile_model, weir


def refusal(path, *flags):
    done = weir("compile", path, "-o", path.parent / "out", "--target=c", "--ram=100", *flags)
    assert done.returncode == 1
    return done.stderr


def test_the_largest_holder_comes_first(tmp_path):
    model = TfliteModel()
    x = model.conv(model.conv(model.input(1, 64, 16, 4), 8), 8, stride=2)
    error = refusal(model.save(tmp_path, [model.mean(x)]))
    assert re.search(r"""peak holds:\n +4\.0 KiB  input "x0", in the caller's array\n""", error)


def test_rows_and_whole_tensors_are_named_by_layer(tmp_path):
    model = TfliteModel()
    x = model.conv(model.input(1, 32, 1, 4), 64, kernel=(3, 1))
    gate = model.dense(model.reshape(x, 1, 32 * 64), 64)
    error = refusal(model.save(tmp_path, [model.mean(model.add(x, gate, kind="MUL"))]))
    assert re.search(r"peak holds:\n +2\.0 KiB  all of CONV_2D_0\n", error)
    chain = TfliteModel()
    y = chain.conv(chain.conv(chain.input(1, 32, 1, 1), 64, kernel=(3, 1)), 64, kernel=(5, 1))
    assert re.search(r" 5 of 32 rows of CONV_2D_0\b", refusal(chain.save(tmp_path, [chain.mean(y)])))


@pytest.mark.parametrize(
    ("given", "advice", "changed"),
    [
        ([], "with --io shared", ["--io=shared"]),
        ([], "with --io stream", ["--io=stream"]),
        (["--no-cascade"], "without --no-cascade", []),
    ],
)
def test_advice_has_the_real_figure(tmp_path, given, advice, changed):
    model = TfliteModel()
    path = model.save(tmp_path, [model.conv(model.conv(model.input(1, 64, 16, 4), 4), 4)])
    smallest = compile_model(path, tmp_path, "--target=c", "--ram=min", *changed)["ram_bytes"]
    assert re.search(rf"{advice} it needs .* \(--ram {smallest}\)", refusal(path, *given))


def test_no_advice_that_does_not_help(tmp_path):
    model = TfliteModel()
    assert "--io shared" not in refusal(model.save(tmp_path, [model.dense(model.input(1, 200), 200)]))
