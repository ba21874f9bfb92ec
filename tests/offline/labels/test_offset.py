import json

import pytest
from click.testing import CliRunner

from steadyhand.cli import main
from steadyhand.errors import SteadyhandError
from steadyhand.offline.labels.offset import measure_offsets
from tests.offline.labels.rigs import Late

PLANTED = [1, 2, 3, -2]


@pytest.mark.parametrize("method", ["overhead", "left_wrist", "led", "masks"])
def test_planted_offsets_are_recovered(method):
    camera = "left_wrist" if method == "left_wrist" else "overhead"
    recording = Late(PLANTED, (camera,), "irregular" if method == "led" else None, start_ns=0)
    options = {"led": {"led": "led"}, "masks": {"masks": recording.contact_masks()}}
    found = measure_offsets(recording, **options.get(method, {})).episodes
    assert [round(each.offset_frames) for each in found] == PLANTED
    assert [each.offset_s for each in found] == pytest.approx([n / 25 for n in PLANTED], abs=0.02)
    assert all(each.confidence > 0.5 for each in found)


def test_a_regular_flashing_leaves_the_offset_open():
    [found] = measure_offsets(Late([2], light="regular"), led="led").episodes
    assert (found.offset_s, found.confidence) == (None, 0)
    assert "several offsets" in found.reason


def test_a_frozen_camera_gives_no_offset():
    [found] = measure_offsets(Late([1000])).episodes
    assert (found.offset_s, found.confidence) == (None, 0)


def test_an_unknown_light_is_refused_with_the_known_signals(demo):
    with pytest.raises(SteadyhandError, match="left_waist"):
        measure_offsets(demo[0], led="lamp")


def test_the_command_finds_no_offset_in_coded_video_that_has_none(demo, tmp_path):
    run = CliRunner().invoke(
        main, ["label", "offset", str(demo[0]), "--out", str(tmp_path / "out")]
    )
    assert run.exit_code == 0, run.output
    lines = (tmp_path / "out/offsets.jsonl").read_text().splitlines()
    assert [json.loads(line)["offset_frames"] for line in lines] == pytest.approx([0, 0], abs=0.5)
