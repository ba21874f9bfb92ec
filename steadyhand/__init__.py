"""Flags freezes, lag, limits and blur in robot joint and camera streams, live or recorded."""
