"""Compares a live rig with its profile."""
