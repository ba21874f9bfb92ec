"""The CPU cost of all camera checks on a 640x480 frame, against the plain OpenCV recipe.

    python -m benchmarks.camera_speed

It uses a real wrist view if STEADYHAND_DATA has one, and the demo robot's otherwise.
"""

from itertools import islice

import av
import cv2
import numpy as np

from benchmarks.recordings import DATA
from benchmarks.timing import best_cpu_s
from steadyhand.detectors.camera import CameraJudge, FrameMeter
from steadyhand.online.demo.robot import SimulatedRobot
from steadyhand.records import Frame

FRAMES, ROUNDS, JOINTS = 150, 7, 14
PERIOD_NS = 33_333_333


def pictures():
    clip = DATA / "clips" / "agilex_cam_left_wrist.mp4"
    if clip.exists():
        with av.open(clip) as video:
            return [f.to_ndarray(format="rgb24") for f in islice(video.decode(video=0), FRAMES)]
    take = SimulatedRobot(0, fps=30, size=(480, 640)).take(0, [], seconds=6)
    return [frame.image for frame in islice(take.frames("left_wrist"), FRAMES)]


def plain_recipe(images):
    last = None
    for image in images:
        small = cv2.resize(
            cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (224, 224), interpolation=cv2.INTER_AREA
        )
        cv2.Laplacian(small, cv2.CV_64F).var()
        now = small.astype(np.float32)
        if last is not None:
            cv2.phaseCorrelate(last, now)
        last = now


def all_checks(images, encoding):
    """Frame by frame, as the live monitor calls them."""
    meter, judge = FrameMeter(), CameraJudge("camera", None)
    speed = np.full((1, JOINTS), 0.3, np.float32)
    for i, image in enumerate(images):
        measures = meter.measure(Frame("camera", i * PERIOD_NS, image, encoding))
        judge.push(np.array([i * PERIOD_NS]), measures, speed)
    judge.end_episode()


def main():
    cv2.setNumThreads(0)
    rgb = pictures()
    padded = [np.pad(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), ((0, 0), (0, 64))) for image in rgb]
    luma = [image[:, :640] for image in padded]
    jpeg = [cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 85])[1] for image in rgb]
    jobs = {
        "plain recipe": lambda: plain_recipe(rgb),
        "all checks, luma": lambda: all_checks(luma, "luma"),
        "all checks, RGB": lambda: all_checks(rgb, "rgb"),
        "imdecode alone": lambda: [cv2.imdecode(data, cv2.IMREAD_COLOR).shape for data in jpeg],
        "all checks, JPEG": lambda: all_checks(jpeg, "jpeg"),
    }
    best_s = best_cpu_s(*jobs.values(), runs=ROUNDS, enough_s=60)
    best_ms = {name: 1e3 * s / FRAMES for name, s in zip(jobs, best_s, strict=True)}
    for name, cost_ms in best_ms.items():
        base = "imdecode alone" if "JPEG" in name else "plain recipe"
        ratio = f"{best_ms[base] / cost_ms:5.1f}x faster than {base}" if "checks" in name else ""
        print(f"{name:<18}{cost_ms:7.3f} ms a frame  {ratio}")


if __name__ == "__main__":
    main()
