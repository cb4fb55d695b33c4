"""Loads Graphviz, for the pictures and for the commands that must know early that they can draw."""

from types import ModuleType


def load_graphviz() -> ModuleType:
    try:
        import pygraphviz
    except ImportError as error:
        raise ImportError(
            f"Graphviz cannot be loaded: {error}\n"
            "It comes with the pygraphviz package, which on Linux needs these libraries:\n"
            "  Debian, Ubuntu: apt install libglib2.0-0 libx11-6 libxext6 libxrender1 libexpat1\n"
            "  Fedora:         dnf install glib2 libX11 libXext libXrender expat"
        ) from None
    return pygraphviz
