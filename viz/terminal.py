"""The terminal stepper: one step to a screen, with keys to move, jump and ask why."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from microbp.explain import Line, Paths, Steps, indent
from microbp.graph import Node
from microbp.support.nan import first_nan
from microbp.support.text import counted, figure, printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

HUGE = 1e6
STOPS = {"zero": "zero", "huge": f"huge (over {HUGE:,.0f})", "nan": "NaN"}
_TESTS: dict[str, Callable[[float], bool]] = {
    "zero": lambda g: g == 0,
    "huge": lambda g: abs(g) > HUGE,
    "nan": math.isnan,
}
MAX_FORWARD = 500  # lines in the view of the forward pass

HELP = """\
→  n  space  enter   the next step
←  p  backspace      the step before
↑  ↓  PgUp  PgDn     scroll
g  G  Home  End      the first step, the last step
/                    jump to a name, such as a weight's, or to a step's number
0  h  x              run to the next zero, huge or NaN gradient
w                    why is a gradient this number? Its paths, largest first
f                    the forward pass
t                    the table for checking homework
a                    all inputs of a wide node, or only the largest
m                    switch notation: the lecture's or Nielsen's
?  q                 this help; quit"""
_HINT = "→ next  ← back  / jump  0 zero  h huge  x NaN  w why  t table  ? help  q quit"
_KEYS = {"c-m": "enter", "c-j": "enter", "c-h": "backspace"}  # as prompt_toolkit calls them
_STYLES = {
    "source": "dim",
    "gradient": "bold",
    "rule": "magenta",
    "total": "cyan",
    "note": "italic",
}


class Stop(NamedTuple):
    step: int
    input: Node
    reason: str


def first_stop(steps: Steps, kind: str, start: int = 0) -> Stop | None:
    """The first step from `start` on that sends back a zero, huge or NaN gradient."""
    if kind not in STOPS:
        raise ValueError(f"the pass can run until {', '.join(STOPS)}; not {kind!r}")
    test, graph, words = _TESTS[kind], steps.graph, steps.writer.words
    for index, node in enumerate(graph.operations[start : len(steps)], start):
        for flow in steps.ledger.flows(index) if node.grad is not None else ():
            x = flow.input
            if test(flow.contribution):
                sent = figure(flow.contribution) if flow.passes else "nothing"
                return Stop(
                    index, x, f"Stopped: {words.name(node)} sends {sent} to {words.name(x)}."
                )
            if flow.complete and x.grad is not None and test(x.grad):
                return Stop(index, x, f"Stopped: {words.gradient(x)} adds up to {figure(x.grad)}.")
    if kind == "nan" and math.isnan(graph.output.value) and len(steps):
        node = first_nan(graph.nodes)
        if start <= (index := steps[node].index) < len(steps):
            return Stop(
                index, node, f"Stopped: the forward pass first met NaN in {words.name(node)}."
            )
    return None


class Stepper:
    """What is on the screen, and what each key does to it."""

    def __init__(self, steps: Steps, lr: float | None = None, every: bool = False) -> None:
        self.steps, self.lr, self.every = steps, lr, every
        self.index, self.scroll, self.page = 0, 0, 10
        self.view, self.message = "step", ""
        self.focus: Node | None = None  # the input that a jump or a run was about
        self.asking, self.typed = "", ""  # a prompt, and the answer so far
        self._stopped: tuple[str, int] | None = None
        self._reveal = False  # whether to scroll to the focus

    def go(self, index: int, focus: Node | None = None) -> None:
        if index < 0:
            self.message = "This is the first step."
        self.view = "table" if index >= len(self.steps) else "step"
        self.index, self.scroll = max(0, min(index, len(self.steps) - 1)), 0
        self.focus, self._reveal = focus, focus is not None

    def run_to(self, kind: str) -> None:
        start = self.index + 1 if self._stopped == (kind, self.index) else self.index
        later = first_stop(self.steps, kind, start)
        if stop := later or first_stop(self.steps[:start], kind):
            self.go(stop.step, stop.input)
            self.message = (
                stop.reason if later else f"{stop.reason} That is the first; none is later."
            )
            self._stopped = kind, stop.step
        else:
            self.message = f"No gradient is {STOPS[kind]}."

    def press(self, key: str) -> bool:
        """Act on a key. False means quit."""
        self.message = ""
        if self.asking:
            self._answer(key)
            return True
        match key:
            case "q" | "c-d":
                return False
            case "right" | "n" | " " | "enter":
                self.go(self.index + 1 if self.view == "step" else self.index)
            case "left" | "p" | "b" | "backspace":
                self.go(self.index - 1 if self.view == "step" else self.index)
            case "g" | "home" | "G" | "end":
                self.go(0 if key in ("g", "home") else len(self.steps) - 1)
            case "up" | "k" | "down" | "j" | "pageup" | "pagedown":
                distance = self.page if key.startswith("page") else 1
                self.scroll += -distance if key.endswith(("up", "k")) else distance
            case "0" | "z" | "h" | "x":
                self.run_to({"h": "huge", "x": "nan"}.get(key, "zero"))
            case "/" | "w":
                self.asking = "Jump to name or number: " if key == "/" else "Paths from: "
            case "f" | "t" | "?" | "escape":
                view = {"f": "forward", "t": "table", "?": "help"}.get(key, "step")
                self.view, self.scroll = "step" if view == self.view else view, 0
            case "a":
                self.every = not self.every
            case "m":
                other = "nielsen" if self.steps.writer.lecture else "lecture"
                self.steps = Steps(self.steps.graph, other, self.steps.digits)
            case _:
                self.message = "That key does nothing: ? lists the keys."
        return True

    def _answer(self, key: str) -> None:
        if key not in ("enter", "escape"):
            letter = key if len(key) == 1 and key.isprintable() else ""
            self.typed = self.typed[:-1] if key == "backspace" else self.typed + letter
            return
        jump, text = self.asking.startswith("Jump"), self.typed.strip()
        self.asking = self.typed = ""
        if key != "enter" or not text:
            return
        if jump and text.isdecimal() and 1 <= float(text) <= len(self.steps):
            self.go(int(text) - 1)
            return
        try:
            node = self.steps.graph.find(text, self.steps.notation)
        except ValueError as error:
            ranged = jump and text.isdecimal()
            self.message = f"The steps are 1 to {len(self.steps):,}." if ranged else str(error)
            return
        if jump:
            self.go(self.steps[node].index, node)
        else:
            self.view, self.scroll, self.focus = "paths", 0, node

    def _content(self, width: int) -> tuple[str, list[Line]]:
        """The title and the lines of the present view."""
        steps, graph = self.steps, self.steps.graph
        if self.view == "step":
            step = steps[self.index]
            return step.title, step.lines(self.every)
        if self.view == "forward":
            nodes, title = graph.nodes[-MAX_FORWARD:], "The forward pass"
            title += f": its last {MAX_FORWARD}" if len(graph.nodes) > MAX_FORWARD else ""
            return title, [Line("forward", steps.writer.forward(node)) for node in nodes]
        if self.view == "paths" and self.focus is not None:
            title, text = "Paths", str(Paths(graph, self.focus, steps.notation))
        elif self.view == "table":
            title, text = "Summary", steps.table(self.lr, steps.digits, self.every).text(width)
        else:
            title, text = "Keys", HELP
        return title, [Line("plain", None, line) for line in text.split("\n")]

    def screen(self, console: Console) -> list[Text]:
        """Exactly the lines that fill the console."""
        from rich.text import Text

        width, height = max(20, console.width), max(6, console.height)
        title, lines = self._content(width)
        heading = self.steps.writer.heading
        if self.view == "step" and self.index == 0 and len(heading) > 1:
            lines = [*heading[1:], Line("plain", None), *lines]
        rows: list[Text] = []
        for line in lines:
            focused = line.node is not None and line.node is self.focus
            if focused and self._reveal:
                self.scroll, self._reveal = max(0, len(rows) + 9 - height), False
            rows += _wrapped(line, console, width, focused)

        self.page = height - 4
        self.scroll = max(0, min(self.scroll, len(rows) - self.page))
        body = rows[self.scroll : self.scroll + self.page]
        hidden = [(self.scroll, "↑"), (len(rows) - self.scroll - len(body), "↓")]
        more = "  ".join(f"{arrow} {counted(n, 'more line')}" for n, arrow in hidden if n)
        if self.asking:
            foot = Text(f"{self.asking}{self.typed}█", "bold")
        else:
            foot = Text(printable(self.message), "bold") if self.message else Text(_HINT, "dim")
        top = Text(f" {title} ".ljust(width), "bold reverse")
        body += [Text()] * (self.page - len(body))
        screen = [Text(str(heading[0]), "dim"), top, *body, Text(more, "dim"), foot]
        for row in screen:
            row.truncate(width, overflow="ellipsis")
        return screen


def _wrapped(line: Line, console: Console, width: int, focused: bool) -> list[Text]:
    """A line's rows. An equation breaks before an equals sign where it can."""
    from rich.text import Text

    style, inset = _STYLES.get(line.kind, ""), 0 if line.kind == "plain" else indent(line)
    if line.formula is None:
        pieces = [Text(line.note, style)]
    else:
        pieces = [Text(side, style) for side in re.split(" (?== )", str(line.formula))]
        pieces[-1].stylize("bold", 2)
        pieces += [Text(f" ({line.note})", "dim")] if line.note else []
    margin, hanging = Text(("▸" if focused else "").ljust(inset), "bold"), Text(" " * (inset + 4))
    rows = [margin + pieces[0]]
    for piece in pieces[1:]:
        if rows[-1].cell_len + 1 + piece.cell_len <= width:
            rows[-1] += Text(" ") + piece
        else:
            rows.append(hanging + piece)
    fitted = []
    for row in rows:
        first, *rest = [row] if row.cell_len <= width else row.wrap(console, width - inset - 4)
        fitted += [first, *(hanging + part for part in rest)]
    return fitted


def run(
    steps: Steps, lr: float | None = None, every: bool = False, until: str | None = None
) -> None:
    """Take over the terminal until the user quits, and leave it as it was."""
    import asyncio

    stepper = Stepper(steps, lr, every)
    if until:
        stepper.run_to(until)
    with suppress(KeyboardInterrupt):
        asyncio.run(_interact(stepper))


async def _interact(stepper: Stepper) -> None:
    import asyncio

    from prompt_toolkit.input import create_input
    from rich.console import Console
    from rich.text import Text

    keyboard, console, pressed = create_input(), Console(highlight=False), asyncio.Event()
    with keyboard.raw_mode(), keyboard.attach(pressed.set), console.screen() as screen:
        painted = None
        while not keyboard.closed:
            if painted != console.size:
                screen.update(Text("\n").join(stepper.screen(console)))
                painted = console.size
            try:
                await asyncio.wait_for(pressed.wait(), 0.1)
                pressed.clear()
                presses = keyboard.read_keys()
            except TimeoutError:  # a lone Escape shows only in that nothing follows it
                presses = keyboard.flush_keys()
            for press in presses:
                key, painted = getattr(press.key, "value", press.key), None
                if key == "c-c" or not stepper.press(_KEYS.get(key, key)):
                    return
