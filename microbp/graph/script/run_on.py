"""Which leaves a script changes after `backward()`. To see that, it is left to run on.

It is stopped before it makes another node, and before it does anything that could be noticed:
writing a file, starting a program, waiting for input.
"""

import builtins
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from types import FrameType
from typing import Any, NoReturn

from microbp.graph.engines import Follower
from microbp.value import Value

PATIENCE = 1.0  # seconds without a change to a leaf, after which no more are expected
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC
# Python's audit events, by how their names begin. Writing to an open file has none.
_EVENTS = ("os.", "shutil.", "subprocess.", "socket.", "sqlite3.", "tempfile.", "webbrowser.",
           "builtins.input", "builtins.breakpoint", "_thread.")  # fmt: skip
_CALLS = {"write", "writelines", "writerow", "writerows", "truncate", "dump", "tofile", "execute",
          "executemany", "commit", "sleep", "show"}  # fmt: skip


class Stop(BaseException):
    """Ends the script. It is no Exception, so that the script's own handlers let it pass."""


@cache
def _listeners() -> list[Callable[[str, tuple[Any, ...]], None]]:
    """An audit hook cannot be removed, so there is only ever one, which passes events on."""
    listeners: list[Callable[[str, tuple[Any, ...]], None]] = []

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        for listener in listeners:
            listener(event, arguments)

    sys.addaudithook(hook)
    return listeners


class RunOn:
    def __init__(self) -> None:
        self.changed: set[Value] = set()
        self.grad_read: set[Value] = set()
        self.stopped = False
        self._thread = threading.get_ident()
        self._deadline = time.monotonic() + PATIENCE

    @contextmanager
    def watching(self) -> Iterator[None]:
        data, grad, real_print = vars(Value)["data"], vars(Value)["grad"], builtins.print

        def set_data(node: Value, number: Any) -> None:
            if not hasattr(node, "data") and threading.get_ident() == self._thread:
                self.stop()  # a node is being made
            self._note_change(node)
            data.__set__(node, number)

        def get_grad(node: Value) -> Any:
            self.grad_read.add(node)
            return grad.__get__(node)

        profiler = sys.getprofile()
        try:
            setattr(Value, "data", property(data.__get__, set_data))  # noqa: B010
            setattr(Value, "grad", property(get_grad, grad.__set__))  # noqa: B010
            builtins.print = lambda *args, **options: None
            _listeners().append(self._on_event)
            sys.setprofile(self._on_call)
            yield
        finally:
            sys.setprofile(profiler if callable(profiler) else None)  # cProfile's is no function
            _listeners().clear()
            Value.data, Value.grad, builtins.print = data, grad, real_print  # type: ignore[misc]

    @contextmanager
    def watching_engine(self, follower: Follower) -> Iterator[None]:
        """The same for the nodes of another engine, under their twins."""

        def on_write(node: Any, name: str) -> None:
            if not isinstance(twin := follower.twins.value_of(node), Value):
                if threading.get_ident() == self._thread:
                    self.stop()  # a node is being made
            elif name == "data":
                self._note_change(twin)

        def on_read(node: Any, name: str) -> None:
            if name == "grad" and isinstance(twin := follower.twins.value_of(node), Value):
                self.grad_read.add(twin)

        listening = follower.classes.listening
        with listening("__setattr__", on_write), listening("__getattribute__", on_read):
            yield

    def _note_change(self, node: Value) -> None:
        if node not in self.changed:
            self.changed.add(node)
            self._deadline = time.monotonic() + PATIENCE

    def stop(self) -> NoReturn:
        self.stopped = True
        raise Stop

    def on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        """Stops it again, if a bare `except:` or a `finally:` has kept it going."""
        frame.f_trace_opcodes = True  # an empty loop never starts a new line
        if (event == "line" and self.stopped) or time.monotonic() > self._deadline:
            self.stop()
        return self.on_line

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if threading.get_ident() == self._thread and event not in ("os.listdir", "os.scandir"):
            writes = event == "open" and arguments[2] & _WRITING
            if writes or event.startswith(_EVENTS):
                self.stop()

    def _on_call(self, frame: FrameType, event: str, function: Any) -> None:
        names = {"call": frame.f_code.co_name, "c_call": getattr(function, "__name__", "")}
        if names.get(event) in _CALLS and getattr(function, "__self__", None) is not sys.stderr:
            self.stop()
