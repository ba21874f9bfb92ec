import json

import numpy as np
import pytest

from steadyhand.errors import SteadyhandError
from steadyhand.offline.labels.files import MAX_LINE, read_labels
from steadyhand.offline.labels.importing import import_labels
from steadyhand.offline.labels.label import Mask
from steadyhand.offline.labels.schema import load_schema

GRASP = {"episode": 3, "label": "grasp", "start_s": 1.5, "end_s": 1.5, "origin": "person"}
VERSION_1 = (
    '{"version":1,"episode":0,"label":"hand","start_s":0.5,"end_s":0.5,"origin":"person","by":"a",'
    '"track":"hand_box","side":"left","value":"no_contact","confidence":0.5,"accepted":true,'
    '"camera":"top","object_id":2,"box":[0.1,0.2,0.3,0.4],"note":"é"}\n'
)


def read(tmp_path, text, **options):
    (tmp_path / "labels.jsonl").write_bytes(text.encode())
    return read_labels(tmp_path / "labels.jsonl", **options)


def test_a_version_1_file_is_read_and_written_unchanged(tmp_path):
    read(tmp_path, VERSION_1).write(tmp_path)
    assert (tmp_path / "labels.jsonl").read_text(encoding="utf-8") == VERSION_1


def test_a_grasp_is_an_instant_or_a_phase_by_its_length(tmp_path):
    text = "\n".join(json.dumps(GRASP | {"end_s": end_s}) for end_s in (1.5, 2))
    assert [label.track for label in read(tmp_path, text).labels] == ["event", "phase"]


def test_a_file_as_a_person_types_it_gives_the_same_labels(tmp_path):
    typed = '\ufeff# pass 2\r\n\r\n {"label": "Grasp ", '
    typed += '"episode": "3", "start_s": "1.5", "origin": "Human"}\r\n'
    assert read(tmp_path, typed).labels == read(tmp_path, json.dumps(GRASP)).labels


WHOLE = {"start_s": 0, "end_s": 9}
SUCCESS = WHOLE | {"label": "outcome", "value": "success"}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ({"origin": None, "source": "human"}, {}),
        ({"origin": None, "by": "program"}, {"origin": "program"}),
        ({"origin": "human: Ada"}, {"by": "Ada"}),
        ({"annotator": "Ada"}, {"by": "Ada"}),
        ({"kind": "instant", "track": "instant"}, {}),
        ({"label": "failure", "start_s": 1, "end_s": 2}, {"label": "failure"}),
        (WHOLE | {"label": "success"}, SUCCESS),
        (WHOLE | {"label": "Outcome: success"}, SUCCESS),
        (WHOLE | {"label": "outcome", "outcome": "success"}, SUCCESS),
        (SUCCESS | {"value": True}, SUCCESS),
        (SUCCESS | {"start_s": None, "end_s": None}, SUCCESS | {"end_s": 0}),
        (WHOLE | {"label": "failure"}, SUCCESS | {"value": "failure"}),
        (
            WHOLE | {"label": "task: Put A/B down"},
            WHOLE | {"label": "task", "value": "Put A/B down"},
        ),
    ],
)
def test_other_ways_of_writing_a_label_mean_the_same(tmp_path, written, meant):
    one, other = (read(tmp_path, json.dumps(GRASP | each)).labels for each in (written, meant))
    assert one == other


def test_keys_that_are_not_read_are_named(tmp_path):
    assert read(tmp_path, json.dumps(GRASP | {"frame": 45})).notes[0].endswith(": frame.")


def test_a_team_s_own_failure_cause_joins_the_schema_that_is_imported(tmp_path):
    cause = GRASP | {"label": "Failure cause", "value": "Lid slipped", "origin": None}
    (tmp_path / "ada.jsonl").write_text(json.dumps(cause))
    import_labels([tmp_path / "ada.jsonl"], tmp_path / "out", by="Ada")

    result = read_labels(tmp_path / "out")
    assert [(x.value, x.origin, x.by) for x in result.labels] == [("lid_slipped", "person", "Ada")]
    assert result.schema.tracks["episode"].labels["failure_cause"].values[-1] == "lid_slipped"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"label": "aproach"}, "write approach"),
        ({"end_s": 1}, "before start_s"),
        ({"start_s": float("nan")}, "start_s"),
        ({"start_s": 1.7e18, "end_s": 1.7e18}, "start_s"),
        ({"label": "contact", "end_s": 2}, "is an instant"),
        ({"label": "place"}, "is a segment"),
        ({"label": "outcome", "value": "great"}, "success, partial, failure"),
        ({"label": "hand"}, "needs a box"),
        ({"track": "recovery"}, "on the track"),
        ({"origin": None}, "no origin"),
        ({"origin": "Ada"}, "no origin"),
        ({"end_s": None, "end": 3}, "end_s: is missing"),
        ({"label": "failure_cause", "value": "colision"}, "collision"),
        ({"label": "failure", "end_s": 4}, "is an instant"),
        ({"version": 2}, "upgrade"),
        ({"mask": {"size": [2, 2], "counts": [9]}}, "add up"),
    ],
)
def test_a_bad_label_is_refused_with_its_line_and_cause(tmp_path, change, cause):
    with pytest.raises(SteadyhandError, match=f"(?s)labels.jsonl, line 2.*{cause}"):
        read(tmp_path, f"{json.dumps(GRASP)}\n{json.dumps(GRASP | change)}\n")


@pytest.mark.parametrize(
    "text",
    ["[" * 100_000, "9" * 5000, " " * (MAX_LINE + 1), '{"a": 1, "a": 2}', "[1]", '{"episode": 1'],
    ids=["deep", "digits", "long", "repeated", "list", "cut"],
)
def test_what_is_no_label_is_refused(tmp_path, text):
    with pytest.raises(SteadyhandError, match="line 1"):
        read(tmp_path, text)


def test_a_team_s_schema_adds_to_the_shipped_one_and_travels_with_the_labels(tmp_path):
    (tmp_path / "ours.yaml").write_text(
        "tracks:\n"
        "  phase: {kind: segment, labels: [pour]}\n"
        "  episode: {kind: episode, labels: {outcome: {values: [spilt]}}}\n"
    )
    text = json.dumps(GRASP | {"label": "pour", "end_s": 2})
    read(tmp_path, text, schema=tmp_path / "ours.yaml").write(tmp_path)

    tracks = read_labels(tmp_path).schema.tracks
    assert list(tracks["phase"].labels)[-2:] == ["retract", "pour"]
    assert tracks["episode"].labels["outcome"].values[-2:] == ("failure", "spilt")
    assert tracks["episode"].labels["outcome"].at_end


@pytest.mark.parametrize(
    ("track", "cause"),
    [
        ("phase: {kind: instant, labels: [pour]}", "of kind segment"),
        ("ours: {kind: segment, labels: [place]}", "on two tracks"),
        ("ours: {kind: segment, labels: [$title]}", "pattern"),
        ("ours: {kind: span, labels: [pour]}", "kind"),
    ],
)
def test_a_bad_schema_is_refused(tmp_path, track, cause):
    (tmp_path / "ours.yaml").write_text(f"tracks:\n  {track}\n")
    with pytest.raises(SteadyhandError, match=cause):
        load_schema(tmp_path / "ours.yaml")


def test_a_mask_runs_down_the_columns_from_background():
    mask = Mask.of(np.array([[1, 0, 0], [1, 1, 0]], bool))
    assert (mask.counts, mask.area) == ((0, 2, 1, 1, 2), 0.5)
