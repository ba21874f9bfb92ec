"""Loads a dataset with LeRobot's own reader, where that is installed."""

import tempfile
from contextlib import ExitStack
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

from steadyhand.findings import Check
from steadyhand.offline.readers.lerobot.dataset import LeRobotRecording

_DECODERS = "_default_decoder_cache"
_WHOLE_BYTES = 500 << 20  # LeRobot copies the rows that it loads: of more, it loads a few episodes


def check_stock(dataset: LeRobotRecording) -> Check:
    """Note a failure in the dataset's log, and say whether the check ran."""
    if why := _obstacle(dataset):
        return Check("stock loading", None, "not run", why)
    runs = dataset.survey.runs
    size = sum((dataset.path / file).stat().st_size for file in dataset.survey.columns)
    episodes = sorted({0, len(runs) // 2, len(runs) - 1}) if size > _WHOLE_BYTES else None
    with ExitStack() as stack:
        # Nothing is fetched, and no copy is left in the user's cache.
        cache = stack.enter_context(tempfile.TemporaryDirectory())
        stack.enter_context(mock.patch("datasets.config.HF_DATASETS_CACHE", Path(cache)))
        stack.enter_context(mock.patch("datasets.config.HF_HUB_OFFLINE", True))
        stack.enter_context(mock.patch("huggingface_hub.constants.HF_HUB_OFFLINE", True))
        try:
            fault = _load(dataset, episodes)
        except Exception as error:  # whatever stops it would stop training
            fault = f"{type(error).__name__}: {str(error.__cause__ or error).strip()[:200]}"
    if fault:
        dataset.log.note(f"LeRobotDataset fails on it: {fault}", "`steadyhand curate` rewrites it")
    return Check("stock loading", None, "ran")


def _obstacle(dataset: LeRobotRecording) -> str:
    if find_spec("lerobot") is None:
        return "lerobot is not installed"
    if dataset.info.major != 3:
        return "LeRobot now reads only v3.0, which `steadyhand curate` writes"
    if not isinstance(dataset.path, Path):
        return "it is not on a local disk"
    try:
        import_module("lerobot.datasets.lerobot_dataset")
    except ImportError as error:
        return f"lerobot cannot read datasets here ({error})"
    return ""


def _load(dataset: LeRobotRecording, episodes: list[int] | None) -> str:
    stock = import_module("lerobot.datasets.lerobot_dataset")
    loaded = stock.LeRobotDataset("local/verified", dataset.path, episodes=episodes)
    numbers = episodes or list(dataset.survey.runs)
    if len(loaded) != (rows := sum(len(dataset.survey.runs[number]) for number in numbers)):
        return f"it has {len(loaded)} rows, not {rows}"
    try:
        for row, number in ((0, numbers[0]), (rows - 1, numbers[-1])):
            item = loaded[row]
            if absent := [key for key in dataset.info.features if item.get(key) is None]:
                return f"it gives no value for {absent[0]}"
            if (
                item["episode_index"] != number
                or item["task"] not in (dataset.tasks or {}).values()
            ):
                return f"row {row} comes with the wrong episode or task"
    finally:
        # It keeps videos open by name, and this folder may be renamed or replaced.
        if cache := getattr(import_module("lerobot.datasets.video_utils"), _DECODERS, None):
            cache.clear()
    return ""
