"""The progress bar of a training run. It appears only once the run has taken a moment."""

import sys
import time
from typing import Any

PATIENCE = 0.3  # seconds


class ProgressBar:
    def __init__(self, epochs: int, wanted: bool | None) -> None:
        self.epochs, self.start = epochs, time.monotonic()
        self.wanted = bool(sys.stderr and sys.stderr.isatty()) if wanted is None else wanted
        self._bar: Any = None

    def show(self, epochs_done: float, losses: list[float]) -> None:
        if not self.wanted or time.monotonic() - self.start < PATIENCE:
            return
        if self._bar is None:
            from rich.console import Console
            from rich.progress import Progress

            self._bar = Progress(
                console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
            )
            self._task = self._bar.add_task("", total=self.epochs)
            self._bar.start()
        text = f"epoch {min(int(epochs_done) + 1, self.epochs):,} of {self.epochs:,}"
        text += f", loss {losses[-1]:<9.4g}" if losses else ""
        self._bar.update(self._task, completed=epochs_done, description=text)

    def __enter__(self) -> "ProgressBar":
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.stop()
