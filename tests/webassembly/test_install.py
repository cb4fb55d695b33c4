"""micropip installs the wheel in Pyodide, and what it installs works."""

import json
import shutil
import subprocess
import sys
import zipfile
from email import message_from_bytes
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from webassembly import notebook

from viz.lab.export import NUMPY, prepare, run_in_pyodide

ROOT = Path(__file__).parents[2]
IN_A_BROWSER = {"sys_platform": "emscripten", "platform_machine": "wasm32", "extra": ""}


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "-q", *map(str, arguments)], check=True)


def built_wheel(folder, wheels):
    for name in ("microbp", "viz"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    pip("wheel", "--no-deps", "-w", wheels, folder)
    return next(wheels.iterdir())


def needed_in_a_browser(wheel):
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("/METADATA"))
        listed = map(Requirement, message_from_bytes(archive.read(name)).get_all("Requires-Dist"))
    return {each.name for each in listed if not each.marker or each.marker.evaluate(IN_A_BROWSER)}


@pytest.mark.skipif(not shutil.which("npm"), reason="no Node.js")
def test_the_wheel_installs_and_works(tmp_path):
    prepare(tmp_path)
    for package in ("microbp", "viz"):
        shutil.rmtree(tmp_path / "packages" / package)
    wheel = built_wheel(tmp_path / "source", wheels := tmp_path / "wheels")
    needed = needed_in_a_browser(wheel) - {"numpy", "matplotlib"}
    pip("download", "--only-binary=:all:", *NUMPY[1:], "-d", wheels, "micropip", *needed)
    (script := tmp_path / "cell.py").write_text(
        Path(notebook.__file__).read_text() + "await main()"
    )

    theirs, ours = json.loads(run_in_pyodide(tmp_path, script).splitlines()[-1]), notebook.use()
    assert "site-packages" in theirs["file"]
    assert theirs["losses"] == pytest.approx(ours["losses"], rel=1e-9)
    assert theirs["texts"] == ours["texts"]
    assert theirs["checked"]
    assert theirs["pictures"] == ours["pictures"]


def test_the_wheel_holds_every_file(tmp_path):
    with zipfile.ZipFile(built_wheel(tmp_path, tmp_path / "wheels")) as wheel:
        packed = set(wheel.namelist())
    paths = (path for name in ("microbp", "viz") for path in (tmp_path / name).rglob("*"))
    assert not {path.relative_to(tmp_path).as_posix() for path in paths if path.is_file()} - packed
