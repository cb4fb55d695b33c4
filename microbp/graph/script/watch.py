"""`with watch():` records the user's code as `microbp step SCRIPT` does."""

import sys
import threading
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any

from microbp.graph.code.log import log
from microbp.graph.script.lines import Call, LineTracer, is_followed, is_users
from microbp.graph.script.variables import held_nodes
from microbp.value import Value

Trace = Callable[[FrameType, Any, Any], Any]
_open = threading.RLock()


class watch:
    """Nodes made in the block remember their lines, calls, repeats and variables.

    Any view of them shows that, during the block or after it. Blocks may be nested.
    """

    def __init__(self) -> None:
        self._blocks: list[_Block] = []

    def __enter__(self) -> None:
        if not _open.acquire(blocking=False):
            raise RuntimeError(
                "watch() is open in another thread, and the nodes of two could not be told apart"
            )
        try:
            self._blocks.append(_Block(sys._getframe(1)))
        except BaseException:
            _open.release()
            raise

    def __exit__(self, *exception: object) -> None:
        try:
            self._blocks.pop().close()
        finally:
            _open.release()


class _Block:
    def __init__(self, caller: FrameType) -> None:
        frames = [f for f, _ in traceback.walk_stack(caller) if is_users(f.f_code.co_filename)]
        self._frames, self._outer_held = frames or [caller], log.held_now
        self._outer, self._tracer = sys.gettrace(), None
        if not is_followed(self._frames[0]):
            frame, self._tracer = self._frames[0], LineTracer()
            self._call, self._outer_local = self._tracer.adopt(frame), frame.f_trace
            self._trace: Trace = self._tracer.enter if self._outer is None else self._enter_both
            self.shared: dict[FrameType, _Both] = {}
            alone = self._outer is None
            frame.f_trace = self._call if alone else self.share(frame, self._call, frame.f_trace)
            sys.settrace(self._trace)
        log.held_now = self._held

    def _held(self) -> dict[Value, str]:
        return held_nodes(self._frames, lambda x: x)

    def close(self) -> None:
        log.held_now = self._outer_held
        if self._tracer is not None:
            frame = self._frames[0]
            # A debugger that was started in the block has taken over. It is left in charge, and
            # the nodes made since then are left without lines.
            if (trace := sys.gettrace()) in (self._trace, None):
                sys.settrace(self._outer)
            if trace is self._trace:
                self._tracer.flush()
                self._call.finish(frame)
            if frame.f_trace is self._call:
                frame.f_trace = self._outer_local
            elif isinstance(frame.f_trace, _Both):
                frame.f_trace = frame.f_trace.theirs
            self.shared.clear()
            self._tracer.running = self._call.frame = None
            self._tracer.watch_data(False)
        log.held(self._held())

    # A debugger or a coverage tool that was there first goes on getting its events.

    def _enter_both(self, frame: FrameType, event: str, argument: Any) -> Any:
        assert self._tracer is not None
        if isinstance(resumed := frame.f_trace, _Both):
            frame.f_trace = resumed.ours
        ours = self._tracer.enter(frame, event, argument)
        theirs = self._outer and self.pass_on(self._outer, frame, event, argument)
        return self.share(frame, ours, theirs) if ours else theirs

    def pass_on(self, theirs: Trace, frame: FrameType, event: str, argument: Any) -> Any:
        """They may install or remove themselves as they run: pdb's `continue` does."""
        is_open = sys.gettrace() is self._trace
        result = theirs(frame, event, argument)
        if is_open and sys.gettrace() is not self._trace:
            self._outer = sys.gettrace()
            sys.settrace(self._trace)
        for each, both in self.shared.items() if is_open else ():
            if each.f_trace is not both:
                both.theirs, each.f_trace = each.f_trace, both
        return result

    def share(self, frame: FrameType, ours: Call, theirs: Trace | None) -> "_Both":
        self.shared[frame] = _Both(self, ours, theirs)
        return self.shared[frame]


class _Both:
    """The trace function of one of the user's frames, where another tool may have one too."""

    def __init__(self, block: _Block, ours: Call, theirs: Trace | None) -> None:
        self.block, self.ours, self.theirs = block, ours, theirs

    def __call__(self, frame: FrameType, event: str, argument: Any) -> "_Both":
        self.ours(frame, event, argument)
        if theirs := self.theirs:
            result = self.block.pass_on(theirs, frame, event, argument)
            if result and self.theirs is theirs:  # they may have just left
                self.theirs = result
        if event == "return":
            self.block.shared.pop(frame, None)
        return self
