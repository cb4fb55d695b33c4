"""Every view is indexed, printed and saved in the same way."""

import pytest
from helpers.graphs import baydin, mazur

from microbp import Value, steps

VIEWS = ["nodes", "neurons", "matrices", "symbols"]


@pytest.mark.parametrize("view", VIEWS)
def test_each_format_holds_the_view(view, tmp_path):
    S = steps(mazur()[0], view=view)
    for name, eta in [("a.txt", "η"), ("a.md", r"\eta"), ("a.tex", r"\eta")]:
        S.save(tmp_path / name, lr=0.5)
        text = (tmp_path / name).read_text("utf-8")
        assert "Backward pass" in text and "Update" in text and eta in text
    assert S.passes[0].update is None
    typeset = S._repr_markdown_()
    assert "$" in typeset and typeset.startswith("#### ") and "\n## " not in typeset


def test_frames_are_found_by_position_and_name():
    S = steps(mazur()[0], view="neurons", lr=0.5)
    assert S[0].phase == "problem" and S["y_q2"].title == "Backward: unit q2"
    assert S["w_d1q2"].title == "Update: the weights of unit q2"
    assert str(S[1:3]).count("\n") == 4 and "s_q2" in str(S[1:3])
    with pytest.raises(ValueError, match="try the nodes view"):
        S["x_d1"]


def test_steps_count_through_all_the_passes():
    J, x1, _ = baydin()
    S = steps(J, lr=0.1, updates=3)
    assert len(S) == 15 and S[0].node is J and S[5].title == "Step 1 of 5: J"
    assert str(S).count("The problem") == 3 and "Pass 3 of 3" in str(S[-1:])
    assert (x1.data, x1.grad) == (2, 0)
    with pytest.raises(ValueError, match="depend on lr"):
        S.markdown(lr=0.2)


def test_a_leaf_has_no_steps():
    assert "x = 3" in str(steps(Value(3, label="x")))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"view": "board"}, "nodes, neurons"),
        ({"updates": 2}, "give lr"),
        ({"momentum": 0.5}, "give lr"),
        ({"lr": 1, "momentum": 1}, "below 1"),
        ({"lr": 1, "updates": 0}, "at least 1"),
        ({"lr": 1, "updates": 10**9}, "10,000"),
        ({"lr": 1, "pattern": True}, "a list"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        steps(baydin()[0], **options)
