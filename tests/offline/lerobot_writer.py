"""Writes small LeRobot datasets as the stock writer lays them out, and edits them.

It shares no code with the reader.
"""

import json
from contextlib import contextmanager
from fractions import Fraction

import av
import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

CAMERA = "observation.images.top"
NAMES = [f"{joint}.pos" for joint in ("pan", "lift", "elbow", "flex", "roll", "gripper")]
TASK = "Put the cube in the bowl"
DATA = "data/chunk-000/file-000.parquet"
EPISODES = "meta/episodes/chunk-000/file-000.parquet"
VIDEO = f"videos/{CAMERA}/chunk-000/file-000.mp4"
SIZE = (96, 128)


def reach(seed, rows=120, fps=30):
    """One healthy take in degrees: out from a home pose and back, two rows behind the command."""
    rng = np.random.default_rng(seed)
    phase = np.linspace(0, 1, rows + 2)[:, None]
    home = np.array([10.0, -60.0, 55.0, 40.0, -15.0, 5.0])
    travel = np.array([35.0, 60.0, -50.0, 30.0, 40.0, 30.0]) * rng.uniform(0.85, 1.15, 6)
    sway = 3 * np.sin(2 * np.pi * (phase * rng.uniform(2, 3, 6) + rng.uniform(0, 1, 6)))
    command = home + (travel + sway) * np.sin(np.pi * phase) ** 2 * min(1, rows / fps / 3)
    step = 360 / 4095
    state = np.round((command[:-2] + rng.normal(0, 0.03, (rows, 6))) / step) * step
    return {"observation.state": state.astype(np.float32), "action": command[2:].astype(np.float32)}


