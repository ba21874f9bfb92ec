"""The delay from command to state, against the rig's usual one.

Every quarter of a second the arm's steps are compared with its commands' at each delay. Each
delay that is far from the usual keeps a running score of how much better it fitted (Page's
CUSUM), which gives a change of lag its start and its end.
"""

import numpy as np

from steadyhand.detectors.compiled import State, part, record
from steadyhand.detectors.delay import best_delay, correlate, products
from steadyhand.detectors.events import ALL, CLOSED, OPEN, WITHDRAWN, Code, log
from steadyhand.detectors.joints.following import HISTORY
from steadyhand.detectors.joints.rig import LANES, MAX_SAMPLE_HZ, flushed, lanes
from steadyhand.detectors.simd import groups, some, where
from steadyhand.records import MAX_JOINTS

LONGEST_S, EARLIEST_S, STRETCH_S = 1.3, 0.2, 0.25
MAX_LAGS = int((LONGEST_S + EARLIEST_S) * MAX_SAMPLE_HZ) + 12
MAX_STRETCH = int(STRETCH_S * MAX_SAMPLE_HZ) + 4
WINDOW_STRETCHES = 6  # in motion, to one estimate of the delay
BINS_PER_SAMPLE = 8
LIKE = 0.45  # the least correlation at which a delay is believed
SMOOTHING_S = 0.08
FAINT = 0.03  # scales per second: slower motion says little about the delay
ALLOWANCE = 0.05  # of a stretch's score, which runs from -1 to 1
PROOF = 1.5  # the score that opens a finding
DISPROOF = 2.5  # the fall from its peak that closes one

# How delays are measured on this rig, and the usual one. All are in samples.
DELAYS = record(
    ("lags", "i8"),
    ("early", "i8"),  # how many of them are negative
    ("stretch", "i8"),
    ("channels", "i8"),
    ("joints", "u8", (LANES,)),  # the arm's joints that follow a command
    ("usual", "f8"),  # NaN while unknown
    ("margin", "f8"),
    ("established", "?"),  # the usual one comes from other episodes than this
    ("both_ways", "?"),  # a shorter delay counts too, once the usual one is beyond doubt
    ("trail", "f8"),  # the usual lag as users see it, less the usual delay
    ("counts", "i8", (MAX_LAGS * BINS_PER_SAMPLE,)),  # of the windows' estimates
    ("lead", "f4", ((MAX_LAGS + MAX_STRETCH) * MAX_JOINTS,)),
    ("follow", "f4", ((MAX_LAGS + MAX_STRETCH) * MAX_JOINTS,)),
)

LAG = record(
    ("filled", "i8"),
    ("sound_from", "i8"),  # a sample
    ("fault_ns", "i8"),  # when the last other fault began
    ("weighed_ns", "i8"),
    ("stretches", "i8"),  # in motion
    ("start_ns", "i8"),
    ("raised_ns", "i8"),
    ("end_ns", "i8"),
    ("open", "?"),
    ("found", "?"),
    ("began_with_fault", "?"),
    ("best", "i8"),
    ("proof", "f8"),
    ("doubt", "f8"),  # evidence against the open finding since its peak
    ("stretch_sums", "f8", (3, MAX_LAGS)),
    ("window_sums", "f8", (3, MAX_LAGS)),
    ("recent_sums", "f8", (3, MAX_LAGS)),
    ("finding_sums", "f8", (3, MAX_LAGS)),
    ("episode_sums", "f8", (3, MAX_LAGS)),
    ("score", "f8", (MAX_LAGS,)),
    ("against", "f8", (MAX_LAGS,)),  # evidence for the usual delay before the score last rose
    ("since_stretch", "i8", (MAX_LAGS,)),
    ("since_ns", "i8", (MAX_LAGS,)),
    *lanes("order", "step", "trails", "weights"),
)


@part
def _add(total: State, sums: State, lags: int, keep: float) -> None:
    for row in range(3):
        for k in range(lags):
            total[row, k] = keep * total[row, k] + sums[row, k]


@part
def _misfit(sums: State, k: int) -> float:
    """The squared difference of the two signals at one delay."""
    return float(sums[1, k] + sums[2, k] - 2 * sums[0, k])


@part
def _report(state: State, phase: int, end_ns: int) -> None:
    delays, lag = state.delays, state.lag
    delay, _ = best_delay(lag.finding_sums[:, : delays.lags])
    sample_s = state.rig.period_s * state.rig.stride
    value = (delay - delays.early + delays.trail) * sample_s
    limit = (delays.usual + delays.trail) * sample_s
    times_ns = (lag.start_ns, end_ns, lag.raised_ns)
    log(state.events, Code.LAG.value, phase, ALL, times_ns, value, limit)


@part
def _usual_misfit(delays: State, sums: State) -> float:
    below = min(max(int(delays.usual + delays.early), 0), delays.lags - 2)
    return min(_misfit(sums, below), _misfit(sums, below + 1))


