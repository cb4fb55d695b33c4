"""What a student does in a first hour, run on one machine and judged from outside."""

import os
import pty
import random
import re
import select
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
PATIENCE = 900  # seconds, for one process under an emulator
NEURON = ["s = w*x + b; y = sigmoid(s); J = (t - y)^2 / 2", "w=0.5", "x=2", "b=0", "t=1"]


@dataclass
class Machine:
    python: list[str]  # the command that starts its Python
    settings: dict[str, str]
    folder: Path
    windows: bool = False

    @property
    def env(self) -> dict[str, str]:
        # Settings for the host's Python and processor would mislead the guest's.
        host = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "OPENBLAS"))}
        cache = f"{'Z:' if self.windows else ''}{self.folder}/cache"
        own = {"LC_ALL": "C.UTF-8", "MICROBP_CACHE_DIR": cache, "MPLCONFIGDIR": f"{cache}-plots"}
        return host | own | self.settings

    def run(self, *arguments: str, status: int = 0) -> str:
        """Its output and then its errors, through pipes, in the machine's own encoding."""
        done = subprocess.run([*self.python, *arguments], cwd=self.folder, env=self.env, input=b"",
                              capture_output=True, timeout=PATIENCE)  # fmt: skip
        text = (done.stdout + done.stderr).decode("cp1252" if self.windows else "utf-8")
        expect(done.returncode == status, f"{arguments} ended with {done.returncode}:\n{text}")
        return text.replace("\r\n", "\n")

    def microbp(self, *arguments: str, says: str = "", status: int = 0) -> str:
        text = self.run("-m", "microbp", *arguments, status=status)
        expect(says in text, f"{arguments} did not say {says!r}:\n{text}")
        return text

    def wrote(self, name: str, mark: bytes) -> None:
        expect(mark in (self.folder / name).read_bytes(), f"{name} does not hold {mark!r}")


def expect(truth: object, complaint: str) -> None:
    if not truth:
        raise AssertionError(complaint)


def compiled_code_agrees_with_eager(machine: Machine) -> None:
    shutil.copy(HERE / "agreement.py", machine.folder)
    cold = machine.run("agreement.py")
    warm = machine.run("agreement.py")
    first, second = (re.findall(r"^digest .*", text, re.M) for text in (cold, warm))
    expect(first and first == second, f"the cache changed the numbers:\n{cold}\n{warm}")


def the_readme_example_runs(machine: Machine) -> None:
    example = re.findall(
        r"```python\n(.*?)```", (HERE.parent / "README.md").read_text("utf-8"), re.S
    )
    (machine.folder / "example.py").write_text(example[0], "utf-8")
    text = machine.run("example.py")
    expect(("dJ/dJ = 1" if machine.windows else "∂J/∂J = 1") in text and "\\u" not in text, text)
    machine.wrote("backprop.html", b"<html")


def commands_explain_and_draw(machine: Machine) -> None:
    machine.microbp("--help", says="predict")
    table = machine.microbp("step", *NEURON, "--lr", "0.1", "--table")
    expect(re.search(r" w +0\.5 +-0\.1058 .* 0\.5106$", table, re.M), table)
    machine.microbp("step", "example.py", "--until", "never", says="error: ", status=1)
    machine.microbp("check", "-sqrt（x） * y", "x=4", "y=3", says="agree")
    machine.microbp("draw", "2-2-2", "--x", "1，0", "-o", "network.png")
    machine.wrote("network.png", b"\x89PNG")
    machine.microbp("draw", "xor", "--graph", "-o", "graph.pdf")
    machine.wrote("graph.pdf", b"%PDF")
    machine.microbp("draw", *NEURON, "-o", "graph.dot")
    machine.wrote("graph.dot", b"digraph")


def a_table_is_learnt(machine: Machine) -> None:
    draw = random.Random(0).random
    rows = [(draw(), draw() + k % 2 * 2, "hi" if k % 2 else "lo") for k in range(80)]
    lines = ["a;größe;kind", *(f"{a:.3f};{b:.3f};{kind}".replace(".", ",") for a, b, kind in rows)]
    (machine.folder / "table.csv").write_text("\r\n".join(lines), "utf-8-sig")
    machine.microbp("train", "table.csv", "--target", "kind", "--plot", "error.png", "-o", "m.json")
    machine.wrote("error.png", b"\x89PNG")
    answers = re.findall(r"^(hi|lo),", machine.microbp("predict", "m.json", "table.csv"), re.M)
    expect(answers == [kind for *_, kind in rows], f"the model answered {answers}")


def the_stepper_follows_keys(machine: Machine) -> None:
    ours, theirs = pty.openpty()
    with subprocess.Popen([*machine.python, "-m", "microbp", "step", *NEURON], cwd=machine.folder,
                          env=machine.env | {"TERM": "xterm"},
                          stdin=theirs, stdout=theirs, stderr=theirs) as child:  # fmt: skip
        os.close(theirs)
        try:
            for awaited, key in (
                (b"The problem", b"\t\t"),
                (b"Step 1 of", b"\x1b[C"),
                (b"Step 2 of", b"t"),
                (b"Summary", b"q"),
            ):
                screen = b""
                while awaited not in screen:
                    expect(
                        select.select([ours], [], [], PATIENCE)[0], f"no {awaited!r}: {screen!r}"
                    )
                    screen += os.read(ours, 65536)
                os.write(ours, key)
            expect(child.wait(PATIENCE) == 0, "the stepper failed on quitting")
        finally:
            child.kill()
            os.close(ours)


def check(machine: Machine) -> None:
    shutil.rmtree(machine.folder, ignore_errors=True)
    machine.folder.mkdir(parents=True)
    checks = [
        compiled_code_agrees_with_eager,
        the_readme_example_runs,
        commands_explain_and_draw,
        a_table_is_learnt,
    ]
    for each in checks if machine.windows else [*checks, the_stepper_follows_keys]:
        each(machine)
        print(f"  ok  {each.__name__.replace('_', ' ')}", flush=True)
