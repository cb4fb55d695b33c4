"""Reads a graph from the user's own script, which runs unchanged."""

from microbp.graph.script.run import run_script

__all__ = ["run_script"]
