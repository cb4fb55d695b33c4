"""A case as code to paste, and arrays as text."""

from collections.abc import Sequence

from microbp.support.text import figure
from microbp.testing.backprop.cases import Array, Case
from microbp.testing.backprop.subject import Subject


def setup(subject: Subject, case: Case) -> list[str]:
    lines = [f"net = {subject.name}({list(case.sizes)})"] if subject.is_class else []
    owner = "net." * subject.is_class
    return [
        *lines,
        f"{owner}weights = [{_arrays(case.weights)}]",
        f"{owner}biases = [{_arrays(case.biases)}]",
    ]


def sample(case: Case) -> str:
    return _arrays([case.x, case.y])


def code(subject: Subject, case: Case, calls: int = 1, swapped: bool = False) -> str:
    call = f"{subject.name}({', '.join(subject.arguments)})"
    if subject.is_class:
        call = "net.backprop(x, y)"
    names = ", ".join(subject.returns[:: -1 if swapped else 1])
    return "\n".join(
        [*setup(subject, case), f"x, y = {sample(case)}", *[f"{names} = {call}"] * calls]
    )


def differs(what: str, right: Array, theirs: Array) -> str:
    if theirs.shape != right.shape:
        return f"{what} should have shape {right.shape}, but it has shape {theirs.shape}."
    digits = 4 if show(right) != show(theirs) else 10
    return f"{what} should be {show(right, digits)}, but it is {show(theirs, digits)}."


def show(array: Array, digits: int = 4) -> str:
    if array.ndim == 0:
        return figure(float(array), digits)
    return f"[{', '.join(show(part, digits) for part in array)}]"


def _arrays(arrays: Sequence[Array]) -> str:
    return ", ".join(f"np.array({array.tolist()})" for array in arrays)
