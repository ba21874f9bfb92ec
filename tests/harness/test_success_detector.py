import csv
import json
import pickle
import shutil
import threading
import time
from dataclasses import replace
from fractions import Fraction
from string import ascii_lowercase

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from steadyhand.cli import main
from steadyhand.errors import SteadyhandError
from steadyhand.harness.success.backbone import Backbone
from steadyhand.harness.success.dwell import held
from steadyhand.harness.success.fitting import held_out
from steadyhand.harness.success.labels import read_labels
from steadyhand.harness.success.live import LiveScorer
from steadyhand.harness.success.model import load_model
from steadyhand.harness.success.probe import RIDGE, Probe
from steadyhand.harness.success.scoring import score
from steadyhand.harness.success.training import train
from steadyhand.offline.recording import Episode
from steadyhand.records import Frame, Loss
from tests.harness.success_scenes import DONE_ROW, FPS, film, picture, trained_model, write_rollouts
from tests.offline.lerobot_writer import CAMERA, VIDEO, truncate, write_video

OUTCOMES = [number % 2 == 0 for number in range(24)]
EPISODES = [Episode(number, source=f"day/{name}.mp4") for number, name in enumerate("abc")]
UNSEEN = [True, False, False, True, True, False]


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    return trained_model(tmp_path_factory.mktemp("success"))


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    return write_rollouts(tmp_path_factory.mktemp("unseen"), UNSEEN, first_seed=100)


def run(*words):
    return CliRunner().invoke(main, ["success", *map(str, words)])


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def failed_guards(source, outcomes):
    model = train(source, labels=dict(enumerate(outcomes)), backbone="pixels")
    failed = {guard.name for guard in model.card.guards if not guard.passed}
    assert bool(model.refusal) == bool(failed)
    return failed


def test_the_commands_train_and_then_score_unseen_rollouts(detector, unseen, tmp_path):
    labels, model, out = (tmp_path / name for name in ("labels.csv", "model", "scores.csv"))
    labels.write_text("episode,success\n" + "".join(f"{n},{y:d}\n" for n, y in enumerate(OUTCOMES)))
    rollouts = detector.with_name("rollouts")

    trained = run("train", rollouts, "--labels", labels, "--out", model, "--backbone", "pixels")
    assert trained.exit_code == 0, trained.output
    assert "0% (0 of 12; 0% to 24%)" in " ".join(trained.output.split())
    assert load_model(model).sha256 == load_model(detector).sha256
    assert run("score", unseen, "--model", model, "--out", out).exit_code == 0

    rows = table(out)
    assert [float(row["probability"]) > 0.5 for row in rows] == UNSEEN
    assert [row["fired_s"] for row in rows] == [f"{DONE_ROW / FPS:.2f}" * y for y in UNSEEN]
    for taken in (out, model):
        before = taken.read_bytes()
        assert run("score", unseen, "--model", model, "--out", taken).exit_code == 2
        assert taken.read_bytes() == before


def test_demonstrations_alone_make_only_a_prefilter(unseen, tmp_path):
    model = train(write_rollouts(tmp_path / "demos", [True] * 8), backbone="pixels")
    scores = score(unseen, model, tmp_path / "scores.csv")

    assert "pre-filter" in model.refusal
    assert [guard.passed for guard in model.card.guards] == [True, True, True, None]
    assert {row["detector"] for row in table(tmp_path / "scores.csv")} == {"pre-filter"}
    assert all(scores[n].fired_s > 2 for n, success in enumerate(UNSEEN) if success)


def test_labels_that_mean_nothing_are_refused(detector):
    outcomes = [number % 4 < 2 for number in range(24)]
    failed = failed_guards(detector.with_name("rollouts"), outcomes)
    assert failed >= {"disjoint_splits", "shuffled_labels"}


def test_a_detector_of_the_light_is_refused(tmp_path):
    def frames(number, _):
        tint = np.array([1, 1, 1] if OUTCOMES[number] else [1, 0.7, 0.5])
        return [(image * tint).astype(np.uint8) for image in film(number, True)]

    rollouts = write_rollouts(tmp_path, OUTCOMES, frames)
    assert "firing_position" in failed_guards(rollouts, OUTCOMES)


