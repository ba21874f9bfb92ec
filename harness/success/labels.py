"""A table of which episodes succeeded, as typed by hand or saved from a spreadsheet."""

import re
from collections.abc import Collection
from pathlib import Path

from steadyhand.errors import SteadyhandError
from steadyhand.harness.analysis import cells
from steadyhand.sheets import Sheet, key, read_sheet
from steadyhand.text import counted, printable

_EPISODE = ("episode", "episodeindex", "episodeid", "episodeno", "episodenumber", "ep", "rollout")
_SUCCESS = (*cells.HEADINGS["success"].split(), "label")


def read_labels(path: Path, episodes: Collection[int], notes: list[str]) -> dict[int, bool]:
    """Outcomes by episode number. A row with no outcome is left out, and `notes` says so."""
    sheet = read_sheet(path, _EPISODE + _SUCCESS, notes)
    number_at, outcome_at = _column(sheet, _EPISODE), _column(sheet, _SUCCESS)
    labels: dict[int, bool] = {}
    blank = 0
    for row in sheet.rows:
        name, outcome = row.cells[number_at], row.cells[outcome_at]
        if cells.is_missing(outcome):
            blank += 1
            continue
        digits = cells.plain(re.sub(r"^(episode|ep|#)[\s_.-]*", "", name, flags=re.IGNORECASE))
        if not re.fullmatch(r"[0-9]{1,12}", digits):
            raise sheet.error(row, f"{name[:40]!r} is not an episode: write its number")
        if (number := int(digits)) not in episodes:
            raise sheet.error(
                row,
                f"the recording has no episode {number}. Its numbers run from {min(episodes)} to "
                f"{max(episodes)}: use those",
            )
        try:
            success = cells.outcome(outcome)
        except ValueError as error:
            raise sheet.error(row, f"{outcome[:40]!r} is not an outcome: {error}") from error
        if labels.setdefault(number, success) != success:
            raise sheet.error(row, f"episode {number} has the other outcome above: keep one row")
    if blank:
        notes.append(f"Left out, for want of an outcome: {counted(blank, 'row')} of {path.name}.")
    return labels


def _column(sheet: Sheet, names: tuple[str, ...]) -> int:
    keys = [key(heading) for heading in sheet.headings]
    name = next((name for name in names if name in keys), names[0])
    if keys.count(name) != 1:
        raise SteadyhandError(
            printable(
                f"{sheet.path} has {'more than one' if name in keys else 'no'} `{name}` column in "
                f"{', '.join(sheet.headings)[:200]}: head it `episode,success`"
            )
        )
    return keys.index(name)
