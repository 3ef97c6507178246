"""The node's side of docs/recipes.md, with subscribers that behave as the recipes' programs do."""

import re
import runpy

import numpy as np
import pytest
import yaml
from wire import DRIVERS, XYZ, layout, make_message, make_points, points_at, source_rows

from pc_selforder.parameters import PARAMETERS, from_text
from pc_selforder.simulate import Kind, World, hazards, scan_world


@pytest.fixture
def settings_under(repository):
    """The parameters in the launch command under a heading of the recipes."""

    def read(heading):
        section = (repository / "docs" / "recipes.md").read_text().partition(f"## {heading}")[2]
        given = re.findall(r"(\w+):=(\S+)", re.search("reduce.launch.py (.*)", section)[1])
        return {name: from_text(name, text) for name, text in given if name in PARAMETERS}

    return read


def test_kiss_icp_is_sent_no_empty_cloud(rig, settings_under):
    rig.start_node(**settings_under("Feed KISS-ICP")).start_driver()
    rig.listen("points_reduced", reliable=False)
    blind = make_points(DRIVERS["ouster"][0])
    blind["x"] = float("nan")
    rig.send(make_message(blind))
    rig.diagnosis(lambda status: status["points_out"] == "0")
    rig.exchange(make_message(make_points(size=50)))
    assert [message.width for message in rig.heard["points_reduced"]] == [50]


@pytest.fixture
def layer(repository):
    content = (repository / "examples" / "nav2_costmap.yaml").read_text()
    costmap = yaml.safe_load(content)["local_costmap"]["local_costmap"]
    return costmap["ros__parameters"]["voxel_layer"]


def test_nav2_hears_only_the_node_whose_profile_fits_large_clouds(rig, layer, settings_under):
    sources = layer["observation_sources"].split()
    topics = dict.fromkeys(layer[name]["topic"].lstrip("/") for name in sources)
    rig.start_node(**settings_under("Feed Nav2")).start_driver().listen(*topics, reliable=False)
    marks, rays = rig.exchange(make_message(make_points(size=9000)))
    assert "points" not in topics
    assert 0 < marks.width <= 8192
    assert rays.width == 9000


def test_nav2_marks_a_hole_and_a_box_but_not_the_floor(rig, layer, settings_under):
    world = World(np.random.default_rng(0))
    hazards.hole(world, 3, 0, (0.6, 0.6, 0.4), 0.0)
    scan = scan_world(world, 0, "spin64", height_m=1.0)
    box = np.random.default_rng(0).uniform((-3, 0, 0.15), (-2.7, 0.3, 0.5), (300, 3))
    xyz, kind = np.r_[scan.in_scene, box], np.r_[scan.kind, [Kind.OBSTACLE] * len(box)]
    points = points_at(xyz)
    rig.start_node(**settings_under("Feed Nav2")).start_driver()
    sources = [layer[name] for name in layer["observation_sources"].split()]
    [topic] = {source["topic"].lstrip("/") for source in sources if source["marking"]}
    rows = source_rows(rig.listen(topic).exchange(make_message(points))[0], points)

    def passes(limits):
        z = xyz[rows, 2]
        return (limits["min_obstacle_height"] <= z) & (z <= limits["max_obstacle_height"])

    marked = passes(layer) & np.any([passes(s) for s in sources if s["marking"]], axis=0)
    assert set(kind[rows[marked]]) == {Kind.HOLE, Kind.OBSTACLE}


def test_the_example_reads_every_field_type_and_an_empty_cloud(rig, repository, capfd):
    reader = runpy.run_path(str(repository / "examples" / "read_outputs.py"))["Reader"]()
    rig.start_node(points=100).start_driver().listen("points_reduced", "points_features")
    points = make_points(layout(29, f"{XYZ} id:i8:12 t:u8:20 ground:b1:28"))
    for cloud in points[:0], points:
        reduced, features = rig.exchange(make_message(cloud))
        reader.on_reduced(reduced)
        reader.on_features(features)
    reader.destroy_node()
    log = capfd.readouterr().err
    assert "100 points, fields ('x', 'y', 'z', 'id', 't', 'ground')" in log
    assert "features: (100, " in log
