"""The first node test of each operator, on the worst inputs and under the sanitizers. WEIR_OPERATORS=. runs all."""

import dataclasses
import os
import re

import numpy as np
import pytest

from conformance.node_tests import as_array, families, generate, is_reachable, outcome, shaping_tensors
from support.compare import extreme_array
from support.weir import SANITIZERS

CHOSEN = [name for name in families() if re.search(os.environ.get("WEIR_OPERATORS", "^qlinearmatmul$"), name)]


@pytest.mark.parametrize("family", CHOSEN)
def test_operator(family, monkeypatch):
    case = next(filter(is_reachable, generate(family)), None) or pytest.skip("its shapes depend on the data")
    shaping, random = shaping_tensors(case.model.graph), np.random.default_rng(0)
    given = zip(case.model.graph.input, map(as_array, case.data_sets[0][0]), strict=True)
    inputs = [x if port.name in shaping else extreme_array(random, x.shape, x.dtype) for port, x in given]
    monkeypatch.setenv("CFLAGS", SANITIZERS)
    result = outcome(dataclasses.replace(case, data_sets=[(inputs, [])]), [])
    if result.startswith("refused"):
        pytest.skip(result)
    assert result == "passed"