def test_copies_of_a_few_episodes_are_not_many_episodes(tmp_path):
    rollouts = write_rollouts(tmp_path, OUTCOMES, lambda n, _: film(n % 4, OUTCOMES[n]))
    assert failed_guards(rollouts, OUTCOMES) >= {"disjoint_splits", "false_positives"}


def test_failures_that_are_only_cut_short_are_refused(tmp_path):
    for number, success in enumerate(OUTCOMES):
        frames = list(film(number, True))[: None if success else DONE_ROW - 2]
        write_video(tmp_path / f"take_{number}.mp4", frames, FPS)
    assert failed_guards(tmp_path, OUTCOMES) == {"firing_position"}


@pytest.mark.parametrize("fps", [30, Fraction(1, 2)])
def test_three_frames_an_episode_are_enough(tmp_path, fps):
    for number, success in enumerate(OUTCOMES):
        write_video(tmp_path / f"take_{number}.mp4", list(film(number, success))[::9], fps)
    model = train(tmp_path, labels=dict(enumerate(OUTCOMES)), backbone="pixels")
    assert model.refusal is None
    assert [each.probability > 0.5 for each in score(tmp_path, model).values()] == OUTCOMES


def test_an_episode_has_no_part_in_its_own_held_out_score():
    rng, success = np.random.default_rng(0), np.arange(8) < 4
    features, times = rng.normal(size=(8, 6, 20)), [np.arange(6) * 10**9] * 8
    features[success, 4:, 0] += 3

    def first_picture():
        rows = features.reshape(48, 20)
        return held_out(Probe(times, rows @ rows.T), success, [[]] * 8)[0]

    before = first_picture()
    success[0], features[0, 1:] = False, 3 * rng.normal(size=(5, 20))
    assert first_picture() == pytest.approx(before, abs=1e-6)


def test_a_success_between_sparse_pictures_is_not_assumed_to_have_been_brief():
    sparse, dense = np.arange(3) * 2 * 10**9, np.arange(3) * 2 * 10**8
    assert Probe([sparse, dense], np.eye(6)).best(np.array([0, 1.0, 0] * 2)).tolist() == [1, 0]


def test_few_failures_leave_the_false_positives_too_uncertain(detector):
    assert failed_guards(detector.with_name("rollouts"), OUTCOMES[:14]) == {"false_positives"}


def test_held_out_scores_equal_those_of_refitting_without_the_episode():
    rng = np.random.default_rng(0)
    features, targets = rng.normal(size=(30, 12)).astype(np.float16), rng.random(30)
    inner = features.astype(float) @ features.T
    scores = Probe([np.arange(6)] * 5, inner).scores(targets)

    x = features - features.mean(axis=0, dtype=float)
    x = np.column_stack([x / np.sqrt((x**2).sum(axis=1).mean()), np.ones(30)])
    for episode in range(5):
        out = np.arange(30) // 6 == episode
        weights = np.linalg.solve(x[~out].T @ x[~out] + RIDGE * np.eye(13), targets[~out] @ x[~out])
        assert scores[out] == pytest.approx(x[out] @ weights, abs=1e-4)


@given(st.lists(st.integers(-9, 9), min_size=1, max_size=12), st.integers(0, 5), st.booleans())
def test_what_holds_is_the_least_over_the_dwell(values, steps, last_stands):
    padded = values + [values[-1] if last_stands else -np.inf] * steps
    found = held(np.arange(len(values)) * 10**8, np.array(values, float), steps / 10, last_stands)
    assert found.tolist() == [min(padded[i : i + steps + 1]) for i in range(len(values))]


def test_features_are_cached(detector, unseen, monkeypatch):
    first = score(unseen, detector)
    monkeypatch.delattr(Backbone, "features")
    assert score(unseen, detector) == first


def test_the_camera_that_sees_the_outcome_decides(tmp_path):
    cameras = ("observation.images.blind", CAMERA)

    def rollouts(name, outcomes, seed):
        def frames(number, camera):
            return film(seed + number, outcomes[number] and camera == CAMERA)

        return write_rollouts(tmp_path / name, outcomes, frames, cameras)

    model = train(
        rollouts("seen", OUTCOMES, 0), labels=dict(enumerate(OUTCOMES)), backbone="pixels"
    )
    scores = score(rollouts("unseen", UNSEEN, 100), model)
    assert model.cameras == cameras
    assert [each.probability > 0.5 for each in scores.values()] == UNSEEN


