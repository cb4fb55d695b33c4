import random

import pytest
from helpers import by_hand
from helpers.by_hand import decimals, digits, exact

from microbp.homework.folder import load
from microbp.homework.marking import mark_student

SIGMOIDS = ["sigmoid"] * 3
NETWORKS = {
    "2-2-1": {"sizes": [2, 2, 1], "gs": SIGMOIDS},
    "2-2-2 --notation nielsen": {"sizes": [2, 2, 2], "gs": SIGMOIDS, "sign": 1},
    "1-2-2-1 --activation tanh": {"sizes": [1, 2, 2, 1], "gs": ["tanh"] * 3},
    "3-2-2 --activation tanh --loss softmax_cross_entropy": {
        "sizes": [3, 2, 2],
        "gs": ["tanh", "linear"],
        "loss": "softmax",
    },
    "2-2-1 --activation relu --loss sigmoid_cross_entropy": {
        "sizes": [2, 2, 1],
        "gs": ["relu", "linear"],
        "loss": "logistic",
    },
}
BATCHES = {
    "2-2-1 --x 0.3,1.2;-1.4,0.5 --t 0.1;0.9": {"sizes": [2, 2, 1], "gs": SIGMOIDS, "samples": 2},
    "1-2 --x 0.4;1.5;-0.7 --t 0.1,0.9;0.8,0.2;0.3,0.1 --notation nielsen": {
        "sizes": [1, 2],
        "gs": SIGMOIDS,
        "samples": 3,
        "sign": 1,
    },
    "1-1-1 --x 0.4;1.5;-0.7 --t 0.2;0.9;-0.6 --activation tanh,linear": {
        "sizes": [1, 1, 1],
        "gs": ["tanh", "linear"],
        "samples": 3,
    },
}
SMALL, SQUARE, DEEP, SOFTMAX, RELU = NETWORKS
APPLIES = {
    "sign": NETWORKS,
    "factor": [SMALL, SQUARE, DEEP],
    "no-slope": [SMALL, SQUARE, DEEP, SOFTMAX],
    "slope-of-output": [SMALL, SQUARE, DEEP, SOFTMAX],
    "updated-weights": NETWORKS,
    "no-transpose": [SQUARE, DEEP, SOFTMAX],
    "wrong-layer": NETWORKS,
    "overwrite": [SQUARE, DEEP, SOFTMAX],
    "no-upstream": NETWORKS,
    "sum-for-mean": BATCHES,
}
FORMULAS = {
    "u=a*b;v=tanh(u);k=u*v;f=v*k": "u * a b, v tanh u, k * u v, f * v k",
    "p=a+b;q=sin(p);r=p*q;s=q/c;f=s-r": "p + a b, q sin p, r * p q, s / q c, f - s r",
    "h=a*c;g=exp(h);k=g*b;m=g*k;f=m/a": "h * a c, g exp h, k * g b, m * g k, f / m a",
}


@pytest.fixture
def marked(folder_of):
    """Each student's mark, for what `work` makes of the numbers on their sheet."""

    def marks(source, work):
        folder = folder_of(source)
        homework = load(folder)
        for student in homework.numbers:
            rows = by_hand.given((folder / "sheets" / f"{student.id}.html").read_text("utf-8"))
            cells = [x if isinstance(x, str) else repr(x) for x in work(rows, homework)]
            yield mark_student(homework, student, cells)[0]

    return marks


def solver(source, then=lambda answers: answers, **how):
    return lambda rows, _: then(by_hand.network(rows, **(NETWORKS | BATCHES)[source], **how))


def tracer(source, **how):
    lines = [line.split() for line in FORMULAS[source].split(", ")]
    names = list(dict.fromkeys(x for line in lines for x in line[2:] if x in "abc"))

    def work(rows, homework):
        leaves = dict(zip(names, (x for row in rows for x in row), strict=True))
        value, grad = by_hand.trace(lines, leaves, **how)
        columns = [box.column for box in homework.boxes]
        return [grad[c.removeprefix("df/d")] if "/" in c else value[c] for c in columns]

    return work


@pytest.mark.parametrize("source", NETWORKS | BATCHES)
def test_right_work_scores_100_however_it_is_rounded(marked, source):
    for r in exact, digits(3), digits(4), digits(5), decimals(4), decimals(6):
        carried = solver(source, r=r)
        for mark in marked(source, carried):
            assert (mark.score, mark.slips, mark.feedback) == (100, [], "All right.")
    for form in "{:.4f}", "{:.4g}", "{:.5e}":  # the calculator keeps what the page does not
        only_written = solver(source, then=lambda xs, form=form: map(form.format, xs))
        assert {mark.score for mark in marked(source, only_written)} == {100}


@pytest.mark.parametrize("source", FORMULAS)
def test_right_work_on_a_formula_scores_100(marked, source):
    for r in exact, digits(3), digits(4), decimals(4):
        assert {mark.score for mark in marked(source, tracer(source, r=r))} == {100}


