"""What only a real GPU can show. test_reducer.py runs its clouds on one too."""

import numpy as np
import pytest
import stand_in_tensorrt as stand_in

from pc_selforder import Reducer
from pc_selforder.backends.gpu import engine
from pc_selforder.simulate import simulate

pytestmark = pytest.mark.gpu
torch = pytest.importorskip("torch")


@pytest.fixture(scope="module")
def reducer():
    return Reducer(backend="cuda")


def assert_agrees_with_the_cpu(reducer):
    cpu = Reducer(backend="cpu")
    for scene, sensor, budget in [
        ("street", "spin64", 8192),
        ("room", "dome", 8192),
        ("street", "spin32", 3000),
    ]:
        xyz, reducer.points, cpu.points = simulate(4, scene, sensor).xyz, budget, budget
        found, expected = reducer(xyz), cpu(xyz)
        _, i, j = np.intersect1d(found.indices, expected.indices, return_indices=True)
        assert len(i) >= 0.99 * budget
        assert np.abs(found.scores[i] - expected.scores[j]).mean() < 1e-3
        features = torch.from_numpy(found.features[i]), torch.from_numpy(expected.features[j])
        assert torch.cosine_similarity(*features).mean() > 0.999


def test_cuda_agrees_with_the_cpu(reducer):
    assert_agrees_with_the_cpu(reducer)


def test_the_order_of_threads_never_shows(reducer):
    xyz, reducer.points = simulate(1).xyz, 8192
    first = reducer(xyz)
    for _ in range(30):
        torch.cuda.empty_cache()
        again = reducer(xyz)
        assert np.array_equal(again.indices, first.indices)
        assert np.array_equal(again.features, first.features)


@pytest.mark.parametrize("count", [0, 500, 100_000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_device_arrays_go_in_and_come_out(reducer, count, dtype):
    xyz, reducer.points = simulate(1).xyz[:count].astype(dtype), 4096
    expected, wide = reducer(xyz), torch.from_numpy(np.hstack([xyz, xyz])).cuda()
    results = [reducer(wide), reducer(wide[:, 3:])]
    reducer(wide.flip(0))
    for found in results:
        for name in ("indices", "scores", "features"):
            tensor = torch.as_tensor(getattr(found, name), device="cuda")
            assert np.array_equal(tensor.cpu().numpy(), getattr(expected, name))


def test_the_papers_scorer_agrees_with_the_cpu():
    xyz = simulate(3, sensor="spin16").xyz
    found, expected = (
        Reducer(999, backend=name, model="self-ordering")(xyz) for name in ("cuda", "cpu")
    )
    assert np.isin(found.indices, expected.indices).mean() >= 0.99


def test_auto_takes_the_gpu():
    assert Reducer().backend in ("cuda", "tensorrt")


def test_tensorrt_agrees_with_the_cpu():
    pytest.importorskip("pycuda")
    pytest.importorskip("tensorrt")
    assert_agrees_with_the_cpu(Reducer(backend="tensorrt"))


def test_pycudas_buffers_and_stream_work_with_a_stand_in_for_tensorrt(monkeypatch):
    pytest.importorskip("pycuda")
    from pc_selforder.networks import load_network

    pool = torch.cuda.MemPool()

    class Pointer:
        def __init__(self, address, shape, kind):
            self.__cuda_array_interface__ = {
                "data": (address, False),
                "shape": shape,
                "typestr": kind,
                "version": 2,
            }

    def load(trt, model, gpu, network):
        module = load_network(model, network).requires_grad_(False).cuda()

        def run(context, stream):
            def tensor(name, shape):
                kind = "<i4" if name == "graph" else "<f4"
                return torch.as_tensor(
                    Pointer(context.addresses[name], tuple(shape), kind), device="cuda"
                )

            with (
                torch.cuda.stream(torch.cuda.ExternalStream(stream)),
                torch.cuda.use_mem_pool(pool),
            ):
                output = module(*(tensor(*entry) for entry in context.shapes.items()))
                tensor("output", output.shape).copy_(output)

        return stand_in.Engine(run=run)

    monkeypatch.setattr(engine, "import_tensorrt", lambda: stand_in)
    monkeypatch.setattr(engine, "load_engine", load)
    assert_agrees_with_the_cpu(Reducer(backend="tensorrt"))
