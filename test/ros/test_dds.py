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


def test_the_two_profiles_differ_only_in_the_loopback_list(repository):
    def elements(name):
        tree = ElementTree.parse(repository / "config" / name)
        return [(e.tag.partition("}")[2], (e.text or "").strip(), e.attrib) for e in tree.iter()]

    loopback = [("interfaceWhiteList", "", {}), ("address", "127.0.0.1", {})]
    local = elements("fastdds_localhost.xml")
    assert all(element in local for element in loopback)
    assert [element for element in local if element not in loopback] == elements("fastdds.xml")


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
