"""The one table of views."""

from collections.abc import Sequence
from importlib import import_module

from microbp.explain.frames import Frame, View
from microbp.explain.rival import with_rival
from microbp.explain.writing import Writer
from microbp.graph import Update


def _view(module: str, function: str) -> View:
    """A view's module is loaded when the view is first used."""

    def frames(write: Writer, update: Update | None, every: bool) -> Sequence[Frame]:
        if module != "symbols":
            write.needs_values()
        view: View = getattr(import_module(f"microbp.explain.{module}"), function)
        return with_rival(view(write, update, every), write, update, module)

    return frames


VIEWS: dict[str, View] = {
    "nodes": _view("nodes", "nodes"),
    "neurons": _view("neurons", "neurons"),
    "matrices": _view("matrices", "matrices"),
    "symbols": _view("symbols", "symbols"),
    "code": _view("code", "code_view"),
}
