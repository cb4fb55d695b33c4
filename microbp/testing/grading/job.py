"""What the grader asks of a student's process, and what comes back. Both travel as JSON."""

from dataclasses import dataclass, field
from typing import Any

UPDATE = "update_mini_batch"  # the one part of a network that may or may not carry marks


@dataclass(frozen=True)
class Rules:
    name: str | None = None  # of the class or function to grade, if it is not to be looked for
    seconds: float = 5.0  # of the processor's time, which other programs do not use up
    megabytes: int = 1024

    @property
    def patience(self) -> float:
        """Seconds by the clock, for code that waits and so uses no processor."""
        return 2 * self.seconds + 5


@dataclass
class Result:
    """What the tests saw in one file. It is scored later, beside the rest of the class."""

    status: str  # "checked", or why not: "syntax error", "time limit" and so on
    summary: str  # one sentence: what was covered, or what stopped the tests
    advice: list[str] = field(default_factory=list)  # paragraphs, for a file that loses marks
    kind: str = ""  # "engine", "class" or "function"
    name: str = ""
    findings: list[dict[str, Any]] = field(default_factory=list)  # the text fields of each Finding
    passed: dict[str, int] = field(default_factory=dict)  # for each op or equation, how many tests
    mixtures: list[list[str]] = field(default_factory=list)  # ops that go wrong only together
    networks: tuple[int, int] = (1, 1)  # how many it gave gradients on, and of how many
    habits: list[int] = field(default_factory=list)  # the findings that are of no op or equation
    memory_was_limited: bool = True


def out_of_time(place: str = "") -> Result:
    summary = "Stopped at the time limit, so no test could be marked."
    where = f"It was then at {place}\n" if place else ""
    return Result("time limit", summary, [f"{where}Look for a loop that never ends, or a wait."])
