"""Installs microbp on other machines, emulated, and checks it there: `run.py [TARGET]...`.

It needs Debian on x86-64 and micromamba, and root to install Wine, qemu or a browser.
All else that it downloads or writes goes into .platforms/.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from configparser import ConfigParser
from functools import cache
from pathlib import Path
from typing import Any

from checks import Machine, check

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / ".platforms"
SOURCE = WORK / "source"
OLDEST_PYTHON, USUAL_PYTHON, NEWEST_PYTHON = "3.11", "3.12", "3.14"
COLAB = ["numba==0.61.2", "llvmlite==0.44.0", "numpy==2.0.2"]


def call(*command: str | Path, env: dict[str, str] | None = None) -> None:
    subprocess.run(list(map(str, command)), check=True, cwd=WORK, env=os.environ | (env or {}))


def uv(*arguments: str | Path) -> None:
    if not (WORK / "tools/bin/uv").exists():
        call(sys.executable, "-m", "venv", "tools")
        call("tools/bin/pip", "install", "--quiet", "uv")
    settings = {"UV_CACHE_DIR": str(WORK / "uv"), "UV_PYTHON_DOWNLOADS": "never"}
    call("tools/bin/uv", "--quiet", *arguments, env=settings | {"UV_PYTHON": sys.executable})


def debian(*packages: str) -> None:
    if subprocess.run(["dpkg", "--status", *packages], capture_output=True).returncode:
        call("apt-get", "update", "-qq")
        call("apt-get", "install", "-y", "-qq", "--no-install-recommends", *packages,
             env={"DEBIAN_FRONTEND": "noninteractive"})  # fmt: skip


def conda_forge(name: str, platform: str, *packages: str) -> Path:
    """A folder that holds these packages."""
    prefix = WORK / f"{name}-{platform}"
    if not (done := prefix / "complete").exists():
        shutil.rmtree(prefix, ignore_errors=True)
        call("micromamba", "create", "--yes", "--quiet", "--root-prefix", WORK / "mamba",
             "--prefix", prefix, "--platform", platform, "--override-channels",
             "--channel", "conda-forge", *packages)  # fmt: skip
        done.touch()
    return prefix


def conda(version: str, platform: str = "linux-64", *packages: str) -> Path:
    """The folder of a Python from conda-forge."""
    # The build's name leaves out the free-threaded Python.
    abi = f"python_abi={version}=*_cp{version.replace('.', '')}"
    return conda_forge(f"python-{version}", platform, f"python={version}", abi, *packages)


@cache
def wheel() -> Path:
    """Built from a copy, so that nothing stale gets in and nothing is left in the checkout."""
    shutil.rmtree(SOURCE, ignore_errors=True)
    for package in ("microbp", "viz"):
        shutil.copytree(ROOT / package, SOURCE / package)
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, SOURCE)
    uv("build", "--wheel", SOURCE)
    return next(SOURCE.glob("dist/*.whl"))


def install(target: str, version: str, platform: str, *more: str | Path) -> Path:
    """A fresh folder that holds microbp and the wheels that it needs on that platform."""
    shutil.rmtree(site := WORK / target / "site-packages", ignore_errors=True)
    uv("pip", "install", "--target", site, "--python-version", version, "--python-platform",
       platform, "--only-binary", ":all:", "--refresh-package", "microbp", wheel(),
       *more)  # fmt: skip
    return site


def linux(target: str, version: str, *more: str | Path, emulator: tuple[str, ...] = ()) -> None:
    site = install(target, version, "x86_64-manylinux_2_28", *more)
    python = [*emulator, str(conda(version) / "bin/python")]
    check(Machine(python, {"PYTHONPATH": str(site)}, WORK / target / "run"))


def windows() -> None:
    """Each adjustment here makes up for something that Debian's Wine 8 lacks."""
    debian("wine", "wine64")
    prefix = conda(USUAL_PYTHON, "win-64")
    (prefix / "DLLs/_wmi.pyd").unlink(missing_ok=True)  # Python's `platform` does without it
    # Later versions of typer load pydantic, which needs bcryptprimitives.dll.
    site = install("windows", USUAL_PYTHON, "x86_64-pc-windows-msvc", "typer<0.28")
    env = {
        "WINEPREFIX": str(WORK / "wine"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml=;winedbg.exe=d",
    }

    def wine(*command: str) -> None:
        """Wine's services outlive the command, so they must hold none of its streams."""
        nowhere: dict[str, Any] = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
        subprocess.run(command, check=True, env=os.environ | env, **nowhere)

    wine("wine", "winecfg", "-v", "win10")
    wine("wineserver", "--wait")
    wine("wineserver", "--persistent")
    try:
        wine("wine", "wineboot")
        # NumPy needs Microsoft's own C runtime. A desktop, once started, would hold the pipes open.
        env["WINEDLLOVERRIDES"] += ";ucrtbase=n,b;explorer.exe=d"
        env |= {"WINEPATH": f"Z:{prefix};Z:{prefix}/Library/bin", "PYTHONPATH": f"Z:{site}"}
        python = ["wine", str(prefix / "python.exe")]
        check(Machine(python, env, WORK / "windows/run", windows=True))
    finally:
        wine("wineserver", "--kill")  # the server of this prefix only


def arm64() -> None:
    debian("qemu-user", "libc6-arm64-cross")
    libraries = ("libglib", "xorg-libx11", "xorg-libxext", "xorg-libxrender")  # for Graphviz
    prefix = conda(USUAL_PYTHON, "linux-aarch64", *libraries)
    site = install("arm64", USUAL_PYTHON, "aarch64-manylinux_2_28")
    python = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", "neoverse-n1",
              "-E", f"LD_LIBRARY_PATH={prefix}/lib", f"{prefix}/bin/python"]  # fmt: skip
    check(Machine(python, {"PYTHONPATH": str(site)}, WORK / "arm64/run"))


