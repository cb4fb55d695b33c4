"""The tour in a real JupyterLab, and in its HTML export, judged by what reaches the screen."""

import io
import re
from contextlib import contextmanager

import nbformat
import numpy as np
import pytest
from nbconvert import HTMLExporter
from PIL import Image
from playwright.sync_api import expect
from tour import TOUR

PATIENCE = 180_000  # milliseconds; nothing waits so long unless it has failed
SCREEN = {"width": 1280, "height": 1600}  # the tallest picture fits
# The share of a picture that stands out from its paper. Blank is 0; the wrong theme, near 1.
LEAST_INK, MOST_INK = 0.003, 0.5


CELLS = nbformat.read(TOUR, 4).cells


class Lab:
    """One notebook, open in JupyterLab."""

    def __init__(self, browser, server, name):
        # By default Playwright would force a light scheme on every frame.
        self.page = page = browser.new_page(viewport=SCREEN, color_scheme="null")
        page.set_default_timeout(PATIENCE)
        page.goto(server.address(name))
        page.locator("#jp-main-statusbar").get_by_text("| Idle").wait_for()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.page.close()

    def cell(self, index):
        return self.page.locator(f'.jp-Cell[data-windowed-list-index="{index}"]')

    def menu(self, title, *items):
        self.page.locator("#jp-MainMenu").get_by_text(title, exact=True).click()
        for item in items:
            self.page.locator(".lm-Menu").get_by_text(item, exact=True).click()

    @contextmanager
    def theme(self, name):
        def choose(name):
            self.menu("Settings", "Theme", name)
            self.page.locator(f'body[data-jp-theme-name="{name}"]').wait_for(state="attached")
            self.page.locator("#jupyterlab-splash").wait_for(state="detached")

        choose(name)
        yield
        choose("JupyterLab Light")

    def scroll(self):
        """Each of the tour's cells, brought into view from the top down."""
        for index in range(len(CELLS)):
            self.cell(index).scroll_into_view_if_needed()
            yield self.cell(index)


def assert_shown(element, dark):
    """It is mostly paper of the right shade, with something drawn on it."""
    grey = np.asarray(Image.open(io.BytesIO(element.screenshot())).convert("L"))
    inked = (grey if dark else 255 - grey) >= 64
    assert min(grey.shape) > 80
    assert LEAST_INK < inked.mean() < MOST_INK


def outputs(cell):
    return cell.locator(".jp-OutputArea-output")


def assert_steps(frame, dark):
    """The page has laid out its graph, and follows a click and then the keys."""
    page, inside = frame.page, frame.content_frame
    inside.locator("#panel h2").first.click()
    assert_shown(inside.locator("#graph"), dark)
    places = []
    for key in ("Home", "ArrowRight", "ArrowRight", "ArrowLeft"):
        before = inside.locator("#place").text_content()
        page.keyboard.press(key)
        if places:
            expect(inside.locator("#place")).not_to_have_text(before, timeout=PATIENCE)
        else:
            expect(inside.locator("#place")).to_have_text("Start", timeout=PATIENCE)
        places.append(inside.locator("#place").text_content())
    assert len(set(places)) == 3 and places[1] == places[3]


def assert_tour_shows(cells, dark, live, typeset=True):
    """`live` says whether its pages run. If not, their still pictures must stand in."""
    for source, cell in zip(CELLS, cells, strict=True):
        if source.cell_type != "code":
            continue
        frame, picture = outputs(cell).locator("iframe"), outputs(cell).locator("img")
        if "viz.walkthrough(" in source.source and live:
            assert_steps(frame, dark)
            expect(picture).to_be_hidden()
        elif re.search(r"^viz\.", source.source, re.M):
            assert_shown(picture, dark)
            expect(frame).to_be_hidden()
        elif typeset and any("text/markdown" in o.get("data", {}) for o in source.outputs):
            expect(outputs(cell).locator("mjx-container").first).to_be_visible(timeout=PATIENCE)
            expect(outputs(cell).locator("mjx-merror")).to_have_count(0)
            expect(outputs(cell).last).not_to_contain_text("$")
        elif source.outputs:
            expect(outputs(cell).last).to_contain_text(re.compile(r"\d"))


