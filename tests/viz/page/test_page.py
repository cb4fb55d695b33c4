"""The walkthrough page, in headless Chromium. Every test also fails on an error or a request."""

import re
import shutil
from pathlib import Path

import pytest
from helpers.pictures import LABELS, baydin, chain, gated, labelled, mazur, network
from playwright.sync_api import expect, sync_playwright

import viz
from microbp import Value


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        found = shutil.which("chromium") or shutil.which("google-chrome")
        if not found and not Path(playwright.chromium.executable_path).exists():
            pytest.skip("no Chromium: install it, or run `playwright install chromium`")
        yield playwright.chromium.launch(executable_path=found)


@pytest.fixture
def visit(browser, tmp_path):
    complaints, path = [], tmp_path / "page.html"

    def visit(made, **options):
        page = browser.new_page(**options)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("request", lambda r: r.url == path.as_uri() or complaints.append(r.url))
        if isinstance(made, str):
            path.write_text(made, "utf-8")
        else:
            made.save(path)
        page.goto(path.as_uri())
        page.frames[-1].wait_for_selector("h2, iframe")
        return page

    yield visit
    for context in browser.contexts:
        context.close()
    assert complaints == []


def card(page, name):
    return page.locator(f'#graph .card:has(title:text-is("{name}"))').first


def row(page, name, part):
    return card(page, name).locator(f'[data-part="{part}"]').text_content()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def place(page):
    return page.text_content("#place").replace("\xa0", " ")


def boxes(page):
    script = "shapes => shapes.map(shape => shape.getBoundingClientRect().x)"
    return page.eval_on_selector_all("#graph .card text:first-of-type", script)


def test_keys_step_through_both_passes_while_the_graph_stays_still(visit):
    page = visit(viz.walkthrough(baydin()))
    before = boxes(page)
    assert (row(page, "f", "value"), row(page, "x1", "grad")) == ("?", "?")
    press(page, *["ArrowRight"] * 5)
    assert (place(page), row(page, "f", "value")) == ("Forward 5 of 5", "11.65")
    totals = []
    for _ in range(5):
        press(page, "ArrowRight")
        totals.append((row(page, "x1", "grad"), row(page, "x2", "grad")))
        assert page.locator(".card.lit").count() == 1
        assert boxes(page) == before
    assert totals == [("?", "?"), *[("?", "−0.2837")] * 2, ("5", "1.716"), ("5.5", "1.716")]
    press(page, "ArrowRight", "ArrowLeft")
    assert place(page) == "Backward 4 of 5" and "so far" in card(page, "x1").text_content()
    assert page.locator(".link.lit").count() == 2 and page.locator("#panel mfrac").count() > 2
    press(page, "Home")
    assert place(page) == "Start" and not page.locator(".flowed").count()


def test_buttons_scrubber_and_play(visit):
    page = visit(viz.walkthrough(baydin()))
    page.fill("#scrubber", "7")
    assert place(page) == "Backward 2 of 5"
    press(page, "ArrowRight")  # one step, though the scrubber has the focus
    page.click("#next")
    page.click("#back")
    assert place(page) == "Backward 3 of 5"
    page.clock.install()
    page.click("#play")
    page.clock.run_for(10_000)
    assert place(page) == "Backward 5 of 5"
    expect(page.locator("#play")).to_have_attribute("aria-pressed", "false")
    expect(page.locator('[data-phase="update"]')).to_be_hidden()


def test_the_update_shows_the_new_loss_and_changes_nothing(visit):
    w = Value(3, label="w", role="weight")
    page = visit(viz.walkthrough((w * Value(1, role="input")) ** 2, lr=0.25))
    page.click('[data-phase="update"]')
    assert (row(page, "w", "value"), row(page, "J", "value")) == ("1.5", "9")
    press(page, "End")
    assert (row(page, "J", "value"), row(page, "w", "grad")) == ("2.25", "?")
    assert "2.25" in page.text_content("#panel") and "fell" in page.text_content("#panel")
    assert (w.data, w.grad) == (3, 0)


def test_the_notation_switch_renames_and_flips_delta(visit):
    page = visit(viz.walkthrough(mazur()[1]))
    press(page, "End")
    assert row(page, "s_p1", "δ") == "−0.1385"
    frames = page.locator('[data-part="frame"]')
    before = frames.last.bounding_box()
    page.click('[data-notation="nielsen"]')
    assert row(page, "z^3_1", "δ") == "0.1385" and "BP4" in page.text_content("#panel")
    assert frames.last.bounding_box() == before


def test_a_click_on_a_leaf_shows_its_paths(visit):
    page = visit(viz.walkthrough(baydin()))
    card(page, "x2").click()
    paths = page.locator("[data-links]")
    assert [text.split("=")[-1] for text in paths.all_text_contents()] == ["2", "−0.2837"]
    assert page.locator(".card.dim").count() == 2
    paths.last.hover()
    assert page.locator(".link.lit").count() == 2
    press(page, "Escape")
    assert not page.locator(".dim").count()
    card(page, "f").click()
    assert place(page) == "Backward 1 of 5"


def test_a_folded_neuron_offers_its_weights_paths(visit):
    made = viz.walkthrough(network([2, 10, 10, 1])[1], lr=0.9)
    assert len(made.html.encode()) < 1_000_000
    page = visit(made)
    card(page, "y_q3").click()
    page.locator("#chips button").nth(1).click()
    assert "wd2q3" in page.text_content("h2") and "10 paths" in page.text_content("#panel")


