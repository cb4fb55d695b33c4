"""Measuring a slope by finite differences, with a known error, and holding a claim against it.

No one step suits every function. A large step sees the curve bend, and a small one sees only
round-off. So we walk down a ladder of steps, and trust only what several rungs agree on.
"""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

ROUNDING = 4.5e-16  # two units in the last place, relative
TOLERANCE = 1e-6  # slopes this close, relative, are equal
NEGLIGIBLE = 1e-9  # and so are slopes that differ by this much, in a function of size 1
RUNG = 4.2360679  # the ratio of one step to the next; far from any round number, against aliasing


class Outcome(Enum):
    AGREES = auto()
    DIFFERS = auto()
    CORNER = auto()  # the two sides have different slopes, or do not meet
    EDGE = auto()  # the function ends here
    UNCLEAR = auto()  # no step resolves it


class Slope(NamedTuple):
    outcome: Outcome
    value: float = math.nan
    error: float = math.inf
    sides: tuple[float, float] = (math.nan, math.nan)  # at a corner: from the left, and the right


class Rung(NamedTuple):
    step: float
    slope: float  # the central difference
    bend: float  # how far each one-sided difference is from it
    noise: float  # what round-off alone could make of either


@dataclass
class Slice:
    """A function of one number h, to be measured at h = 0."""

    f: Callable[[float], float]
    middle: float  # f(0)
    size: float  # of the terms that make up f(0): round-off is in proportion to it
    origin: float = 1.0  # h is added to this number
    exact: bool = False  # whether f is free of round-off

    def _rung(self, step: float) -> Rung | None:
        step = (abs(self.origin) + step) - abs(self.origin)  # so that origin ± step is exact
        if not 0 < step < math.inf:
            return None
        up, down = self.f(step), self.f(-step)
        rise, fall = (up - self.middle) / step, (self.middle - down) / step
        size = 0.0 if self.exact else min(max(self.size, abs(up), abs(down)), sys.float_info.max)
        noise = (ROUNDING * size + 1e-323) / step
        if not (math.isfinite(rise) and math.isfinite(fall)):
            return None
        return Rung(step, rise / 2 + fall / 2, rise / 2 - fall / 2, noise)

    def _negligible(self) -> float:
        return NEGLIGIBLE * min(1.0, self.size or 1.0) / max(1.0, abs(self.origin))

    def _glance(self, claim: float, step: float) -> Slope | None:
        """One central difference, which settles the usual case: a right claim at an easy point."""
        if (rung := self._rung(step)) is None or not math.isfinite(claim):
            return None
        error = abs(rung.slope - claim) + rung.noise
        if error <= TOLERANCE * abs(claim) and abs(rung.bend) <= 1e-4 * abs(claim):
            return Slope(Outcome.AGREES, rung.slope, error)
        if claim == rung.slope == rung.bend == 0 and error <= self._negligible():
            return Slope(Outcome.AGREES, 0.0, error)
        return None

    def measure(self, claim: float) -> Slope:
        """The slope at 0, and how it stands to the claim."""
        scale = abs(self.origin) or 1.0
        steps = [1e-5 * scale, 1e-7 * scale, 1e-5 * max(scale, 1.0)]
        steps += [1e-5 * self.size / abs(claim)] if claim else []  # long enough for 1e12 + x
        for step in dict.fromkeys(steps):
            if found := self._glance(claim, step):
                return found

        rungs: list[Rung] = []
        for rung in filter(None, map(self._rung, _ladder(scale))):
            if rungs and rung.step > rungs[-1].step / 2:
                continue
            rungs.append(rung)
            if len(rungs) >= 4:
                value, error = _extrapolate(rungs[-4:])
                close = abs(value - claim) + error + rung.noise <= TOLERANCE * abs(value)
                if close and _smooth(rungs[-2], rung):
                    return Slope(Outcome.AGREES, value, error + rung.noise)
                if rung.noise > max(abs(rung.slope), abs(rung.bend), abs(claim)):
                    break  # smaller steps would see only round-off
        return self._judge(rungs, claim) if rungs else Slope(Outcome.EDGE)

    def _judge(self, rungs: list[Rung], claim: float) -> Slope:
        if corner := _corner(rungs):
            return corner
        # Each estimate rests on four rungs, and is listed with the last of them.
        estimates = [(*_extrapolate(rungs[k - 3 : k + 1]), rungs[k]) for k in range(3, len(rungs))]
        for k, (value, spread, rung) in enumerate(estimates):
            gap = abs(value - claim) if math.isfinite(claim) else 1e-2 * abs(value) + 1e-300
            doubt = 100 * spread + 10 * rung.noise + 3 * abs(rung.bend) + TOLERANCE * abs(value)
            settled = spread <= 1e-4 * abs(value) + rung.noise
            # Values that do not move at all may be stuck on one float, not truly flat.
            stuck = rung.slope == 0 and abs(claim) * rung.step < NEGLIGIBLE * max(1.0, self.size)
            if not settled or stuck or not gap > doubt:
                continue
            backed = any(abs(v - claim) + s + r.noise < gap / 10 for v, s, r in estimates)
            finer = [r.slope for r in rungs[k + 3 :] if 1000 * r.noise < gap]
            if not backed and all(abs(slope - value) < gap / 2 for slope in finer):
                best = min(estimates[k:], key=lambda e: e[1] + e[2].noise + abs(e[0] - value) / 2)
                return Slope(Outcome.DIFFERS, best[0], best[1] + best[2].noise)

        errors = [(spread + rung.noise, value, rung) for value, spread, rung in estimates]
        for error, value, rung in sorted(errors):
            unseen = abs(value - claim) + error <= self._negligible()
            if unseen and abs(rung.bend) <= 1e-3 * min(1.0, self.size or 1.0):
                return Slope(Outcome.AGREES, value, error)
        error, value, _ = min(errors, default=(math.inf, math.nan, None))
        return Slope(Outcome.UNCLEAR, value, error)


