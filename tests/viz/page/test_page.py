"""The walkthrough page, in headless Chromium, worked with real keys and clicks."""

import re
from dataclasses import replace

import pytest
from helpers.pages import card, focus, lit_card_is_in_sight, panel, place, press, row, within
from helpers.pictures import LABELS, baydin, chain, gated, labelled, mazur, network
from playwright.sync_api import expect

import viz
from microbp import Value, snapshot
from microbp.check.slips import wrong_pass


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
    track = page.locator("#scrubber").bounding_box()
    page.mouse.click(track["x"] + 0.7 * track["width"], track["y"] + track["height"] / 2)
    assert place(page) == "Backward 2 of 5"
    press(page, "ArrowRight")  # one step, though the scrubber has the focus
    page.click("#next")
    page.click("#back")
    assert place(page) == "Backward 3 of 5"
    page.clock.install()
    page.click("#play")
    page.clock.run_for(20_000)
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
    assert "2.25" in page.text_content("#panel") and "down from 9" in page.text_content("#panel")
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
    page.wait_for_function("() => player.stage.camera.zoomed > 1.5 * player.stage.camera.fitting()")
    page.click("#fit")
    assert card(page, "x1").bounding_box() == pytest.approx(start)


def test_on_a_dark_phone_it_fits_and_the_active_card_is_in_sight(visit):
    options = {"size": (360, 700), "color_scheme": "dark"}
    page = visit(viz.walkthrough(mazur()[1], lr=0.5), "step=1", **options)
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 22, 29)")
    for _ in range(16):
        press(page, "ArrowRight")
        assert lit_card_is_in_sight(page)
        assert page.evaluate("() => document.documentElement.scrollWidth") == 360


def test_labels_show_as_typed(visit):
    page = visit(viz.walkthrough(labelled([*LABELS, "a\x00b"]).named("</title>"), lr=0.1))
    assert {*LABELS, r"a\x00b"} <= set(page.locator("#graph text").all_text_contents())
    assert set(LABELS) <= set(page.locator("#panel mi").all_text_contents())
    assert page.title().endswith("</title>")


@pytest.mark.parametrize("make", [gated, lambda: Value(1), lambda: (Value(-4) ** 0.5).tanh(),
                                  lambda: chain(100), lambda: network([784, 30, 10])[1],
                                  lambda: network([2, 2, 1], samples=4)[1]])  # fmt: skip
def test_the_views_and_cards_of_a_hard_graph_work(visit, make):
    output = make()
    page = visit(viz.walkthrough(output, lr=0.1))
    shown = page.evaluate("""() => {
        const titles = Object.keys(player.data.views).reverse().flatMap((view) => {
            player.switchView(view);
            all('#graph .card').forEach((card) => player.choose(Number(card.dataset.key)));
            const every = Math.ceil(player.slides.length / 25);
            const headings = (i) => (player.go(i), all('h2').length);
            return player.slides.flatMap((_, i) => i % every ? [] : headings(i));
        });
        player.go(player.slides.findLastIndex((slide) => slide.phase !== 'update'));
        return [titles, all('.card text[data-part]').map((cell) => cell.textContent)];
    }""")
    assert set(shown[0]) == {1}
    assert shown[1] == [text for c in viz.draw(output).figure.cards for text in c.rows.values()]


def test_two_pages_in_one_notebook_are_independent(visit):
    page = visit("".join(viz.walkthrough(make())._repr_html_() for make in (baydin, gated)))
    first, second = page.frames[1:]
    first.wait_for_selector("#panel h2")
    second.click("#next")
    press(page, "ArrowRight")
    assert (place(first), place(second)) == ("Start", "Forward 2 of 4")
    expect(second.locator("#panel math").first).to_be_visible()


