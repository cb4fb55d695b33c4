"""The terminal stepper: one step to a screen, with keys to move, jump and ask why."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from microbp.backward import first_nan
from microbp.explain.export import indent
from microbp.explain.formulas import Line, figure
from microbp.explain.paths import paths
from microbp.explain.steps import Steps, steps
from microbp.support.text import printable
from microbp.value import Value

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

HUGE = 1e6
STOPS = {"zero": "zero", "huge": f"huge (over {HUGE:,.0f})", "nan": "NaN"}
_TESTS: dict[str, Callable[[float], bool]] = {
    "zero": lambda g: g == 0,
    "huge": lambda g: abs(g) > HUGE,
    "nan": lambda g: g != g,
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
_KEY = re.compile(r"\x1b[\[O][\d;]*[A-Za-z~]|\r\n|.", re.DOTALL)
_SPECIAL = {
    "A": "up", "B": "down", "C": "right", "D": "left", "H": "home", "F": "end", "1~": "home",
    "4~": "end", "5~": "page up", "6~": "page down",
}  # fmt: skip
_PLAIN = {"\r": "enter", "\n": "enter", "\r\n": "enter", "\x7f": "backspace", "\b": "backspace"}
_WINDOWS = dict(zip("HPMKGOIQ", dict.fromkeys(_SPECIAL.values()), strict=True))
_STYLES = {
    "source": "dim",
    "gradient": "bold",
    "rule": "magenta",
    "total": "cyan",
    "note": "italic",
}


class Stop(NamedTuple):
    index: int  # type: ignore[assignment]
    input: Value | None
    reason: str


def first_stop(among: Steps, kind: str, start: int = 0) -> Stop | None:
    """The first step from `start` on that sends back a zero, huge or NaN gradient."""
    if kind not in STOPS:
        raise ValueError(f"the pass can run until {', '.join(STOPS)}; not {kind!r}")
    test, record, names = _TESTS[kind], among.record, among.names
    for index in range(start, len(among)):
        if (node := record.operations[index]) not in record.grads:
            continue
        for k, flow in enumerate(record.flows(node)):
            x = flow.input
            if test(flow.contribution):
                sent = figure(flow.contribution) if flow.passes else "nothing"
                return Stop(index, x, f"Stopped: {names[node]} sends {sent} to {names[x]}.")
            if test(record.grads.get(x, 1.0)) and among[index].flows[k].complete:
                total = figure(record.grads[x])
                return Stop(index, x, f"Stopped: {names.gradient(x)} adds up to {total}.")
    if kind == "nan" and record.output.data != record.output.data and len(among):
        node = first_nan(record.output)
        if start <= (index := among[node].index) < len(among):
            return Stop(index, node, f"Stopped: the forward pass first met NaN in {names[node]}.")
    return None


class Stepper:
    """What is on the screen, and what each key does to it."""

    def __init__(self, among: Steps, lr: float | None = None, every: bool = False) -> None:
        self.steps, self.lr, self.every = among, lr, every
        self.index, self.scroll, self.page = 0, 0, 10
        self.view, self.message = "step", ""
        self.focus: Value | None = None  # the input that a jump or a run was about
        self.asking, self.typed = "", ""  # a prompt, and the answer so far
        self._stopped: tuple[str, int] | None = None
        self._reveal = False  # whether to scroll to the focus

    def go(self, index: int, focus: Value | None = None) -> None:
        if index < 0:
            self.message = "This is the first step."
        self.view = "table" if index >= len(self.steps) else "step"
        self.index, self.scroll = max(0, min(index, len(self.steps) - 1)), 0
        self.focus, self._reveal = focus, focus is not None

    def run_to(self, kind: str) -> None:
        start = self.index + (self._stopped == (kind, self.index))
        later = first_stop(self.steps, kind, start)
        if stop := later or first_stop(self.steps[:start], kind):
            self.go(stop.index, stop.input)
            self.message = stop.reason + " That is the first; none is later." * (not later)
            self._stopped = kind, stop.index
        else:
            self.message = f"No gradient is {STOPS[kind]}."

    def press(self, key: str) -> bool:
        """Act on a key. False means quit."""
        self.message = ""
        if self.asking:
            self._answer(key)
            return True
        match key:
            case "q" | "\x04":
                return False
            case "right" | "n" | " " | "enter":
                self.go(self.index + (self.view == "step"))
            case "left" | "p" | "b" | "backspace":
                self.go(self.index - (self.view == "step"))
            case "g" | "home" | "G" | "end":
                self.go(0 if key in ("g", "home") else len(self.steps) - 1)
            case "up" | "k" | "down" | "j" | "page up" | "page down":
                distance = self.page if key.startswith("page") else 1
                self.scroll += -distance if key.endswith(("up", "k")) else distance
            case "0" | "z" | "h" | "x":
                self.run_to({"h": "huge", "x": "nan"}.get(key, "zero"))
            case "/" | "w":
                self.asking = "Jump to name or number: " if key == "/" else "Paths from: "
            case "f" | "t" | "?" | "\x1b":
                view = {"f": "forward", "t": "table", "?": "help"}.get(key, "step")
                self.view, self.scroll = "step" if view == self.view else view, 0
            case "a":
                self.every = not self.every
            case "m":
                other = "nielsen" if self.steps.textbook.lecture else "lecture"
                self.steps = steps(self.steps.record, other, self.steps.digits)
            case _:
                self.message = "That key does nothing: ? lists the keys."
        return True

    def _answer(self, key: str) -> None:
        if key not in ("enter", "\x1b"):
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
            node = self.steps.names.find(text)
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
        among, record = self.steps, self.steps.record
        if self.view == "step":
            step = among[self.index]
            return step.title, step.lines(self.every, self.focus)
        if self.view == "forward":
            nodes = record.nodes[-MAX_FORWARD:]
            title = "The forward pass" + f": its last {MAX_FORWARD}" * (nodes != record.nodes)
            return title, [Line("forward", among.forward(node)) for node in nodes]
        if self.view == "paths" and self.focus is not None:
            title, text = "Paths", str(paths(record, self.focus, among.names.notation.name))
        elif self.view == "table":
            title, text = "Summary", among.table(self.lr, among.digits, self.every).text(width)
        else:
            title, text = "Keys", HELP
        return title, [Line("plain", None, line) for line in text.split("\n")]

    def screen(self, console: Console) -> list[Text]:
        """Exactly the lines that fill the console."""
        from rich.text import Text

        width, height = max(20, console.width), max(6, console.height)
        title, lines = self._content(width)
        heading = self.steps.heading()
        if self.view == "step" and self.index == 0:
            lines = [*heading[1:], *[Line("plain", None)] * (len(heading) > 1), *lines]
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
        more = "  ".join(f"{arrow} {n:,} more line{'s' * (n > 1)}" for n, arrow in hidden if n)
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
        pieces += [Text(f" ({line.note})", "dim")] * bool(line.note)
    margin, hanging = Text(("▸" * focused).ljust(inset), "bold"), Text(" " * (inset + 4))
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


@contextmanager
def _keyboard() -> Iterator[Callable[[], list[str]]]:
    """A function that waits for keys. None is lost or echoed while the screen is drawn."""
    if sys.platform == "win32":
        from typer import getchar

        yield lambda: [_WINDOWS.get(k[1:], _PLAIN.get(k, k)) for k in [getchar()]]
        return
    import termios
    import tty

    def read() -> list[str]:
        text = os.read(fd, 4096).decode(errors="ignore") or "\x1b\x04"  # the terminal has gone
        return [_SPECIAL.get(key[2:], _PLAIN.get(key, key)) for key in _KEY.findall(text)]

    settings = termios.tcgetattr(fd := sys.stdin.fileno())
    try:
        tty.setcbreak(fd, termios.TCSANOW)
        yield read
    finally:
        termios.tcsetattr(fd, termios.TCSADRAIN, settings)


def run(
    among: Steps, lr: float | None = None, every: bool = False, until: str | None = None
) -> None:
    """Take over the terminal until the user quits, and leave it as it was."""
    import signal

    from rich.console import Console
    from rich.text import Text

    stepper, console = Stepper(among, lr, every), Console(highlight=False)
    if until:
        stepper.run_to(until)
    with _keyboard() as read, console.screen() as screen:

        def paint(*_: object) -> None:
            screen.update(Text("\n").join(stepper.screen(console)))

        resized = getattr(signal, "SIGWINCH", None)
        try:
            while True:
                paint()
                if resized:  # only while waiting, so that no painting interrupts another
                    signal.signal(resized, paint)
                keys = read()
                if resized:
                    signal.signal(resized, signal.SIG_DFL)
                if not all(map(stepper.press, keys)):
                    return
        except KeyboardInterrupt:
            return
