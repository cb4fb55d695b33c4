"""Writes the lab as a static site, which runs microbp itself on Pyodide.

npm fetches Pyodide and Graphviz, and pip NumPy's WebAssembly wheel. Node.js then starts the lab
once, to compile the modules that it uses: a browser would take seconds over that at every visit.
"""

import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import microbp
import viz

# The wheel's tags are those of this Pyodide.
NPM_PACKAGES = ("pyodide@314.0.8", "@viz-js/viz@3.31.0")
NUMPY = ("numpy==2.6.0", "--python-version=3.14", "--platform=pyemscripten_2026_0_wasm32")
# Not every web host knows .mjs for JavaScript.
COPIED = {
    "pyodide/pyodide.mjs": "pyodide.js",
    "pyodide/pyodide.asm.mjs": "pyodide.asm.js",
    "pyodide/pyodide.asm.wasm": "pyodide.asm.wasm",
    "pyodide/pyodide-lock.json": "pyodide-lock.json",
    "@viz-js/viz/dist/viz.js": "viz.js",
}
NOTICE = """This folder holds other people's work, under their own licences:
Pyodide (MPL-2.0), https://github.com/pyodide/pyodide, with Python (PSF-2.0)
Viz.js (MIT), https://github.com/mdaines/viz-js, with Graphviz (EPL-2.0) and Expat (MIT)
NumPy (BSD-3-Clause), whose licences are in packages.zip
"""
HERE = Path(__file__).parent


def export(folder: Path) -> None:
    """The folder must be new or empty. A failure leaves it as it was."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ValueError(f"{folder} is there already: name a new or an empty folder")
    with tempfile.TemporaryDirectory() as temporary:
        work, site = Path(temporary), Path(temporary, "site")
        prepare(work)
        shutil.copytree(HERE / "site", site, copy_function=shutil.copyfile)
        page = (site / "index.html").read_text("utf-8")
        (site / "index.html").write_text(page.replace('"server"', '"worker"', 1), "utf-8")
        (python := site / "python").mkdir()
        for source, name in COPIED.items():
            shutil.copyfile(work / "node_modules" / source, python / name)
        (python / "NOTICE.txt").write_text(NOTICE, "utf-8")
        run_in_pyodide(work, HERE / "bundle.py")
        shutil.copytree(site, folder, dirs_exist_ok=True)


def prepare(work: Path) -> None:
    """Puts Pyodide and Graphviz in the folder, and NumPy and microbp in its packages/."""
    (work / "package.json").write_text("{}")
    _run("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", *NPM_PACKAGES, cwd=work)
    pip = (sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:")
    _run(*pip, *NUMPY, cwd=work)
    with zipfile.ZipFile(next(work.glob("numpy-*.whl"))) as wheel:
        wheel.extractall(work / "packages")
    for package in (microbp, viz):
        source, target = Path(package.__path__[0]), work / "packages" / package.__name__
        shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))


def run_in_pyodide(work: Path, script: Path) -> str:
    """Runs a Python script under Node.js, with the prepared folder as /export, for its output."""
    shutil.copyfile(HERE / "under_node.js", work / "under_node.mjs")
    return _run("node", "under_node.mjs", str(script.resolve()), cwd=work)


def _run(program: str, *arguments: str, cwd: Path) -> str:
    if (path := shutil.which(program)) is None:
        raise ValueError(f"exporting the lab needs {program}, which comes with Node.js")
    done = subprocess.run([path, *arguments], cwd=cwd, capture_output=True, encoding="utf-8")
    if done.returncode:
        said = "\n".join(done.stderr.strip().splitlines()[-8:])
        raise ValueError(f"{Path(program).name} {' '.join(arguments)} failed:\n{said}")
    return done.stdout
