"""The presets of `steadyhand curate`."""