def test_bad_input_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"at most 1,000 steps.*one sample"):
        viz.walkthrough(chain(1001))
    with pytest.raises(ValueError, match="lr must be positive"):
        viz.walkthrough(baydin(), lr=-1)
    with pytest.raises(ValueError, match="neuron"):
        viz.walkthrough(baydin(), view="neurons")
    with pytest.raises(ValueError, match="1 to 40 updates, not 41"):
        viz.walkthrough(baydin(), lr=0.1, updates=41)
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
    gradient = float(re.search(r"=([^=]+)the sum over 10 paths", text)[1])
    rest = float(re.search(r"the smaller ones add (\S+)", text)[1])
    assert len(listed) == 5 and sum(listed) + rest == pytest.approx(gradient, rel=2e-3)


def test_the_switch_offers_the_views_that_suit_and_keeps_the_phase(visit):
    page = visit(viz.walkthrough(baydin()))
    assert page.locator("#views button").all_text_contents() == ["Nodes", "Symbols"]
    page = visit(viz.walkthrough(mazur()[1], 0.5, view="matrices"))
    page.click('[data-phase="backward"]')
    assert page.locator("#panel mtable").count() > 3 and "−0.1385" in panel(page)
    page.click('[data-view="symbols"]')
    assert place(page).startswith("Backward 1") and not page.locator("#panel .ask").count()
    page.click('[data-view="neurons"]')
    assert place(page).startswith("Backward 1") and row(page, "z_p1", "δ") == "δ −0.1385"


def test_the_picture_of_neurons_steps(visit):
    page = visit(viz.walkthrough(mazur()[1], 0.5, view="neurons"))
    weight = page.locator("#graph .label").nth(0)
    assert (row(page, "y_q1", "value"), row(page, "y_q1", "δ")) == ("?", "δ ?")
    press(page, "ArrowRight")
    assert (row(page, "y_q1", "value"), row(page, "y_q2", "value")) == ("0.5933", "?")
    page.click('[data-phase="update"]')
    assert row(page, "y_q1", "δ") == "δ −0.008771"
    labels = page.locator("#graph .label text").all_text_contents()
    assert {"w 0.3589", "∂ 0.08217", "w 0.15"} <= set(labels) and "w 0.1498" not in labels
    assert within(weight, page.locator("#graph"))
    press(page, "End")
    assert "w 0.1498" in page.text_content("#graph") and row(page, "z_p1", "value") == "0.7284"


def test_neurons_built_by_hand_have_the_picture_too(visit):
    w, v = Value(0.5, label="w", role="weight"), Value(-1, label="v", role="weight")
    h = (w * Value(2, label="x")).tanh().named("h")
    loss = ((v * h).sigmoid().named("out") - 1) ** 2
    page = visit(viz.walkthrough(loss, view="neurons"))
    press(page, "End")
    assert row(page, "h", "value") == "0.7616" and page.locator("#graph .link").count() == 2
    assert {"1 input", "1 tanh", "1 sigmoid"} <= set(
        page.locator("#graph text").all_text_contents()
    )


def test_successive_updates_carry_their_momentum(visit):
    w = Value(3, label="w", role="weight")
    page = visit(viz.walkthrough(w**2, 0.25, momentum=0.5, updates=2))
    press(page, "End")  # Δw = −1.5, and then −0.25 × 3 + 0.5 × (−1.5)
    assert place(page) == "Pass 2: Update 2 of 2" and row(page, "w", "value") == "0"
    page.click('[data-phase="backward"]')
    assert (row(page, "w", "value"), row(page, "w", "grad")) == ("1.5", "3")


def test_in_pattern_mode_the_samples_take_turns(visit):
    w = Value(1, label="w", role="weight")
    losses = [(w - target) ** 2 for target in (3, 0)]
    page = visit(viz.walkthrough(losses, 0.25, pattern=True))
    press(page, "End")  # w goes from 1 to 2, and back to 1
    assert place(page).startswith("Pass 2") and row(page, "w", "value") == "1"
    page.click('[data-phase="backward"]')
    assert (row(page, "w", "value"), row(page, "J", "value")) == ("2", "4")


