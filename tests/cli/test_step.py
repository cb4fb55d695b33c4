"""`microbp step` and `microbp draw`, on every kind of SOURCE."""

import re
import subprocess
import sys

import pytest

from microbp import MLP, Value, squared_error, steps
from microbp.cli.sources import open_source

NEURON = '"s = w*x + b; y = sigmoid(s); J = (t - y)^2 / 2" w=0.5 x=2 b=0 t=1'
MAZUR = "2-2-2 --weights '.15,.2,.35; .25,.3,.35; .4,.45,.6; .5,.55,.6' --x .05,.1 --t .01,.99"
SCRIPT = """\
import sys
from microbp import Value

def forward(w, x):
    product = w * x
    out = (product + 1).log()
    return out

w = Value(float(sys.argv[1]) if sys.argv[1:] else 2.0)  # größe
xs = [Value(3.0), Value(1.0)]
if __name__ == "__main__":
    for epoch in range(4):
        loss = (
            forward(w, xs[0])
            * xs[1]
        )
        print("epoch", epoch)
        try:
            loss.backward()
        except:
            pass
        w.data -= 1
    open("finished", "w")
"""


def test_piped_it_prints_every_step(command):
    text = command(f"step {NEURON} --lr 0.1")
    assert re.findall(r"Step (\d) of 6", text) == list("123456")
    assert "-0.2689 × 0.1966 = -0.05288  (= −δ_s)" in text and "0.5106" in text


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("-x^2", -9), ("2*x^2", 18), ("2^x^2", 512), ("x^-1 * 3", 1), ("x**2 + 1", 10),
        ("2 × x − x²/3 ÷ 1", 3), ("ln(e^x)", 3), ("a = x + 1\r\n  b = (a *\n a)  # note;\nb\n", 16),
        ("max(x, 4) + total([x, x]) + dot([x], [2])", 16), ("where(x > 1, x, 0)", 3),
        ("w = 0.5; w·x", 1.5), ("x = x + 1; x = x * x", 16), ("1e-1*x*10 + cos(pi)", 2),
        ("（１－ｘ）＊２", -4), ("a＝max（x，4）；total（【a、０。５】）", 4.5),
        ("½*x", 1.5), ("x if x > 2 and x < 4 else 0", 3), ("x" + "+x" * 999, 3000),
    ],
    ids=lambda x: str(x)[:20],
)  # fmt: skip
def test_formulas_as_people_type_them(formula, value):
    source = open_source(formula, ["x", "=", "3,"])
    assert source.graph.output.value == pytest.approx(value)


@pytest.mark.parametrize(
    ("formula", "message", "place"),
    [
        ("x^2 + 2x", "write 2*x", "x"), ("x − (x + 1", "never closed", "(x + 1"),
        ("x² × * 2", "cannot be read", "* 2"), ("σ(x) + sigmod(x)", "mean sigmoid", "sigmod(x)"),
        ("a = x\nb = a.real", "only numbers", "a.real"), ("1 + exp(x, x)", "1 input", "exp(x, x)"),
        ("x * lambda", "cannot be a name", "lambda"), ("x(x + 1)", "write x*(", "x(x + 1)"),
        ("exit(3)", "not a function", "exit(3)"), ("x; x", "lack a name", "x; x"),
        ("x[0]", "only numbers", "x[0]"), ("2*sin", "needs brackets", "sin"),
    ],
)  # fmt: skip
def test_a_formulas_error_points_at_the_place(command, formula, message, place):
    problem, line, pointer = command(f"step '{formula}' x=1").split("\n")
    assert message in problem and line[pointer.index("^") :] == place


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a*b+c a=1", "no value for b, c"), ("x+1 x=1 y=2", "never uses the value given for y"),
        ("x+1 x=one", "x must be a number"), ("x + 1 x=1", "put quotes"), ("''", "empty"),
        ("x+1 x=1 x=2", "two values"), ("x+1 --x 2", "write x=VALUE"),
        ("x" + "+x" * 3000, "at most 5,000"), ("(" * 200 + "x", "at most 100 deep"),
        ("J=" + "-" * 4500 + "x x=1 --only 0", "error: "),
        ("xor -o a.doc", ".html, .md, .tex"), ("xor -o no/a.md", "No such file"),
        ("xor --lr 0", "positive"), ("xor --notation x", "nielsen"), ("xor --row 5", "1 to 4"),
        ("xor --call 2", "for a script"), ("xor --until big", "zero, huge, nan"),
        ("xor --paths w", "did you mean"), ("xor s_p=1", "is computed"),
        ("2-2-1 --weights 1,2,3,4,5,6", "--no-bias"), ("2-2-1 --x 1", "takes 2 input"),
        ("2-2-1 --weights '[[1,2],[3,4]],[5,6],[7,8],9'", "ends within a unit"),
        ("2-0-1", "at least 1"), ("5000-5000-1", "limit"), ("no.py", "no.py: No such file"),
    ],
    ids=lambda x: x[:24],
)  # fmt: skip
def test_bad_input(command, line, message):
    assert (error := command(f"step {line}")).startswith("error: ") and message in error


