"""The commands on a script's own engine, and with --slip."""

import base64
import gzip
import re
from pathlib import Path

import pytest
from helpers.own_engines import MICROGRAD

from microbp.check.slips import SLIPS
from microbp.cli.main import main

FOLDER = Path(__file__).parents[2] / "docs"
DOCS = (FOLDER / "engines.md").read_text("utf-8")
WRONG = re.search(r"```python\n(.*?)```", DOCS, re.S)[1]
RIGHT = WRONG.replace("1 - math.tanh(y) ** 2", "1 - y * y")
SHARED = '"h = tanh(w*x + b); J = (h*h + h - t)^2" w=0.5 x=2 b=0.1 t=1'


@pytest.fixture
def mine(command, tmp_path):
    (tmp_path / "mine.py").write_text(WRONG, "utf-8")
    return command


@pytest.mark.parametrize(("script", "status"), [(WRONG, 1), (RIGHT, 0)], ids=["wrong", "right"])
def test_check_says_what_the_docs_say_it_does(tmp_path, capsys, script, status):
    (tmp_path / "mine.py").write_text(script, "utf-8")
    with pytest.raises(SystemExit) as stop:
        main(["check", str(tmp_path / "mine.py")])
    out = capsys.readouterr().out
    assert stop.value.code == status
    assert f"mine.py\n{out}```" in DOCS if status else "healthy" in out


def test_the_docs_list_every_slip():
    table = (FOLDER / "teaching.md").read_text("utf-8")
    assert [slip for slip in SLIPS if f"| `{slip}` |" not in table] == []


@pytest.mark.parametrize("view", ["nodes", "neurons", "code"])
def test_step_sets_the_engines_numbers_beside_the_right_ones(mine, view):
    text = mine(f"step mine.py --view {view} --lr 0.1")
    assert text.count("The two passes part here.") == 1
    assert "The slip slope-of-output" in text and "mine.py:11: def tanh(self):" in text
    assert "Yours: Δw = -0.1284, not -0.1158; so w ← 0.5716, not 0.5842." in text


def test_train_decides_whose_old_gradients_matter(command, tmp_path):
    (tmp_path / "m.py").write_text(
        f"{MICROGRAD}p, q = V(0.5), V(2.0)\n"
        "for _ in range(2):\n"
        "    p.grad = 0\n"
        "    ((p * q) ** 2).backward()\n"
        "    p.data -= 0.1 * p.grad\n"
        "    q.data += 1\n"
    )
    assert "Engine check: ok" in command("check m.py --call 2")
    assert "stale-gradient" in command("check m.py --call 2 --train p,q")


@pytest.mark.parametrize("view", ["nodes", "neurons", "matrices"])
@pytest.mark.parametrize("notation", ["lecture", "nielsen"])
def test_a_slip_in_each_view(command, view, notation):
    text = command(f"step xor --view {view} --notation {notation} --lr 0.5 --slip no-slope")
    assert text.count("The two passes part here.") == 1
    # Without g′, the output's δ is its error alone.
    assert re.search(r"With the slip: \S+ = (-?)0.4223, not (?:\1)0.1053\. The two", text)


@pytest.mark.parametrize("slip", SLIPS)
def test_every_slip_can_be_shown(command, slip):
    source = {"revisit": SHARED, "overwrite": SHARED, "sum-for-mean": "xor --row 1,2"}
    text = command(f"step {source.get(slip, '2-2-2-2')} --lr 0.5 --slip {slip}")
    assert "The two passes part at" in text and SLIPS[slip].advice in text


def test_the_numbers_of_a_slip_are_those_of_working_it_by_hand(command):
    text = command('step "J = w*w*3" w=2 --slip overwrite --lr 0.1')
    assert "With the slip: ∂J/∂w = 6, not 12." in text and "so w ← 1.4, not 0.8" in text


def test_a_slip_that_changes_nothing_says_so(command, tmp_path):
    assert "changes nothing on this graph" in command("step w*x w=1 x=2 --slip overwrite")
    command("draw w*x w=1 x=2 --slip overwrite -o a.svg")
    assert "changes nothing" in (tmp_path / "a.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ("--slip oops", "no-slope"),
        ("--slip updated-weights", "needs --lr"),
        ("--slip sign --view symbols", "no numbers"),
    ],
)
def test_a_slip_that_cannot_be_shown(command, options, phrase):
    message = command(f"step xor {options}")
    assert message.startswith("error:") and phrase in message


@pytest.mark.parametrize(
    ("line", "wrong"),
    [
        ("draw xor --slip no-slope -o a.svg", "0.4223"),
        ("draw xor --slip no-slope --graph -o a.svg", "0.4223"),
        ("draw mine.py -o a.svg", "0.433"),
        ("step xor --slip no-slope -o a.html", "0.4223"),
        ("step mine.py -o a.html", "0.433"),
    ],
)
def test_pictures_and_pages_mark_the_wrong_number(mine, tmp_path, line, wrong):
    mine(line)
    text = next(tmp_path.glob("a.*")).read_text("utf-8")
    if packed := re.search(r'id="data"[^>]*>([^<]+)', text):
        text = gzip.decompress(base64.b64decode(packed[1])).decode()
    assert re.search(f"✗ −?{wrong}", text) and "The two passes part at" in text
