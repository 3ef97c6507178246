"""The node's side of docs/recipes.md, with subscribers that behave as the recipes' programs do."""

import re
import runpy

import pytest
import yaml
from wire import DRIVERS, XYZ, layout, make_message, make_points

from pc_selforder.parameters import PARAMETERS, from_text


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


def test_nav2_hears_only_the_node_whose_profile_fits_large_clouds(rig, repository, settings_under):
    content = (repository / "examples" / "nav2_costmap.yaml").read_text()
    costmap = yaml.safe_load(content)["local_costmap"]["local_costmap"]
    layer = costmap["ros__parameters"]["voxel_layer"]
    topics = [layer[name]["topic"].lstrip("/") for name in layer["observation_sources"].split()]
    rig.start_node(**settings_under("Feed Nav2")).start_driver().listen(*topics, reliable=False)
    marks, rays = rig.exchange(make_message(make_points(size=9000)))
    assert "points" not in topics
    assert (marks.width, rays.width) == (8192, 9000)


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