@part
def _departs(delays: State, sums: State) -> bool:
    """Whether these sums clearly show another delay than the usual."""
    delay, likeness = best_delay(sums[:, : delays.lags])
    departure = delay - delays.early - delays.usual
    far = (abs(departure) if delays.both_ways else departure) > delays.margin
    return bool(
        far and likeness > LIKE and _usual_misfit(delays, sums) > 1.15 * _misfit(sums, round(delay))
    )


@part
def _weigh(state: State, t_ns: int, faint: float) -> None:
    """Score one stretch of motion."""
    delays, lag = state.delays, state.lag
    sums, usual = lag.stretch_sums, delays.usual + delays.early
    expected = _usual_misfit(delays, sums)
    noise = faint + 0.002 * sums[2, 0]
    # If the lag changed since the last stretch, it was at the stall between them, or about midway.
    change_ns = (lag.weighed_ns + t_ns) // 2 if lag.weighed_ns else t_ns
    change_ns = lag.fault_ns if lag.fault_ns > lag.weighed_ns > 0 else change_ns
    lag.weighed_ns = t_ns
    if lag.open:
        misfit = min(_misfit(sums, lag.best), _misfit(sums, min(lag.best + 1, delays.lags - 1)))
        gain = (expected - misfit) / (expected + misfit + noise)
        if not lag.doubt:
            lag.end_ns = change_ns
        lag.doubt, lag.proof = max(lag.doubt - gain, 0.0), lag.proof + gain
        if not lag.doubt:
            lag.end_ns = t_ns
            _add(lag.finding_sums, sums, delays.lags, 1.0)
        elif lag.doubt > DISPROOF:
            _report(state, CLOSED, lag.end_ns)
            lag.open = False
            for k in range(delays.lags):
                lag.score[k], lag.against[k] = 0.0, np.inf
        return
    best, top = 0, 0.0
    for k in range(delays.lags):
        misfit = _misfit(sums, k)
        gain = (expected - misfit) / (expected + misfit + noise)
        if gain > 0:  # a delay at which the command was still fits nothing, however little it errs
            gain *= max(2 * sums[0, k] / (sums[1, k] + sums[2, k]), 0.0)
        far = k - usual >= delays.margin or (delays.both_ways and usual - k >= delays.margin)
        score = lag.score[k] + gain - ALLOWANCE if far else 0.0
        if score <= 0:
            lag.against[k] -= min(gain, 0.0)
        elif not lag.score[k]:
            lag.since_ns[k], lag.since_stretch[k] = change_ns, lag.stretches
        lag.score[k] = max(score, 0.0)
        if score > top:
            best, top = k, score
    if top > PROOF and _departs(delays, lag.recent_sums):
        # With next to nothing against it, the lag was there from the start.
        lag.began_with_fault = lag.since_ns[best] == lag.fault_ns
        from_start = lag.against[best] < 0.5 and not lag.began_with_fault
        lag.start_ns = state.first_ns if from_start else lag.since_ns[best]
        lag.open = lag.found = True
        lag.proof = top
        lag.best, lag.doubt, lag.end_ns, lag.raised_ns = best, 0.0, t_ns, state.events.now_ns
        _add(lag.finding_sums, lag.recent_sums, delays.lags, 0.0)
        _report(state, OPEN, t_ns)


@part
def _judge_stretch(state: State) -> None:
    rig, delays, lag = state.rig, state.delays, state.lag
    channels, lags, size = delays.channels, delays.lags, delays.stretch * delays.channels
    energy, _ = products(delays.follow[:size], delays.follow[:size])
    faint = delays.stretch * (FAINT * rig.period_s * rig.stride) ** 2
    if energy < 4 * faint:
        return
    sums = lag.stretch_sums
    for row in range(3):
        for k in range(lags):
            sums[row, k] = 0.0
    lead = delays.lead[: size + (lags - 1) * channels]
    correlate(lead, delays.follow[:size], channels, sums[:, :lags])
    # One violent stretch must not outvote the rest.
    weight = 1.0 / (energy + 100 * faint)
    for row in range(3):
        for k in range(lags):
            lag.episode_sums[row, k] += weight * sums[row, k]
            lag.window_sums[row, k] += weight * sums[row, k]
            lag.recent_sums[row, k] = 0.8 * lag.recent_sums[row, k] + weight * sums[row, k]
    lag.stretches += 1
    if rig.learning and lag.stretches % WINDOW_STRETCHES == 0:
        delay, likeness = best_delay(lag.window_sums[:, :lags])
        if likeness > LIKE and 0 < delay < lags - 1 and not lag.open:
            delays.counts[int(delay * BINS_PER_SAMPLE + 0.5)] += 1
        lag.window_sums[:] = 0.0
    if delays.usual == delays.usual:
        middle = state.follow.samples - 1 - delays.early - (delays.stretch + 1) // 2
        _weigh(state, state.orders.t_ns[max(middle, 0) % HISTORY], faint)


