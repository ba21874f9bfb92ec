"""This folder goes on a tapped command's PYTHONPATH, so it must hold nothing but the hook."""
