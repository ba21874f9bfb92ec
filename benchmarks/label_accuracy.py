"""Proposals against the demo robot's true events, and camera offsets against planted ones.

python -m benchmarks.label_accuracy [PLOT.png]   # also plots the real SO-101's proposals
"""

import os
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from steadyhand.offline.labels.offset import SURE, measure_offsets
from steadyhand.offline.labels.propose import propose
from steadyhand.offline.readers import open_recording
from tests.offline.labels.rigs import SIDES, Late, true_events
from tests.offline.simulated import Simulated

DATA = Path(os.environ.get("STEADYHAND_DATA", "../shared/data"))
SEED = 77  # not the tests'
PLANTED = [0, 1, 2, 3, -1, -2, -3] * 2


def events():
    recording = Simulated([()] * 100, (), seed=SEED)
    errors, labels = defaultdict(list), propose(recording, skip_empty=True).labels
    for label in labels:
        truth = true_events(recording.takes[label.episode], SIDES.index(label.side))
        errors[label.label].append(label.start_s - truth[label.label])
        if other := {"grasp": "contact", "release": "let go"}.get(label.label):
            errors[f"{label.label} against {other}"].append(label.start_s - truth[other])
    for name, own in errors.items():
        print(
            f"{name:<24}{len(own)} of 200; {np.mean(np.abs(own) <= 0.1):.0%} within 0.1 s;"
            f" median {np.median(own):+.3f} s, worst {np.abs(own).max():.3f} s"
        )


def offsets():
    recording = Late(PLANTED, ("overhead", "left_wrist"), seed=SEED)
    for result in (
        measure_offsets(recording),
        measure_offsets(Late(PLANTED, light="irregular", seed=SEED), led="led"),
        measure_offsets(recording, masks=recording.contact_masks()),
    ):
        for camera in result.usual_s():
            own = [each for each in result.episodes if each.camera == camera]
            errors = np.array([each.offset_frames for each in own], float) - PLANTED
            print(
                f"{result.method:<13}{camera:<11}{np.sum(abs(errors) < 0.5)} of {len(own)} to the"
                f" nearest frame; worst {np.nanmax(abs(errors)):.2f} frames;"
                f" {sum(each.confidence >= SURE for each in own)} sure"
            )


def plot(file):
    from matplotlib.figure import Figure

    recording = open_recording(DATA / "lerobot/so101_v30_no_videos")
    result = propose(recording, urdf=DATA / "urdf/so_arm/so101_new_calib.urdf")
    colours = {name: f"C{n}" for n, name in enumerate(result.schema.tracks["phase"].labels)}
    figure, episodes = Figure((18, 16), layout="tight"), result.by_episode()
    for axes, episode in zip(figure.subplots(10, 2).flat, recording.episodes, strict=True):
        [block] = recording.joints(episode)
        axes.plot(block.t_ns / 1e9, block.position[:, [0, 1]] / 4, color="0.6", linewidth=0.7)
        axes.plot(
            block.t_ns / 1e9, block.position[:, 5], "k", block.t_ns / 1e9, block.command[:, 5], "k:"
        )
        for x in episodes[episode.number]:
            if x.track == "phase":
                axes.axvspan(x.start_s, x.end_s, ymax=0.15, color=colours[x.label], label=x.label)
            elif x.track == "event":
                axes.axvline(
                    x.start_s, color=colours.get(x.label, "C9"), linestyle=":" if x.value else "-"
                )
    handles, names = figure.axes[1].get_legend_handles_labels()
    figure.legend(handles, names, ncols=7)
    figure.savefig(file, dpi=80)


if __name__ == "__main__":
    events()
    offsets()
    for name in sys.argv[1:]:
        plot(name)
