"""Exact chances by plain enumeration. All that it knows of a design is what `decide` answers."""

from collections import defaultdict
from functools import cache

from steadyhand.harness import decide

WIN, LOSS, TIE = (0, 1), (1, 0), (1, 1)


def after(state):
    """The states after a win, a loss and a tie."""
    n, wins, losses = state
    return (n + 1, wins + 1, losses), (n + 1, wins, losses + 1), (n + 1, wins, losses)


@cache
def verdicts(max_pairs, **options):
    """The verdict in every (pairs, wins, losses) that can be reached, in order of pairs."""
    found, paths = {(0, 0, 0): "continue"}, {(0, 0, 0): []}
    while paths:
        grown = {
            state: [*path, pair]
            for before, path in paths.items()
            for state, pair in zip(after(before), (WIN, LOSS, TIE), strict=True)
        }
        found |= {
            state: decide(path, max_pairs, **options).verdict for state, path in grown.items()
        }
        paths = {state: path for state, path in grown.items() if found[state] == "continue"}
    return found


def chances(design, win, loss):
    """Each verdict's chance, and the mean pairs. `win` and `loss` may hold a value per pair."""
    reach, ends = defaultdict(float, {(0, 0, 0): 1.0}), defaultdict(float)
    for state, verdict in design.items():
        mass, n = reach[state], state[0]
        if verdict != "continue":
            ends[verdict] += mass
            ends["pairs"] += mass * n
            continue
        up, down = (p[n] if isinstance(p, list) else p for p in (win, loss))
        for child, chance in zip(after(state), (up, down, 1 - up - down), strict=True):
            reach[child] += mass * chance
    return ends


def worst_case(design, claims):
    """The most false winners that anyone could get by choosing each scene after seeing the tally.

    A scene is any blend of a sure tie and a fair coin, or also a sure loss if that is no claim.
    The best choice is always a pure one.
    """
    risk = {}
    for state, verdict in reversed(design.items()):
        if verdict == "continue":
            win, loss, tie = (risk[child] for child in after(state))
            risk[state] = max(tie, (win + loss) / 2, 0 if "worse" in claims else loss)
        else:
            risk[state] = float(verdict in claims)
    return risk[0, 0, 0]
