from xml.etree import ElementTree

import pytest

from pc_selforder.ros.dds import PROFILE_VARIABLE, allow_large_messages, stay_on_loopback


@pytest.mark.parametrize(
    ("environ", "name"),
    [
        ({}, "fastdds.xml"),
        ({"ROS_LOCALHOST_ONLY": "0", "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}, "fastdds.xml"),
        ({"ROS_LOCALHOST_ONLY": "1"}, "fastdds_localhost.xml"),
        ({"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}, "fastdds_localhost.xml"),
    ],
)
def test_the_profile_never_widens_discovery(repository, environ, name):
    allow_large_messages(environ)
    assert environ[PROFILE_VARIABLE] == str(repository / "config" / name)


@pytest.mark.parametrize(
    "name", [PROFILE_VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS"]
)
def test_the_users_own_transport_settings_are_left_alone(name):
    environ = {name: "theirs"}
    allow_large_messages(environ)
    assert environ == {name: "theirs"}


def test_a_profile_in_the_working_folder_is_left_alone(tmp_path, monkeypatch):
    (tmp_path / "DEFAULT_FASTRTPS_PROFILES.xml").touch()
    monkeypatch.chdir(tmp_path)
    environ = {}
    allow_large_messages(environ)
    assert environ == {}


@pytest.mark.parametrize(
    ("name", "transports"), [("fastdds.xml", ["SHM", "UDPv4"]), ("fastdds_localhost.xml", ["SHM"])]
)
def test_each_profile_has_large_shared_memory_and_only_its_own_transports(
    repository, name, transports
):
    def texts(path):
        return [e.text for e in ElementTree.parse(repository / "config" / name).iterfind(path)]

    assert texts(".//{*}type") == transports
    assert texts(".//{*}userTransports/*") == texts(".//{*}transport_descriptor/{*}transport_id")
    assert texts(".//{*}segment_size") == [str(32 * 2**20)]
    assert texts(".//{*}useBuiltinTransports") == ["false"]


def test_staying_on_loopback_leaves_the_robots_network():
    environ = {"ROS_DISTRO": "humble", "ROS_STATIC_PEERS": "localhost", PROFILE_VARIABLE: "theirs"}
    stay_on_loopback(environ)
    first_domain = environ["ROS_DOMAIN_ID"]
    stay_on_loopback(environ)
    assert environ.pop("ROS_DOMAIN_ID") != first_domain
    assert environ == {
        "ROS_DISTRO": "humble",
        "ROS_LOCALHOST_ONLY": "1",
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
    }