def _ladder(scale: float) -> Iterator[float]:
    """Falling steps. A function may vary on the scale of its input, or on the scale of 1."""
    step = math.inf
    for top in sorted({scale, 1.0}, reverse=True):
        step = min(step, 0.3 * top)
        while step > 1e-15 * top:
            yield step
            step /= RUNG


def _extrapolate(rungs: Sequence[Rung]) -> tuple[float, float]:
    """Richardson's estimate of the slope at step 0, and how far neighbouring estimates differ."""
    estimates = []
    for coarse, fine in pairwise(rungs):
        shrink = (fine.step / coarse.step) ** 2  # a central difference is off by a multiple of h²
        estimates.append(fine.slope + (fine.slope - coarse.slope) * shrink / (1 - shrink))
    return estimates[-1], max(estimates) - min(estimates)


def _smooth(coarse: Rung, fine: Rung) -> bool:
    return abs(fine.bend) <= abs(coarse.bend) / 2 + fine.noise


def _corner(rungs: list[Rung]) -> Slope | None:
    """A smooth curve's bend shrinks with the step. At a corner it stays; at a jump it grows."""
    seen = [k for k, rung in enumerate(rungs) if abs(rung.bend) > 30 * rung.noise]
    if len(seen) < 2 or seen[-2] != seen[-1] - 1:
        return None
    coarse, fine, *finer = rungs[seen[-2] :]
    if finer and 30 * finer[0].noise < abs(fine.bend) / 2:
        return None  # a smaller step could have seen the corner, and did not
    if abs(coarse.bend / fine.bend - 1) < 0.1:
        level = [r for r in rungs if abs(r.bend / coarse.bend - 1) < 0.1]
        best = min(level, key=lambda r: r.noise + r.step * abs(r.bend))
        return Slope(Outcome.CORNER, sides=(best.slope - best.bend, best.slope + best.bend))
    same_jump = abs(coarse.bend * coarse.step / (fine.bend * fine.step) - 1) < 0.01
    return Slope(Outcome.CORNER) if same_jump and abs(fine.bend) > 1e6 * fine.noise else None
