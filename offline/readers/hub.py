"""Datasets on the Hugging Face Hub. They are only ever downloaded."""

import os
import re
from pathlib import Path

from steadyhand.errors import SteadyhandError

_ID = re.compile(r"(hf://(?:datasets/)?)?(\w[\w.-]*/\w[\w.-]*)(?:@([\w./-]+))?")


def looks_like_hub_id(source: str) -> bool:
    """`owner/name`, unless `owner` is a folder here: then it is a mistyped path, and stays here."""
    match = _ID.fullmatch(source)
    return bool(match and (match[1] or not Path(source.partition("/")[0]).exists()))


def fetch_dataset(source: str, video: bool = True) -> Path:
    """The folder of `owner/name[@revision]`: LeRobot's own copy, or else the Hub's, cached."""
    from huggingface_hub import constants, snapshot_download

    match = _ID.fullmatch(source)
    assert match
    explicit, name, revision = match.groups()
    own = Path(os.environ.get("HF_LEROBOT_HOME") or Path(constants.HF_HOME, "lerobot"), name)
    if not explicit and not revision and (own / "meta" / "info.json").is_file():
        return own
    try:
        unwanted = None if video else ["*.mp4"]
        folder = snapshot_download(
            name, repo_type="dataset", revision=revision, ignore_patterns=unwanted
        )
    except Exception as error:  # its HTTP library, and so its errors, change between releases
        cause = next((line for line in str(error).splitlines() if line), type(error).__name__)
        raise SteadyhandError(
            f"{source} is not a path here, and could not be fetched from the Hugging Face Hub: "
            f"{cause.rstrip('.')}. Check the spelling; for a private dataset, run `hf auth login`."
        ) from error
    return Path(folder)
