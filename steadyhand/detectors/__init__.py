"""Causal, fixed-memory detectors: the same code judges live streams and recordings."""
