"""One-click lessons. Each is two runs that differ in one thing, and what to look at in them.

tests/viz/lab/test_lessons.py checks each claim that is made here.
"""

from typing import NamedTuple


class Lesson(NamedTuple):
    title: str
    text: str
    fields: dict[str, str]  # that both runs have
    runs: list[tuple[str, dict[str, str]]]  # each one's name and own fields; the first is shown


_TANH = {"activation": "tanh", "lr": "0.05"}

LESSONS = {
    "stall": Lesson(
        "The XOR stall",
        "From seed 2 the loss stalls, and the two lower points are never told apart. Step into a "
        "late update on row 1 or 3: the error is large, but hidden slopes g′ near 0 choke it.",
        {"epochs": "2000"},
        [("Seed 2", {"seed": "2"}), ("Seed 0", {"seed": "0"})],
    ),
    "symmetry": Lesson(
        "Symmetric weights",
        "Hidden units that start equal get equal gradients, so their numbers stay the same for "
        "ever. Four act as one, and the border stays a straight line.",
        {"task": "circle", "sizes": "2-4-1", "lr": "0.3", "epochs": "200"},
        [("Equal weights", {"start": "equal"}), ("Random weights", {})],
    ),
    "step": Lesson(
        "Too large a step",
        "With η = 3 each update overshoots by more than the last, until the numbers overflow. "
        "Go back to an early update and step into it: the loss after it is higher than before.",
        {"sizes": "2-4-1", "activation": "tanh", "output": "linear", "mode": "batch"}
        | {"momentum": "0", "epochs": "600"},
        [("η = 3", {"lr": "3"}), ("η = 0.3", {"lr": "0.3"})],
    ),
    "momentum": Lesson(
        "Momentum",
        "The gradient is tiny on the long plateau, and plain descent crawls across it. "
        "With momentum the small steps add up, and the network leaves it several times sooner.",
        {"epochs": "1500"},
        [("α = 0.9", {"momentum": "0.9"}), ("No momentum", {"momentum": "0"})],
    ),
    "saturation": Lesson(
        "Saturation",
        "Large weights push most units onto the flat ends of their activation, where g′ is all but "
        "0. The answers are confidently wrong, and yet hardly any gradient is left to mend them.",
        _TANH | {"task": "circle", "sizes": "2-6-1", "momentum": "0", "epochs": "300"},
        [("Weights × 20", {"start": "large"}), ("Small weights", {})],
    ),
    "vanishing": Lesson(
        "The vanishing gradient",
        "A sigmoid's slope is at most ¼, so the gradient shrinks with each layer on its way back, "
        "and nothing is learnt. With tanh it reaches the first layer, and the circle appears.",
        {"task": "circle", "sizes": "2-4-4-4-4-4-4-1", "lr": "0.05", "momentum": "0"}
        | {"epochs": "200"},
        [("Sigmoid", {}), ("tanh", {"activation": "tanh"})],
    ),
    "depth": Lesson(
        "Width against depth",
        "One layer of 60 units has 241 weights, and three layers of 9 have 217. Both can wind "
        "around the spirals, but here the deep one gets there in fewer epochs, and ends lower.",
        _TANH | {"task": "spirals", "epochs": "400"},
        [("Deep", {"sizes": "2-9-9-9-1"}), ("Wide", {"sizes": "2-60-1"})],
    ),
}
