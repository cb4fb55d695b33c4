"""`define_op`: operations that users add, which work wherever the built-in ones do."""

from collections.abc import Sequence
from typing import Any

from microbp.support.operand import OPS, Op, Operand, Rule, as_float
from microbp.support.symbols import Symbol

USER_OPS: dict[str, Op] = {}  # the latest definition of each name, for pickles and model files


class Ieee(Symbol, float):
    """A float whose operators are the op table's: 1/0 is inf, and no power is complex."""

    def apply(self, op: Op, operands: Sequence[Any]) -> Any:
        result = op(*[float(x) if isinstance(x, float) else x for x in operands])
        return result if isinstance(result, Operand) else Ieee(result)


def define_op(name: str, forward: Rule, *partials: Rule) -> Op:
    """A new op. `forward` takes the inputs; each partial takes the inputs, then the output.

    Write the rules with operators and microbp's functions, and `where` in place of `if`:

        cube = define_op("cube", lambda a: a * a * a, lambda a, y: 3 * a * a)
    """
    from inspect import signature

    if not isinstance(name, str) or not name:
        raise TypeError(f"define_op takes the op's name first, not {name!r}")
    if not partials:
        raise ValueError(f"op {name!r} needs one partial for each input")
    n = len(partials)
    takes = f"its {n} input(s), one for each partial"
    rules = [("the forward rule", forward, n, takes)]
    for i, partial in enumerate(partials, 1):
        rules.append((f"partial {i}", partial, n + 1, f"{takes}, then the output"))
    for what, rule, arguments, expected in rules:
        try:
            signature(rule).bind(*range(arguments))
        except ValueError:
            continue  # a built-in function that publishes no signature
        except TypeError:
            raise TypeError(f"{what} of op {name!r} must be a function of {expected}") from None
    return Op(name, _guarded(forward), *map(_guarded, partials), table=USER_OPS)


def _guarded(rule: Rule) -> Rule:
    def guarded(*inputs: Any) -> Any:
        result = rule(*[Ieee(x) if isinstance(x, float) else x for x in inputs])
        symbolic = any(isinstance(x, Operand) and not isinstance(x, float) for x in inputs)
        return result if symbolic and isinstance(result, Operand) else as_float(result)

    return guarded


def find_op(name: str, built_in: bool) -> Op:
    """The op that a pickle or a model file names."""
    if name not in (table := OPS if built_in else USER_OPS):
        raise ValueError(f"op {name!r} is not defined here: call define_op({name!r}, ...) first")
    return table[name]
