import pytest

from tests.offline.labels.rigs import write_demo


@pytest.fixture(scope="package")
def demo(tmp_path_factory):
    """Two takes of the demo robot on disk, after two seconds of standing still, and their truth."""
    return write_demo(tmp_path_factory.mktemp("labels") / "demo", still_rows=50)
