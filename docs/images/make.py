"""Makes the pictures in this folder: `python docs/images/make.py`. The last two need Chromium."""

import runpy
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect, sync_playwright

import viz
from microbp import MLP, Value, dot, squared_error
from microbp.graph.script import run_script

HERE = Path(__file__).resolve().parent

w, b = Value(0.8, label="w", role="weight"), Value(0.5, label="b", role="weight")
x, t = Value(-1.5, label="x"), Value(1, label="t", role="target")
y = dot([w], [x], b).named("s").sigmoid().named("y")
viz.draw(squared_error([y], [t])).save(HERE / "readme.svg")

x1, x2 = Value(2, label="x1"), Value(5, label="x2")
viz.draw((x1.log() + x1 * x2 - x2.sin()).named("f"), step=4).save(HERE / "step.svg")

wide = MLP([784, 30, 10], seed=0)
image = [i % 28 / 27 for i in range(784)]
viz.draw(squared_error(wide(image), [1] + [0] * 9)).save(HERE / "folded.svg")

net = MLP([2, 2, 2])
net.set_weights([([[0.15, 0.2], [0.25, 0.3]], 0.35), ([[0.4, 0.45], [0.5, 0.55]], 0.6)])
J = squared_error(net([0.05, 0.1]), [0.01, 0.99])
viz.draw(net, loss=J).save(HERE / "network.svg")

manual = (HERE.parent / "code.md").read_text("utf-8")
with TemporaryDirectory() as folder, chdir(folder):
    Path("words.txt").write_text("the quick brown fox jumps over the lazy gradient", "utf-8")
    gpt = run_script(str(HERE.parents[1] / "examples" / "gpt.py"), ["words.txt"], call=1)
    viz.draw(gpt).save(HERE / "gpt.svg")

    # The first example of code.md runs as a file of its own, so that it has its own lines.
    Path("rnn.py").write_text(manual.split("```python\n")[1].split("```")[0], "utf-8")
    runpy.run_path("rnn.py")
    for name in ("rnn.svg", "through-time.svg"):
        shutil.copy(name, HERE)

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1600, "height": 900}, reduced_motion="reduce")
    page.set_content(viz.walkthrough(J, lr=0.5).html)
    page.wait_for_selector("#panel h2")
    for _ in range(14):
        page.keyboard.press("ArrowRight")
    page.screenshot(path=HERE / "walkthrough.png", animations="disabled")

    command = [sys.executable, "-m", "microbp", "lab", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as lab:
        page = browser.new_page(viewport={"width": 1440, "height": 810}, reduced_motion="reduce")
        page.goto(lab.stdout.readline().split()[-1])
        page.get_by_role("button", name="Width against depth").click()
        expect(page.locator("#train")).to_have_text("Pause")
        expect(page.locator("#train")).to_have_text("Train", timeout=120_000)
        page.wait_for_timeout(1000)
        page.screenshot(path=HERE / "lab.png", animations="disabled")
        lab.terminate()
