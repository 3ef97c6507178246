"""Environment settings for DDS. They take effect only if made before rclpy starts."""

from __future__ import annotations

import os
from collections.abc import Mapping, MutableMapping
from pathlib import Path

PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"

# Each of these means that the user has configured the transports already.
_TRANSPORT_VARIABLES = (
    PROFILE_VARIABLE,
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTDDS_BUILTIN_TRANSPORTS",
)
_PROFILE_IN_WORKING_FOLDER = Path("DEFAULT_FASTRTPS_PROFILES.xml")


def shipped_profile(environ: Mapping[str, str]) -> Path:
    """Return the large-message profile that respects the discovery range set in `environ`."""
    local = environ.get("ROS_LOCALHOST_ONLY") == "1" or environ.get(
        "ROS_AUTOMATIC_DISCOVERY_RANGE"
    ) in ("LOCALHOST", "OFF")
    return Path(__file__).with_name("fastdds_localhost.xml" if local else "fastdds.xml").resolve()


def allow_large_messages(environ: MutableMapping[str, str]) -> None:
    """Select the shipped Fast DDS profile, unless the user has one of their own."""
    if not any(map(environ.get, _TRANSPORT_VARIABLES)) and not _PROFILE_IN_WORKING_FOLDER.exists():
        environ[PROFILE_VARIABLE] = str(shipped_profile(environ))


def stay_on_loopback(environ: MutableMapping[str, str]) -> None:
    """Keep a demo, test or benchmark on this computer, in a domain away from the robot's."""
    for name in (*_TRANSPORT_VARIABLES, "ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        environ.pop(name, None)
    environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if environ.get("ROS_DISTRO") == "humble":  # Later releases warn about this variable.
        environ["ROS_LOCALHOST_ONLY"] = "1"
    # Domains above 101 collide with Linux's ephemeral ports.
    free = [domain for domain in map(str, range(50, 102)) if domain != environ.get("ROS_DOMAIN_ID")]
    environ["ROS_DOMAIN_ID"] = free[os.getpid() % len(free)]
