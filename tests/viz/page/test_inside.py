"""Stepping into a neuron, and into the user's code."""

from pathlib import Path

from helpers.pages import lit_card_is_in_sight, panel, place, press, row
from helpers.pictures import mazur

import viz
from microbp.graph.script import run_script

MODELS = Path(__file__).parents[2] / "helpers" / "models"


def model(name):
    return run_script(str(MODELS / f"{name}.py"), [], 1)


def test_a_neuron_opens_into_its_nodes_and_a_clicker_leads_out_again(visit):
    page = visit(viz.walkthrough(mazur()[1], view="neurons"), "step=1")
    page.click("#into")
    assert (row(page, "s_q1", "value"), row(page, "y_q1", "value")) == ("0.3775", "?")
    assert page.url.endswith("step=1.0") and "unit q1" in page.text_content("#trail")
    press(page, "PageDown", "PageDown")
    assert place(page) == "Forward 2 of 5" and page.is_hidden("#trail")


def test_a_line_opens_into_its_repeats_side_by_side_and_then_into_nodes(visit):
    page = visit(viz.walkthrough(model("rnn"), view="code"))
    page.locator(".card", has_text="a.tanh()").click()
    repeats = [each.bounding_box() for each in page.locator('.card [data-part="bar"]').all()]
    heights = [box["height"] for box in sorted(repeats, key=lambda box: box["x"])]
    assert len(heights) == 12 and heights == sorted(heights)  # the gradient fades going back
    press(page, "Enter")
    assert page.locator("#trail div > *").count() == 3 and not page.locator("#into").count()
    page.reload()
    page.wait_for_selector("#trail:not([hidden])")
    assert "tanh" in panel(page) and lit_card_is_in_sight(page)
    press(page, "Escape")
    assert page.locator("#trail div > *").count() == 2
    page.click("#trail div button")
    assert page.is_hidden("#trail") and "a.tanh()" in page.text_content("h2")


def test_a_scalar_gpts_page_is_small_and_says_what_it_left_out(visit):
    graph = model("gpt_functions")
    made = viz.walkthrough(graph)
    assert len(graph.nodes) > 55_000 and len(made.html.encode()) < 3_000_000
    page = visit(made)
    assert "To stay small" in panel(page) and page.locator(".card").count() <= 40
    page.locator(".card", has_text="softmax(scores)").click()
    while page.locator("#into").count():
        press(page, "Enter")
    assert page.text_content("h2").startswith("Step ")  # a single node
