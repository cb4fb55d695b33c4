"""A real JupyterLab, on the loopback address, with a folder and settings of its own."""

import json
import os
import secrets
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
import tour

PATIENCE = 180  # seconds; nothing waits so long unless it has failed
SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/docmanager-extension/plugin": {"autosave": False},
}


@dataclass
class Server:
    folder: Path
    url: str
    token: str

    def address(self, name):
        return f"{self.url}lab/workspaces/{Path(name).stem}/tree/{name}?token={self.token}"


def start(home):
    (folder := home / "notebooks").mkdir()
    for name, settings in SETTINGS.items():
        path = home / "config/lab/user-settings" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))
    token = secrets.token_hex()
    own = {
        f"JUPYTER_{kind.upper()}_DIR": str(home / kind) for kind in ("config", "data", "runtime")
    }
    own |= {"IPYTHONDIR": str(home / "ipython"), "JUPYTER_TOKEN": token}
    options = [
        "--no-browser",
        "--ip=127.0.0.1",
        "--port=0",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--ServerApp.terminals_enabled=False",
        *(["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    with (home / "log").open("w") as log:
        process = subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], cwd=folder,
                                   env=os.environ | own, stdout=log, stderr=log)  # fmt: skip
    return process, folder, token


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    process, folder, token = start(home := tmp_path_factory.mktemp("jupyter"))
    try:
        deadline = time.monotonic() + PATIENCE
        while "is running at" not in (log := (home / "log").read_text()):
            assert process.poll() is None and time.monotonic() < deadline, log
            time.sleep(0.1)
        (record,) = (home / "runtime").glob("jpserver-*.json")
        yield Server(folder, json.loads(record.read_text())["url"], token)
    finally:
        process.terminate()  # it shuts its kernels down first
        process.wait(PATIENCE)


@pytest.fixture(scope="session")
def executed():
    return tour.executed()
