"""Reads a graph from a learner's own engine, whatever its insides, and keeps its gradients.

All that is asked of the engine is a class with `.data`, `.grad` and `.backward()`. Each of its
nodes gets a twin, a `Value` of ours, and the twins make the graph that is known to be right.
"""

from microbp.graph.engines.follower import Ending, Follower
from microbp.graph.engines.their_pass import Evidence, TheirPass
from microbp.graph.engines.twins import Call, Twin

__all__ = ["Call", "Ending", "Evidence", "Follower", "TheirPass", "Twin"]