@pytest.mark.parametrize(("slip", "source"), [(s, n) for s in APPLIES for n in APPLIES[s]])
def test_a_slip_in_a_network_is_named_and_no_other(marked, slip, source):
    for r in digits(4), decimals(5):
        for mark in marked(source, solver(source, r=r, slips=[slip])):
            assert mark.slips == [slip], mark.feedback
            assert 50 <= mark.score < 100


@pytest.mark.parametrize("slip", ["order", "revisit", "overwrite", "no-upstream", "no-seed"])
@pytest.mark.parametrize("source", FORMULAS)
def test_a_slip_in_a_trace_is_named(marked, slip, source):
    for mark in marked(source, tracer(source, r=digits(4), slip=slip)):
        assert slip in mark.slips and len(mark.slips) <= 2, mark.feedback
        assert mark.score < 100


@pytest.mark.parametrize("source", [SMALL, SQUARE, DEEP])
def test_zeros_are_no_work(marked, source):
    for mark in marked(source, solver(source, slips=["no-seed"])):
        assert mark.slips == ["no-seed"]
        assert mark.score < 30  # the forward pass alone
    for mark in marked(source, solver(source, then=lambda xs: [0] * len(xs))):
        assert mark.score == 0


@pytest.mark.parametrize(
    ("slips", "named"),
    [
        (["ascent"], ["sign"]),
        (["no-eta"], ["factor"]),
        (["sign", "no-hidden-slope"], ["no-slope", "sign"]),
        (["factor", "no-transpose", "ascent"], ["factor", "no-transpose", "sign"]),
    ],
)
def test_slips_in_the_update_and_several_at_once(marked, slips, named):
    for mark in marked(SQUARE, solver(SQUARE, r=digits(4), slips=slips)):
        assert sorted(mark.slips) == named


@pytest.mark.parametrize("source", [SMALL, SQUARE, DEEP])
def test_an_unknown_error_is_located_costs_one_box_and_is_given_no_slip(marked, folder_of, source):
    boxes = load(folder_of(source)).boxes
    for k, box in enumerate(boxes):
        if box.kind in ("value", "delta"):
            work = solver(source, r=digits(5), fudge=(k, lambda x: round(0.713 * x, 6)))
            for mark in marked(source, work):
                assert (mark.more["wrong"], mark.slips) == (box.column, [])
                assert mark.feedback.startswith(f"{box.column} is ")
                assert mark.score == pytest.approx(100 * (1 - 1 / len(boxes)))


def test_a_slip_is_still_named_after_an_error_in_the_forward_pass(marked):
    work = solver(SQUARE, r=digits(4), slips=["no-transpose"], fudge=(0, lambda s: s + 0.3))
    for mark in marked(SQUARE, work):
        assert mark.slips == ["no-transpose"]
        assert mark.more["wrong"] == "z^2_1 delta^2_1 delta^2_2"


def test_an_error_of_two_in_a_hundred_is_no_rounding(marked, folder_of):
    for k, box in enumerate(load(folder_of(SMALL)).boxes[:10]):
        work = solver(SMALL, r=digits(4), fudge=(k, lambda x: float(f"{1.02 * x:.4g}")))
        assert {mark.more["wrong"] for mark in marked(SMALL, work)} == {box.column}


def test_an_update_is_judged_on_its_change(marked):
    def unmoved(rows, homework):
        old = [*rows[3], *rows[1], *rows[2]]
        return solver(SMALL)(rows, homework)[:-9] + old

    def nearly(rows, homework):  # a fifth too far, which is within 1% of most of the weights
        right, old = solver(SMALL)(rows, homework), unmoved(rows, homework)
        return [round(x + (x - w) / 5, 6) for x, w in zip(right, old, strict=True)]

    for work in unmoved, nearly:
        for mark in marked(SMALL, work):
            assert [name[:4] for name in mark.more["wrong"].split()] == ["new_"] * 9


def test_blanks_cost_their_own_box_and_hide_no_slip(marked):
    def only_the_update(xs):
        return [""] * 19 + xs[19:]

    for mark in marked(SMALL, solver(SMALL, only_the_update, r=digits(4))):
        assert mark.score == pytest.approx(100 * 9 / 28)
        assert mark.feedback.startswith("Blank: s_q1, y_q1")
    for mark in marked(SMALL, solver(SMALL, only_the_update, r=digits(5), slips=["no-slope"])):
        assert mark.slips == ["no-slope"]


@pytest.mark.parametrize("source", [SQUARE, SOFTMAX, *FORMULAS])
def test_wild_numbers_earn_little_and_break_nothing(marked, source):
    rng = random.Random(0)
    wild = [1e308, -1e308, 1e-320, 0.0, -800.0, 800.0, 1.0, "", "1/0", "0e999"]
    for draw in lambda: round(rng.uniform(-1, 1), 4), lambda: rng.choice(wild):
        marks = list(marked(source, lambda _, homework, f=draw: [f() for _ in homework.boxes]))
        assert sum(mark.score for mark in marks) / len(marks) < 15
