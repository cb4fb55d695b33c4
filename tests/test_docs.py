"""The examples in the README and the docs run: each page's blocks in order, in one folder."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import microbp

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    script = ["import subprocess as _subprocess"]
    for language, block in examples(page):
        if language == "python":
            script.append(block)
            continue
        for line in block.replace("\\\n", " ").splitlines():
            if line.startswith("microbp "):
                command = f"{shlex.quote(sys.executable)} -m {line}"
                script.append(f"_subprocess.run({command!r}, shell=True, check=True)")
    (tmp_path / "_page.py").write_text("\n".join(script), "utf-8")
    run = subprocess.run(
        [sys.executable, "_page.py"],
        cwd=tmp_path,
        env=os.environ | {"MPLBACKEND": "agg"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)(?:#[^)]*)?\)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_api_page_has_every_public_name():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in microbp.__all__ if not re.search(rf"[` ]{name}\b", text)] == []
