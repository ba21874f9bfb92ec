"""Telling rows that were grouped or sorted from rows in random order."""

from collections.abc import Hashable, Sequence
from itertools import pairwise

import numpy as np

SHUFFLES = 2000


def is_grouped(labels: Sequence[Hashable]) -> bool:
    """Whether like labels are neighbours more often than in any of many shuffles.

    Labels in unbroken blocks count too, though a few rows might fall so by chance.
    """
    changes, kinds = _changes(labels)
    return (1 < kinds < len(labels) and changes == kinds - 1) or _beats_shuffles(labels)


def is_sorted(labels: Sequence[Hashable]) -> bool:
    """Whether the labels are in unbroken blocks, as shuffling would not leave them."""
    changes, kinds = _changes(labels)
    return changes == kinds - 1 and _beats_shuffles(labels)


def _changes(labels: Sequence[Hashable]) -> tuple[int, int]:
    """How often the label changes, and how many different ones there are."""
    return sum(a != b for a, b in pairwise(labels)), len(set(labels))


def _beats_shuffles(labels: Sequence[Hashable]) -> bool:
    codes = {label: code for code, label in enumerate(dict.fromkeys(labels))}
    rows = np.tile(np.array([codes[label] for label in labels], np.int32), (SHUFFLES, 1))
    shuffled = np.random.default_rng(0).permuted(rows, axis=1)
    return bool(_changes(labels)[0] < np.count_nonzero(np.diff(shuffled), axis=1).min())
