"""Measures every frame of a recording, on all cores, and never the same frame twice."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from steadyhand.detectors import camera as detectors
from steadyhand.detectors.camera import MEASURES, MEASURES_VERSION
from steadyhand.errors import SteadyhandError
from steadyhand.findings import Alarm, to_finding
from steadyhand.offline.cache import cache_entry, store
from steadyhand.offline.progress import Progress, no_progress
from steadyhand.offline.recording import Episode, Recording
from steadyhand.records import MeasuredFrames

_LAYOUT = hashlib.sha256(repr(MEASURES.descr).encode()).hexdigest()[:8]
_SHELF = f"measures-{MEASURES_VERSION}-{_LAYOUT}"


def measure_recording(
    recording: Recording, episodes: Sequence[Episode], progress: Progress = no_progress
) -> dict[int, list[MeasuredFrames]]:
    """Check the video files, and give each camera's measures by episode number.

    Threads are enough, since decoding and measuring release the GIL. One decoder to a core also
    costs less CPU than many threads to a decoder.
    """
    recording.check_video()  # first, so that decoding can tell when frames go missing
    cameras = list(recording.cameras)
    if not cameras or not episodes:
        return {}
    groups = [cameras] if recording.interleaved else [[camera] for camera in cameras]
    jobs = [(episode, group) for episode in episodes for group in groups]
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    recording.decoder_threads = max(cores // len(jobs), 1)
    measured: dict[int, list[MeasuredFrames]] = {episode.number: [] for episode in episodes}
    stop = Event()
    progress("Measuring video", 0, len(jobs))
    with ThreadPoolExecutor(cores) as pool:
        try:
            results = pool.map(lambda job: measure_episode(recording, job[0], job[1], stop), jobs)
            for done, ((episode, _), streams) in enumerate(zip(jobs, results, strict=True), 1):
                measured[episode.number] += streams
                progress("Measuring video", done, len(jobs))
        finally:
            stop.set()  # so that Ctrl-C need not wait for the end of a long video
            pool.shutdown(cancel_futures=True)
    return measured


def measure_episode(
    recording: Recording, episode: Episode, cameras: Sequence[str], stop: Event | None = None
) -> list[MeasuredFrames]:
    """Some cameras of one episode: from the cache, or else decoded and then cached."""
    entries = {
        camera: cache_entry(recording, episode, camera, _SHELF, ".parquet") for camera in cameras
    }
    found = {camera: _load(entry, camera) for camera, entry in entries.items()}
    if missing := [camera for camera in cameras if found[camera] is None]:
        known_damage = len(recording.damage)
        for stream in _decode(recording, episode, missing, stop or Event()):
            found[stream.stream] = stream
            # Damage met while decoding has to be met, and reported, by the next audit too.
            damaged = any(
                new.stream in (None, stream.stream) and new.episode in (None, episode.number)
                for new in recording.damage[known_damage:]
            )
            if (entry := entries[stream.stream]) and not damaged:
                _save(entry, stream)
    return [stream for stream in found.values() if stream is not None]


def _decode(
    recording: Recording, episode: Episode, cameras: list[str], stop: Event
) -> list[MeasuredFrames]:
    meters = {camera: detectors.FrameMeter() for camera in cameras}
    times: dict[str, list[int]] = {camera: [] for camera in cameras}
    rows = {camera: bytearray() for camera in cameras}
    rates: dict[str, float | None] = {}
    unusable: dict[str, list[str]] = {}
    for frame in recording.all_frames(episode, cameras):
        if stop.is_set():
            return []
        try:
            rows[frame.stream] += meters[frame.stream].measure(frame).tobytes()
        except SteadyhandError as error:
            unusable.setdefault(frame.stream, []).append(str(error).rstrip("."))
            continue
        times[frame.stream].append(frame.t_ns)
        rates[frame.stream] = frame.rate_hz
    for camera, causes in unusable.items():
        detail = f"{len(causes)} image(s) of episode {episode.number} are unusable: {causes[0]}"
        alarm = Alarm("structure", detail=detail)
        recording.damage.append(to_finding(alarm, camera, episode.number))
    return [
        MeasuredFrames(
            camera, np.array(times[camera], np.int64), np.frombuffer(rows[camera], MEASURES), rate
        )
        for camera, rate in rates.items()
    ]


def measures_table(t_ns: np.ndarray, measures: np.ndarray) -> pa.Table:
    """One row a frame: its time, then each measure."""
    columns = {"t_ns": pa.array(t_ns)}
    for name in MEASURES.names or ():
        values = pa.array(np.ascontiguousarray(measures[name]).ravel())
        shape = MEASURES[name].shape
        columns[name] = pa.FixedSizeListArray.from_arrays(values, shape[0]) if shape else values
    return pa.table(columns, metadata={"steadyhand.measures_version": str(MEASURES_VERSION)})


def _save(entry: Path, stream: MeasuredFrames) -> None:
    table = measures_table(stream.t_ns, stream.measures)
    table = table.replace_schema_metadata({"rate_hz": str(stream.rate_hz or 0)})
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, use_dictionary=False, write_statistics=False)
    store(entry, sink.getvalue().to_pybytes())


def _load(entry: Path | None, camera: str) -> MeasuredFrames | None:
    if entry is None:
        return None
    try:
        with pq.ParquetFile(entry) as file:
            table = file.read(use_threads=False)
        measures = np.empty(len(table), MEASURES)
        for name in MEASURES.names or ():
            column, shape = table[name].combine_chunks(), MEASURES[name].shape
            measures[name] = (column.flatten() if shape else column).to_numpy().reshape(-1, *shape)
        rate_hz = float(table.schema.metadata[b"rate_hz"]) or None
        return MeasuredFrames(camera, table["t_ns"].to_numpy().copy(), measures, rate_hz)
    except (OSError, KeyError, ValueError, pa.ArrowException):
        return None  # absent or spoilt: measure again
