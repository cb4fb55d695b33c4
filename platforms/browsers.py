"""Steps through the page with real keys: `browsers.py firefox|webkit DRIVER FOLDER`.

It leaves a screenshot of each step in the folder.
"""

import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from checks import expect
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.remote.webdriver import WebDriver
from selenium.webdriver.support.wait import WebDriverWait

import viz
from microbp import MLP, squared_error

PROJECTOR = 1280, 720
PATIENCE = 60  # seconds
VIEWS = ("nodes", "neurons", "matrices", "symbols")
MOST_PRESSES = 300

WATCH = """window.errors = [];
addEventListener("error", (event) => errors.push(event.message));
addEventListener("unhandledrejection", (event) => errors.push(String(event.reason)));"""
AT_REST = "setTimeout(() => requestAnimationFrame(() => requestAnimationFrame(arguments[0])), 500)"
# What is wrong with the step as the browser has laid it out.
FAULTS = """
const box = (element) => element.getBoundingClientRect(), panel = document.getElementById("panel");
const faults = errors.splice(0), room = box(panel);
for (const math of panel.querySelectorAll("math")) {
  const { right, height } = box(math);
  const lost = !height || right > room.right;
  if (lost && math.checkVisibility()) faults.push(`unseen: ${math.textContent}`);
}
for (const table of panel.querySelectorAll("mtable")) {
  const rows = [...table.children].map(box);
  const stacked = rows.every((row, i) => !i || row.top >= rows[i - 1].bottom - 1);
  const bracketed = parseFloat(getComputedStyle(table).borderLeftWidth) > 0;
  if (!stacked || !bracketed) faults.push(`no matrix: ${table.textContent}`);
}
for (const label of document.querySelectorAll("#graph .label.lit.flowed")) {
  if (getComputedStyle(label).visibility === "hidden") faults.push(`hidden: ${label.textContent}`);
}
const graph = box(document.getElementById("graph"));
const lit = [...document.querySelectorAll("#graph .card.lit")].map(box);
const inSight = ({ x, y, width, height }) => width > 0 && x + width > graph.left && x < graph.right
  && y + height > graph.top && y < graph.bottom;
if (graph.width && lit.length && !lit.some(inSight)) faults.push("no active node in sight");
return faults;"""


def start(name: str, driver: str) -> WebDriver:
    if name == "firefox":
        options = webdriver.FirefoxOptions()
        options.binary_location = shutil.which("firefox-esr")
        options.add_argument("--headless")
        return webdriver.Firefox(options, webdriver.FirefoxService(driver))
    return webdriver.WebKitGTK(service=webdriver.WebKitGTKService(driver))


class Lecture:
    """Mazur's example, on a projector."""

    def __init__(self, browser: WebDriver, folder: Path) -> None:
        self.browser, self.folder = browser, folder
        net = MLP([2, 2, 2])
        net.set_weights([([[0.15, 0.2], [0.25, 0.3]], 0.35), ([[0.4, 0.45], [0.5, 0.55]], 0.6)])
        J = squared_error(net([0.05, 0.1]), [0.01, 0.99])
        viz.walkthrough(J, lr=0.5, weights=net.parameters(biases=False)).save(folder / "page.html")
        browser.set_window_size(*PROJECTOR)
        self.open()
        inner = browser.execute_script("return [innerWidth, innerHeight]")
        browser.set_window_size(*(2 * wanted - got for wanted, got in zip(PROJECTOR, inner)))

    def open(self) -> None:
        self.browser.get("about:blank")
        self.browser.get((self.folder / "page.html").as_uri())
        self.ready()

    def ready(self) -> None:
        self.until(lambda: self.browser.find_elements("css selector", "#panel h2"), "the page")
        self.browser.execute_script(WATCH)

    def until(self, condition: Callable[[], object], what: str) -> None:
        WebDriverWait(self.browser, PATIENCE, 0.05).until(lambda _: condition(), f"no {what}")

    def find(self, selector: str) -> Any:
        return self.browser.find_element("css selector", selector)

    def text(self, selector: str) -> str:
        return self.find(selector).get_property("textContent")

    def press(self, *keys: str) -> None:
        ActionChains(self.browser).send_keys(*keys).perform()

    @property
    def step(self) -> int:
        return int(self.find("#scrubber").get_property("value"))

    def look(self, name: str) -> None:
        self.browser.execute_async_script(AT_REST)
        self.browser.save_screenshot(self.folder / f"{name}.png")
        faults = self.browser.execute_script(FAULTS)
        expect(not faults, f"{name}.png: {faults}")

    def give(self, view: str, notation: str) -> str:
        """Go through a view with a clicker's one key. Gives all that the panel said."""
        self.open()
        self.find(f"[data-view={view}]").click()
        self.find(f"[data-notation={notation}]").click()
        last, said, steps = int(self.find("#scrubber").get_property("max")), "", set()
        for presses in range(MOST_PRESSES):
            self.look(f"{view}-{notation}-{presses:02}")
            said += self.text("#panel")
            steps.add(self.step)
            if self.step == last and not self.find("#more").is_displayed():
                break
            self.press(Keys.PAGE_DOWN)
        expect(last and steps == set(range(last + 1)), f"{view} showed only the steps {steps}")
        return said


def a_clicker_gives_every_view(lecture: Lecture) -> None:
    for view, notation in zip(VIEWS, ("lecture", "lecture", "nielsen", "lecture"), strict=True):
        said = lecture.give(view, notation)
        # Mazur's loss, ∂J/∂w₅ or δ, and new w₅.
        wanted = ["∂", "δ"] if view == "symbols" else ["0.2984", "0.1385", "0.3589"]
        expect(all(text in said for text in wanted), f"{view} did not say all of {wanted}")


def the_address_keeps_the_step(lecture: Lecture) -> None:
    lecture.open()
    lecture.press(Keys.END, Keys.ARROW_LEFT)
    lecture.look("before-reloading")
    step = lecture.step
    lecture.browser.refresh()
    lecture.ready()
    expect(0 < lecture.step == step, f"step {step} became {lecture.step} on reloading")
    lecture.browser.back()
    lecture.until(lambda: lecture.step == step + 1, "step back through the history")


def the_quiz_takes_typed_answers(lecture: Lecture) -> None:
    lecture.open()
    lecture.find("#quiz").click()
    while not lecture.browser.find_elements("id", "guess"):
        expect(lecture.step < 5, "the quiz asks nothing")
        lecture.press(Keys.ARROW_RIGHT)
    lecture.find("#guess").click()
    lecture.press("-0.5", Keys.ENTER)
    lecture.look("quiz-wrong")
    expect("You wrote -0.5" in lecture.text("#panel"), lecture.text("#panel"))
    lecture.press(Keys.BACKSPACE * 4, "0.3775", Keys.ENTER)  # the first hidden unit's sum
    lecture.look("quiz-right")
    expect(re.search("Right.*second try", lecture.text("#panel")), lecture.text("#panel"))


if __name__ == "__main__":
    name, driver, folder = sys.argv[1:]
    with start(name, driver) as browser:
        lecture = Lecture(browser, Path(folder))
        for each in (
            a_clicker_gives_every_view,
            the_address_keeps_the_step,
            the_quiz_takes_typed_answers,
        ):
            each(lecture)
            print(f"  ok  {each.__name__.replace('_', ' ')}", flush=True)
