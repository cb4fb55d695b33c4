"""The terminal stepper's screen, one frame at a time, and the loop that reads its keys."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from microbp.explain import PHASES, Frame, Lesson, Line, Paths, indent, text_rows
from microbp.support.text import counted, printable
from viz.stepper import HELP, Stepper

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

MAX_FORWARD = 500  # lines in the panel of the forward pass

# As prompt_toolkit calls them.
_KEYS = {"c-m": "enter", "c-j": "enter", "c-h": "backspace", "c-i": "tab"}
_STYLES = {
    "source": "dim",
    "local": "magenta",
    "total": "cyan",
    "note": "italic",
    "rival": "bold red",
    "agrees": "dim",
}
_UNWRAPPED = ("source", "bar")


def _panel(stepper: Stepper, width: int) -> tuple[str, list[Line]]:
    lesson, number = stepper.lesson, stepper.number
    write, graph = lesson.writers[number], lesson.passes[number].graph
    if stepper.panel == "forward":
        nodes, title = graph.nodes[-MAX_FORWARD:], "The forward pass"
        title += f": its last {MAX_FORWARD}" if len(graph.nodes) > MAX_FORWARD else ""
        return title, [Line("forward", write.forward(node)) for node in nodes]
    if stepper.panel == "paths" and stepper.focus is not None:
        title, text = "Paths", str(Paths(graph, stepper.focus, lesson.notation))
    elif stepper.panel == "table":
        title, text = (
            "Summary",
            lesson.tables(None, lesson.digits, stepper.every)[number].text(width),
        )
    else:
        title, text = "Keys", HELP
    return title, [Line("panel", None, line) for line in text.split("\n")]


def _rows(line: Line, console: Console, width: int, focused: bool = False) -> list[Text]:
    """A line's rows, with its results in bold and its remark dim."""
    from rich.text import Text

    inset = 0 if line.kind == "panel" else indent(line)
    as_it_is = line.formula is None and line.kind in (*_UNWRAPPED, "panel")
    texts = [line.note] if as_it_is else text_rows(line, width - inset) or [""]
    rows: list[Text] = []
    style = _STYLES.get(line.kind, "")
    for text in texts:
        row = Text(text, style)
        if line.formula is not None and not line.formula.tall:
            row.highlight_regex(r"(?<=[=←] )(-?[\d.]+(e-?\d+)?|NaN|-?∞)(?=$|, |  \()", "bold")
            row.highlight_regex(r"  \(.*\)$", "dim")
        fixed = line.kind in _UNWRAPPED or (line.formula is not None and line.formula.tall)
        # Wide letters, as in Chinese, can leave a row too long.
        fits = fixed or row.cell_len <= width - inset
        rows += [row] if fits else row.wrap(console, width - inset)
    margins = ["▸" if focused and not i else "" for i in range(len(rows))]
    return [Text(mark.ljust(inset)) + row for mark, row in zip(margins, rows, strict=True)]


def _board(stepper: Stepper, frame: Frame, console: Console, width: int, room: int) -> list[Text]:
    """What the frames before this one have left on the board, as far as there is room."""
    frames, phase = stepper.levels[-1], frame.phase
    rows: list[Text] = []
    for index in reversed(range(stepper.indices[-1] if frame.runs_on else 0)):
        earlier = frames[index]
        if not earlier.runs_on or phase == "problem":
            break
        lines = [*earlier.lines, *([Line("panel", None)] if earlier.phase != phase else [])]
        more = [row for line in lines for row in _rows(line, console, width)]
        if len(more) + len(rows) > room:
            break
        rows, phase = more + rows, earlier.phase
    for row in rows:
        row.stylize("dim")
    return rows


def _breadcrumb(stepper: Stepper, trail: Sequence[Frame], width: int) -> Text:
    """The view, the pass, the phase and the frames stepped into. A long trail keeps its end."""
    from rich.text import Text

    lesson, passes = stepper.lesson, len(stepper.lesson.frames(stepper.every).parts)
    crumbs = [lesson.view, *([f"pass {stepper.number + 1:,} of {passes:,}"] if passes > 1 else [])]
    crumbs += [frame.title for frame in trail[:-1]] or [PHASES[trail[0].phase]]
    index, count = stepper.indices[-1], len(stepper.levels[-1])
    place = f"  {index + 1:,}/{count:,}"
    while len(crumbs) > 3 and Text(" › ".join(crumbs) + place).cell_len > width:
        crumbs[1 : 3 if crumbs[1] == "…" else 2] = ["…"]
    row = Text(" › ".join(crumbs), "dim")
    row.truncate(width - len(place), overflow="ellipsis", pad=True)
    return row + Text(place, "dim")


def _hint(stepper: Stepper, trail: Sequence[Frame]) -> str:
    keys = ["→ next", "← back"]
    keys += ["i into"] * (trail[-1].inside is not None) + ["o out"] * (len(trail) > 1)
    keys += ["tab next phase"] * (len(trail) == 1)
    return "  ".join([*keys, "v view", "/ jump", "t table", "? help", "q quit"])


def screen(stepper: Stepper, console: Console) -> list[Text]:
    """Exactly the rows that fill the console."""
    from rich.text import Text

    width, height, trail = max(20, console.width), max(6, console.height), stepper.trail
    frame = trail[-1]
    title, lines = _panel(stepper, width) if stepper.panel else (frame.title, frame.lines)
    if stepper.asking:
        foot = [Text(f"{stepper.asking}{stepper.typed}█", "bold")]
    elif stepper.message:
        foot = list(Text(printable(stepper.message), "bold").wrap(console, width))[: height - 5]
    else:
        foot = [Text(_hint(stepper, trail), "dim")]
    page = stepper.page = height - 3 - len(foot)

    rows: list[Text] = []
    for line in lines:
        focused = line.node is not None and line.node is stepper.focus
        if focused and stepper.reveal:
            stepper.scroll, stepper.reveal = max(0, len(rows) + 5 - page), False
        rows += _rows(line, console, width, focused)
    if not stepper.panel:
        rows = _board(stepper, frame, console, width, page - len(rows)) + rows

    stepper.scroll = max(0, min(stepper.scroll, len(rows) - page))
    body = rows[stepper.scroll : stepper.scroll + page]
    hidden = [(stepper.scroll, "↑"), (len(rows) - stepper.scroll - len(body), "↓")]
    more = "  ".join(f"{arrow} {counted(n, 'more line')}" for n, arrow in hidden if n)
    body += [Text()] * (page - len(body))
    top = Text(f" {title} ", "bold reverse")
    top.truncate(width, overflow="ellipsis", pad=True)
    whole = [_breadcrumb(stepper, trail, width), top, *body, Text(more, "dim"), *foot]
    for row in whole:
        row.truncate(width, overflow="ellipsis")
    return whole


def run(lesson: Lesson, every: bool = False, until: str | None = None) -> None:
    """Take over the terminal until the user quits, and leave it as it was."""
    import asyncio

    stepper = Stepper(lesson, every)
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
    with keyboard.raw_mode(), keyboard.attach(pressed.set), console.screen() as display:
        painted = None
        while not keyboard.closed:
            if painted != console.size:
                display.update(Text("\n").join(screen(stepper, console)))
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
