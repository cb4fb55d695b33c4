"""Tidies a formula as a person would: constants folded, like terms gathered, factors cancelled.

Factors keep their order, so that a result still shows the chain that it came from. Words are told
apart by identity, and never by how they are spelt.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping
from fractions import Fraction
from typing import NamedTuple

from microbp import ops
from microbp.explain.formulas import HALF, Form, Formula, Number, Word, joined

DIGITS = 6  # of a constant
MAX_EXACT = 10**6  # a fraction with a larger part becomes a float
MAX_POWER = 12  # a product to a higher power stays in its brackets
MAX_EXPANDED = 16  # terms, in trying whether multiplying out makes a formula shorter

ZERO, ONE, PI = Number(0), Number(1), Word("π")
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}

Coefficient = Fraction | float  # a float is one that was written with a decimal point


class _Term(NamedTuple):
    coefficient: Coefficient
    powers: dict[Hashable, tuple[Formula, int]]  # each factor and its exponent


def size(f: Formula) -> int:
    return sum(1 for _ in f.walk())


def rebuilt(f: Formula, parts: Iterable[Formula]) -> Formula:
    return Form(f.kind, *parts, function=f.function) if isinstance(f, Form) else f


def substituted(f: Formula, words: Mapping[Formula, Formula]) -> Formula:
    return words[f] if f in words else rebuilt(f, (substituted(x, words) for x in f.parts))


def constant(x: float) -> Formula:
    """A constant as it was likely written: π, 1/3 or 0.25."""
    if x in (math.pi, math.tau):
        return PI if x == math.pi else Form("*", Number(2), PI)
    if isinstance(exact := _exact(x), Fraction) and exact.denominator > 1:
        return Form("/", Number(exact.numerator), Number(exact.denominator))
    return Number(x, DIGITS)


def simplified(f: Formula) -> Formula:
    """The shortest of: as it stands, multiplied out, and over one denominator."""
    terms = _terms(f)
    others = [_expanded(terms), _over_one_denominator(terms)] if len(terms) <= MAX_EXPANDED else []
    return min((_sum(form) for form in [terms, *others] if form is not None), key=size)


def is_zero(f: Formula) -> bool:
    return isinstance(f, Number) and f.value == 0


# From a formula to a list of terms


def _exact(x: Coefficient) -> Coefficient:
    """A fraction for whole numbers, and for those such as 1/3 that no short decimal spells."""
    if isinstance(x, Fraction):
        return x if max(abs(x.numerator), x.denominator) <= MAX_EXACT else float(x)
    if not abs(x) <= MAX_EXACT:
        return x
    near = Fraction(x).limit_denominator(1000)
    is_decimal = near.denominator > 1 and float(f"{x:.{DIGITS}g}") == x
    return near if math.isclose(near, x, rel_tol=1e-15) and not is_decimal else x


def _key(f: Formula) -> Hashable:
    if isinstance(f, Form):
        return f.kind, f.function, *map(_key, f.parts)
    return f.value if isinstance(f, Number) else f


def _factor(f: Formula) -> _Term:
    return _Term(Fraction(1), {_key(f): (f, 1)})


def _negated(terms: Iterable[_Term]) -> list[_Term]:
    return [_Term(-term.coefficient, term.powers) for term in terms]


def _terms(f: Formula) -> list[_Term]:
    if f is HALF:
        return [_Term(Fraction(1, 2), {})]
    if isinstance(f, Number) and math.isfinite(f.value):
        return [_Term(_exact(f.value), {})] if f.value else []
    if not isinstance(f, Form) or f.kind == "d":
        return [_factor(f)]
    first, *rest = parts = list(map(_terms, f.parts))
    match f.kind:
        case "+":
            return _gathered(term for part in parts for term in part)
        case "-":
            return _gathered(first + _negated(term for part in rest for term in part))
        case "neg":
            return _negated(first)
        case "*" | "×":
            return _opened(_product(map(_as_one, parts))) if all(parts) else []
        case "/" if rest[0]:
            return first and _opened(_product([_as_one(first), _power(_as_one(rest[0]), -1)]))
        case "**" if first and (n := _small_whole(_sum(rest[0]))) is not None:
            return _opened(_power(_as_one(first), n))
        case "[]":
            return [_factor(_condition(_sum(first)))]
    return [_factor(rebuilt(f, map(_sum, parts)))]


def _small_whole(f: Formula) -> int | None:
    if isinstance(f, Number) and f.value.is_integer() and abs(f.value) <= MAX_POWER:
        return int(f.value)
    return None


def _condition(test: Formula) -> Formula:
    """[test]. A test of whether another one holds, as `where` makes, becomes that one."""
    if test.kind in ("==", "!=") and test.parts[0].kind == "[]" and is_zero(test.parts[1]):
        (inner,) = test.parts[0].parts
        if test.kind == "!=":
            test = inner
        elif inner.kind in _OPPOSITES:
            test = Form(_OPPOSITES[inner.kind], *inner.parts)
    return Form("[]", test)


def _as_one(terms: list[_Term]) -> _Term:
    if len(terms) == 1:
        return terms[0]
    if all(term.coefficient < 0 for term in terms):  # −a − b as −(a + b)
        return _factor(_sum(_negated(terms)))._replace(coefficient=Fraction(-1))
    return _factor(_sum(terms))


def _is_sum(f: Formula) -> bool:
    return f.kind in ("+", "-")


def _opened(term: _Term) -> list[_Term]:
    """The terms of ±(a + b), which needs no brackets."""
    if abs(term.coefficient) == 1 and len(term.powers) == 1:
        ((base, n),) = term.powers.values()
        if n == 1 and _is_sum(base):
            return _terms(base) if term.coefficient > 0 else _negated(_terms(base))
    return [term]


def _product(factors: Iterable[_Term]) -> _Term:
    coefficient: Coefficient = Fraction(1)
    powers: dict[Hashable, tuple[Formula, int]] = {}
    for factor in factors:
        coefficient = _exact(coefficient * factor.coefficient)
        for key, (base, n) in factor.powers.items():
            powers[key] = base, n + powers.get(key, (base, 0))[1]
    return _Term(coefficient, {key: power for key, power in powers.items() if power[1]})


def _power(term: _Term, n: int) -> _Term:
    c = term.coefficient
    coefficient = _exact(c**n if isinstance(c, Fraction) and c else ops.power(float(c), n))
    return _Term(coefficient, {key: (x, m * n) for key, (x, m) in term.powers.items() if n})


def _gathered(terms: Iterable[_Term]) -> list[_Term]:
    like: dict[Hashable, _Term] = {}
    for term in terms:
        key = frozenset((key, n) for key, (_, n) in term.powers.items())
        if (before := like.get(key)) is not None:
            term = _Term(_exact(before.coefficient + term.coefficient), before.powers)
        like[key] = term
    return [term for term in like.values() if term.coefficient]


def _expanded(terms: list[_Term]) -> list[_Term] | None:
    """Multiplied out, unless that is long. Sums of fractions go first, so that they can cancel."""
    todo, done = terms[::-1], []
    while todo:
        term = todo.pop()
        sums = {key: x for key, (x, n) in term.powers.items() if n == 1 and _is_sum(x)}
        if not sums:
            done.append(term)
            continue
        chosen = max(sums, key=lambda key: any(x.kind == "/" for x in sums[key].walk()))
        others = _Term(term.coefficient, {k: x for k, x in term.powers.items() if k != chosen})
        todo += [_product([part, others]) for part in reversed(_terms(sums[chosen]))]
        if len(todo) + len(done) > MAX_EXPANDED:
            return None
    return _gathered(done)


def _over_one_denominator(terms: list[_Term]) -> list[_Term] | None:
    below: dict[Hashable, tuple[Formula, int]] = {}
    for term in terms:
        for key, (x, n) in term.powers.items():
            if -n > below.get(key, (x, 0))[1]:
                below[key] = x, -n
    denominator = _Term(Fraction(1), below)
    numerator = _expanded([_product([term, denominator]) for term in terms]) if below else None
    return numerator and _opened(_product([_as_one(numerator), _power(denominator, -1)]))


# And back


def _sum(terms: list[_Term]) -> Formula:
    if len(terms) == 1 and terms[0].coefficient < 0:
        terms = [_without_minus(terms[0])]
    added = [_magnitude(term) for term in terms if not term.coefficient < 0]
    taken = [_magnitude(term) for term in terms if term.coefficient < 0]
    if not added and taken:
        first = taken.pop(0)
        added = [Number(-first.value, DIGITS) if isinstance(first, Number) else Form("neg", first)]
    return joined("-", [joined("+", added), *taken]) if added else ZERO


def _without_minus(term: _Term) -> _Term:
    """−(t − z)·x as (z − t)·x. A factor such as 1 − z is left as every text writes it."""
    for key, (base, n) in term.powers.items():
        if n == 1 and base.kind == "-" and not any(isinstance(x, Number) for x in base.parts):
            turned = _sum(_negated(_terms(base))), n
            powers = {k: turned if k == key else x for k, x in term.powers.items()}
            return _Term(-term.coefficient, powers)
    return term


def _magnitude(term: _Term) -> Formula:
    """The term without its sign. A function follows plain factors, as in 2·x·cos(x)."""
    c = -term.coefficient if term.coefficient < 0 else term.coefficient
    bottom = c.denominator if isinstance(c, Fraction) else 1
    top = float(c * bottom)
    above: list[Formula] = [] if top == 1 else [Number(top, DIGITS)]
    below: list[Formula] = [] if bottom == 1 else [Number(bottom, DIGITS)]
    last = ("[]", "Σ") if any(_is_sum(x) for x, _ in term.powers.values()) else ("[]", "Σ", "call")
    for base, n in sorted(term.powers.values(), key=lambda power: power[0].kind in last):
        (above if n > 0 else below).append(
            base if abs(n) == 1 else Form("**", base, Number(abs(n)))
        )
    numerator = joined("*", above or [ONE])
    return Form("/", numerator, joined("*", below)) if below else numerator
