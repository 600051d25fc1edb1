"""The first few trials. `make random` runs thousands."""

import onnx
import pytest

from random_graphs.edge_values import edge_trial
from random_graphs.open_sizes import open_trial
from random_graphs.shrink import node_count, shrunk
from random_graphs.trial import random_trial
from support.tflite_models import read_model


@pytest.mark.parametrize("seed", range(20))
def test_trial(tmp_path, seed):
    random_trial(seed, tmp_path).check()


@pytest.mark.parametrize("seed", range(10))
def test_edge_values(tmp_path, seed):
    edge_trial(seed, tmp_path).check()


@pytest.mark.parametrize("seed", range(15))
def test_open_sizes(tmp_path, seed):
    open_trial(seed, tmp_path).check()


@pytest.mark.parametrize("seed", [0, 1, 4])
def test_shrinking_keeps_only_the_node_and_the_option_that_matter(tmp_path, seed):
    def results(trial):
        if trial.path.suffix == ".onnx":
            return [node.output[0] for node in onnx.load(trial.path).graph.node]
        return [node.outputs[0] for node in read_model(trial.path).subgraphs[0].operators]

    trial = random_trial(seed, tmp_path)
    culprit, flag = results(trial)[node_count(trial) // 2], trial.flags[0]
    small = shrunk(trial, lambda it: culprit in results(it) and flag in it.flags, tmp_path)
    assert (results(small), small.flags, small.budget) == ([culprit], [flag], None)
    small.check()
