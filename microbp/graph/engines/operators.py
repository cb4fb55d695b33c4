"""What a function's name says that it computes. Its numbers must then bear that out."""

from functools import cache
from typing import NamedTuple

from microbp import ops
from microbp.ops import Op

# fmt: off
_NAMES = {
    ops.add: "add plus", ops.subtract: "sub subtract minus", ops.multiply: "mul multiply times",
    ops.divide: "truediv div divide", ops.power: "pow power", ops.negate: "neg negate negative",
    ops.square: "square", ops.sqrt: "sqrt", ops.absolute: "abs absolute",
    ops.exp: "exp", ops.log: "log ln", ops.log1p: "log1p", ops.sin: "sin", ops.cos: "cos",
    ops.sigmoid: "sigmoid logistic", ops.tanh: "tanh", ops.relu: "relu", ops.softplus: "softplus",
    ops.maximum: "max maximum", ops.minimum: "min minimum", ops.detach: "detach stop_gradient",
}
# fmt: on
_OPS = {name: op for op, names in _NAMES.items() for name in names.split()}


class Meaning(NamedTuple):
    op: Op
    reflected: bool = False  # as in `__rsub__`, whose operands come in the other order


@cache
def meaning(name: str) -> Meaning | None:
    word = name.strip("_").lower()
    if word in _OPS:
        return Meaning(_OPS[word])
    if name.startswith(("__r", "__i")) and word[1:] in _OPS:
        return Meaning(_OPS[word[1:]], word[0] == "r")
    return None
