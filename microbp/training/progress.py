"""What a training run shows of itself: a bar once it has taken a moment, and its interruption."""

import sys
import time
from functools import partial
from typing import Any

from microbp.support.text import counted
from microbp.training.history import History

PATIENCE = 0.3  # seconds before the bar appears
BEAT = 0.1  # seconds between redrawings; a notebook's server drops output that comes too fast


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


class TerminalBar:
    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import Progress

        self._bar = Progress(
            console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
        )
        self._task = self._bar.add_task("", total=1)
        self._bar.start()

    def draw(self, share: float, text: str) -> None:
        self._bar.update(self._task, completed=share, description=text)

    def remove(self) -> None:
        self._bar.stop()


class NotebookBar:
    """An output that is replaced in place, which unlike a widget needs nothing installed."""

    def __init__(self) -> None:
        # It starts blank, so a console that cannot replace an output is left with no stale bar.
        display = sys.modules["IPython"].display.display
        self._output = display({"text/plain": ""}, raw=True, display_id=True)

    def draw(self, share: float, text: str) -> None:
        bar = f'<progress value="{share:.3f}" style="width:16em;vertical-align:middle"></progress>'
        self._output.update(
            {"text/html": f"{bar} <samp>{text}</samp>", "text/plain": text}, raw=True
        )

    def remove(self) -> None:
        self._output.update({"text/plain": ""}, raw=True)


class ProgressBar:
    def __init__(self, epochs: int, wanted: bool | None) -> None:
        watched = _in_notebook() or bool(sys.stderr and sys.stderr.isatty())
        self.epochs, self.wanted = epochs, watched if wanted is None else wanted
        self._due = time.monotonic() + PATIENCE
        self._bar: TerminalBar | NotebookBar | None = None

    def show(self, epochs_done: float, losses: list[float]) -> None:
        if not self.wanted or time.monotonic() < self._due:
            return
        self._due = time.monotonic() + BEAT
        if self._bar is None:
            self._bar = NotebookBar() if _in_notebook() else TerminalBar()
        text = f"epoch {min(int(epochs_done) + 1, self.epochs):,} of {self.epochs:,}"
        text += f", loss {losses[-1]:<9.4g}" if losses else ""
        self._bar.draw(epochs_done / self.epochs, text)

    def __enter__(self) -> "ProgressBar":
        return self

    def __exit__(self, *error: Any) -> None:
        if self._bar is not None:
            self._bar.remove()


def explain_interrupt(error: BaseException, history: History) -> None:
    """Give IPython one line to show for an interrupt, in place of its traceback.

    It is still raised, so the cells that wait behind this one do not run.
    """
    if not isinstance(error, KeyboardInterrupt):
        return
    line = "Interrupted before the first update. The weights are kept as they were."
    if history.updates:
        done = f"{counted(history.epochs, 'epoch')} ({counted(history.updates, 'update')})"
        line = f"Interrupted after {done}. The weights are kept."
    vars(error)["_render_traceback_"] = partial(list, [line])  # unlike a lambda, this pickles
