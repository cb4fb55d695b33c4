"""Somebody's function or class: how it is called, and what comes back."""

import inspect
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from microbp.support.text import counted
from microbp.testing.backprop.cases import Array, Case, agree
from microbp.testing.crashes import FAILURES, Crash, crash_of
from microbp.testing.findings import Unfit

_ARGUMENTS = ("weights", "biases", "x", "y")


class Misfit(Exception):
    """Their code keeps or returns something other than what was asked for. It says what."""


@dataclass
class Answer:
    """What they return for one case."""

    case: Case
    pair: tuple[list[Array], list[Array]] = field(default_factory=lambda: ([], []))
    crash: Crash | None = None
    misfit: str = ""
    changed: list[str] = field(default_factory=list)  # the arguments that the call changed
    varies: bool = False  # whether a second call gave other gradients
    accumulates: bool = False  # whether each call adds the same again. `pair` is then one share
    products: list[Array] = field(default_factory=list)  # those that needed a transpose

    @property
    def has_clash_of_shapes(self) -> bool:
        if self.crash is None or self.crash.kind != "ValueError":
            return False
        return "shape" in self.crash.message or "dimension" in self.crash.message


class Subject:
    def __init__(self, code: Any) -> None:
        self.code, self.is_class = code, inspect.isclass(code)
        self.name = getattr(code, "__name__", "backprop")
        if self.is_class and not callable(getattr(code, "backprop", None)):
            raise Unfit(f"{self.name} has no method backprop(self, x, y)")
        if not callable(code) or (not self.is_class and hasattr(code, "backprop")):
            raise Unfit("check_backprop takes a function, or a class itself; "
                            f"not a {type(code).__name__}")  # fmt: skip
        self.arguments: Sequence[str] = _ARGUMENTS
        if not self.is_class:
            signature = inspect.signature(code)
            if sorted(names := list(signature.parameters)[:4]) == sorted(_ARGUMENTS):
                self.arguments = names
            try:
                signature.bind(*_ARGUMENTS)
            except TypeError:
                raise Unfit(f"{self.name}{signature} should take (weights, biases, x, y). For "
                                "a method, check its class") from None  # fmt: skip

    @property
    def returns(self) -> tuple[str, str]:
        """Nielsen's class returns the biases' gradients first."""
        return ("nabla_b", "nabla_w") if self.is_class else ("nabla_w", "nabla_b")

    def network(self, case: Case) -> Any:
        net = self.code(list(case.sizes))
        for name in ("weights", "biases"):
            wanted = [array.shape for array in getattr(case, name)]
            held = getattr(net, name, None)
            if not isinstance(held, (list, tuple)):
                raise Misfit(f"net.{name} should be a list, with an array for each layer after the "
                             "inputs.")  # fmt: skip
            if (shapes := [np.shape(array) for array in held]) != wanted:
                raise Misfit(f"{self.name}({list(case.sizes)}) should make {name} of shapes "
                             f"{wanted}, but they have shapes {shapes}.")  # fmt: skip
        return net

    def answer(self, case: Case, transposing: bool = False) -> Answer:
        answer = Answer(case)
        try:
            net = self.network(case) if self.is_class else None
            first = answer.pair = self._call(net, answer, transposing)
            second = self._call(net, answer, transposing)
            if not _same(first, second):
                answer.varies = True
                share = _minus(second, first)
                third = self._call(net, answer, transposing)
                if share and _same(share, _minus(third, second)):
                    answer.pair, answer.accumulates = share, True
        except Misfit as misfit:
            answer.misfit = str(misfit)
        except FAILURES as error:
            answer.crash = crash_of(error)
        return answer

    def _call(self, net: Any, answer: Answer, transposing: bool) -> tuple[list[Array], list[Array]]:
        """They get copies, so that what they change harms no later call."""
        original = {name: getattr(answer.case, name) for name in _ARGUMENTS}
        given = deepcopy(original)
        if transposing:
            kind = type("Transposing", (_Transposing,), {"products": answer.products})
            given |= {name: given[name].view(kind) for name in ("x", "y")}
        if self.is_class:
            net.weights, net.biases = given["weights"], given["biases"]
            result = net.backprop(given["x"], given["y"])
            given |= {"weights": net.weights, "biases": net.biases}
        else:
            result = self.code(*(given[name] for name in self.arguments))
        answer.changed = [name for name in _ARGUMENTS if not _equal(given[name], original[name])]
        return self._as_arrays(result, len(answer.case.weights))

    def _as_arrays(self, result: Any, layers: int) -> tuple[list[Array], list[Array]]:
        wanted = f"It should return ({', '.join(self.returns)}), two lists with an array for each"
        wanted += " layer after the inputs"
        if not isinstance(result, (tuple, list)) or len(result) != 2:
            size = f" of length {len(result)}" if isinstance(result, (tuple, list)) else ""
            kind = "None" if result is None else f"a {type(result).__name__}{size}"
            raise Misfit(f"{wanted}, but it returns {kind}.")
        lists = []
        for name, arrays in zip(self.returns, result, strict=True):
            if not isinstance(arrays, (list, tuple)):
                raise Misfit(f"{wanted}, but {name} is of type {type(arrays).__name__}.")
            if len(arrays) != layers:
                raise Misfit(f"{wanted}, which makes {layers} here. But {name} has "
                             f"{counted(len(arrays), 'item')}.")  # fmt: skip
            lists.append([_numbers(f"{name}[{i}]", array) for i, array in enumerate(arrays)])
        return lists[0], lists[1]


def _numbers(name: str, array: Any) -> Array:
    try:
        if array is not None:
            return np.array(array, dtype=float)
    except (TypeError, ValueError):
        pass
    kind = "None" if array is None else f"of type {type(array).__name__}"
    raise Misfit(f"{name} should be an array of numbers, but it is {kind}.")


def _equal(now: Any, before: Any) -> bool:
    if isinstance(before, list):
        return len(now) == len(before) and all(map(np.array_equal, now, before))
    return np.array_equal(now, before)


def _same(a: Any, b: Any) -> bool:
    pairs = zip([*a[0], *a[1]], [*b[0], *b[1]], strict=True) if a and b else None
    return pairs is not None and all(
        p.shape == q.shape and (np.array_equal(p, q, equal_nan=True) or agree(p, q))
        for p, q in pairs
    )


def _minus(a: Any, b: Any) -> tuple[list[Array], list[Array]] | None:
    if any(p.shape != q.shape for k in (0, 1) for p, q in zip(a[k], b[k], strict=True)):
        return None
    return list(map(np.subtract, a[0], b[0])), list(map(np.subtract, a[1], b[1]))


class _Transposing(np.ndarray):
    """An array whose product of two columns, which cannot be taken, transposes the second.

    δ·a for δ·aᵀ crashes on all but the narrowest network, and so gives no numbers to be known by.
    If the code is right with these arrays, that was the slip.
    """

    products: list[Array]

    def _product(self, a: Any, b: Any) -> Any:
        a, b = np.asarray(a), np.asarray(b)
        if a.ndim == b.ndim == 2 and a.shape[1] == b.shape[1] == 1 < len(b):
            self.products.append(a @ b.T)
            b = b.T
        result = np.dot(a, b)
        return result.view(type(self)) if isinstance(result, np.ndarray) else result

    def __matmul__(self, other: Any) -> Any:
        return self._product(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return self._product(other, self)

    dot = __matmul__  # type: ignore[assignment]

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function is np.dot and not options:
            return self._product(*arguments)
        return super().__array_function__(function, types, arguments, options)
