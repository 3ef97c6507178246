import html
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from recordings import record
from scipy.spatial import cKDTree

from pc_selforder import Reducer
from pc_selforder.cli import main
from pc_selforder.cli.options import open_selector
from pc_selforder.compare.study import run_study
from pc_selforder.io import NamedScan
from pc_selforder.parameters import check_all

MARKUP = "<img id=planted src=x>{{ 7*7 }}"
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")


def study(xyz, voxel_m=1.0, **settings):
    return run_study([NamedScan("scan", xyz)], open_selector(check_all(settings)), voxel_m)


def gap_m(xyz, kept):
    return np.percentile(cKDTree(kept).query(xyz)[0], 99)


@pytest.fixture(scope="module")
def yard():
    """A floor, and a post that stands on it."""
    rng = np.random.default_rng(0)
    post = rng.uniform(0, 1, (500, 3)) * [0.3, 0.3, 1.2] + [1, 1, 0.5]
    return np.concatenate([rng.uniform(-15, 15, (6000, 3)) * [1, 1, 0.001], post])


@pytest.mark.parametrize("offset_m", [0, 5e6])
def test_the_figures_agree_with_a_plain_count(yard, offset_m):
    xyz = yard + np.array([offset_m, offset_m, 0])
    found = study(xyz, points=400)
    ours, voxel, random, farthest = found.rows
    kept = Reducer(points=400).select(xyz).indices
    assert [row.points for row in found.rows] == [400] * 4
    assert ours.gap_p99_m == pytest.approx(gap_m(xyz, xyz[kept]))
    assert ours.standing == np.count_nonzero(kept >= 6000)
    assert max(voxel.gap_p99_m, farthest.gap_p99_m) < random.gap_p99_m


def test_without_the_ground_every_method_has_the_same_points_and_heights(yard):
    found = study(yard, points=100, drop_ground=True)
    kept = Reducer(points=100, drop_ground=True).select(yard).indices
    assert [(row.points, row.standing) for row in found.rows] == [(100, 100)] * 4
    assert found.rows[0].gap_p99_m == pytest.approx(gap_m(yard[6000:], yard[kept]))
    assert found.match.budget < 500


def test_no_method_is_given_noise_or_judged_on_it(yard):
    drops = [(x, y, 3.0) for x in range(-4, 5, 2) for y in range(-4, 5, 2)]
    xyz = np.r_[yard * (0.4, 0.4, 1), drops]
    for denoise in False, True:
        found = study(xyz, points=2000, denoise=denoise)
        assert {o.xyz[:, 2].max() < 2 for o in found.outcomes[0].values()} == {denoise}
    assert max(row.gaps_m[-1] for row in found.rows) < 1


def test_the_report_and_the_terminal_name_the_filters_and_a_missing_floor(command, tmp_path, yard):
    np.save("scan.npy", yard[:, ::-1] + (-1, 0, 0))  # x is up.

    def both(*options):
        said = command("compare", "scan.npy", "--points", 100, "--force", *options)
        return said, (tmp_path / "compare.html").read_text()

    for text in both():
        assert "No floor was found in 1 of 1 scan," in text
        assert "--up" in text
    for text in both("--up", 1, 0, 0, "--denoise", "--drop-ground"):
        assert "No floor" not in text
        assert re.search(r"points:=\d+ denoise:=true drop_ground:=true", text)


def test_the_suggested_budget_covers_as_well_as_the_voxel_grid_and_half_of_it_does_not(yard):
    match = study(yard, points=400).match
    centred = yard - np.median(yard, axis=0)
    cell = np.unique(np.floor(centred), axis=0, return_inverse=True)[1].ravel()
    means = (
        np.stack([np.bincount(cell, axis) for axis in centred.T], 1) / np.bincount(cell)[:, None]
    )
    assert match.gap_m == pytest.approx(gap_m(centred, means), rel=0.02)
    for budget, gain in (match.budget, None), (match.budget_at_gain_one, 1):
        whole, half = (
            Reducer(points=k, gain=gain).select(yard).indices for k in (budget, budget // 2)
        )
        assert gap_m(yard, yard[whole]) <= match.gap_m + 1e-9 < gap_m(yard, yard[half])


@pytest.mark.parametrize(
    "xyz",
    [[[1, 2, 3]], [[1, 2, 3]] * 50, [[1, 2, 3], [4, 5, 6], [1, 1, 1], [1e30, 0, 0], [np.nan] * 3]],
    ids=["one point", "one place", "an outlier"],
)
def test_degenerate_scans_get_a_report(command, tmp_path, xyz):
    np.save("scan.npy", np.array(xyz, "f4"))
    assert "nan" not in command("compare", "scan.npy", "--points", 2)
    assert (tmp_path / "compare.html").stat().st_size > 1e6


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    names = {"topics": [f"/{MARKUP}"], "frame": f"</script>{MARKUP}", "time_field": MARKUP}
    source = record(folder / "bag", scans=2, **names).rename(folder / MARKUP)
    assert main(["compare", str(source), "--points", "60", "--out", str(folder / "a.html")]) == 0
    return folder / "a.html"


def test_names_stay_text_and_nothing_is_fetched(report):
    page = report.read_text()
    assert "<img id=planted" not in page
    assert page.count(html.escape(MARKUP)) >= 5  # The title, source, frame, field and topic.
    markup = re.sub(r"<script.*?</script>", "", page, flags=re.S)
    assert {link[:14] for link in re.findall(r'(?:src|href)="(.*?)"', markup)} == {"data:image/png"}
    assert not re.search(r"<script[^>]* src=", page)


def test_bandwidth_uses_the_bags_own_step_and_rate(report):
    table = " ".join(report.read_text().partition('id="bandwidth"')[2][:500].split())
    assert "At 10 Hz<" in table
    assert "15.6 kB <td>1.2 Mbit/s <td>0.0%" in table
    assert "1.6 kB <td>0.1 Mbit/s <td>90.0%" in table


@pytest.mark.skipif(not BROWSER, reason="neither chromium nor google-chrome is on the PATH")
def test_a_browser_draws_the_views(report, tmp_path):
    flags = ["--headless", "--no-first-run", "--disable-quic", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path}"]
    flags += ["--enable-unsafe-swiftshader", *["--no-sandbox"] * (os.geteuid() == 0)]
    page = subprocess.check_output([BROWSER, *flags, "--dump-dom", report.as_uri()], timeout=300)
    body = re.sub(r"<script.*?</script>", "", page.decode(), flags=re.S)
    assert 'id="planted"' not in body
    assert "<canvas" in body
    assert body.count('class="updatemenu-button"') == 5
    assert body.count('class="js-line"') >= 4


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["scan.npy", "--out", "old.html"], "old.html exists"),
        (["scan.npy", "--out", "scan.npy", "--force"], "must end in .html"),
        (["scan.npy", "--voxel", "0"], "--voxel"),
        (["scan.npy", "--min-range", "100"], "no scan has a valid point"),
        (["absent.mcap"], "cannot read absent.mcap"),
    ],
)
def test_bad_arguments_are_explained(command, tmp_path, arguments, cause):
    np.save("scan.npy", np.ones((4, 3)))
    (tmp_path / "old.html").write_text("mine")
    assert cause in command("compare", *arguments, fails=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["old.html", "scan.npy"]
