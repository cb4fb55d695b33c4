"""Points from the whole float range, and one op's results there beside mpmath's."""

import math
import random
import sys
from functools import cache
from itertools import product

import numpy as np
from helpers.reference import value_and_partials

import microbp
from microbp import Value
from microbp.testing.graphs import arity

BOUND = 1e-13
TINY, HUGE = sys.float_info.min, sys.float_info.max
SIZES = [0.0, 5e-324, 1e-310, TINY, 1e-200, 1.4e-154, 1e-17, 1e-8, 0.5, 1 - 2**-53, 1.0, 1 + 2**-52]
SIZES += [2.0, 3.0, 1e3, 2.0**53, 1e22, 1.5e154, 1e200, HUGE]
EDGES = [sign * x for x in SIZES for sign in (1, -1)]
# Where exp, sigmoid and tanh saturate, underflow and overflow, and where sin and cos are near 0.
KNEES = [8.0, 19.1, 36.8, 40.0, 354.0, 354.8, 708.0, 709.7, 745.0, 6381956970095103 * 2.0**797]
KNEES += [k * math.pi / 2 for k in (1, 2, 3, 4, 29, 1000, 204551, 10**9)]


def anywhere(rng):
    """A float from one of the regions where formulas fail in different ways."""
    size = rng.choice(
        [
            10 ** rng.uniform(-323, 308),
            10 ** rng.uniform(-20, 20),
            rng.uniform(0, 750),
            rng.uniform(0, 40),
            rng.uniform(0, 3),
            1 + rng.choice((1, -1)) * 10 ** rng.uniform(-16, 0),
            float(rng.randrange(1, 400)),
            rng.choice(SIZES),
        ]
    )
    return rng.choice((size, -size))


def related(rng, a):
    """A hard partner for a: close to it, or an exponent that nearly takes it out of range."""
    log = math.log(abs(a)) if a else 0.0
    exponent = rng.choice((rng.uniform(-760, 730), rng.uniform(700, 715), -rng.uniform(700, 760)))
    exponent = exponent / log if log else 0.0
    choices = [a, -a, a * (1 + 10 ** rng.uniform(-16, 0)), a + rng.uniform(-750, 750)]
    b = rng.choice([*choices, exponent, exponent, float(round(exponent)), rng.choice((0.0, 1.0))])
    return b if math.isfinite(b) else a


def points(op, count, seed=0):
    rng, n = random.Random(seed), arity(op, 2)
    chosen = [[sign * x] for x in KNEES for sign in (1, -1)] if n == 1 else []
    chosen += [list(p) for p in product(EDGES, repeat=n)] if n <= 2 and seed == 0 else []
    for _ in range(count):
        point = [anywhere(rng)]
        while len(point) < n:
            point.append(related(rng, point[0]) if rng.random() < 0.5 else anywhere(rng))
        chosen.append(point)
    return chosen


@cache
def cases(op, count, seed=0):
    return [(point, value_and_partials(op, point)) for point in points(op, count, seed)]


def eager(op, rows):
    for point in rows:
        leaves = [Value(x) for x in point]
        y = op(*leaves)
        yield [y.data, *(y.local_grads or [0.0])]


def compiled(op, rows):
    values, grads = microbp.compile(lambda x: op(*x), len(rows[0])).value_and_grad(np.array(rows))
    return np.column_stack([values, grads]).tolist()


def misses(op, engine, known):
    """Each result that is further than BOUND from mpmath's, and how many results were judged."""
    found, judged = [], 0
    for (point, exact), got in zip(known, engine(op, [point for point, _ in known]), strict=True):
        at_corner = op.corner is not None and op.corner(*point) == 0
        if exact[0][0] != exact[0][0]:  # outside the domain, or at a pole
            exact = [] if not math.isfinite(got[0]) else [(math.inf, 1.0)]
        for k, (right, size) in enumerate(exact[:1] if at_corner else exact):
            if size <= HUGE:  # below the normal floats, a result need only be tiny too
                judged += 1
                if not abs(got[k] - right) <= BOUND * size + TINY * (abs(right) < TINY):
                    what = f"partial {k}" if k else "value"
                    found.append(f"{op}{tuple(point)}: {what} is {got[k]!r}, not {float(right)!r}")
    return found, judged