def no_avx() -> None:
    debian("qemu-user")
    linux("no-avx", USUAL_PYTHON, emulator=("qemu-x86_64", "-cpu", "Nehalem"))


def lowest() -> None:
    (setup := ConfigParser()).read(ROOT / "setup.cfg")
    needs = setup["options"]["install_requires"].strip().splitlines()
    linux("lowest", OLDEST_PYTHON, "--resolution", "lowest-direct", *filter(None, needs))


def newest() -> None:
    linux("newest", NEWEST_PYTHON, "--refresh")


def colab() -> None:
    """The install fails if microbp would upgrade one of these."""
    linux("colab", USUAL_PYTHON, *COLAB)


def mac_wheels() -> None:
    """pip takes the newest version allowed even if it has no wheel, so first choose as it would."""
    for platform in ("x86_64-apple-darwin", "aarch64-apple-darwin"):
        for version in (OLDEST_PYTHON, USUAL_PYTHON, "3.13"):
            (wanted := WORK / "wanted.txt").write_text(wheel().as_uri())
            (chosen := WORK / "chosen.txt").unlink(missing_ok=True)
            uv("pip", "compile", wanted, "--output-file", chosen, "--no-emit-package", "microbp",
               "--python-version", version, "--python-platform", platform)  # fmt: skip
            install("mac-wheels", version, platform, "--dry-run", "--constraints", chosen)
            print(f"  ok  Python {version} on {platform}", flush=True)


def browse(target: str, driver: str | Path, screen: tuple[str, ...] = ()) -> None:
    """Run browsers.py. Its pages and screenshots stay in the target's folder."""
    site = install(target, USUAL_PYTHON, "x86_64-manylinux_2_28", "selenium")
    shutil.rmtree(folder := WORK / target / "run", ignore_errors=True)
    folder.mkdir()
    call(*screen, conda(USUAL_PYTHON) / "bin/python", ROOT / "platforms/browsers.py", target,
         driver, folder, env={"PYTHONPATH": str(site), "HOME": str(folder)})  # fmt: skip


def firefox() -> None:
    debian("firefox-esr")
    browse("firefox", conda_forge("geckodriver", "linux-64", "geckodriver") / "bin/geckodriver")


def webkit() -> None:
    """Safari's engine, as GTK builds it. It has no headless mode."""
    debian("webkit2gtk-driver", "xvfb", "xauth")
    screen = ("xvfb-run", "--auto-servernum", "--server-args=-screen 0 1600x1000x24")
    browse("webkit", "/usr/bin/WebKitWebDriver", screen)


TARGETS: dict[str, Callable[[], None]] = {
    target.__name__.replace("_", "-"): target
    for target in (lowest, newest, colab, mac_wheels, windows, arm64, no_avx, firefox, webkit)
}


def main(names: list[str]) -> None:
    if unknown := [name for name in names if name not in TARGETS]:
        sys.exit(f"{unknown[0]} is not a target: choose from {', '.join(TARGETS)}")
    WORK.mkdir(exist_ok=True)
    failed = []
    for name in names:
        print(name, flush=True)
        try:
            TARGETS[name]()
        except (AssertionError, OSError, subprocess.SubprocessError) as error:
            print(f"  FAILED  {error}", flush=True)
            failed.append(name)
    print(f"{len(names) - len(failed)} passed, {len(failed)} failed")
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main(sys.argv[1:] or list(TARGETS))
