"""The homework folder. `homework.json` is a stored format, and `mark` reads nothing else."""

import json
import math
import os
import shutil
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import Any, get_args

from microbp.graph import notation_named
from microbp.homework.problem import (
    MAX_BOXES,
    MAX_NODES,
    Box,
    Homework,
    Kind,
    Pattern,
    Slot,
    Student,
)
from microbp.nn.network import Place
from microbp.ops import OPS
from microbp.support.arguments import real
from microbp.support.reading import read_bytes

FILE, FORMAT, VERSION = "homework.json", "microbp-homework", 1
MAX_BYTES = 100_000_000


def stored(homework: Homework, seed: int) -> str:
    """The text of `homework.json`. The seed is only a record, for setting the homework again."""
    nodes = [
        {key: x for key, x in slot._asdict().items() if x not in (None, [])}
        for slot in homework.pattern.slots
    ]
    for node in nodes:
        if "operands" in node:
            node["operands"] = [x if type(x) is int else {"constant": x} for x in node["operands"]]
    fields = {
        "format": FORMAT, "version": VERSION, "seed": seed, "notation": homework.notation,
        "lr": homework.lr, "weights": homework.pattern.weights,
    }  # fmt: skip
    lists = {
        "nodes": nodes,
        "boxes": [box._asdict() for box in homework.boxes],
        "students": [{**s._asdict(), "leaves": xs} for s, xs in homework.numbers.items()],
    }

    def text(x: object) -> str:
        return json.dumps(x, ensure_ascii=False, allow_nan=False)

    entries = [f' "{key}": {text(x)}' for key, x in fields.items()]
    for key, items in lists.items():  # an item to a line, so that a person can read it
        rows = ",\n".join(f"  {text(item)}" for item in items)
        entries.append(f' "{key}": [\n{rows}\n ]')
    return "{\n" + ",\n".join(entries) + "\n}\n"


def load(folder: str | os.PathLike[str]) -> Homework:
    path = Path(folder, FILE)
    if not path.is_file():
        raise ValueError(f"{folder} is not a folder from `microbp homework`: it has no {FILE}")
    content = read_bytes(path, MAX_BYTES)
    try:
        data = json.loads(content)
        if data["format"] != FORMAT:
            raise ValueError(f"its format is not {FORMAT}")
        if data["version"] <= VERSION:
            return _homework(data)
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged: {cause}") from None
    raise ValueError(f"{path} has version {data['version']}, and this microbp reads up to "
                     f"{VERSION}: upgrade it")  # fmt: skip


def _homework(data: dict[str, Any]) -> Homework:
    if len(data["nodes"]) > MAX_NODES or not 0 < len(data["boxes"]) <= MAX_BOXES:
        raise ValueError("it has too many nodes or boxes, or no box")
    slots = [_slot(node, i) for i, node in enumerate(data["nodes"])]
    pattern = Pattern(slots, [_index(i, len(slots)) for i in data["weights"]])
    boxes = [_box(box, len(slots)) for box in data["boxes"]]
    lr = None if data["lr"] is None else real("lr", data["lr"], positive=True)

    leaves, numbers = sum(slot.op is None for slot in slots), {}
    for entry in data["students"]:
        student = Student(str(entry["id"]), str(entry["name"]))
        numbers[student] = xs = [float(x) for x in entry["leaves"]]
        if len(xs) != leaves or not all(map(math.isfinite, xs)):
            raise ValueError(f"{student.id} does not have {leaves} finite numbers")
    if not numbers or len({student.id for student in numbers}) != len(data["students"]):
        raise ValueError("it has no student, or one id twice")
    if len(pattern.graph(xs).nodes) != len(slots):
        raise ValueError("a node does not lead to the output")
    return Homework(pattern, boxes, notation_named(data["notation"]).name, lr, numbers)


def _slot(node: dict[str, Any], i: int) -> Slot:
    operands = [
        float(x["constant"]) if isinstance(x, dict) else _index(x, i)
        for x in node.get("operands", [])
    ]
    op = OPS[node["op"]].name if "op" in node else None
    place = Place(*node["place"]) if "place" in node else None
    return Slot(op, operands, node.get("label"), node.get("role"), place)


def _box(box: dict[str, Any], nodes: int) -> Box:
    if box["kind"] not in get_args(Kind) or not 0 < abs(box["scale"]) < math.inf:
        raise ValueError(f"the box {box['column']} has no known kind, or no scale")
    return Box(str(box["column"]), box["kind"], _index(box["node"], nodes), float(box["scale"]))


def _index(i: Any, below: int) -> int:
    if type(i) is not int or not 0 <= i < below:
        raise ValueError(f"{i!r} is not the number of an earlier node")
    return i


def check_free(folder: Path, force: bool) -> None:
    if not folder.resolve().parent.is_dir():
        raise ValueError(f"cannot write {folder}: there is no folder {folder.resolve().parent}")
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file: name a new folder for the homework")
    if folder.resolve() == Path.cwd().resolve():
        raise ValueError("name a new folder for the homework, not the current one")
    if folder.is_dir() and any(folder.iterdir()):
        if not (folder / FILE).is_file():
            raise ValueError(f"{folder} holds other files: name a new folder for the homework")
        if not force:
            raise ValueError(f"{folder} holds a homework already, which is needed to mark it: "
                             "choose another name, or set it aside with --force")  # fmt: skip


def write_folder(folder: Path, files: Iterable[tuple[str, str]], force: bool) -> Path | None:
    """Write the files whole or not at all. An earlier homework is kept, and its place returned.

    It may hold the students' answers by now, so it is renamed and never deleted.
    """
    target = folder.resolve()
    draft, aside = target.with_name(f".microbp-{os.urandom(6).hex()}.tmp"), None
    try:
        for name, text in files:
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(text.encode())
        check_free(folder, force)
        if (target / FILE).is_file():
            names = (target.with_name(f"{target.name}.old{k or ''}") for k in count())
            aside = target.rename(next(name for name in names if not os.path.lexists(name)))
        elif target.exists():
            target.rmdir()
        draft.rename(target)
    except OSError as error:
        if aside:
            aside.rename(target)
        raise OSError(error.errno, error.strerror, os.fspath(folder)) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return aside
