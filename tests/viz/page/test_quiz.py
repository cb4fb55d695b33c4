"""The quiz, answered with real keys."""

import pytest
from helpers.pages import answer, card, focus, panel, press, row
from helpers.pictures import mazur

import viz
from microbp import Value


def product(a=0.3, b=-0.65, **options):
    return viz.walkthrough(Value(a, label="a") * Value(b, label="b"), **options)


def test_it_shows_the_rule_then_the_numbers_and_ends_with_the_score_and_the_misses(visit):
    page = visit(product(3, -7))
    page.click("#quiz")
    press(page, "ArrowRight")
    assert "J=a·b=?" in panel(page) and focus(page) == "guess"
    page.keyboard.type("-20")
    assert page.input_value("#guess") == "-20"
    press(page, "Enter")
    assert "3×(−7)=?" in panel(page) and "Try once more" in panel(page) and focus(page) == "guess"
    page.keyboard.type("-21,1")
    press(page, "Enter")
    assert "second try" in panel(page) and row(page, "J", "value") == "−21"
    assert focus(page) == "next"
    press(page, "Enter")
    answer(page, "5")
    answer(page, "6")
    assert row(page, "b", "grad") == "?"
    answer(page, "3")
    press(page, "Enter")
    assert page.text_content("#score") == "2 of 3"
    assert "=−7✗ You wrote 5.✗ You wrote 6." in page.text_content(".miss")
    page.click("#retry")
    answer(page, "-7")
    press(page, "Enter")
    assert page.text_content("#score") == "3 of 3" and not page.locator(".miss").count()


def outcome(page, text):
    """What the first question of a fresh quiz makes of the text."""
    if page.locator("#quiz[aria-pressed=true]").count():
        page.evaluate("() => player.visit({ ...player.place, quiz: false })")
    page.click("#quiz")
    answer(page, text)
    said = panel(page)
    return "right" if "✓ Right" in said else "wrong" if "✗" in said else "again"


def test_numbers_are_read_as_people_type_them(visit):
    page = visit(product(), "step=1")
    right = [
        "(-0.195)",
        "–0.195",
        "-1.95×10^-1",
        "−1.95·10⁻¹",
        "-1.95E-1",
        "-39/200",
        "－０．１９５",
    ]
    expected = dict.fromkeys(right, "right") | {"0.195": "wrong", "-0.25": "wrong", "0": "wrong"}
    expected |= dict.fromkeys(["abc", "-39/200/7", "-0.1 95", "1/0", "-0.2", "<b>7"], "again")
    assert {text: outcome(page, text) for text in expected} == expected


def test_the_pages_own_rounding_and_zero_for_round_off_are_right(visit):
    assert outcome(visit(product(0.3, 0.3483, digits=2), "step=1"), "0.1") == "right"
    page = visit(viz.walkthrough(Value(0.1 + 0.2) - Value(0.3)), "step=1")
    assert outcome(page, "0") == "right" and "5.551e−17" in panel(page)


def test_an_update_is_judged_on_its_change(visit):
    page = visit(viz.walkthrough(mazur()[1], 0.5))
    page.click('[data-phase="update"]')  # 0.15 becomes 0.1497807
    expected = {"0.1498": "right", "0.149781": "right", "0.15": "wrong", "0.1490": "wrong",
                "-0.000219": "again", "0.150219": "wrong"}  # fmt: skip
    assert {text: outcome(page, text) for text in expected} == expected
    assert "a sign reversed" in panel(page)


@pytest.mark.parametrize(
    ("notation", "typed", "slip"),
    [("lecture", "-0.7414", "g′ left out"), ("nielsen", "-0.1385", "a sign reversed"),
     ("lecture", "-0.3", None)],
)  # fmt: skip
def test_a_slip_is_named_only_where_it_gives_the_learners_number(visit, notation, typed, slip):
    page = visit(viz.walkthrough(mazur()[1], None, notation, view="neurons"), "step=6&quiz")
    while "δ" not in page.get_attribute("#guess", "aria-label"):
        page.click("#reveal")
    answer(page, typed)
    assert slip in panel(page) if slip else "what you get" not in panel(page)
    assert "Try once more" in panel(page)


@pytest.mark.parametrize("view", ["nodes", "neurons", "matrices"])
def test_no_answer_shows_before_its_question(visit, view):
    page = visit(viz.walkthrough(mazur()[1], 0.5, view=view))
    page.click('[data-phase="backward"]')
    page.click("#quiz")

    def assert_hidden():
        shown = page.locator("main").inner_html() + page.locator("body").aria_snapshot()
        assert not [x for x in ("0.7414", "0.1385", "0.08217", "0.3589") if x in shown]
        assert "0.74" not in page.inner_text("#legend")

    assert_hidden()
    if view == "nodes":
        card(page, "z_p1").click()
        page.click("#fit")
        card(page, "w_q1p1").click()
        assert_hidden()
    for control in ('[data-view="symbols"]', '[data-notation="nielsen"]', '[data-phase="update"]'):
        page.click(control, force=True)
        assert_hidden()
    press(page, "End", "ArrowRight", "ArrowLeft")
    assert_hidden()
    page.click("#skip")
    assert "0.1385" in page.text_content("main") or view == "matrices"
    assert page.locator("#guess").count() == 1


def test_a_clicker_shows_an_answer_at_its_second_press(visit):
    page = visit(product(3, -7), "step=1&quiz")
    press(page, "PageDown")
    assert "21" not in page.text_content("main")
    press(page, "PageDown")
    assert "−21" in panel(page)
