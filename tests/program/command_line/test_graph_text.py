"""A model's graph as text is the model. tests/lit/graphs has the rewrites."""

import pytest

from random_graphs.trial import random_model
from support.compare import assert_same
from support.weir import run, succeed


@pytest.mark.parametrize("seed", range(5))
def test_a_printed_graph_reads_back_and_gives_the_same_answers(tmp_path, seed):
    path, inputs, _ = random_model(seed, tmp_path)
    text = tmp_path / "model.weir"
    for passes in (["--pass=rewrite"], []):
        text.write_text(succeed("opt", path, *passes))
        assert succeed("opt", text) == text.read_text()
    expected = run(path, inputs, "--target=c")
    assert_same(run(text, inputs, "--target=c"), expected, [f"output {k}" for k in range(len(expected))])
