"""Real ROS 2 processes. `make test-ros` runs these in a network namespace of their own."""

import itertools
import socket
from contextlib import ExitStack

import pytest

_domains = itertools.count(1)


@pytest.fixture(scope="session", autouse=True)
def sandboxed():
    names = {name for _, name in socket.if_nameindex()}
    if any(
        not name.startswith(("lo", "tunl", "sit", "ip6", "ip_", "gre", "erspan")) for name in names
    ):
        pytest.exit("These tests publish commands, so they run only through `make test-ros`.", 2)


@pytest.fixture
def rig(tmp_path, monkeypatch):
    """A ROS domain of its own, with a node that plays the robot."""
    from steadyhand.online.warm_up import warm_up
    from tests.ros.rig import Rig

    warm_up()
    monkeypatch.setenv("ROS_DOMAIN_ID", str(next(_domains)))
    with ExitStack() as stack:
        yield Rig(stack, tmp_path)
