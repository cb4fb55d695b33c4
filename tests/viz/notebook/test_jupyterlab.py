"""The tour in a real JupyterLab, and in its HTML export, judged by what reaches the screen."""

import io
import re
import shutil

import nbformat
import numpy as np
import pytest
from nbconvert import HTMLExporter
from PIL import Image
from playwright.sync_api import expect
from tour import TOUR

PATIENCE = 180_000  # milliseconds; nothing waits so long unless it has failed
TALL = {"width": 1280, "height": 1000}
# Whatever a picture's theme, so much of it at least is plain paper, and so much is not.
PAPER, INK = 0.5, 0.003


class Lab:
    def __init__(self, browser, server, name):
        self.page = page = browser.new_page(viewport=TALL)
        page.set_default_timeout(PATIENCE)
        page.route(lambda url: not url.startswith(server.url), lambda route: route.abort())
        page.goto(server.address(name))
        self.cells = page.locator(".jp-NotebookPanel .jp-Cell")
        self.cells.first.wait_for()
        self.await_kernel()

    def await_kernel(self):
        self.page.locator("#jp-main-statusbar").get_by_text("| Idle").wait_for()

    def menu(self, title, *items):
        self.page.locator("#jp-MainMenu").get_by_text(title, exact=True).click()
        for item in items:
            self.page.locator(".lm-Menu").get_by_text(item, exact=True).click()

    def theme(self, name):
        self.menu("Settings", "Theme", name)
        self.page.locator(f'body[data-jp-theme-name="{name}"]').wait_for()
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")

    def walk(self):
        """Goes down the notebook by the arrow key, and gives each cell as it comes into view."""
        self.page.keyboard.press("Escape")
        count = len(nbformat.read(TOUR, 4).cells)
        for _ in range(count):
            self.page.keyboard.press("ArrowUp")
        for index in range(count):
            cell = self.page.locator(f'.jp-Cell[data-windowed-list-index="{index}"]')
            expect(cell).to_have_class(re.compile("jp-mod-active"), timeout=PATIENCE)
            yield cell
            self.page.keyboard.press("ArrowDown")


def assert_shown(element, dark):
    """It is mostly paper of the right shade, with something drawn on it."""
    grey = np.asarray(Image.open(io.BytesIO(element.screenshot())).convert("L"))
    darkness = grey if dark else 255 - grey
    assert min(grey.shape) > 80
    assert (darkness < 64).mean() > PAPER and (darkness > 110).mean() > INK


def tour_cells(call):
    cells = nbformat.read(TOUR, 4).cells
    return [i for i, c in enumerate(cells) if c.cell_type == "code" and re.search(call, c.source)]


PAGES, PICTURES = tour_cells(r"viz\.walkthrough\("), tour_cells(r"viz\.(?!walkthrough)\w+\(")


def test_after_run_all_the_tour_shows_in_both_themes_and_in_an_export(browser, server, tmp_path):
    shutil.copy(TOUR, server.folder / "run.ipynb")
    lab = Lab(browser, server, "run.ipynb")
