import zipfile
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from steadyhand.cli import main
from steadyhand.errors import SteadyhandError
from steadyhand.offline.labels.export import export
from steadyhand.offline.labels.files import LabelSet
from steadyhand.offline.labels.importing import import_labels
from steadyhand.offline.labels.label import proposal

OWN = {"by": "100DOH", "camera": "observation.images.overhead", "side": "left"}
LABELS = [
    proposal(1, "relevance", "task_relevance", 0, 8.96, point=(0.5, 0.5), **OWN),
    proposal(1, "hand_box", "hand", 1.0, box=(0.1, 0.2, 0.3, 0.4), value="no_contact", **OWN),
    proposal(1, "hand_box", "hand", 1.04, box=(0.12345, 0.2, 0.3, 0.4), confidence=0.9, **OWN),
]
FOREIGN = """<annotations><meta><task><original_size><width>200</width><height>100</height>
</original_size></task></meta><track id="0" label="object" source="manual">
<box frame="10" keyframe="1" outside="0" xtl="0" ytl="0" xbr="20" ybr="10"/>
<box frame="12" keyframe="1" outside="0" xtl="40" ytl="0" xbr="60" ybr="10"/>
<box frame="13" keyframe="1" outside="1" xtl="40" ytl="0" xbr="60" ybr="10"/>
</track></annotations>"""


@pytest.fixture(scope="module")
def project(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cvat") / "project"
    export(demo[0], folder, LabelSet(LABELS), to="cvat", episodes=[1])
    return folder


@pytest.mark.parametrize("choice", [["--episode", "1"], ["--episodes", "1-1"]])
def test_the_command_exports_the_chosen_episodes(demo, tmp_path, choice):
    arguments = [str(demo[0]), "--format", "cvat", "--out", str(tmp_path), *choice]
    assert CliRunner().invoke(main, ["label", "export", *arguments]).exit_code == 0
    assert [path.name for path in tmp_path.glob("*.xml")] == ["episode_000001_overhead.xml"]


def test_untouched_shapes_come_back_as_they_went(project):
    assert import_labels([project / "episode_000001_overhead.xml"]).labels == LABELS


def test_only_the_moved_box_becomes_the_person_s(project, tmp_path):
    root = ElementTree.parse(project / "episode_000001_overhead.xml").getroot()
    root.find("track/box[@frame='25']").set("xbr", "64")
    with zipfile.ZipFile(tmp_path / "job_4.zip", "w") as archive:
        archive.writestr("annotations.xml", ElementTree.tostring(root))

    point, moved, kept = import_labels([tmp_path / "job_4.zip"], project=project, by="a").labels

    assert [point, kept] == [LABELS[0], LABELS[2]]
    assert (moved.origin, moved.by, moved.start_s, moved.value) == ("person", "a", 1, "no_contact")
    assert moved.box == pytest.approx((0.1, 0.2, 0.5, 0.4), abs=1e-4)


def test_frames_between_keyframes_are_filled_in_by_a_program(demo, tmp_path):
    (tmp_path / "a.xml").write_text(FOREIGN)
    labels = import_labels([tmp_path / "a.xml"], recording=demo[0], episode=0).labels
    assert [(x.start_s, x.box[0], x.origin) for x in labels] == [
        (0.4, 0.0, "person"),
        (0.44, 0.1, "program"),
        (0.48, 0.2, "person"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (FOREIGN.replace('"10" key', '"-4" key'), "frame -4"),
        (FOREIGN.replace('xbr="20"', 'xbr="nan"'), "box"),
        (FOREIGN.replace('xbr="20"', 'xbr="20" rotation="30"'), "rotated"),
        (FOREIGN.replace("object", "cup"), "no label 'cup'"),
        (FOREIGN[:-9], "cannot be read"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><annotations>&b;</annotations>', "cannot be read"),
        ("<annotations><image/></annotations>", "for video"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_refused(demo, tmp_path, text, cause):
    (tmp_path / "a.xml").write_text(text)
    with pytest.raises(SteadyhandError, match=cause):
        import_labels([tmp_path / "a.xml"], recording=demo[0], episode=0)
