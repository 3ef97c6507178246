"""Results that change only on purpose, and a stored model that must always open."""

import numpy as np
import pytest
from record import BUDGET, HERE, RESULTS, results, scans
from safetensors.numpy import load_file

from pc_selforder import Reducer
from pc_selforder.model import KINDS, open_model
from pc_selforder.networks import load_network

FORMAT_1 = HERE / "model_format1"


@pytest.mark.parametrize("name", ["street", "wedge", "room"])
def test_results_are_those_recorded(name):
    found, recorded = results(scans()[name]), load_file(RESULTS)
    np.testing.assert_array_equal(found.pop("indices"), recorded[f"{name} indices"])
    for part, table in found.items():
        np.testing.assert_allclose(table, recorded[f"{name} {part}"], atol=1e-4, err_msg=part)


def test_a_format_1_model_runs_and_can_be_trained_on():
    result = Reducer(BUDGET, backend="cpu", model=FORMAT_1)(scans()["street"])
    assert result.features.shape == (BUDGET, 32)
    assert result.scores.max() > 0.9
    model = open_model(str(FORMAT_1))
    assert [load_network(model, name).kind for name in KINDS] == ["cell-mlp", "edge-conv"]
