"""A few altered models. `make altered` tries thousands."""

from random import Random

import pytest

from fuzz.altered import fault_of, write_altered
from random_graphs.trial import random_model


@pytest.mark.parametrize("seed", range(15))
def test_it_compiles_or_gets_an_error(tmp_path, seed):
    path, _, _ = random_model(seed, tmp_path)
    write_altered(path.read_bytes(), Random(seed), path)
    assert fault_of(path, "--target=c") is None
