"""Seeded damage to bytes and to parsed values. STEADYHAND_FUZZ=100 runs 100 times as many seeds."""

import os
import struct

SEEDS = range(int(os.environ.get("STEADYHAND_FUZZ", "1")))
NUMBERS = [0, -1, 1, 2, 255, 513, 2**31 - 1, 2**32 - 1, 2**61, -(2**61), 2**62 - 1, 2**63 - 1]
NUMBERS += [0.5, 1e-300, 1e38, 1e308, float("nan"), float("inf"), float("-inf")]
TEXTS = ["", " ", "\0", "\x1b[2J", "[/b]", "<script>", "=1+1", "../x", "%s{0}", "é" * 129, "nan"]
ODD = [*NUMBERS, *TEXTS, None, True, [], {}, [[]], [None], ["a", "a"], {"a": {"b": 1}}]


def damaged(data, random):
    """Bytes flipped, set to an extreme length or number, cut off, dropped or repeated."""
    data = bytearray(data)
    for _ in range(random.choice([1, 1, 2, 8])):
        at = random.randrange(min(len(data), random.choice([64, 1 << 30])) or 1)
        word = at - at % 4
        match random.randrange(6):
            case 0:
                data[at : at + 1] = random.randbytes(1)
            case 1:
                data[word : word + 4] = struct.pack("<I", random.choice(NUMBERS[:8]) % 2**32)
            case 2:
                data[word : word + 8] = struct.pack("<d", random.choice(NUMBERS))
            case 3:
                del data[at:]
            case 4:
                del data[at : at + random.randrange(9)]
            case 5:
                data[at:at] = data[at : at + random.randrange(40)]
    return bytes(data)


def altered(value, random):
    """The same maps and lists, with one entry somewhere in them replaced, dropped or damaged."""
    if isinstance(value, bytes) and random.random() < 0.8:
        return damaged(value, random)
    if not (value and isinstance(value, dict | list)) or random.random() < 0.1:
        numeric = isinstance(value, int | float) and random.random() < 0.7
        return random.choice(NUMBERS if numeric else ODD)
    value = value.copy()
    key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if random.random() < 0.15:
        del value[key]
    else:
        value[key] = altered(value[key], random)
    return value
