"""Other encodings, keyboards and folders, and a Linux that lacks Graphviz's libraries."""

import os
import subprocess
import sys

import pytest

PASS = """\
from microbp import *
net = MLP([2, 2, 1], seed=0)
J = squared_error(net([0.05, 0.95]), [0.95])
"""
VIEWS = """\
for notation in "lecture", "nielsen":
    print(steps(J, notation), steps(J, notation).table(lr=0.9), sep="\\n")
print(paths(J, net.parameters()[0]), diagnose(J), gradcheck(lambda x: abs(x[0]), [0.0]), sep="\\n")
print(steps(logsumexp([Value(i).sqrt() for i in range(40)]) * Value(float("inf"))))
"""


@pytest.fixture
def python(tmp_path):
    def run(*arguments, **env):
        return subprocess.run([sys.executable, *arguments], cwd=tmp_path, env=os.environ | env,
                              stdin=subprocess.DEVNULL, capture_output=True)  # fmt: skip

    return run


@pytest.mark.parametrize("encoding", ["cp1252", "gbk", "cp932", "cp437", "ascii"])
def test_every_view_prints_readably_in_any_encoding(python, encoding):
    done = python("-c", PASS + VIEWS, PYTHONIOENCODING=encoding)
    text = done.stdout.decode(encoding)
    assert done.returncode == 0, done.stderr
    assert ("∂J/∂J = 1" if encoding == "cp932" else "dJ/dJ = 1") in text
    assert "δ_p" in text or "delta_p" in text
    assert "\\" not in text and "?" not in text


@pytest.mark.parametrize(
    ("setting", "printed", "expected"),
    [
        ("cp1252", "größe × 2 €", "größe × 2 €".encode("cp1252")),
        ("gbk", "权重 δ", "权重 δ".encode("gbk")),
        ("utf-8", "∂J/∂w", "∂J/∂w".encode()),
        ("cp1252", "Δw₁ = −η·δ 权", b"Delta w1 = -eta\xb7delta \\u6743"),
        ("cp1252:surrogateescape", "caf\udce9", b"caf\xe9"),
        ("cp1252:replace", "∂", b"?"),
    ],
)
def test_the_users_own_output_keeps_its_encoding(python, setting, printed, expected):
    done = python("-c", f"import microbp; print({printed!a}, end='')", PYTHONIOENCODING=setting)
    assert done.stdout == expected


def test_commands_spell_out_their_output_their_help_and_their_errors(python):
    def run(*arguments):
        return python("-m", "microbp", *arguments, PYTHONIOENCODING="cp1252")

    assert b"dJ/dw" in run("step", "xor", "--table").stdout
    assert b"--lr eta" in run("step", "--help").stdout
    assert b"no value for theta" in run("step", "θ + 1").stderr


def test_predictions_are_utf_8_whatever_the_pipe(python, command, tmp_path):
    rows = "".join(f"{i % 2 + i / 99},{'猫δ'[i % 2]}\n" for i in range(40))
    (tmp_path / "t.csv").write_text("x,kind\n" + rows, "utf-8")
    command("train t.csv --target kind --epochs 1 -o m.json")
    done = python("-m", "microbp", "predict", "m.json", "t.csv", PYTHONIOENCODING="cp1252")
    assert "p(猫)" in done.stdout.decode() and "p(δ)" in done.stdout.decode()


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        (
            "２－１ --x 1，0 --t ０．５ --weights （1、2，－3）",
            "2-1 --x 1,0 --t 0.5 --weights 1,2,-3",
        ),
        ("xor --activation tanh，linear --only １－２", "xor --activation tanh,linear --only 1-2"),
        ("（1-s）*u s＝０．５，u=2 --train s，u --lr 1", "(1-s)*u s=0.5 u=2 --train s,u --lr 1"),
        ("'-x^2 * 2' x=3", "'(-x^2 * 2)' x=3"),
        ("--lr 0.1 --table -h*o h=3 o=2", "--lr 0.1 --table (-h*o) h=3 o=2"),
        ("--digits=3 -out out=1", "--digits=3 (-out) out=1"),
        ("-- -x x=1", "(-x) x=1"),
        ("--x -1,2 2-1 --t -1", "2-1 --x=-1,2 --t=-1"),
    ],
)
def test_full_width_characters_and_a_leading_minus_are_read(command, typed, plain):
    assert "∂" in (expected := command(f"step {plain}"))
    assert command(f"step {typed}") == expected


def test_short_options_still_come_before_a_formula(command):
    assert command("draw -o a.svg -x x=1") == command("draw -oa.svg -x x=1") == "wrote a.svg\n"
    assert command("check -h").startswith("Usage")


def test_a_mistake_is_shown_as_it_was_typed(command):
    assert command("step （１＋x）y x=1").endswith("\n  （１＋x）y\n  " + " " * 9 + "^")


@pytest.mark.parametrize("folder", [".", "homework"])
def test_a_script_gets_its_own_modules_and_microbp_does_not(python, tmp_path, folder):
    (home := tmp_path / folder).mkdir(exist_ok=True)
    for name in ("viz", "graphviz", "prettytable"):
        (home / f"{name}.py").write_text("MINE = 'my own file'")
    script = "import viz, graphviz, prettytable\nprint(viz.MINE)\n" + PASS + "J.backward()"
    (home / "a.py").write_text(script)
    for name, *options in (["step"], ["step", "-o", "a.html"], ["draw", "-o", "a.dot"]):
        done = python("-m", "microbp", name, f"{folder}/a.py", *options)
        assert (done.returncode, done.stderr.strip()) == (0, b"my own file")
    assert python("-m", "microbp", "draw", "xor", "-o", "a.svg").returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux's wheel needs system libraries")
@pytest.mark.parametrize("library", ["libglib-2.0.so.0", "libX11.so.6"])
def test_a_missing_library_is_named_before_any_long_work(python, tmp_path, library):
    def run(line):
        return python("-m", "microbp", *line.split(), LD_LIBRARY_PATH=str(tmp_path))

    (tmp_path / library).touch()  # the loader finds this one first, and cannot use it
    (tmp_path / "a.py").write_text("print('training')\n" + PASS + "J.backward()")
    for line in ("demo", "draw a.py -o a.svg", "step a.py -o a.html", "draw x x=1 -o a.svg"):
        done = run(line)
        assert (done.returncode, done.stdout) == (1, b"")
        assert done.stderr.startswith(b"error: Graphviz") and library.encode() in done.stderr
        assert b"apt install libglib2.0-0 libx11-6" in done.stderr
    assert run("step a.py").returncode == run("draw xor -o a.svg").returncode == 0
