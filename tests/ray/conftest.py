"""A two-node Ray cluster and an S3 server, inside the namespace that .ci/ray-sandbox makes."""

import socket

import pytest

from tests.ray.rig import Bucket, Cluster, write_troubled


@pytest.fixture(scope="session", autouse=True)
def sandboxed():
    if [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))]:
        pytest.exit("Ray listens on every interface: run these tests with `make test-ray`", 2)


@pytest.fixture(scope="session")
def bucket(sandboxed):
    with pytest.MonkeyPatch.context() as patch, Bucket() as bucket:
        for name, value in bucket.environment.items():
            patch.setenv(name, value)
        yield bucket


@pytest.fixture(scope="session")
def private(tmp_path_factory):
    """A folder that the cluster's nodes cannot see into."""
    return tmp_path_factory.mktemp("private")


@pytest.fixture(scope="session")
def cluster(bucket, private):
    with Cluster(private) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def troubled(tmp_path_factory):
    return write_troubled(tmp_path_factory.mktemp("data") / "troubled")


@pytest.fixture
def fresh_cache(private, monkeypatch):
    """Each call gives the driver an empty cache, so that what follows is really measured."""

    def empty():
        monkeypatch.setenv("STEADYHAND_CACHE", str(private / f"cache-{len([*private.iterdir()])}"))

    empty()
    return empty