def test_the_quiz_hides_each_number_until_it_is_tried(visit):
    a, b = Value(3, label="a"), Value(-7, label="b")
    page = visit(viz.walkthrough(a * b))
    page.click("#quiz")
    press(page, "ArrowRight")
    assert "21" not in page.text_content("main")
    page.click("#guess")
    page.keyboard.type("-21,1")
    press(page, "Enter")
    assert "Right" in page.text_content("#panel") and row(page, "J", "value") == "−21"
    page.click("#next")
    assert row(page, "a", "grad") == "?" and page.locator(".ask.open").count() == 1
    page.click("#guess")
    page.keyboard.type("<b>7")
    page.click("#check")
    assert "You wrote <b>7" in page.text_content("#panel") and row(page, "b", "grad") == "?"
    page.click("#reveal")
    assert (row(page, "a", "grad"), row(page, "b", "grad")) == ("−7", "3")


def test_pan_and_zoom(visit):
    page = visit(viz.walkthrough(baydin()))
    start = card(page, "x1").bounding_box()
    page.mouse.move(start["x"] + 20, start["y"] + 20)
    page.mouse.down()
    page.mouse.move(start["x"] + 70, start["y"] + 20)
    page.mouse.up()
    assert card(page, "x1").bounding_box()["x"] == pytest.approx(start["x"] + 50, abs=1)
    assert "Paths" not in page.text_content("#panel")  # a drag is no click
    page.mouse.wheel(0, -300)
    page.wait_for_function("() => camera.scale > 1.5 * camera.fitting")
    page.click("#fit")
    assert card(page, "x1").bounding_box() == pytest.approx(start)


def test_on_a_dark_phone_it_fits_and_the_active_card_is_in_sight(visit):
    options = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}
    page = visit(viz.walkthrough(mazur()[1], lr=0.5), **options)
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 22, 29)")
    for _ in range(20):
        press(page, "ArrowRight")
        lit = page.locator('.card.lit [data-part="frame"]').first.bounding_box()
        assert lit["x"] >= 0 and lit["x"] + lit["width"] <= 360 and lit["width"] > 70
        assert page.evaluate("() => document.documentElement.scrollWidth") == 360


def test_labels_show_as_typed(visit):
    page = visit(viz.walkthrough(labelled([*LABELS, "a\x00b"]).named("</title>"), lr=0.1))
    assert {*LABELS, r"a\x00b"} <= set(page.locator("#graph text").all_text_contents())
    page.click('[data-phase="update"]')
    assert set(LABELS) <= set(page.locator("#panel mi").all_text_contents())
    assert page.title().endswith("</title>")


@pytest.mark.parametrize("make", [gated, lambda: Value(1), lambda: (Value(-4) ** 0.5).tanh(),
                                  lambda: chain(100), lambda: network([784, 30, 10])[1],
                                  lambda: network([2, 2, 1], samples=4)[1]])  # fmt: skip
def test_every_frame_and_card_of_a_hard_graph_works(visit, make):
    output = make()
    page = visit(viz.walkthrough(output, lr=0.1))
    shown = page.evaluate("""() => {
        all('#graph .card').forEach(choose);
        const titles = plan.frames.map((_, i) => (go(i), all('h2').length));
        go(plan.frames.findLastIndex((frame) => frame.phase !== 'update'));
        return [titles, all('.card text[data-part]').map((cell) => cell.textContent)];
    }""")
    assert set(shown[0]) == {1}
    assert shown[1] == [text for c in viz.draw(output).figure.cards for text in c.rows.values()]


def test_two_pages_in_one_notebook_are_independent(visit):
    page = visit("".join(viz.walkthrough(make())._repr_html_() for make in (baydin, gated)))
    first, second = page.frames[1:]
    second.click("#next")
    press(page, "ArrowRight")
    assert (place(first), place(second)) == ("Start", "Forward 2 of 4")
    expect(second.locator("#panel math").first).to_be_visible()


def test_bad_input_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"at most 1,000 steps.*one sample"):
        viz.walkthrough(chain(1001))
    with pytest.raises(ValueError, match="lr must be positive"):
        viz.walkthrough(baydin(), lr=-1)
    with pytest.raises(TypeError, match="one Value, not MLP"):
        viz.walkthrough(mazur()[0])
    with pytest.raises(ValueError, match=r"\.html, \.htm; not '\.svg'"):
        viz.walkthrough(baydin()).save(tmp_path / "page.svg")


def test_a_leafs_listed_paths_and_their_remainder_add_up(visit):
    page = visit(viz.walkthrough(network([2, 10, 10, 1])[1]))
    card(page, "y_q1").click()
    text = page.text_content("#panel").replace("−", "-")
    sections = page.locator("#panel [data-links] p.chain").all_text_contents()
    listed = [float(s.replace("−", "-").rpartition("=")[2]) for s in sections]
    gradient = float(re.search(r"=(\S+)the sum over 10 paths", text)[1])
    rest = float(re.search(r"the smaller ones add (\S+)", text)[1])
    assert len(listed) == 5 and sum(listed) + rest == pytest.approx(gradient, rel=2e-3)
