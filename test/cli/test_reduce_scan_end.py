"""Odometry takes a scan's duration from its last point, so `reduce` keeps that point."""

import numpy as np
import pytest
from recordings import STEP, messages, record, scan_rows


@pytest.mark.parametrize("field", ["time", "intensity"])
def test_a_bags_scans_end_as_they_did_if_they_are_timed(command, tmp_path, field):
    command("reduce", record(tmp_path / "in", time_field=field), "out", "--points", 5)
    for number, (_, scan) in enumerate(messages(tmp_path / "out", "/points")):
        assert scan.width == 5
        assert np.array_equal(scan.data[-STEP:], scan_rows(number)[-1]) == (field == "time")


def test_a_timed_file_ends_as_it_did(command, tmp_path):
    points = scan_rows(0)[:591, :16].copy().view([(name, "<f4") for name in "xyzt"]).ravel()
    np.save(tmp_path / "in.npy", points)  # Its last point has no return.
    command("reduce", "in.npy", "out.npy", "--points", 5)
    reduced = np.load(tmp_path / "out.npy")
    assert (len(reduced), reduced[-1]) == (5, points[-2])
