"""Run by `stock.py` with a request and a file for the answer. It imports nothing of ours."""

import gc
import json
import os
import sys
from importlib import import_module
from pathlib import Path


def load(root: str, episodes: list[int] | None, rows: int) -> dict[str, str]:
    try:
        stock = import_module("lerobot.datasets.lerobot_dataset")
    except ImportError as error:
        return {"unable": f"lerobot cannot read datasets here ({error})"}
    try:
        dataset = stock.LeRobotDataset("local/verified", root, episodes=episodes)
        if len(dataset) != rows:
            return {"fault": f"it has {len(dataset)} rows, not {rows}"}
        for item in (dataset[0], dataset[rows - 1]):
            if absent := [key for key in dataset.features if item.get(key) is None]:
                return {"fault": f"it gives no value for {absent[0]}"}
    except Exception as error:  # whatever stops it would stop training
        cause = error.__cause__ or error
        if isinstance(cause, OSError) and cause.errno:  # such as no room for its cache
            return {"unable": str(cause)}
        return {"fault": f"{type(cause).__name__}: {str(cause).strip()[:200]}"}
    return {}


if __name__ == "__main__":
    # Sweeping torch's objects, during its import and at exit, is a third of the cost.
    gc.disable()
    Path(sys.argv[2]).write_text(json.dumps(load(**json.loads(sys.argv[1]))), encoding="utf-8")
    os._exit(0)