def test_the_blackboards_network(command):
    table = command(f"step {MAZUR} --lr 0.5 --fixed-bias --table --digits 9")
    assert "0.149780716" in table and "J = 0.291027774  (after the update)" in table
    assert "0.1385  (= δ^3_1, BP1)" in command(f"step {MAZUR} --notation nielsen")
    text = command("step 2-1 w_d2p=−4 --no-bias --weights '1 2' --x 1,1 --t 0 --only s_p")
    assert "s_p = w_d1p·x_d1 + w_d2p·x_d2 = 1 × 1 + (-4 × 1) = -3" in text
    assert "over 2 paths" in command(f"step {MAZUR} --paths w_d1q1")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("relu(x)*3 x=-1 --until zero", "v1 sends nothing to x"),
        ("x-x x=1 --until zero", "∂J/∂x adds up to 0"),
        ("2*exp(x) x=20 --until huge", "v1 sends 9.703e8 to x"),
        ("0*sqrt(x) x=0 --until nan", "v1 sends NaN to x"),
        ("2*log(x) x=-1 --until nan", "first met NaN in v1"),
        ("xor --until nan", "No gradient is NaN"),
    ],
)
def test_running_to_trouble(command, line, reason):
    assert reason in command(f"step {line}").splitlines()[-1]


@pytest.mark.parametrize(
    "line",
    ["step xor -o a.html", "step sincos -o a.md", "step xor --lr 1 -o a.tex", "draw xor -o a.svg",
     f"draw {NEURON} --highlight w --step 2 -o a.dot", "draw 2-2-1 --graph --lr 1 -o a.svg"],
)  # fmt: skip
def test_files(command, tmp_path, line):
    name = line.split()[-1]
    assert command(line).endswith(f"wrote {name}\n") and (tmp_path / name).stat().st_size > 1000


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_script_names_its_nodes_and_shows_its_lines(command, tmp_path, encoding, newline):
    (tmp_path / "train.py").write_text(SCRIPT, encoding, newline=newline)
    backward, tracer = Value.backward, sys.gettrace()
    text = command("step train.py")
    assert re.findall(r"Step \d of 4: (.*)", text) == ["loss", "out", "v1", "product"]
    assert "product = w·xs[0] = 2 × 3 = 6\n" in text
    assert "product = w·xs[0]\n  train.py:5: product = w * x\n" in text
    assert "epoch" not in text and not (tmp_path / "finished").exists()
    assert (Value.backward, sys.gettrace()) == (backward, tracer)