def numbered_frames(first, count):
    """A drifting texture, with each frame's number as ten blocks along its top edge."""
    noise = np.random.default_rng(0).uniform(40, 215, (SIZE[0] // 4, SIZE[1] // 4))
    texture = cv2.resize(noise, SIZE[::-1], interpolation=cv2.INTER_NEAREST).astype(np.uint8)
    for number in range(first, first + count):
        image = np.roll(texture, number, axis=1)
        bits = number >> np.arange(10) & 1
        image[:8, :80] = np.repeat(np.where(bits, 200, 50), 8)
        yield np.dstack([image] * 3)


def number_on(image):
    """Read back what `numbered_frames` drew."""
    grey = image if image.ndim == 2 else image[..., 1]
    return int((grey[4, 4:80:8] > 125) @ (1 << np.arange(10)))


def write_video(path, images, fps=30, codec="libx264", pix_fmt="yuv420p", **container_options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=container_options) as container:
        options = {"g": "2", "crf": "20", "preset": "12" if "av1" in codec else "ultrafast"}
        stream = container.add_stream(codec, Fraction(fps), options)
        for number, image in enumerate(images):
            if not number:
                stream.height, stream.width, stream.pix_fmt = *image.shape[:2], pix_fmt
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode())


def write_dataset(
    root,
    episodes=None,
    version="v3.0",
    fps=30,
    tasks=None,
    cameras=(),
    frames=None,
    per_file=1000,
    names=None,
    codec="libx264",
):
    """Write `episodes`, each a mapping of feature key to a (rows, width) or (rows,) array.

    `frames(episode, camera)` gives RGB images; by default they are numbered by dataset row.
    `names` is by feature key. In v3, a file holds `per_file` episodes.
    """
    episodes = episodes or [reach(seed, 110 + 7 * seed) for seed in range(4)]
    tasks = tasks or [TASK] * len(episodes)
    texts = list(dict.fromkeys(tasks))
    lengths = [len(next(iter(episode.values()))) for episode in episodes]
    starts = np.cumsum([0, *lengths]).tolist()
    frames = frames or (lambda number, _: numbered_frames(starts[number], lengths[number]))
    is_v3 = version == "v3.0"
    per_file = per_file if is_v3 else 1
    data_path = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
    video_path = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
    if is_v3:
        data_path = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
        video_path = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"

    columns = [
        {
            "timestamp": (np.arange(rows) / fps).astype(np.float32),
            "frame_index": np.arange(rows),
            "episode_index": np.full(rows, number),
            "index": np.arange(rows) + starts[number],
            "task_index": np.full(rows, texts.index(tasks[number])),
        }
        | episodes[number]
        for number, rows in enumerate(lengths)
    ]
    features = {
        key: {
            "dtype": str(values.dtype),
            "shape": list(values.shape[1:] or [1]),
            "names": (names or {}).get(key, NAMES if values.shape[1:] == (6,) else None),
        }
        for key, values in columns[0].items()
    }
    listed = [
        {"episode_index": number, "tasks": [tasks[number]], "length": rows}
        for number, rows in enumerate(lengths)
    ]
    for file, first in enumerate(range(0, len(episodes), per_file)):
        numbers = range(first, min(first + per_file, len(episodes)))
        place = {"chunk_index": 0, "file_index": file}
        fields = place | {"episode_chunk": first // 1000, "episode_index": first}
        path = root / data_path.format(**fields)
        path.parent.mkdir(parents=True, exist_ok=True)
        with pq.ParquetWriter(path, to_table(columns[first]).schema) as writer:
            for number in numbers:
                writer.write_table(to_table(columns[number]))
        for number in numbers if is_v3 else ():
            listed[number] |= {f"data/{key}": value for key, value in place.items()}
            listed[number] |= {"dataset_from_index": starts[number]}
            listed[number] |= {"dataset_to_index": starts[number + 1]}
        for camera in cameras:
            images = []
            for number in numbers:
                span = {"from_timestamp": len(images) / fps}
                images += frames(number, camera)
                span["to_timestamp"] = len(images) / fps
                if is_v3:
                    listed[number] |= {f"videos/{camera}/{k}": v for k, v in (place | span).items()}
            write_video(root / video_path.format(video_key=camera, **fields), images, fps, codec)
            features[camera] = {
                "dtype": "video",
                "shape": list(images[0].shape),
                "names": ["height", "width", "channels"],
                "info": {"video.codec": "av1" if "av1" in codec else "h264", "video.fps": fps},
            }

    meta = root / "meta"
    meta.mkdir()
    info = {"codebase_version": version, "fps": fps, "chunks_size": 1000, "features": features}
    info |= {"total_episodes": len(episodes), "total_frames": starts[-1], "total_tasks": len(texts)}
    info |= {"data_path": data_path, "video_path": video_path}
    (meta / "info.json").write_text(json.dumps(info, indent=1))
    task_rows = [{"task_index": index, "task": text} for index, text in enumerate(texts)]
    if is_v3:
        (root / EPISODES).parent.mkdir(parents=True)
        pq.write_table(pa.Table.from_pylist(listed), root / EPISODES)
        text = {"name": "task", "pandas_type": "unicode", "numpy_type": "object", "metadata": None}
        pandas = {"pandas": json.dumps({"index_columns": ["task"], "columns": [text]})}
        pq.write_table(pa.Table.from_pylist(task_rows, metadata=pandas), meta / "tasks.parquet")
    else:
        write_lines(meta / "episodes.jsonl", listed)
        write_lines(meta / "tasks.jsonl", task_rows)
    _write_statistics(meta, version, [{key: c[key] for key in episodes[0]} for c in columns])
    return root


def _write_statistics(meta, version, episodes):
    def moments(values):
        values = np.nan_to_num(values).reshape(len(values), -1)
        stats = {name: getattr(values, name)(0).tolist() for name in ("min", "max", "mean", "std")}
        return stats | {"count": [len(values)]}

    if version == "v2.1":
        lines = [
            {"episode_index": number, "stats": {key: moments(v) for key, v in episode.items()}}
            for number, episode in enumerate(episodes)
        ]
        write_lines(meta / "episodes_stats.jsonl", lines)
        return
    stats = {}
    for key in episodes[0]:
        parts = [np.nan_to_num(e[key] * 1).reshape(len(e[key]), -1) for e in episodes]
        stats[key] = moments(np.concatenate(parts, dtype=np.float64))
        # LeRobot's dataset quantiles are an envelope of the episodes' ones.
        each = np.array([np.quantile(part, [0.01, 0.5, 0.99], axis=0) for part in parts])
        stats[key] |= {"q01": each[:, 0].min(0).tolist(), "q50": each[:, 1].min(0).tolist()}
        stats[key] |= {"q99": each[:, 2].max(0).tolist()}
    (meta / "stats.json").write_text(json.dumps(stats))


def to_table(columns):
    def column(values):
        flat = pa.array(values.ravel())
        return (
            flat if values.ndim == 1 else pa.FixedSizeListArray.from_arrays(flat, values.shape[1])
        )

    return pa.table({key: column(values) for key, values in columns.items()})


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


@contextmanager
def editing(path):
    """Yield a file's content to change in place: JSON as it is, and any table as a list of rows."""
    if path.suffix == ".json":
        yield (content := json.loads(path.read_text()))
        path.write_text(json.dumps(content))
    elif path.suffix == ".jsonl":
        yield (rows := [json.loads(line) for line in path.read_text().splitlines()])
        write_lines(path, rows)
    else:
        table = pq.read_table(path)
        yield (rows := table.to_pylist())
        pq.write_table(pa.Table.from_pylist(rows, metadata=table.schema.metadata), path)


def truncate(path, share=0.5):
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * share)])