def test_a_graph_without_values_has_only_symbols(visit):
    page = visit(viz.walkthrough(replace(snapshot(baydin()), valueless=True), view="symbols"))
    press(page, "End")
    assert page.is_hidden("#views") and page.is_hidden("#graph") and "cos" in panel(page)


def test_a_slips_numbers_come_beside_the_right_ones_at_their_step(visit):
    graph = snapshot(mazur()[1])
    graph = replace(graph, rival=wrong_pass(graph, "no-slope").rival)
    page = visit(viz.walkthrough(graph, view="neurons"))
    assert row(page, "z_p1", "slip") == "slip ?"
    page.click('[data-phase="backward"]')
    assert row(page, "z_p1", "slip") == "slip ✗ −0.7414"


# What can be seen at 1280×720: the lines that show whole, and the smallest lit number's size.
IN_SIGHT = """() => {
    const room = $('panel').getBoundingClientRect(), more = $('more').getBoundingClientRect();
    const whole = (box) => box.top >= room.top && box.right <= room.right
        && box.bottom <= (more.height ? more.top : room.bottom);
    const lines = all('#panel p').map((line) =>
        [line, ...all('math', line)].every((part) => whole(part.getBoundingClientRect())));
    const sizes = all('.lit text[data-part]').map((text) => fontSize(text) * text.getScreenCTM().a);
    const numbers = all('#panel .side > math').map(fontSize);
    return [player.step, lines, Math.min(99, ...sizes, ...numbers), player.atEnd && !more.height];
}"""


@pytest.mark.parametrize(
    ("make", "view", "overflows"),
    [
        (lambda: mazur()[1], "nodes", False),
        (lambda: mazur()[1], "neurons", False),
        (lambda: network([2, 1], samples=4)[1], "nodes", False),
        (lambda: network([12, 1])[1], "nodes", True),
        (lambda: network([3, 5, 4], samples=3)[1], "matrices", False),
    ],
)
def test_a_clicker_shows_every_line_and_the_active_card_at_16_px(visit, make, view, overflows):
    page, seen, presses = visit(viz.walkthrough(make(), 0.5, view=view)), {}, 0
    while True:
        step, lines, smallest, ended = page.evaluate(IN_SIGHT)
        seen[step] = [a or b for a, b in zip(lines, seen.get(step, lines), strict=True)]
        assert smallest >= 16 or view == "matrices"  # whose picture has no numbers
        if page.locator(".card.lit").count() == 1:
            assert lit_card_is_in_sight(page)
        if ended:
            break
        press(page, "PageDown")
        presses += 1
    assert all(map(all, seen.values())) and (presses >= len(seen) or not overflows)


