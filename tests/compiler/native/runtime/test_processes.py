"""The compiled path among threads, forks, signals and caches."""

import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pexpect
import pytest
from compiler.helpers import start

from microbp import MLP, SGD, fit

SET_UP = """
import numpy as np
from microbp import MLP, SGD, fit
rng = np.random.default_rng(0)
X, T = rng.normal(size=(4000, 5)), rng.random((4000, 2))
def train(epochs=20, batch_size=3000, **options):
    global net
    net = MLP([5, 16, 2], seed=0)
    optimizer = SGD(net.parameters(), 0.5, 0.5)
    history = fit(net, X, T, optimizer, epochs=epochs, batch_size=batch_size, seed=0, **options)
    return [w.data for w in net.parameters()], history.loss, net.predict(X).sum()
"""


def test_any_number_of_threads_gives_the_same_bits():
    runs = [start(SET_UP + "print(train())", MICROBP_THREADS=n) for n in ("1", "2", "7")]
    outputs = {run.communicate()[0] for run in runs}
    assert len(outputs) == 1 and outputs.pop().startswith("([")


def test_fit_after_a_fork():
    code = """
import multiprocessing
expected = train()
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(train, [20, 20]) == [expected] * 2)
"""
    assert start(SET_UP + code).communicate(timeout=120)[0] == "True\n"


def test_fit_and_predict_from_several_threads():
    rng = np.random.default_rng(0)
    X, T, shared = rng.normal(size=(4000, 5)), rng.random(4000), MLP([5, 8, 1], seed=9)

    def job(seed):
        net = MLP([5, 8, 1], seed=seed)
        history = fit(net, X, T, SGD(net.parameters(), 0.5), epochs=30)
        return history.loss, [shared.predict(X[seed + i :][:50]).tolist() for i in range(20)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(job, range(8))) == list(map(job, range(8)))


@pytest.mark.parametrize(("batch_size", "huge"), [(1, False), (3000, False), (3000, True)])
def test_ctrl_c_keeps_what_was_learnt(batch_size, huge):
    code = f"""
import signal, threading, os
from microbp.compiler.native.runtime import threads
if {huge}:  # as for an update that takes seconds
    threads.LONG = 0
train(1)
threading.Timer(1, os.kill, (os.getpid(), {signal.SIGINT:d})).start()
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    train(10**9, {batch_size})
except KeyboardInterrupt as interrupt:
    print(interrupt.history.updates > 0, np.mean((net.predict(X) - T) ** 2) < 0.1)
"""
    assert start(SET_UP + code).communicate(timeout=120)[0] == "True True\n"


def test_a_progress_bar_on_a_terminal():
    child = pexpect.spawn(sys.executable, ["-c", SET_UP + "train(10**9)"], encoding="utf-8",
                          env=os.environ | {"TERM": "xterm"})  # fmt: skip
    assert child.expect([r"epoch [\d,]+ of 1,000,000,000, loss", pexpect.EOF], timeout=120) == 0
    child.close(force=True)