@part
def judge_lag(state: State) -> None:
    """Add the newest sample's steps, and judge each stretch as it fills."""
    rig, delays, lag, orders = state.rig, state.delays, state.lag, state.orders.command
    channels, sample = delays.channels, state.follow.samples - 1
    lead_kept, follow_kept = (delays.lags - 1) * channels, delays.early * channels
    if sample == 0:
        delays.lead[:lead_kept] = 0
        delays.follow[:follow_kept] = 0
    now, last = orders[sample % HISTORY], orders[max(sample - 1, 0) % HISTORY]
    # Motors smooth their commands, so the finest detail would only lower the correlation.
    weight = 1 / (1 + SMOOTHING_S / (rig.period_s * rig.stride))
    faulty = state.freeze.open
    for j in groups(rig.width):
        settled = state.intake.settled[j]
        sound = (settled < 0) | (settled >= rig.stride)  # across a break the command leaps too
        order = (now[j] - last[j]) * rig.gain[j] * rig.per_scale[j]
        order, step = (
            where(sound & (abs(order) < 0.5), order, 0),
            state.smooth.step[j] * rig.per_scale[j],
        )
        lag.order[j] = flushed(lag.order[j] + weight * (order - lag.order[j]))
        lag.step[j] = flushed(lag.step[j] + weight * (step - lag.step[j]))
        faulty |= some(
            ((state.intake.settled[j] <= rig.stride) | (state.stuck.overdue[j] > 0.7 * rig.second))
            & (rig.gripper[j] == 0)
        )
    if faulty:  # another fault would pass for lag, until it has left the buffers
        if sample >= lag.sound_from:
            lag.fault_ns = state.orders.t_ns[sample % HISTORY]
        lag.sound_from = sample + delays.early + delays.stretch + max(rig.delay, 2)
    lead = delays.lead[lead_kept + lag.filled * channels :]
    follow = delays.follow[follow_kept + lag.filled * channels :]
    for k in range(channels):
        lead[k], follow[k] = lag.order[delays.joints[k]], lag.step[delays.joints[k]]
    lag.filled += 1
    if lag.filled < delays.stretch:
        return
    if sample >= lag.sound_from:
        _judge_stretch(state)
    lag.filled = 0
    size = delays.stretch * channels
    for j in groups(lead_kept):
        delays.lead[j] = delays.lead[size:][j]
    for j in groups(follow_kept):
        delays.follow[j] = delays.follow[size:][j]


@part
def _trail(state: State, delay: float) -> float:
    """How many samples the positions trail by: each joint's error regressed on its step.

    Friction and soft gains make it longer than the delay of the steps. It is the median over
    joints, weighted by how much each moved.
    """
    delays, follow, lag = state.delays, state.follow, state.lag
    total = 0.0
    for k in range(delays.channels):
        j = delays.joints[k]
        offset = follow.error_sum[j] / max(follow.compared[j], 1) * follow.step_sum[j]
        energy = follow.step_energy[j]
        lag.trails[k] = (follow.error_step[j] - offset) / energy if energy else delay
        lag.weights[k] = np.sqrt(energy) * state.rig.per_scale[j]
        total += lag.weights[k]
    trail = np.inf
    for k in range(delays.channels):
        below = 0.0
        for other in range(delays.channels):
            below += lag.weights[other] if lag.trails[other] <= lag.trails[k] else 0.0
        trail = min(trail, lag.trails[k]) if 2 * below >= total else trail
    return trail


@part
def end_lag(state: State, end_ns: int) -> None:
    """Close an open finding, and measure the episode as a whole."""
    rig, delays, lag = state.rig, state.delays, state.lag
    if lag.open:
        # What little spoke against it at first has been outweighed since.
        against = lag.against[lag.best]
        brief = lag.since_stretch[lag.best] < 0.3 * lag.stretches and against < 3 + lag.proof
        outweighed = (against < 0.25 * lag.proof or brief) and not lag.began_with_fault
        if lag.start_ns != state.first_ns and outweighed:
            _report(state, WITHDRAWN, end_ns)
            lag.start_ns = state.first_ns
        _report(state, CLOSED, end_ns if lag.doubt < 0.5 + 0.1 * lag.proof else lag.end_ns)
    delay, likeness = best_delay(lag.episode_sums[:, : delays.lags])
    state.lag_s = state.delay_s = np.nan
    if lag.stretches < WINDOW_STRETCHES or likeness < LIKE:
        return
    if rig.learning and not lag.found:
        delays.counts[int(delay * BINS_PER_SAMPLE + 0.5)] += 2
    delay -= delays.early
    sample_s = rig.period_s * rig.stride
    state.lag_s = state.delay_s = delay * sample_s
    # Friction and soft gains make positions trail by more than the delay of their steps.
    if rig.independent and not rig.integrate:
        state.lag_s = _trail(state, delay) * sample_s
    if not lag.found and delays.established and _departs(delays, lag.episode_sums):
        lag.start_ns, lag.raised_ns = state.first_ns, state.events.now_ns
        _add(lag.finding_sums, lag.episode_sums, delays.lags, 0.0)
        _report(state, CLOSED, end_ns)