def test_a_scripts_later_calls(command, tmp_path):
    (tmp_path / "a.py").write_text(SCRIPT, "utf-8")
    assert "w·xs[0] = 1 × 3" in command("step a.py --call 2")
    assert "w·xs[0] = 7 × 3" in command("step a.py 7")
    assert "log(-2)" in command("step a.py --call nan")
    assert "4 times, and none met a NaN" in command("step a.py 9 --call nan")
    assert "never reached call 5" in command("step a.py 9 --call 5")


def test_a_micrograd_style_script_in_two_files(command, tmp_path):
    (tmp_path / "my_units.py").write_text(
        "from microbp import Value\n"
        "class Unit:\n"
        "    def __init__(self):\n"
        "        self.w, self.b = [Value(0.5), Value(-1)], Value(0)\n"
        "    def __call__(self, x):\n"
        "        act = sum((wi * xi for wi, xi in zip(self.w, x)), self.b)\n"
        "        return act.tanh()\n"
    )
    (tmp_path / "a.py").write_text(
        "from my_units import Unit\n"
        "a, b, c = Unit(), Unit(), Unit()\n"
        "loss = (c([a([1, 2]), b([1, 2])]) - 1) ** 2; loss.backward()\n"
    )
    text = command("step a.py")
    assert "/∂c.w[1] = −δ_act#3·y_q2" in text and "my_units.py:7: return act.tanh()" in text


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("x = 1\ny = x / 0\n", "a.py, line 2, with ZeroDivisionError"),
        ("x = (\n", "SyntaxError"),
        ("import sys\nsys.exit()\n", "without calling backward()"),
        ("import sys\nsys.exit('no data')\n", "no data"),
    ],
)
def test_a_script_that_fails(command, tmp_path, script, message):
    (tmp_path / "a.py").write_text(script)
    assert message in command("step a.py")


def test_a_saved_model(command, tmp_path):
    net = MLP([2, 2, 1], seed=4)
    net.save(tmp_path / "m.json")
    (tmp_path / "d.csv").write_text("1,2,0\n3,4,1\n5,6,0\n")
    expected = str(steps(squared_error(net([3, 4]), [1])))
    assert command("step m.json --data d.csv --row 2").startswith(expected)
    assert command("step m.json --x 3,4 --t 1").startswith(expected)
    assert "--data FILE" in command("step m.json")
    (tmp_path / "d.csv").rename(tmp_path / "d.txt")
    assert "overwrite" in command("step m.json --data d.txt -o d.txt")


def test_a_script_whose_training_diverges(command, tmp_path):
    (tmp_path / "a.py").write_text(
        "from microbp import DivergenceError, Value\n"
        "error = DivergenceError('diverged')\n"
        "error.graph = Value(1000, label='s').exp()\n"
        "raise error\n"
    )
    assert "J = exp(s) = exp(1000) = ∞" in command("step a.py")


def test_a_formula_loads_no_heavy_library():
    code = (
        "import sys, atexit; from microbp.cli.main import main\n"
        "atexit.register(lambda: print({'numpy', 'rich', 'pygraphviz'} & {*sys.modules}))\n"
        "main(['step', 'x*x', 'x=3'])"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, encoding="utf-8")
    assert "∂J/∂x = 3 + 3 = 6" in done.stdout and done.stdout.endswith("set()\n")


def test_the_table_states_the_problem(command):
    table = command("step 2-2-1 --seed 7 --table")
    assert re.search(r"x_d1 = \S+, x_d2 = \S+\nt_p = 1\ny_q1 = σ.*\nJ = ½·\(t_p − z_p\)²", table)


@pytest.mark.parametrize(("name", "neurons"), [("w_d1q1", True), ("x_d2", True), ("t_p1", False)])
def test_a_highlight_keeps_the_picture_of_neurons(command, tmp_path, name, neurons):
    command(f"draw 2-2-2 --highlight {name} -o a.svg")
    assert ("A 2-2-2 network" in (tmp_path / "a.svg").read_text("utf-8")) == neurons