def test_a_long_sum_wraps_and_keeps_its_size(visit):
    page = visit(viz.walkthrough(network([4, 1])[1]), "step=1", (360, 700))
    tops = {each.bounding_box()["y"] // 20 for each in page.locator(".worked math").all()}
    assert len(tops) > 1 and not page.locator("#panel p[style*=font-size]").count()


def test_the_address_holds_the_place_through_reload_and_back(visit):
    page = visit(viz.walkthrough(mazur()[1]), "view=neurons&notation=nielsen&step=2")
    assert place(page) == "Forward 2 of 5" and page.input_value("#scrubber") == "2"
    press(page, "ArrowRight")
    page.click('[data-notation="lecture"]')
    assert page.url.endswith("#view=neurons&notation=lecture&step=3")
    page.reload()
    expect(page.locator("h2")).to_contain_text("unit p1")
    page.go_back()
    expect(page.locator('[data-notation="nielsen"]')).to_have_attribute("aria-pressed", "true")
    page.go_back()
    expect(page.locator("#scrubber")).to_have_value("2")
    page.goto(page.url.partition("#")[0] + "#view=constructor&notation=x&step=999.z")
    expect(page.locator("#place")).to_contain_text("Backward 9")


def test_space_plays_after_a_click_on_a_button(visit):
    page = visit(viz.walkthrough(baydin()))
    page.click("#theme")
    press(page, " ")
    expect(page.locator("#play")).to_have_attribute("aria-pressed", "true")
    assert page.get_attribute("html", "data-theme") == "dark"


def test_a_weight_clicked_on_the_new_loss_shows_the_new_numbers(visit):
    w = Value(3, label="w", role="weight")
    page = visit(viz.walkthrough(w**2, lr=0.25))
    press(page, "End")
    card(page, "w").click()
    assert (row(page, "w", "value"), row(page, "w", "grad")) == ("1.5", "3")
    assert row(page, "J", "value") == "2.25" and "=3along" in panel(page)


def test_resizing_keeps_the_zoom(visit):
    page = visit(viz.walkthrough(mazur()[1]), "step=5")
    press(page, "+", "+")
    width = card(page, "s_p1").bounding_box()["width"]
    page.set_viewport_size({"width": 1000, "height": 650})
    page.wait_for_function("() => player.stage.camera.box[2] * player.stage.camera.scale < 700")
    assert card(page, "s_p1").bounding_box()["width"] == pytest.approx(width, abs=1)


def test_a_folded_card_shows_the_values_known_so_far(visit):
    loss = network([2, 20, 1])[1]
    first = snapshot(loss).neurons[0].y.value
    page = visit(viz.walkthrough(loss), "step=2")
    assert page.text_content('.card.lit [data-part="value"]') == f"{first:.4g}"
    assert "so far" in page.text_content(".card.lit")


def test_a_turned_phone_keeps_the_active_card_in_a_picture_of_some_size(visit):
    page = visit(viz.walkthrough(mazur()[1]), "step=12", (290, 640), is_mobile=True)
    assert lit_card_is_in_sight(page)
    page.set_viewport_size({"width": 640, "height": 290})
    page.wait_for_selector("main:not(.stacked)")
    assert lit_card_is_in_sight(page) and page.locator("#graph").bounding_box()["height"] > 190
    assert within(page.locator("#zoom"), page.locator("footer"))


def test_the_keyboard_never_loses_its_place(visit):
    page = visit(viz.walkthrough(mazur()[1]), "step=1")
    page.focus("#theme")
    for _ in range(page.locator(".card").count()):
        press(page, "Tab")
        assert within(page.locator('.card:focus [data-part="frame"]'), page.locator("#graph"))
    card(page, "w_d1q1").focus()
    press(page, "Enter")
    page.focus("#close")
    press(page, "Enter")
    assert focus(page).startswith("w d1q1 weight value 0.15")
    assert not re.search(r"- button(:|$| \[)", page.locator("body").aria_snapshot(), re.MULTILINE)


def test_a_page_mounted_off_screen_lays_itself_out_when_shown(visit):
    page = visit(f"<div id=cell hidden>{viz.walkthrough(baydin())._repr_html_()}</div>")
    page.evaluate("() => { cell.hidden = false; }")
    frame = page.frames[1]
    frame.wait_for_function("() => player.stage.camera.box")
    assert within(card(frame, "f"), frame.locator("#graph"))
    assert card(frame, "f").bounding_box()["width"] > 100


def test_printing_gives_one_light_sheet_of_16_by_9_for_each_step(visit):
    page = visit(viz.walkthrough(network([12, 1])[1], 0.5), color_scheme="dark")
    page.evaluate("""() => addEventListener('beforeprint', () => {
        window.cut = all('#sheets .panel').filter((each) => new Panel(each).hasMore).length;
        window.paper = getComputedStyle(all('#sheets article')[0]).backgroundColor;
    })""")
    pdf, steps = (
        page.pdf(prefer_css_page_size=True),
        int(page.get_attribute("#scrubber", "max")) + 1,
    )
    assert re.findall(rb"/MediaBox \[0 0 (\d+) (\d+)\]", pdf) == [(b"960", b"540")] * steps
    assert page.evaluate("() => [cut, paper]") == [0, "rgb(255, 255, 255)"]
    assert not page.locator("#sheets article").count()
