"""Writes parts of any recording as a LeRobot v3.0 dataset.

`sources.source_of` shows a recording as LeRobot-shaped `rows.Rows`. A `rows.Cut` picks some of an
episode's rows, and `dataset.write_dataset` makes an episode of each cut. `clips.write_clip` saves
one camera's view of some rows, and `statistics` describes columns.
"""
