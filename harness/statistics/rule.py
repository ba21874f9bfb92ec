"""The choices that fix a statistical test, and what a test answers."""

from typing import Literal, NamedTuple

MAX_PAIRS = 500  # solving a design takes time and memory as the cube of its budget

Design = Literal["drift-safe", "random-scene", "sprt", "mcnemar"]
Question = Literal["better", "different"]
Verdict = Literal["better", "worse", "no_gain", "continue"]


class Decision(NamedTuple):
    """`no_gain` says that no gain of the planned size was found, never that policies are equal."""

    verdict: Verdict
    pairs: int  # how many were used: those after the stop play no part
