"""Both forms of the lab, in a browser, with real keys and clicks."""

import functools
import shutil
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from microbp import MLP, SGD, fit
from microbp.cli.main import main
from microbp.data.problems import xor
from microbp.support.text import figure

expect.set_options(timeout=60_000)
SCREEN = {"width": 1280, "height": 720}


def served():
    command = [sys.executable, "-m", "microbp", "lab", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().split()[-1]
        process.terminate()


def exported(folder):
    if not shutil.which("npm"):
        pytest.skip("no Node.js")
    with pytest.raises(SystemExit, match="0"):
        main(["lab", "--export", str(folder / "lab")])
    assert sum(path.stat().st_size for path in folder.rglob("*")) < 25_000_000
    handler = functools.partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/lab/"
        server.shutdown()


@pytest.fixture(scope="module", params=["served", "exported"])
def tab(request, browser, tmp_path_factory):
    form = served() if request.param == "served" else exported(tmp_path_factory.mktemp("site"))
    for address in form:
        context, problems = browser.new_context(viewport=SCREEN), []
        home = address.partition("#")[0]
        context.on("request", lambda sent: sent.url.startswith(home) or problems.append(sent.url))  # noqa: B023
        context.on("weberror", lambda event: problems.append(event.error))  # noqa: B023
        (page := context.new_page()).goto(address)
        page.home = home
        yield page
        context.close()
        assert not problems


@pytest.fixture
def page(tab):
    expect(tab.locator("#picture svg")).to_be_visible()
    tab.goto(tab.home + "#lr=0.9")
    expect(tab.locator("#place")).to_have_text("0 updates, 0 epochs")
    return tab


def retype(page, name, text):
    page.locator(f'[name="{name}"]').click()
    page.keyboard.press("Control+a")
    page.keyboard.type(text)


def native_history(epochs):
    net, problem = MLP([2, 2, 1], seed=0), xor()
    optimizer = SGD(net.parameters(), 0.9, 0.6)
    return fit(
        net, problem.X, problem.T, optimizer, epochs=epochs, batch_size=1, seed=0, record=True
    )


def test_train_scrub_back_and_step_into_an_update(page):
    retype(page, "epochs", "30")
    page.get_by_role("button", name="Train").click()
    expect(page.locator("#place")).to_have_text("120 updates, 30 epochs")
    expect(page.locator("#train")).to_have_text("Train")
    page.locator("#scrubber").click(position={"x": 1, "y": 10})
    expect(page.locator("#place")).to_have_text("0 updates, 0 epochs")
    page.keyboard.press("End")
    for _ in range(20):
        page.keyboard.press("ArrowLeft")
    expect(page.locator("#place")).to_have_text("100 updates, 25 epochs")

    page.get_by_text("Edit the weights").click()
    expect(page.locator("#weights input")).to_have_count(9)
    shown = [float(x.get_attribute("data-exact")) for x in page.locator("#weights input").all()]
    history = native_history(30)
    assert shown == pytest.approx(history.weights(100), abs=1e-9)
    page.get_by_text("Edit the weights").click()

    page.get_by_role("button", name="Step into").click()
    expect(page.locator("#walkthrough-title")).to_contain_text("Update 101")
    player = page.frame_locator("iframe")
    expect(player.locator("#panel")).not_to_be_empty()
    player.get_by_role("button", name="Update", exact=True).click()
    new_bias = figure(history.weights(101)[-1]).replace("-", "−")
    expect(player.locator("#panel")).to_contain_text(new_bias)  # which needs the last Δw
    player.get_by_role("button", name="Quiz").click()
    expect(player.get_by_role("textbox")).to_be_visible()
    page.go_back()
    expect(page.locator("iframe")).to_have_count(0)


def test_a_link_holds_the_whole_set_up(page):
    page.get_by_role("button", name="Symmetric weights").click()
    expect(page.locator("#place")).not_to_have_text("0 updates, 0 epochs")
    page.get_by_role("button", name="Pause").click()
    retype(page, "x.0", "0.125")
    expect(page.locator("#caption")).to_have_text("Your own row")
    link, place, loss = page.url, *(page.inner_text(name) for name in ("#place", "#loss"))
    page.reload()
    expect(page.locator("#loss")).to_have_text(loss)
    expect(page.locator("#place")).to_have_text(place)
    expect(page.locator("#lesson")).to_contain_text("start equal")
    expect(page.locator('[name="x.0"]')).to_have_value("0.125")

    for damaged in (link[:-9], link.replace("circle", "moons"), page.home + "#update=soon"):
        page.goto(page.home + "#lr=0.9")
        expect(page.locator("#notice")).to_be_hidden()
        page.goto(damaged)
        expect(page.locator("#notice")).to_contain_text("damaged")
        assert page.url == damaged


def test_a_link_of_version_1_opens(page):
    page.goto(page.home + "#v=1&check=7fuzwl&sizes=2-3-1&weight.0=0.25&update=400")
    expect(page.locator("#place")).to_have_text("400 updates, 100 epochs")
    net, problem = MLP([2, 3, 1], seed=0), xor()
    net.parameters()[0].data = 0.25
    options = {"batch_size": 1, "seed": 0, "validation": (problem.X, problem.T)}
    history = fit(net, problem.X, problem.T, SGD(net.parameters(), 0.9, 0.6), epochs=100, **options)
    expect(page.locator("#loss")).to_have_text(figure(history.validation[-1]))


def test_the_pass_follows_an_edit_of_a_weight(page):
    page.get_by_role("button", name="One update on").click()
    page.get_by_text("Edit the weights").click()
    expect(page.locator("#weights input")).to_have_count(9)
    last = page.locator('[name="weight.8"]')
    expect(last).to_have_value(figure(native_history(1).weights(1)[8]))
    kept = last.get_attribute("data-exact")
    retype(page, "weight.0", "-7.25")
    expect(page.locator("#picture")).to_contain_text("w −7.25")
    expect(page.locator("#place")).to_have_text("0 updates, 0 epochs")
    assert last.get_attribute("data-exact") == kept
    page.get_by_text("Edit the weights").click()


def test_a_mistake_is_shown_in_place_and_loses_nothing(page):
    page.get_by_role("button", name="Formula").click()
    retype(page, "formula", "J = (a * k)^2")
    retype(page, "let.k", "3")
    expect(page.locator("#picture")).to_contain_text("18")
    retype(page, "formula", "J = (a * k <b>")
    expect(page.locator(".mistake pre")).to_contain_text("J = (a * k <b>")
    expect(page.locator('[name="formula"]')).to_have_value("J = (a * k <b>")
    retype(page, "formula", "J = a + k * 7")
    expect(page.locator("#picture")).to_contain_text("22")
    expect(page.locator(".mistake")).to_have_count(0)

    page.get_by_role("button", name="Network").click()
    page.locator('[name="task"]').press("End")
    retype(page, "rows", "0 0 0\n1 x 1")
    expect(page.locator(".mistake")).to_contain_text("line 2: 'x' is not a number")
    expect(page.locator('[name="rows"]')).to_have_value("0 0 0\n1 x 1")


def test_a_run_that_diverges_stops_at_the_update_at_fault(page):
    page.get_by_role("button", name="Too large a step").click()
    expect(page.locator("#fault")).to_contain_text("Training stopped at update 139")
    expect(page.locator("#train")).to_have_text("Train")
    page.get_by_role("button", name="Step into").click()
    expect(page.frame_locator("iframe").locator("#panel")).not_to_be_empty()
    page.get_by_role("button", name="Back to the lab").click()
    expect(page.locator("#fault")).to_be_visible()


def test_another_tab_is_served_only_by_the_exported_lab(page):
    other = page.context.new_page()
    other.goto(page.home)
    if page.home.endswith("/lab/"):
        expect(other.locator("#picture svg")).to_be_visible()
    else:
        expect(other.locator("#notice")).to_contain_text("only the tab that it opened")
    other.close()
