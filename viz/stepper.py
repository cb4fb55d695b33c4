"""The terminal stepper's state: which frame is on show, and what each key does."""

from collections.abc import Sequence
from contextlib import suppress

from microbp.explain import STOPS, VIEWS, Frame, Lesson, first_stop, lesson_of
from microbp.graph import Node

HELP = """\
→  n  space  enter   the next step
←  p  backspace      the step before
tab  shift-tab       the next phase, the phase before: forward, backward, update
g  G  Home  End      the first step, the last step
↑  ↓  PgUp  PgDn     scroll
i  o                 step into the finer steps of this one; step out again
v  V                 the next view, the view before
/                    jump to a name, such as a weight's, or to a step's number
0  h  x              run to the next zero, huge or NaN gradient
!                    run to where a slip, or your own engine, first goes wrong
w                    why is a gradient this number? Its paths, largest first
f                    the whole forward pass
t                    the table for checking homework
a                    leave nothing out, or go back to the short form
m                    switch notation: the lecture's or Nielsen's
?  q                 this help; quit"""
_STOP_KEYS = {"0": "zero", "z": "zero", "h": "huge", "x": "nan", "!": "wrong"}
_PANEL_KEYS = {"f": "forward", "t": "table", "?": "help"}


class Stepper:
    def __init__(self, lesson: Lesson, every: bool = False) -> None:
        self.lesson, self.every = lesson, every
        # One entry for the lesson's own frames, and one more for each frame stepped into.
        self.levels: list[Sequence[Frame]] = [lesson.frames(every)]
        self.indices = [0]
        self.scroll, self.page = 0, 10
        self.panel, self.message = "", ""  # a panel is shown in place of the frame
        self.focus: Node | None = None  # the node that a jump or a run was about
        self.reveal = False  # whether the screen is yet to scroll to the focus
        self.asking, self.typed = "", ""  # a prompt, and the answer so far
        self._stopped: tuple[str, int] | None = None

    @property
    def number(self) -> int:
        """Of the pass on show, from 0."""
        return self.lesson.frames(self.every).locate(self.indices[0])[0]

    @property
    def trail(self) -> list[Frame]:
        """The frames that have been stepped into, and last the one on show."""
        if self.focus is not None and len(self.levels) == 1:
            return [self.lesson.focused(self.indices[0], self.focus, self.every)]
        return [frames[i] for frames, i in zip(self.levels, self.indices, strict=True)]

    def go(self, index: int, focus: Node | None = None) -> None:
        """To one of the lesson's own frames."""
        self.levels, self.indices = [self.lesson.frames(self.every)], [index]
        self._moved(focus)

    def _moved(self, focus: Node | None = None) -> None:
        self.panel, self.scroll, self.focus, self.reveal = "", 0, focus, focus is not None

    def _step(self, by: int) -> None:
        """Past either end of the finer steps, it comes out of them, as a debugger does."""
        if self.panel:
            self._moved()
            return
        depth = len(self.levels)
        while depth and not 0 <= self.indices[depth - 1] + by < len(self.levels[depth - 1]):
            depth -= 1
            if by < 0 and depth:
                by = 0
        if not depth:
            self.message = f"This is the {'first' if by < 0 else 'last'} step."
            return
        del self.levels[depth:], self.indices[depth:]
        self.indices[-1] += by
        self._moved()

    def _step_in(self) -> None:
        inside = self.trail[-1].inside
        if not (frames := inside() if inside else ()):
            self.message = "There are no finer steps inside this one."
            return
        self.levels.append(frames)
        self.indices.append(0)
        self._moved()

    def _step_out(self) -> None:
        if not self.panel and len(self.levels) == 1:
            self.message = "These are the outermost steps."
        elif not self.panel:
            del self.levels[-1], self.indices[-1]
        self._moved()

    def _skip_phase(self, forward: bool) -> None:
        here, count = self.indices[0], len(self.levels[0])
        if forward:
            self.go(min(self.lesson.phase_around(here, self.every).stop, count - 1))
        else:
            self.go(self.lesson.phase_around(max(0, here - 1), self.every).start)

    def _change(self, view: str, every: bool) -> None:
        """To the frame of another view, or of its longer form, that is about the same node."""
        frame, number, old = self.trail[-1], self.number, self.lesson
        if view != old.view:
            self.lesson = lesson_of(old.passes, old.notation, old.digits, view)
        self.every = every
        self.go(self.lesson.frame_like(frame, number, every))

    def _next_view(self, by: int) -> None:
        names = list(VIEWS)[::by]
        at, refused = names.index(self.lesson.view), []
        for view in names[at + 1 :] + names[:at]:
            try:
                self._change(view, self.every)
            except ValueError as error:
                refused.append((view, error))
            else:
                skipped = " or ".join(name for name, _ in refused)
                self.message = skipped and f"This graph has no {skipped} view."
                return
        raise refused[0][1]

    def _other_notation(self) -> None:
        old, (first, *inner) = self.lesson, self.indices
        other = "nielsen" if old.writer.lecture else "lecture"
        self.lesson = lesson_of(old.passes, other, old.digits, old.view)
        self.go(min(first, len(self.lesson.frames(self.every)) - 1), self.focus)
        for index in inner:
            self._step_in()
            self.indices[-1] = min(index, len(self.levels[-1]) - 1)

    def run_to(self, kind: str) -> None:
        """Only the nodes view shows every gradient, so a stop is shown there."""
        old = self.lesson
        steps = (
            old if old.view == "nodes" else lesson_of(old.passes, old.notation, old.digits, "nodes")
        )
        start = steps.items_before(self.indices[0], self.every) if steps is old else 0
        later = first_stop(steps, kind, start + (self._stopped == (kind, self.indices[0])))
        if not (stop := later or first_stop(steps, kind)):
            self.message = f"No gradient is {STOPS[kind]}."
            return
        self.lesson = steps
        self.go(steps.item_frame(stop.step, self.every), stop.input)
        self.message = stop.reason if later else f"{stop.reason} That is the first; none is later."
        self._stopped = kind, self.indices[0]

    def press(self, key: str) -> bool:
        """Act on a key. False means quit."""
        self.message = ""
        if key in ("q", "c-d") and not self.asking:
            return False
        try:
            (self._type if self.asking else self._act)(key)
        except ValueError as error:
            self.message = str(error)
        return True

    def _act(self, key: str) -> None:
        if key in ("f", "t", "w"):
            self.lesson.writer.needs_values()
        match key:
            case "right" | "n" | " " | "enter":
                self._step(1)
            case "left" | "p" | "b" | "backspace":
                self._step(-1)
            case "tab" | "s-tab":
                self._skip_phase(key == "tab")
            case "g" | "home" | "G" | "end":
                self.indices[-1] = 0 if key in ("g", "home") else len(self.levels[-1]) - 1
                self._moved()
            case "up" | "k" | "down" | "j" | "pageup" | "pagedown":
                distance = self.page if key.startswith("page") else 1
                self.scroll += -distance if key.endswith(("up", "k")) else distance
            case "i":
                self._step_in()
            case "o" | "escape":
                self._step_out()
            case "v" | "V":
                self._next_view(1 if key == "v" else -1)
            case "/" | "w":
                self.asking = "Jump to name or number: " if key == "/" else "Paths from: "
            case "a":
                panel = self.panel
                self._change(self.lesson.view, not self.every)
                self.panel = "table" if panel == "table" else ""
            case "m":
                panel = self.panel
                self._other_notation()
                self.panel = panel
            case _ if key in _STOP_KEYS:
                self.run_to(_STOP_KEYS[key])
            case _ if key in _PANEL_KEYS:
                self.panel, self.scroll = (
                    "" if self.panel == _PANEL_KEYS[key] else _PANEL_KEYS[key],
                    0,
                )
            case _:
                self.message = "That key does nothing: ? lists the keys."

    def _type(self, key: str) -> None:
        if key not in ("enter", "escape"):
            letter = key if len(key) == 1 and key.isprintable() else ""
            self.typed = self.typed[:-1] if key == "backspace" else self.typed + letter
            return
        jump, text = self.asking.startswith("Jump"), self.typed.strip()
        self.asking = self.typed = ""
        if key != "enter" or not text:
            return
        lesson, number = self.lesson, self.number
        if jump and text.isdecimal():
            numbered = lesson.numbered(number, self.every)
            if 1 <= float(text) <= len(numbered):
                self.go(numbered[int(text) - 1])
                return
            self.message = f"The steps are 1 to {len(numbered):,}."
            with suppress(ValueError):  # unless a node has that number for its label
                self._find(text, jump)
        else:
            self._find(text, jump)

    def _find(self, name: str, jump: bool) -> None:
        number = self.number
        node = self.lesson.passes[number].graph.find(name, self.lesson.notation)
        if jump:
            self.go(self.lesson.frame_of(node, number, self.every), node)
        else:
            self.panel, self.scroll, self.focus = "paths", 0, node
        self.message = ""
