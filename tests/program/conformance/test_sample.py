"""A seeded sample of onnx's node tests. node_tests.py runs them all."""

import dataclasses
import random
import re

import numpy as np
import pytest

from conformance import node_tests

FAMILIES = 24
NOT_SUPPORTED = re.compile(r"\((DequantizePacked|ai\.onnx\.ml\.TreeEnsemble)\): this operator is not supported")


def family_cases(family: str) -> list[node_tests.Case]:
    return [case for case in node_tests.generate(family) if node_tests.is_reachable(case)]


@pytest.mark.parametrize("family", sorted(random.Random(0).sample(node_tests.families(), FAMILIES)))
def test_one_of_a_family(family: str, monkeypatch: pytest.MonkeyPatch) -> None:
    cases = family_cases(family)
    if not cases:
        pytest.skip("none of its tests has a fixed answer in Weir's types")
    case = random.Random(family).choice(cases)
    monkeypatch.setenv("CFLAGS", "-O0")
    verdict = node_tests.verdict(case, ["--target", "c"])
    assert verdict.startswith(("passed", "disputed")) or NOT_SUPPORTED.search(verdict), f"{case.name} {verdict}"


def test_only_inputs_that_decide_shapes_are_constants() -> None:
    case = next(case for case in family_cases("pad") if case.name == "test_constant_pad")
    assert node_tests.shaping_tensors(case.model.graph) == {"pads"}


def test_a_wrong_answer_is_noticed() -> None:
    case = family_cases("neg")[0]
    (inputs, outputs), *_ = case.data_sets
    altered = dataclasses.replace(case, data_sets=[(inputs, [outputs[0] * np.float32(1.01)])])
    assert node_tests.verdict(altered, ["--target", "c"]).startswith("wrong")
