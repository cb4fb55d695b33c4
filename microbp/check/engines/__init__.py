"""Holds another engine's gradients against the right ones, and finds the fault."""

from microbp.check.engines.faults import ENGINE_SLIPS, Fault, find_fault
from microbp.check.engines.report import examined, report

__all__ = ["ENGINE_SLIPS", "Fault", "examined", "find_fault", "report"]
