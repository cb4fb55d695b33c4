"""A failed trial, as code to paste and what that code should give."""

import ast
from collections.abc import Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

from microbp.support.text import figure, printable
from microbp.testing.engines.engine import Engine, Trial
from microbp.testing.findings import Finding


def shown(
    engine: Engine, trial: Trial, title: str, slip: str | None, notes: Sequence[str] = ()
) -> Finding:
    e, details = trial.expression, _details(trial)
    other = engine.run(e, trial.again, set_order=-1) if trial.grads else None
    if other and other.seeded == trial.seeded and _details(other) != details:
        details += ("Your numbers may change from run to run, as the order of a set does.",)
    if trial.grads:
        notes = [*notes, f"To see the right steps, run: {e.command}"]
    return Finding(title, _code(engine.name, trial), details, slip, tuple(notes), e)


class _AsMethods(ast.NodeTransformer):
    """tanh(x) becomes x.tanh()."""

    def visit_Call(self, call: ast.Call) -> ast.Call:
        self.generic_visit(call)
        if (name := ast.unparse(call.func)) == "abs":
            return call
        return ast.Call(ast.Attribute(call.args[0], name), call.args[1:], [])


def _code(name: str, trial: Trial) -> str:
    e = trial.expression
    leaves = [f"{x} = {name}({number!r})" for x, number in zip(e.names, e.point, strict=True)]
    lines = ast.unparse(_AsMethods().visit(ast.parse(e.formula))).splitlines()
    if trial.forward_is_right:
        lines += ["J.grad = 1.0  # until backward() does so"] * trial.seeded + ["J.backward()"]
    if trial.again:
        lines += [" = ".join([*(f"{x}.grad" for x in e.names), "0.0"]), *lines]
    return "\n".join([*leaves, *lines])


def _details(trial: Trial) -> tuple[str, ...]:
    if trial.crash:
        return trial.crash.sentences
    if not trial.is_node:
        hint = ": does the method end with a return?" if trial.value is None else "."
        return (f"J should be a node, but it is {_show(trial.value)}{hint}",)
    if not trial.forward_is_right:
        return (_differs("J.data", trial.ours[-1].data, trial.value),)
    names = trial.expression.names
    return tuple(
        _differs(f"{names[i]}.grad", trial.right[i], trial.grads[i]) for i in trial.wrong_leaves
    )


def _differs(what: str, right: float, theirs: Any) -> str:
    digits = 7 if _show(right) != _show(theirs) else 12
    return f"{what} should be {_show(right, digits)}, but it is {_show(theirs, digits)}."


def _show(x: Any, digits: int = 7) -> str:
    if isinstance(x, Real):
        with suppress(OverflowError):  # an int may be too large for a float
            return figure(float(x), digits)
    if x is None or isinstance(x, (complex, str)):
        return printable(f"{x!r:.60}")
    return f"of type {type(x).__name__}"  # its repr may hold an address, or fail
