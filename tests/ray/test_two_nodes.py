"""A cluster gives what one machine gives, whatever dies on the way. The last test kills a node."""

import shutil
import time
from functools import partial
from pathlib import Path

import pytest

from steadyhand.errors import SteadyhandError
from steadyhand.offline import judging
from steadyhand.offline.audit import audit
from steadyhand.offline.readers import open_recording
from steadyhand.offline.workers import Workers
from steadyhand.offline.workers.kept import code_version
from tests.helpers import contents
from tests.ray.rig import ADDRESS, HEAD, OTHER, Slow, die_once, meet

pytestmark = pytest.mark.usefixtures("cluster")


def run(function, path):
    recording = open_recording(path)
    with Workers(ADDRESS) as workers:
        return list(workers.map(function, recording, recording.episodes, "Testing"))


def test_both_nodes_work_and_results_come_in_order(troubled, tmp_path):
    numbers, hosts = zip(*run(partial(meet, tmp_path, time.time() + 60), troubled), strict=True)

    assert (numbers, set(hosts)) == (tuple(range(12)), {HEAD, OTHER})


def test_the_job_of_a_killed_worker_is_done_again(troubled, tmp_path):
    assert run(partial(die_once, tmp_path), troubled) == [(120, number) for number in range(12)]
    assert (tmp_path / "died").exists()


def test_a_recording_that_nodes_cannot_see_is_not_called_damaged(troubled, private):
    with pytest.raises(SteadyhandError, match=r"Ray node 127.* does not see .*Mount"):
        audit(shutil.copytree(troubled, private / "unseen"), ray=ADDRESS)


def test_a_node_with_other_code_is_refused(troubled, monkeypatch):
    monkeypatch.setitem(code_version(), "av", "1.0")

    with pytest.raises(SteadyhandError, match=r"has av 15.* this machine 1\.0"):
        audit(troubled, ray=ADDRESS)


def test_an_audit_is_the_same_though_a_node_dies(
    cluster, troubled, private, fresh_cache, monkeypatch
):
    monkeypatch.setattr(judging, "STRETCH_EPISODES", 3)
    monkeypatch.chdir(troubled.parent)  # workers start elsewhere
    alone = audit(troubled.name, private / "alone")
    fresh_cache()

    killed = []

    def kill(stage, done, total):
        if (stage, done) == ("Measuring video", 3):
            killed.extend(cluster.kill(OTHER))

    audit(Slow(Path(troubled.name)), private / "spread", ray=ADDRESS, progress=kill)

    assert contents(private / "spread") == contents(private / "alone")
    assert killed
    assert {"freeze", "spike"} <= {finding.kind for finding in alone.findings}
    assert any("cannot be decoded in episode 8" in finding.message for finding in alone.findings)