def test_plain_videos_are_one_camera_whatever_their_names(detector, tmp_path):
    (videos := tmp_path / "videos").mkdir()
    outcomes = dict(zip(ascii_lowercase, OUTCOMES, strict=False))
    for seed, (name, success) in enumerate(outcomes.items()):
        write_video(videos / f"{name}.mp4", film(seed + 50, success), FPS)
    labels = tmp_path / "labels.csv"
    labels.write_text("file,success\n" + "".join(f"{n}.mp4,{y}\n" for n, y in outcomes.items()))
    for model in (detector, train(videos, labels=labels, backbone="pixels")):
        assert [each.fired_s == 3 for each in score(videos, model).values()] == OUTCOMES


def test_a_camera_with_another_name_has_to_be_named(detector, tmp_path):
    rollouts = write_rollouts(tmp_path, UNSEEN[:2], cameras=["observation.images.side"])
    with pytest.raises(SteadyhandError, match="Give --camera"):
        score(rollouts, detector)
    assert [s.fired_s for s in score(rollouts, detector, cameras=["side"]).values()] == [3, None]


def test_an_episode_whose_video_is_lost_has_no_probability(detector, tmp_path):
    rollouts = write_rollouts(tmp_path, UNSEEN, first_seed=100)
    write_video(rollouts / VIDEO, [*film(100, True), *list(film(101, False))[:9]], FPS)
    scores = score(rollouts, detector)
    assert [each.probability is None for each in scores.values()] == [False] + [True] * 5


def test_a_model_file_that_is_damaged_later_or_pickled_is_refused(detector, tmp_path):
    with np.load(detector) as arrays:
        card, probe = json.loads(arrays["card"].tobytes()), arrays["probe"]
    later = np.frombuffer(json.dumps(card | {"format_version": 2}).encode(), np.uint8)
    np.savez(tmp_path / "later.npz", card=later, probe=probe)
    np.savez(tmp_path / "objects.npz", card=np.array([card], object), probe=probe)
    (tmp_path / "pickle").write_bytes(pickle.dumps(card))
    shutil.copy(detector, tmp_path / "cut")
    truncate(tmp_path / "cut")

    with pytest.raises(SteadyhandError, match="later release"):
        load_model(tmp_path / "later.npz")
    for name in ("objects.npz", "pickle", "cut"):
        with pytest.raises(SteadyhandError, match="not a success detector"):
            load_model(tmp_path / name)


@pytest.mark.parametrize("part", ["card", "probe"])
def test_a_model_file_that_was_edited_is_refused(detector, tmp_path, part):
    with np.load(detector) as file:
        arrays = dict(file)
    card = arrays["card"].tobytes().replace(b'"failures":12', b'"failures":99')
    edits = {"card": np.frombuffer(card, np.uint8), "probe": arrays["probe"][:, :5]}
    np.savez(tmp_path / "edited.npz", **arrays | {part: edits[part]})
    with pytest.raises(SteadyhandError, match="changed since it was trained"):
        load_model(tmp_path / "edited.npz")


def test_a_model_file_with_a_spoilt_directory_is_refused(detector, tmp_path):
    content = bytearray(detector.read_bytes())
    content[content.index(b"PK\x01\x02") + 10] = 99  # no known compression
    (tmp_path / "spoilt").write_bytes(content)
    with pytest.raises(SteadyhandError, match="damaged"):
        load_model(tmp_path / "spoilt")


def test_the_hash_covers_the_probe(detector):
    model = load_model(detector)
    assert replace(model, probe=model.probe * 2).sha256 != model.sha256


