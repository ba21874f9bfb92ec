"""Compares a live rig with the profile that was fitted on its training data."""

from steadyhand.online.preflight.report import Item, Report
from steadyhand.online.preflight.run import preflight

__all__ = ["Item", "Report", "preflight"]
