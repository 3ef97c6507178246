"""The compiled arithmetic, against numpy."""

import numpy as np
import pytest

from pc_selforder.inference import loops
from pc_selforder.inference.memory import Pool

ROWS = [0, 1, 5, loops.BLOCK_ROWS, 2 * loops.BLOCK_ROWS + 7]
WIDTHS = [1, 8, 16, 21, 64]


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("floor", [0.0, -np.inf])
@pytest.mark.parametrize("outputs", WIDTHS)
@pytest.mark.parametrize("rows", ROWS)
def test_a_layer_of_any_size_is_a_matrix_product(rows, outputs, floor):
    values, weight, bias = normal(rows, 27), normal(outputs, 27), normal(outputs)
    out = Pool().matrix(rows, outputs)
    loops.linear(values, loops.in_panels(weight, bias), floor, out)
    np.testing.assert_allclose(out, np.maximum(values @ weight.T + bias, floor), atol=1e-5)


@pytest.mark.parametrize("width", WIDTHS)
def test_the_highest_neighbour_is_found_in_each_channel(width):
    pool, neighbours = Pool(), np.random.default_rng(0).integers(50, size=(8, 50), dtype=np.int32)
    values, out = pool.matrix(50, width), pool.matrix(50, width)
    values[:] = normal(50, width)
    loops.highest(values, neighbours, out)
    assert np.array_equal(out, values[neighbours].max(0))


def test_a_sigmoid_stays_between_0_and_1():
    out = np.empty(3, np.float32)
    loops.sigmoid(np.float32([-1e30, 0, 1e30]), out)
    assert out.tolist() == [0, 0.5, 1]


def test_a_buffer_is_used_again_only_once_its_matrix_is_dropped():
    pool = Pool()
    first, second = pool.matrix(9, 4), pool.matrix(9, 4)
    assert not np.shares_memory(first, second)
    address = first.ctypes.data
    del first
    assert pool.matrix(4, 9).ctypes.data == address
