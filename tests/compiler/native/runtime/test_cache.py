"""The cached machine code is used only by programs that would have made the same."""

import pytest
from compiler.helpers import start

from microbp.compiler.native.runtime import cache
from microbp.support import updates

TINY_JOB = "import microbp; print(microbp.compile(lambda x: x[0] * x[0], 1)([3]))"
SET_UP = """
import microbp
from microbp import ops
def show(op):
    value, (slope,) = microbp.compile(lambda x: op(x[0]), 1).value_and_grad([3])
    print(value, slope)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A cache that an ordinary program has filled."""
    path = str(tmp_path_factory.mktemp("cache"))
    assert start(TINY_JOB, MICROBP_CACHE_DIR=path).communicate()[0] == "9.0\n"
    return path


def test_two_first_runs_at_once_and_then_the_cache(tmp_path):
    runs = [start(TINY_JOB, MICROBP_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    results = [run.communicate() for run in runs]
    assert [out for out, _ in results] == ["9.0\n"] * 2
    assert any("this happens once" in err for _, err in results)
    assert start(TINY_JOB, MICROBP_CACHE_DIR=str(tmp_path)).communicate() == ("9.0\n", "")


def test_a_damaged_cache_is_replaced(tmp_path):
    start(TINY_JOB, MICROBP_CACHE_DIR=str(tmp_path)).communicate()
    (kept,) = tmp_path.iterdir()
    kept.write_bytes(kept.read_bytes()[:5000])
    out, err = start(TINY_JOB, MICROBP_CACHE_DIR=str(tmp_path)).communicate()
    assert out == "9.0\n" and "compiling" in err and kept.stat().st_size > 5000


def test_with_nowhere_to_write(tmp_path):
    (tmp_path / "file").touch()
    out, err = start(TINY_JOB, MICROBP_CACHE_DIR=str(tmp_path / "file")).communicate()
    assert out == "9.0\n" and "no writable cache" in err


def test_two_ops_of_one_name_share_the_cache_but_not_their_results(folder):
    for k in (2.0, 5.0):
        code = f"show(ops.Op('swish', lambda a: {k} * a, lambda a, y: {k}))"
        run = start(SET_UP + code, MICROBP_CACHE_DIR=folder)
        assert run.communicate() == (f"{3 * k} {k}\n", "")


def test_a_rule_that_is_replaced_before_the_first_compile(folder):
    code = """
k = 2.0
ops.square.forward, ops.square.partials = lambda a: k * a, (lambda a, y: k,)
show(ops.square)
k = 5.0
show(ops.square)
"""
    run = start(SET_UP + code, MICROBP_CACHE_DIR=folder)
    assert run.communicate()[0] == "6.0 2.0\n15.0 5.0\n"
    run = start(SET_UP + "show(ops.square)", MICROBP_CACHE_DIR=folder)
    assert run.communicate() == ("9.0 6.0\n", "")


def test_a_replacement_that_cannot_be_compiled_troubles_only_its_own_op(folder):
    code = "ops.sqrt.forward = lambda a: a if a > 0 else 0\nshow(ops.square)\nshow(ops.sqrt)"
    out, err = start(SET_UP + code, MICROBP_CACHE_DIR=folder).communicate()
    assert out == "9.0 6.0\n" and "in a rule of op 'sqrt'" in err


def test_the_key_follows_the_update_rules_and_the_processor(monkeypatch):
    keys = [cache.cache_key(), cache.cache_key()]
    monkeypatch.setitem(updates.RULES, lambda lr, *, t: lambda w, g: (w + lr * g,), (1, 0))
    keys.append(cache.cache_key())
    monkeypatch.setattr("llvmlite.binding.get_host_cpu_name", lambda: "another")
    keys.append(cache.cache_key())
    assert keys[0] == keys[1] and len(set(keys)) == 3


def test_the_key_covers_every_file_that_runs_while_the_kernels_are_written():
    code = """
import pathlib, sys, microbp
from microbp.compiler.native.codegen.driver import driver_source
from microbp.compiler.native.runtime.cache import SOURCES
package, ran = pathlib.Path(microbp.__file__).parent, set()
sys.settrace(lambda frame, *_: ran.add(frame.f_code.co_filename))
driver_source()
sys.settrace(None)
ours = {path for path in map(pathlib.Path, ran) if package in path.parents}
print(len(ours) > 5, ours - {path for pattern in SOURCES for path in package.glob(pattern)})
"""
    assert start(code).communicate()[0] == "True set()\n"
