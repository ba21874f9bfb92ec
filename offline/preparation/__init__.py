"""Prepares datasets for training: an index of usable chunks, masks and statistics."""
