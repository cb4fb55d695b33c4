"""The page's data, on graphs that nobody chose."""

import random

import pytest

from microbp import Value, dot, snapshot
from microbp.explain import passes_of
from viz.page.decks import Decks


def tangle(seed):
    """Neurons with shared, skipping and missing weights, constants, and perhaps a NaN."""
    rng = random.Random(seed)
    roles = ["weight", "weight", "input", None]
    leaves = [Value(rng.choice([0, -1, 0.5, 2]), role=rng.choice(roles)) for _ in range(6)]
    nodes = leaves[:2]
    for _ in range(rng.randint(1, 5)):
        inputs = [rng.choice([*nodes, 1.5]) for _ in range(rng.randint(1, 3))]
        s = dot(rng.choices(leaves, k=len(inputs)), inputs, rng.choice([0.0, *leaves]))
        nodes.append(rng.choice([s.tanh, s.relu, s.sigmoid, s.tanh, s.log])())
    return (sum(nodes[2:]) - 1) ** 2


@pytest.mark.parametrize("seed", range(25))
def test_every_question_and_cell_has_its_place(seed):
    passes = passes_of([snapshot(tangle(seed))], 0.1)
    data = Decks(passes, None, "auto", 4, False).page(None, "lecture", None)
    for decks in data["views"].values():
        lecture, nielsen = (data["decks"][deck]["slides"] for deck in decks.values())
        assert len(lecture) == len(nielsen)
        for slide in lecture + nielsen:
            asked = [part.partition('"')[0] for part in slide["html"].split('data-value="')[1:]]
            for question in slide["questions"]:
                assert repr(float(question["value"])) == asked[question["ask"]]
    for picture in data["pictures"]:
        groups = data["drawings"][picture["drawing"]]["svg"].split("<g class=")
        for group, part, _ in picture["cells"]:
            start = '"{}" data-key="{}"'.format(*group.split())
            own = [each for each in groups if each.startswith(start)]
            assert own and all(f'data-part="{part}"' in each for each in own)
