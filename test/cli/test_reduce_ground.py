"""`--denoise`, `--drop-ground` and `--up`, on a simulated street in the rain."""

import numpy as np
import pytest

from pc_selforder import Reducer
from pc_selforder.io.records import join_fields
from pc_selforder.simulate import simulate

XYZ = simulate(1, sensor="spin16", weather="rain").xyz


@pytest.mark.parametrize("filters", [["denoise"], ["drop_ground"], ["denoise", "drop_ground"]])
def test_a_share_of_what_remains_comes_out_and_ends_with_its_last_point(command, filters):
    reducer = Reducer(len(XYZ), features=False, **dict.fromkeys(filters, True))
    remaining = reducer(XYZ).indices
    dropped = np.setdiff1d(np.arange(len(XYZ)), remaining)
    time = np.arange(len(XYZ), dtype=float)
    time[dropped] += len(XYZ)  # They are all later than any that remains.
    np.save("in.npy", join_fields(dict(zip("xyz", XYZ.T, strict=True)) | {"t": time}))
    options = [f"--{name.replace('_', '-')}" for name in filters]
    command("reduce", *options, "in.npy", "out.npy", "--fraction", 0.01, "--order", "time")
    rows = np.load("out.npy")["t"]
    assert len(dropped) > 100
    assert len(rows) == round(0.01 * len(remaining))
    assert set(rows) <= set(remaining)
    assert rows[-1] == remaining.max()


def test_scans_without_a_floor_are_counted_and_up_is_the_remedy(command, tmp_path):
    (tmp_path / "in").mkdir()
    wall = np.random.default_rng(0).uniform((-1, -5, -5), (-0.99, 5, 5), (3000, 3))
    for name, xyz in {"wall": wall, "floor": wall[:, ::-1], "empty": 0 * wall}.items():
        np.save(f"in/{name}.npy", xyz)
    said = command("reduce", "in", "out")
    assert "No floor was found in 1 of 3 scans" in said
    assert "--up" in said
    assert "floor" not in command("reduce", "in/wall.npy", "out.npy", "--up", 1, 0, 0)
