"""Our CVAT files in Datumaro, which shares no code with us. Run by `make test-cvat`."""

import json
import subprocess
from pathlib import Path

import pytest

from steadyhand.offline.labels.export import export
from steadyhand.offline.labels.files import LabelSet
from steadyhand.offline.labels.label import proposal
from tests.offline.lerobot_writer import CAMERA, write_dataset

PYTHON = Path(__file__).parents[2] / ".venv-datumaro/bin/python"
READ = """
import json, sys, datumaro
dataset = datumaro.Dataset.import_from(sys.argv[1], "cvat")
names = dataset.categories()[datumaro.AnnotationType.label]
shapes = [
    [item.attributes["frame"], names[shape.label].name, list(shape.points), shape.attributes]
    for item in dataset
    for shape in item.annotations
]
print(json.dumps(shapes))
"""


def test_datumaro_reads_the_boxes_points_and_tracks(tmp_path):
    dataset = write_dataset(tmp_path / "dataset", cameras=[CAMERA])
    own = {"by": "test", "camera": CAMERA}
    hand = {"side": "left", "value": "portable_object", **own}
    labels = [
        proposal(1, "hand_box", "hand", 1.0, box=(0.25, 0.5, 0.5, 0.75), **hand),
        proposal(1, "hand_box", "hand", 31 / 30, box=(0.5, 0.5, 0.75, 0.75), **hand),
        proposal(1, "relevance", "task_relevance", 2.0, point=(0.5, 0.25), **own),
    ]
    export(dataset, tmp_path / "cvat", LabelSet(labels), to="cvat", episodes=[1])

    command = [PYTHON, "-c", READ, tmp_path / "cvat/episode_000001_top.xml"]
    shapes = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    shown = [shape for shape in shapes if not shape[3]["outside"]]
    assert [(frame, name, own["track_id"]) for frame, name, _, own in shown] == [
        (30, "hand", 0),
        (31, "hand", 0),
        (60, "task_relevance", 1),
    ]
    assert shown[0][2] == pytest.approx([32, 48, 64, 72])  # the frames are 128 by 96
    assert shown[2][2] == pytest.approx([64, 24])
    assert (shown[1][3]["side"], shown[1][3]["value"]) == ("left", "portable_object")
    assert [shape[0] for shape in shapes if shape[3]["outside"]] == [32, 61]
