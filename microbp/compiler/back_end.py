"""Machine code; or JavaScript, where Python itself runs in a browser."""

import sys
from functools import lru_cache

from microbp.compiler.trace.listing import Trace

if sys.platform == "emscripten":
    from microbp.compiler.javascript.running import Plan, Runner, evaluate
else:
    from microbp.compiler.native.runtime.evaluation import evaluate
    from microbp.compiler.native.runtime.runner import Runner
    from microbp.compiler.native.schedule.planning import Plan

__all__ = ["Plan", "Runner", "evaluate", "forget_plans", "plan"]

LARGE = 50_000  # roughly, numbers in a plan
_small_plan, _large_plan = lru_cache(32)(Plan), lru_cache(2)(Plan)


def plan(traces: tuple[Trace, ...], respect: str | None, dense: bool = True) -> Plan:
    """The plan of recent equal traces, or a new one. Few large ones are kept."""
    size = sum(30 * len(trace.operations) + len(trace.shared) for trace in traces)
    return (_small_plan if size < LARGE else _large_plan)(traces, respect, dense)


def forget_plans() -> None:
    _small_plan.cache_clear()
    _large_plan.cache_clear()
