import gc
import shlex
import signal

import pytest
from hypothesis import HealthCheck, settings

from microbp.cli.main import main

# Seeded, so that a run repeats; no deadline, because no test depends on the machine's speed.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture
def interrupt_after():
    """A function that presses Ctrl-C after so many seconds; 0 calls it off."""
    if not hasattr(signal, "setitimer"):
        pytest.skip("needs an interval timer")
    gc.disable()  # Python drops an interrupt that lands in a finalizer or a collector's callback
    earlier = signal.signal(signal.SIGALRM, signal.default_int_handler)
    yield lambda seconds: signal.setitimer(signal.ITIMER_REAL, seconds)
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, earlier)
    gc.enable()


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder, or beside `script` saved as a.py.

    It gives the command's output, or its error's message.
    """
    monkeypatch.chdir(tmp_path)

    def run(line, script=None):
        if script is not None:
            (tmp_path / "a.py").write_text("from microbp import *\nV = Value\n" + script, "utf-8")
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        output = capsys.readouterr().out
        return stop.value.code if isinstance(stop.value.code, str) else output

    return run