@pytest.mark.parametrize(
    "text",
    [
        "episode,success\n0,1\n1,0\n2,\n",
        "\ufeffRun of Monday;;\r\n\r\nSuccess;Episode #;Notes\r\nYes;episode_000;ok\r\nno;1.0;\r\n",
        "episode_index\toutcome\n0\tTRUE\n1\tfailure\n1\t0\nTotal\t1\n",
        "video,success\na.mp4,1\nb,0\nday/b.mp4,0\n",
    ],
)
def test_labels_as_people_save_them(text, tmp_path):
    (path := tmp_path / "labels.csv").write_bytes(text.encode())
    assert read_labels(path, EPISODES, []) == {0: True, 1: False}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("episode,success\n0,1\n3,0\n", "line 3: the recording has no episode 3"),
        ("episode,success\n0,1\n0,0\n", "line 3: episode 0 has the other outcome"),
        ("episode,success\n0,0.7\n", "line 2: '0.7' is not an outcome"),
        ("episode,success\n0-2,1\n", "line 2: '0-2' is not an episode"),
        ("episode,colour\n0,1\n", "no `success` column"),
    ],
)
def test_labels_that_are_unclear_name_the_cause(text, cause, tmp_path):
    (path := tmp_path / "labels.csv").write_text(text)
    with pytest.raises(SteadyhandError, match=cause):
        read_labels(path, EPISODES, [])


@pytest.fixture
def scorer(detector):
    scorer = LiveScorer(load_model(detector), dwell_s=1.0)
    yield scorer
    scorer.close()


def watch(scorer, done, seconds=4, convert=lambda image: (image, "rgb"), lost=lambda t_s: False):
    scorer.reset()
    for t_s in np.arange(seconds * 25) / 25:
        if not lost(t_s):
            scorer.see(Frame("top", 10**12 + round(t_s * 1e9), *convert(picture(done(t_s)))))
    return scorer.finish()


def test_live_success_must_hold_for_the_dwell_time(scorer):
    assert watch(scorer, lambda t_s: t_s >= 2).fired_s == 2
    assert scorer.scored == 20
    for done in (lambda t_s: 2 <= t_s < 2.9, lambda t_s: t_s >= 3.2):
        found = watch(scorer, done)
        assert found.fired_s is None
        assert found.probability < 0.5
    assert (
        watch(scorer, lambda t_s: 2 <= t_s < 3.5, lost=lambda t_s: 2.1 < t_s < 3.3).fired_s is None
    )


def test_live_scores_do_not_depend_on_the_encoding(scorer):
    def jpeg(image):
        return cv2.imencode(".jpg", image[..., ::-1])[1], "jpeg"

    plain = watch(scorer, lambda t_s: t_s >= 2)
    for convert in (jpeg, lambda image: (image[..., ::-1].copy(), "bgr")):
        found = watch(scorer, lambda t_s: t_s >= 2, convert=convert)
        assert (found.fired_s, found.probability) == (2, pytest.approx(plain.probability, abs=0.03))


@pytest.mark.parametrize(
    "convert", [lambda image: (image[..., 1].copy(), "gray"), lambda image: (image.ravel(), "jpeg")]
)
def test_grey_or_corrupt_pictures_get_no_probability(scorer, convert):
    assert watch(scorer, lambda t_s: True, convert=convert).probability is None


def test_a_stalled_network_never_holds_up_the_monitor(scorer, monkeypatch):
    go, features = threading.Event(), Backbone.features
    monkeypatch.setattr(Backbone, "features", lambda *given: go.wait(10) and features(*given))
    for step in range(20):
        scorer.see(Frame("top", step * 200_000_000, picture(step >= 10), "rgb"))
    assert scorer.scored == 0
    go.set()
    assert scorer.finish().fired_s == 2


@pytest.mark.parametrize("sign", ["late", "shed"])
def test_pictures_wait_while_the_monitor_is_behind(scorer, monkeypatch, sign):
    began, features = threading.Event(), Backbone.features
    monkeypatch.setattr(Backbone, "features", lambda *given: began.set() or features(*given))
    monkeypatch.setattr("steadyhand.harness.success.live.REST_S", 600)
    if sign == "shed":
        scorer.see(Loss("side", 30))
    else:
        scorer.see(Frame("side", 0, picture(), "rgb", arrival_ns=time.monotonic_ns() - 10**9))
    for step in range(20):
        scorer.see(Frame("top", step * 200_000_000, picture(step >= 10), "rgb"))
    assert not began.wait(0.2)
    assert scorer.finish().fired_s == 2
