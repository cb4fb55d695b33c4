"""What to time in recording a run, going back into it, and the lab."""

import functools
import random
import shutil
import threading
from collections.abc import Callable
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

import viz
from benchmarks.features.timing import Timed, command, scratch
from microbp import MLP, SGD, fit


def training(sizes: list[int], rows: int, batch: int, epochs: int, record: bool) -> Timed:
    rng, net = np.random.default_rng(0), MLP(sizes, seed=0)
    X, T = rng.random((rows, sizes[0])), rng.random((rows, sizes[-1]))
    optimizer = SGD(net.parameters(), 0.1, 0.6)
    return partial(fit, net, X, T, optimizer, epochs=epochs, batch_size=batch, record=record)


SMALL = partial(training, [2, 10, 10, 1], 625, 1, 16_000)
LARGE = partial(training, [784, 30, 10], 10_000, 10, 50)


def going_back(run: Callable[..., Any]) -> Timed:
    """To twenty updates, chosen at random."""
    history = run(True)()
    updates = random.Random(0).sample(range(history.updates), 20)
    return lambda: [history.graph(k) for k in updates]


def plotting(run: Callable[..., Any]) -> Timed:
    history = run(True)()
    return lambda: viz.training(history).save(Path(scratch().name, "run.png"))


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments: Any) -> None:
        pass


@cache
def exported() -> tuple[Any, str]:
    """A browser, and the address at which it finds the exported lab."""
    from playwright.sync_api import sync_playwright

    command("lab", "--export", "lab")()
    handler = functools.partial(_Quiet, directory=scratch().name)
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    browser = sync_playwright().start().chromium.launch(executable_path=shutil.which("chromium"))
    return browser, f"http://127.0.0.1:{server.server_port}/lab/"


def opened(fields: str) -> Any:
    """In a tab with an empty cache."""
    browser, address = exported()
    for context in browser.contexts:
        context.close()
    (page := browser.new_page()).goto(f"{address}#{fields}")
    page.wait_for_selector("#picture svg")
    return page


def opening() -> Timed:
    exported()
    return partial(opened, "task=xor")


def until_shown(page: Any, selector: str, text: str) -> None:
    shows = "([selector, text]) => document.querySelector(selector).textContent.includes(text)"
    page.wait_for_function(shows, arg=[selector, text], polling=5)


def lab_training(epochs: int) -> Timed:
    page, rounds = opened(f"task=sincos&sizes=2-10-10-1&epochs={epochs}"), count(1)

    def train() -> None:
        page.click("#train")
        until_shown(page, "#place", f", {epochs * next(rounds):,} epochs")
        until_shown(page, "#train", "Train")

    return train


def lab_edit() -> Timed:
    """From a key press in a weight's box to the new pass in the picture."""
    page, digits = opened("task=xor"), count()
    page.get_by_text("Edit the weights").click()
    page.click('[name="weight.0"]')

    def edit() -> None:
        page.keyboard.press("Control+a")
        page.keyboard.press(digit := str(2 + next(digits) % 8))
        until_shown(page, "#picture", f"w {digit}")

    return edit


CASES: dict[str, Callable[[], Timed]] = {
    "10,000,000 updates of 2-10-10-1": partial(SMALL, False),
    "10,000,000 updates of 2-10-10-1, recorded": partial(SMALL, True),
    "replay 20 of those as graphs": partial(going_back, SMALL),
    "plot that replay": partial(plotting, SMALL),
    "50,000 updates of 784-30-10": partial(LARGE, False),
    "50,000 updates of 784-30-10, recorded": partial(LARGE, True),
    "replay 20 of these as graphs": partial(going_back, LARGE),
    "plot this replay": partial(plotting, LARGE),
    "exported lab, from an empty cache to its first picture": opening,
    "exported lab, 1,000 epochs of 2-10-10-1 on sin·cos": partial(lab_training, 1000),
    "exported lab, an edit of a weight": lab_edit,
}