def test_the_tour_shows_after_run_all_in_both_themes(browser, server):
    notebook = nbformat.read(TOUR, 4)
    notebook.cells.append(nbformat.v4.new_code_cell("print('The', 'end')"))
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    nbformat.write(notebook, server.folder / "fresh.ipynb")
    with Lab(browser, server, "fresh.ipynb") as lab:
        lab.menu("Run", "Run All Cells")
        lab.page.get_by_text("The end").wait_for()
        assert_tour_shows(lab.scroll(), dark=False, live=True)
        with lab.theme("JupyterLab Dark"):
            assert_tour_shows(lab.scroll(), dark=True, live=True)


def test_an_untrusted_notebook_shows_still_pictures(browser, server, executed):
    nbformat.write(executed, server.folder / "untrusted.ipynb")
    with Lab(browser, server, "untrusted.ipynb") as lab, lab.theme("JupyterLab Dark"):
        assert_tour_shows(lab.scroll(), dark=True, live=False)


@pytest.mark.parametrize(
    ("stored", "theme", "machine", "scripts"),
    [
        (False, "dark", "null", True),
        (False, "light", "dark", False),
        (True, "light", "null", False),
    ],
    ids=["dark", "light on a dark machine without scripts", "as stored"],
)
def test_an_export_shows_everything(browser, executed, tmp_path, stored, theme, machine, scripts):
    notebook = nbformat.read(TOUR, 4) if stored else executed
    html, _ = HTMLExporter(theme=theme).from_notebook_node(notebook)
    (path := tmp_path / "tour.html").write_text(html, "utf-8")
    with browser.new_page(
        viewport=SCREEN, java_script_enabled=scripts, color_scheme=machine
    ) as page:
        page.route("http*://**", lambda route: route.abort())  # MathJax, which is not ours
        page.goto(path.as_uri())
        cells = page.locator(".jp-Cell").all()
        assert_tour_shows(cells, dark=theme == "dark", live=scripts, typeset=False)


def test_fit_shows_its_progress_and_an_interrupt_is_one_line(browser, server):
    sources = [
        "from microbp import *\nnet = MLP([2, 3, 1], seed=0)\nbefore = net([0, 1])[0].data\n"
        "X, T = [[0, 1]] * 5000, [[1]] * 5000\n"
        "fit(net, X, T, SGD(net.parameters(), 0.001), epochs=10**9)",
        "import sys\nprint(net([0, 1])[0].data > before, sys.last_value.history.epochs > 0)",
    ]
    cells = list(map(nbformat.v4.new_code_cell, sources))
    notebook = nbformat.v4.new_notebook(cells=cells, metadata=nbformat.read(TOUR, 4).metadata)
    nbformat.write(notebook, server.folder / "fit.ipynb")
    with Lab(browser, server, "fit.ipynb") as lab:
        lab.menu("Run", "Run All Cells")
        training, later = lab.cell(0), lab.cell(1)
        training.locator("progress").wait_for()
        first = outputs(training).text_content()
        assert re.search(r"epoch [\d,]+ of 1,000,000,000", first)
        expect(outputs(training)).not_to_have_text(first, timeout=PATIENCE)

        lab.menu("Kernel", "Interrupt Kernel")
        line = (
            r"^\s*Interrupted after [\d,]+ epochs \([\d,]+ updates\)\. The weights are kept\.\s*$"
        )
        expect(training.locator(".jp-OutputArea")).to_have_text(re.compile(line), timeout=PATIENCE)
        expect(later.locator(".jp-InputPrompt")).to_have_text("[ ]:", timeout=PATIENCE)

        later.locator(".cm-content").click()
        lab.page.keyboard.press("Shift+Enter")
        expect(outputs(later)).to_have_text("True True", timeout=PATIENCE)
        expect(later.locator(".jp-InputPrompt")).to_have_text("[2]:")
