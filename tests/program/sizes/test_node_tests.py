"""A sample of onnx's node tests with open axes. conformance/open_axes.py runs them all."""

import dataclasses

import numpy as np
import pytest

from conformance import node_tests, open_axes

SAMPLE = {
    "attention": "test_attention_4d_with_past_and_present",
    "averagepool": "test_averagepool_2d_same_lower",
    "center_crop_pad": "test_center_crop_pad_crop_and_pad",
    "dynamicquantizelinear": "test_dynamicquantizelinear_min_adjusted",
    "einsum": "test_einsum_batch_matmul",
    "gatherelements": "test_gather_elements_negative_indices",
    "hardmax": "test_hardmax_axis_1",
    "layernormalization": "test_layer_normalization_4d_axis1_expanded",
    "maxpool": "test_maxpool_with_argmax_2d_precomputed_strides",
    "reduceprod": "test_reduce_prod_default_axes_keepdims_example",
    "softmax_cross_entropy_loss": "test_sce_mean_weight",
}


def case_named(family: str, name: str) -> node_tests.Case:
    return next(case for case in node_tests.generate(family) if case.name == name)


@pytest.fixture(autouse=True)
def quick_builds(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("CFLAGS", "-O0")


@pytest.mark.parametrize(("family", "name"), SAMPLE.items())
def test_open_axes_give_the_same_answers(family: str, name: str) -> None:
    assert open_axes.verdict(case_named(family, name), ["--target", "c"]) == "passed"


def test_a_wrong_answer_is_noticed() -> None:
    case = case_named("neg", "test_neg")
    (inputs, outputs), *_ = case.data_sets
    altered = dataclasses.replace(case, data_sets=[(inputs, [outputs[0] * np.float32(1.01)])])
    assert open_axes.verdict(altered, ["--target", "c"]).startswith("wrong")
