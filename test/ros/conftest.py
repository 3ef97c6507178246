from contextlib import closing

import pytest


@pytest.fixture(scope="session")
def ros():
    from pc_selforder.ros.run import ros_context

    with ros_context():
        yield


@pytest.fixture
def rig(ros):
    from rig import Rig

    with closing(Rig()) as rig:
        yield rig
