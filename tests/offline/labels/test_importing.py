import json

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from steadyhand.cli import main
from steadyhand.errors import SteadyhandError
from steadyhand.offline.labels.files import read_labels
from steadyhand.offline.labels.importing import import_labels
from tests.offline.lerobot_writer import numbered_frames, write_video


def saved(path, content):
    path.write_text(json.dumps(content))
    return path


def test_100doh_s_hand_gets_the_object_that_its_offset_points_to(demo, tmp_path):
    hands = [[0, 0, 32, 24, 0.9, 3, 0.08, 0.1, 0, 1], [64, 48, 96, 72, 0.8, 0, 0, 0, 0, 0]]
    objects = [[0, 24, 32, 48, 0.9, 0, 0, 0, 0, 0], [64, 0, 128, 24, 0.9, 0, 0, 0, 0, 0]]
    frames = {
        "frame_000026.jpg": {"hand_dets": hands, "obj_dets": objects},
        "frame_000027.jpg": {"hand_dets": None, "obj_dets": None},
    }
    file = saved(tmp_path / "episode_000001.json", frames)
    options = ["--recording", demo[0], "--first-frame", 1, "--out", tmp_path / "out"]
    run = CliRunner().invoke(main, ["label", "import", *map(str, (file, *options))])
    assert run.exit_code == 0, run.output

    labels = read_labels(tmp_path / "out").labels
    assert {(x.episode, x.start_s, x.origin) for x in labels} == {(1, 1.0, "program")}
    assert [(x.label, x.side, x.value, x.box) for x in labels] == [
        ("hand", "right", "portable_object", (0, 0, 0.25, 0.25)),
        ("object", "right", None, (0.5, 0, 1, 0.25)),
        ("hand", "left", "no_contact", (0.5, 0.5, 0.75, 0.75)),
    ]


def test_100doh_s_annotation_layout(demo, tmp_path):
    box = {"x1": 0.1, "y1": 0.2, "x2": 0.3, "y2": 0.4}
    hand = box | {"hand_side": "l", "contact_state": 4, "obj_bbox": box, "width": 9, "height": 9}
    file = saved(tmp_path / "a.json", {"diy/v_a1_frame000050.jpg": [hand]})
    labels = import_labels([file], recording=demo[0], episode=0).labels
    assert [(x.label, x.start_s, x.value) for x in labels] == [
        ("hand", 2, "stationary_object"),
        ("object", 2, None),
    ]


def test_egohos_s_folders_number_their_classes_apart(demo, tmp_path):
    for folder, value in {"pred_twohands": 2, "pred_obj1": 1, "pred_obj2": 4, "pred_cb": 1}.items():
        (tmp_path / folder).mkdir()
        cv2.imwrite(str(tmp_path / folder / "00025.png"), np.array([[0, value]] * 3, np.uint8))
    labels = import_labels([tmp_path], recording=demo[0], episode=0).labels
    assert [(x.label, x.side, x.value, x.start_s, x.mask.counts) for x in labels] == [
        ("hand_mask", "right", None, 1, (3, 3)),
        ("object_mask", "left", "second_order", 1, (3, 3)),
        ("contact_mask", None, None, 1, (3, 3)),
    ]


def test_ego4d_s_keyframes_go_to_the_video_of_their_name(tmp_path):
    for uid in ("aa", "bb"):
        write_video(tmp_path / f"videos/{uid}.mp4", numbered_frames(0, 3))
    frames = {
        "pre_45": 1,
        "pre_frame": 30,
        "contact_frame": None,
        "pnr_frame": 45,
        "post_frame": 60,
    }
    actions = [
        {"critical_frames": frames},
        {"critical_frames": frames | {"pre_frame": 3}, "is_rejected": True},
    ]
    video = {
        "video_metadata": {"fps": 30.0},
        "annotated_intervals": [{"narrated_actions": actions}],
    }
    files = [
        saved(
            tmp_path / "main.json", {"videos": [video | {"video_uid": uid} for uid in ("bb", "zz")]}
        ),
        saved(tmp_path / "pnr.json", {"clips": [{"video_uid": "aa", "parent_pnr_frame": 15}]}),
    ]
    labels = import_labels(files, recording=tmp_path / "videos").labels
    assert [(x.episode, x.label, x.start_s) for x in labels] == [
        (0, "pnr_frame", 0.5),
        (1, "pre_frame", 1),
        (1, "pnr_frame", 1.5),
        (1, "post_frame", 2),
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", '{"episode_index": 4, "tasks": ["Open the jar"], "origin": "person"}\n'),
        ("a.json", '[{"episode": 4, "instruction": " Open the jar"}]'),
        ("a.json", '{"4": "Open the jar"}'),
        ("a.csv", "\ufeffCaptions\r\n\r\nEpisode;Task\r\n4;Open the jar\r\n"),
    ],
)
def test_hindsight_tasks_are_proposals(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    [label] = import_labels([tmp_path / name]).labels
    assert (label.episode, label.value, label.origin) == (4, "Open the jar", "program")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pkl", {}, "pickle"),
        ("a.json", [], "none of"),
        ("a.json", {"f_999.jpg": []}, "--first-frame"),
        (
            "a.json",
            {"1": {"hand_dets": [[0, 0, 640, 9, 1, 0, 0, 0, 0, 0]]}},
            "outside the 128 by 96",
        ),
        ("a.json", {"1": {"hand_dets": [[0, 0, 9, 9, 7, 0, 0, 0, 0, 0]]}}, "confidence"),
        ("a.json", {"1": {"hand_dets": [[0, 0, 9, 9]]}}, "hand_dets"),
        ("a.json", {"9": "Open the jar"}, "episode 9"),
    ],
)
def test_a_bad_file_is_refused_and_nothing_is_written(demo, tmp_path, name, content, cause):
    with pytest.raises(SteadyhandError, match=cause):
        import_labels(
            [saved(tmp_path / name, content)], tmp_path / "out", recording=demo[0], episode=0
        )
    assert not (tmp_path / "out").exists()
