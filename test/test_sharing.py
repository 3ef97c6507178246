"""One Reducer in several threads or processes, its settings, and arrays that could mislead it."""

import multiprocessing
import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

from pc_selforder import Reducer
from pc_selforder.model import open_model
from pc_selforder.simulate import simulate

XYZ = simulate(2, sensor="spin16").xyz


@pytest.fixture
def reducer():
    return Reducer(512, backend="cpu")


def assert_same(result, expected):
    assert np.array_equal(result.indices, expected.indices)
    assert np.array_equal(result.features, expected.features)


@pytest.mark.parametrize("other", [lambda r: r.select(XYZ[::2]), lambda r: r(XYZ[:0])])
def test_a_thread_never_gets_the_features_of_anothers_selection(reducer, other):
    expected = reducer(XYZ).features
    with ThreadPoolExecutor(1) as pool:
        pool.submit(other, reducer).result()
        with pytest.raises(ValueError, match="another thread"):
            reducer.describe()
        reducer.select(XYZ)
        pool.submit(reducer.ground, XYZ[::2]).result()
    assert np.array_equal(reducer.describe(), expected)


def test_a_thread_that_only_describes_gets_the_latest_selection(reducer):
    expected = reducer(XYZ).features
    with ThreadPoolExecutor(1) as pool:
        assert np.array_equal(pool.submit(reducer.describe).result(), expected)


def test_up_takes_effect_when_it_is_set(reducer):
    on_its_side = XYZ[:, [2, 0, 1]]
    before = reducer(on_its_side)
    reducer.up = 1, 0, 0
    assert_same(reducer(on_its_side), Reducer(512, backend="cpu", up=(1, 0, 0))(on_its_side))
    assert not np.array_equal(reducer(on_its_side).indices, before.indices)


@pytest.mark.parametrize("name", ["features", "model", "backend", "max_points", "device", "piont"])
def test_a_name_that_would_do_nothing_cannot_be_set(reducer, name):
    with pytest.raises(AttributeError, match=f"{name} cannot be set.* points, gain, up"):
        setattr(reducer, name, 1)


def test_a_pickle_has_the_current_settings(tmp_path, monkeypatch):
    shutil.copytree(open_model().folder, tmp_path / "mine")
    monkeypatch.chdir(tmp_path)
    reducer = Reducer(backend="cpu", model="mine", max_points=len(XYZ))
    reducer.points, reducer.gain, reducer.up = 300, 3, (0, 0.3, 1)
    reducer.denoise = reducer.drop_ground = True
    stored = pickle.dumps(reducer)
    monkeypatch.chdir("/")
    copy = pickle.loads(stored)
    assert_same(copy(XYZ), reducer(XYZ))
    with pytest.raises(ValueError, match="more than the limit"):
        copy(XYZ.repeat(2, axis=0))
    shutil.rmtree(tmp_path / "mine")
    with pytest.raises(ValueError, match="mine"):
        pickle.loads(stored)


def test_a_process_pool_can_use_a_reducer(reducer):
    clouds = [XYZ, XYZ[::2]]
    expected = list(map(reducer, clouds))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        for result, same in zip(pool.map(reducer, clouds), expected, strict=True):
            assert_same(result, same)


@pytest.mark.parametrize(
    "cloud", [XYZ.T, XYZ[:40].T, XYZ[:200].T.copy(), np.tile(XYZ, 12).T.copy(), XYZ.T.tolist()]
)
def test_a_transposed_cloud_is_refused(reducer, cloud):
    with pytest.raises(ValueError, match=r"looks transposed.*cloud\.T"):
        reducer(cloud)


@pytest.mark.parametrize(
    ("shape", "order"),
    [((3, 4), "F"), ((4, 20), "F"), ((1, 515), "C"), ((3, 131), "C"), ((100, 515), "F")],
)
def test_a_small_or_wide_cloud_is_taken_as_it_is(reducer, shape, order):
    cloud = np.asarray(np.random.default_rng(0).random(shape), order=order)
    assert len(reducer(cloud).indices) == len(cloud)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
def test_a_row_with_a_masked_coordinate_is_invalid(reducer, dtype):
    cloud = np.ma.array(np.arange(1, 21).reshape(5, 4), dtype=dtype)
    assert len(reducer(cloud).indices) == 5
    cloud[0] = cloud[2, 1] = cloud[3, 3] = np.ma.masked
    fields = cloud.view([(name, dtype) for name in "xyzi"])
    assert set(reducer(cloud).indices) == set(reducer(fields).indices) == {1, 3, 4}
